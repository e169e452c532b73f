// A layer's values on a patch of the scene, from the nearest voxel or by bicubic interpolation.
//
// A patch is `width` by `height` places, from `corner` on and `step` apart along the scene's axes
// `across` and `down`. Places that the layer does not cover are NaN.

const ON_A_SAMPLE = 1e-3;

async function sampled(layer, member, patch, isCubic) {
  const { corner, across, down, step, width, height } = patch;
  const [right, below] = [across, down].map((axis) =>
    column(layer.fromScene, axis).map((n) => n * step),
  );
  const density = Math.min(Math.hypot(...right), Math.hypot(...below));
  const level = clamp(Math.floor(Math.log2(density) + ON_A_SAMPLE), 0, layer.levels - 1);
  const shrink = [2 ** -level, 2 ** -level, 1];
  const walk = {
    start: mapped(layer.fromScene, corner).map((at, a) => (at + 0.5) * shrink[a] - 0.5),
    right: right.map((n, a) => n * shrink[a]),
    below: below.map((n, a) => n * shrink[a]),
  };
  const ends = (pick, margin) =>
    AXES.map((a) => {
      const reach = pick(walk.right[a] * (width - 1), 0) + pick(walk.below[a] * (height - 1), 0);
      return Math.round(walk.start[a] + reach) + margin * isCubic;
    });
  const block = await layer.block(member, level, ends(Math.min, -2), ends(Math.max, 2));
  return walked(layer, block, layer.table(member), walk, patch, isCubic);
}

function walked(layer, block, table, { start, right, below }, { width, height }, isCubic) {
  const { samples } = layer;
  const { codes, shape } = block;
  const strides = [samples, samples * shape[0], samples * shape[0] * shape[1]];
  const [xs, ys, zs] = AXES.map((axis) => new Taps(layer, block, axis, strides[axis], isCubic));
  const values = new (samples > 1 ? Float32Array : Float64Array)(width * height * samples).fill(
    NaN,
  );
  for (let row = 0, to = 0; row < height; row++) {
    const [x, y, z] = AXES.map((a) => start[a] + row * below[a]);
    for (let at = 0; at < width; at++, to += samples) {
      if (!(
        xs.moveTo(x + at * right[0]) &&
        ys.moveTo(y + at * right[1]) &&
        zs.moveTo(z + at * right[2])
      ))
        continue;
      for (let sample = 0; sample < samples; sample++) {
        let sum = 0;
        for (let k = 0; k < zs.count; k++) {
          for (let j = 0; j < ys.count; j++) {
            const line = zs.offsets[k] + ys.offsets[j] + sample;
            const weight = zs.weights[k] * ys.weights[j];
            for (let i = 0; i < xs.count; i++)
              sum += weight * xs.weights[i] * table[codes[line + xs.offsets[i]]];
          }
        }
        values[to + sample] = sum;
      }
    }
  }
  return values;
}

// Along one axis of a block: the samples that a position is made from, and their weights.
class Taps {
  offsets = new Int32Array(4);
  weights = new Float64Array(4);
  count = 0;
  position = NaN;

  constructor(layer, block, axis, stride, isCubic) {
    this.unevenLayer = layer.uneven?.axis === axis ? layer : null;
    this.length = block.whole[axis];
    this.origin = block.origin[axis];
    this.stride = stride;
    this.isCubic = isCubic;
  }

  // Returns whether the position is inside the layer.
  moveTo(position) {
    if (position !== this.position) this.#weigh(position);
    return this.count > 0;
  }

  #weigh(position) {
    this.position = position;
    const index = this.unevenLayer ? this.unevenLayer.unevenIndex(position) : position;
    const nearest = Math.round(index);
    // The result's rounded length can reach a little past the input's.
    if (index < -0.75 || index > this.length - 0.25) {
      this.count = 0;
    } else if (!this.isCubic || Math.abs(index - nearest) < ON_A_SAMPLE) {
      this.count = 1;
      this.#set(0, nearest, 1);
    } else {
      const below = Math.floor(index);
      this.count = 4;
      for (let tap = 0; tap < 4; tap++)
        this.#set(tap, below - 1 + tap, keys(Math.abs(below - 1 + tap - index)));
    }
  }

  // Borders are mirrored, as they are for sparsr's own interpolation.
  #set(tap, index, weight) {
    const mirrored = Math.min(Math.max(index, -1 - index), 2 * this.length - 1 - index);
    this.offsets[tap] = (clamp(mirrored, 0, this.length - 1) - this.origin) * this.stride;
    this.weights[tap] = weight;
  }
}

// Keys's cubic convolution kernel, for distances up to 2.
function keys(x) {
  return x <= 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}
