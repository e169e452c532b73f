// Small things that the rest share.

const AXES = [0, 1, 2];

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// The first three coordinates of a 4 x 4 matrix times a point.
const mapped = (matrix, [x, y, z]) =>
  AXES.map((row) => matrix[row][0] * x + matrix[row][1] * y + matrix[row][2] * z + matrix[row][3]);

const column = (matrix, axis) => AXES.map((row) => matrix[row][axis]);

// A number with no more digits than a step of that size calls for.
function rounded(value, step) {
  const decimals = clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 20);
  const isExtreme = value !== 0 && (decimals > 6 || Math.abs(value) >= 1e10);
  return isExtreme ? value.toPrecision(4) : (Number(value.toFixed(decimals)) + 0).toFixed(decimals);
}

// Children that are strings become text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const newCanvas = (width, height) => element("canvas", { width, height });

const cloned = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

// Keeps what was last used, up to a total size.
class RecentCache {
  #entries = new Map();
  #size = 0;

  constructor(room) {
    this.room = room;
  }

  get(key, size, make) {
    const entry = this.#entries.get(key) ?? { value: make(), size };
    if (!this.#entries.delete(key)) this.#size += size;
    this.#entries.set(key, entry);
    for (const [oldKey, old] of this.#entries) {
      if (this.#size <= this.room || old === entry) break;
      this.#entries.delete(oldKey);
      this.#size -= old.size;
    }
    return entry.value;
  }
}
