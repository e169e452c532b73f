// From a chunk's bytes to its codes, as (z, y, x, sample). scene/chunks.py describes the format.

const JPEG_MARK = 0xff;
const ESCAPE = 255;

// `shape` is along x, y and z.
function decodeChunk(bytes, shape, samples) {
  return (bytes[0] === JPEG_MARK ? decodeJpeg : decodeExact)(bytes, shape, samples);
}

async function decodeJpeg(bytes, [width, height], samples) {
  const context = newCanvas(width, height).getContext("2d", { willReadFrequently: true });
  const bitmap = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  const rgba = context.getImageData(0, 0, width, height).data;
  const codes = new Uint16Array(width * height * samples);
  for (let from = 0, to = 0; to < codes.length; from += 4) {
    for (let sample = 0; sample < samples; sample++) codes[to++] = rgba[from + sample] + 1;
  }
  return codes;
}

async function decodeExact(bytes, [nx, ny, nz], samples) {
  const stream = new Blob([bytes.subarray(1)])
    .stream()
    .pipeThrough(new DecompressionStream("deflate"));
  const inflated = new Uint8Array(await new Response(stream).arrayBuffer());
  const codes = unfolded(inflated, nx * ny * nz * samples);
  const strides = [codes.length, ny * nx * samples, nx * samples, samples, 1];
  for (let axis = 0; axis < 4; axis++) {
    if (bytes[0] & (1 << axis)) accumulate(codes, strides[axis + 1], strides[axis]);
  }
  return codes;
}

function unfolded(bytes, count) {
  const differences = new Uint16Array(count);
  for (let at = 0, large = count; at < count; at++) {
    let folded = bytes[at];
    if (folded === ESCAPE) folded = bytes[large++] | (bytes[large++] << 8);
    differences[at] = (folded >> 1) ^ -(folded & 1);
  }
  return differences;
}

// Running sums of entries that are `stride` apart, begun anew after every `span`.
function accumulate(codes, stride, span) {
  for (let start = 0; start < codes.length; start += span) {
    for (let at = start + stride; at < start + span; at++) codes[at] += codes[at - stride];
  }
}
