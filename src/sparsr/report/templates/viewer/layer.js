// A layer's voxels, fetched and decoded when they are first needed.

const MISSING = 0;

class Layer {
  #tables = new RecentCache(4);

  // `described` is from scene/layers.py.
  constructor(described, scene) {
    Object.assign(this, described);
    this.scene = scene;
    this.samples = this.key === "error" || this.key === "reference" ? 1 : scene.samples;
    this.isFlat = this.shape[2] === 1;
  }

  // A reference has one member, whichever is shown.
  own(member) {
    return Math.min(member, this.scales.length - 1);
  }

  // The value of each code.
  table(member) {
    const { base, step, table } = this.scales[this.own(member)];
    return this.#tables.get(this.own(member), 1, () => {
      const values = table ? Float64Array.from(table) : new Float64Array(65536);
      if (!table)
        for (let code = 0; code < 65536; code++) values[code] = (base + code) * step * this.gain;
      values[MISSING] = NaN;
      return values;
    });
  }

  // Where a place in the scene lies among this layer's voxels.
  locate(place) {
    const found = mapped(this.fromScene, place);
    if (this.uneven) found[this.uneven.axis] = this.unevenIndex(found[this.uneven.axis]);
    return found;
  }

  unevenIndex(position) {
    const { places } = this.uneven;
    let at = 0;
    while (at < places.length - 2 && places[at + 1] < position) at++;
    return at + (position - places[at]) / (places[at + 1] - places[at]);
  }

  shapeAt(level) {
    return this.shape.map((length) => Math.ceil(length / 2 ** level));
  }

  // Codes that span at least the voxels from `first` to `last` of a level. A volume comes whole.
  block(member, level, first, last) {
    const whole = this.shapeAt(level);
    const { chunk, blocks } = this.scene;
    const numbers = (at) => AXES.map((a) => Math.floor(clamp(at[a], 0, whole[a] - 1) / chunk[a]));
    const from = numbers(this.isFlat ? first : [0, 0, 0]);
    const to = numbers(this.isFlat ? last : whole);
    const origin = AXES.map((a) => from[a] * chunk[a]);
    const shape = AXES.map((a) => Math.min((to[a] + 1) * chunk[a], whole[a]) - origin[a]);
    const bytes = 2 * shape[0] * shape[1] * shape[2] * this.samples;
    const key = [this.key, this.own(member), level, from, to].join();
    return blocks.get(key, bytes, () =>
      this.#assemble(this.own(member), level, { origin, shape, whole }),
    );
  }

  async #assemble(member, level, block) {
    const { chunk } = this.scene;
    const { origin, shape, whole } = block;
    if (AXES.every((a) => shape[a] <= chunk[a])) {
      const depth = String(this.levels - 1 - level).padStart(2, "0");
      const name = [
        String(member).padStart(5, "0"),
        depth,
        this.key,
        ...AXES.map((a) => origin[a] / chunk[a]),
      ];
      const bytes = await this.scene.parts.bytes(name.join("-"));
      return { ...block, codes: await decodeChunk(bytes, shape, this.samples) };
    }
    const codes = new Uint16Array(shape[0] * shape[1] * shape[2] * this.samples);
    const pasted = cornersOfChunks(origin, shape, chunk).map(async (corner) => {
      const own = {
        origin: corner,
        shape: AXES.map((a) => Math.min(chunk[a], whole[a] - corner[a])),
        whole,
      };
      // A picture's chunks are cached, as neighbouring blocks share them.
      const piece = this.isFlat
        ? this.block(member, level, corner, corner)
        : this.#assemble(member, level, own);
      paste(await piece, { ...block, codes }, this.samples);
    });
    await Promise.all(pasted);
    return { ...block, codes };
  }
}

function cornersOfChunks(origin, shape, chunk) {
  const corners = [];
  for (let z = 0; z < shape[2]; z += chunk[2]) {
    for (let y = 0; y < shape[1]; y += chunk[1]) {
      for (let x = 0; x < shape[0]; x += chunk[0])
        corners.push([origin[0] + x, origin[1] + y, origin[2] + z]);
    }
  }
  return corners;
}

function paste(piece, block, samples) {
  const [x, y, z] = AXES.map((a) => piece.origin[a] - block.origin[a]);
  const length = piece.shape[0] * samples;
  for (let plane = 0, from = 0; plane < piece.shape[2]; plane++) {
    for (let row = 0; row < piece.shape[1]; row++, from += length) {
      const to = (((z + plane) * block.shape[1] + y + row) * block.shape[0] + x) * samples;
      block.codes.set(piece.codes.subarray(from, from + length), to);
    }
  }
}
