// Where a plane of the scene lies in a pane. Lengths on the screen are in the device's pixels.

const MARGIN = 0.97; // of the pane, that a whole plane fills

// A plane's size in the world's units, and how far a tilted gantry shifts each row from the last.
function extentOf(scene, { across, down }) {
  const [right, below] = [across, down].map((axis) => column(scene.toWorld, axis));
  const dx = scene.spacing[across];
  const slant = AXES.reduce((sum, axis) => sum + right[axis] * below[axis], 0) / dx;
  const dy = Math.sqrt(scene.spacing[down] ** 2 - slant ** 2);
  const width = dx * scene.shape[across] + Math.abs(slant) * scene.shape[down];
  return { dx, dy, slant, width, height: dy * scene.shape[down] };
}

class Placing {
  constructor(view, plane, width, height) {
    const extent = extentOf(view.scene, plane);
    Object.assign(this, { view, plane, width, height });
    this.fitted = MARGIN * Math.min(width / extent.width, height / extent.height) * extent.dx;
    const scale = (this.fitted * view.zoom) / extent.dx;
    const isSideways = /^[LR]/.test(plane.edges?.[0] ?? "");
    this.sign = view.isMirrored && isSideways ? -1 : 1;
    this.dx = this.sign * scale * extent.dx;
    this.dy = scale * extent.dy;
    this.slant = this.sign * scale * extent.slant;
    this.u = this.#held(plane.across, width / Math.abs(this.dx));
    this.v = this.#held(plane.down, height / this.dy);
  }

  // The screen's pixels for each of the scene's.
  get magnification() {
    return Math.abs(this.dx);
  }

  // The index at the pane's middle, held where the image leaves no needless gap.
  #held(axis, visible) {
    const { scene, centre, middle } = this.view;
    const play = Math.max(scene.shape[axis] - visible, 0) / 2;
    return clamp(centre[axis], middle[axis] - play, middle[axis] + play);
  }

  toScreen(u, v) {
    return [
      this.width / 2 + (u - this.u) * this.dx + (v - this.v) * this.slant,
      this.height / 2 + (v - this.v) * this.dy,
    ];
  }

  // The place in the scene, on the cursor's slice.
  toScene(x, y) {
    const v = (y - this.height / 2) / this.dy;
    const u = (x - this.width / 2 - v * this.slant) / this.dx;
    return this.view.cursor.with(this.plane.across, this.u + u).with(this.plane.down, this.v + v);
  }

  pan(x, y) {
    this.#centreOn(this.toScene(this.width / 2 - x, this.height / 2 - y), {});
  }

  // The place under (x, y) stays there.
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const { zoom } = this.view;
    const limits = [Math.min(1, 1 / this.fitted), Math.max(MOST_ZOOM / this.fitted, 1)];
    const kept = zoom / clamp(zoom * factor, ...limits);
    const place = this.toScene(x + (this.width / 2 - x) * kept, y + (this.height / 2 - y) * kept);
    this.#centreOn(place, { zoom: zoom / kept });
  }

  #centreOn(place, changes) {
    this.view.set({ centre: place, ...changes });
  }

  // The patches of the cursor's slice that are in sight: a volume's plane whole, a picture in tiles.
  patches(level = this.level) {
    const { scene, cursor } = this.view;
    const { across, down } = this.plane;
    const step = 2 ** level;
    const [columns, rows] = [across, down].map((axis) => Math.ceil(scene.shape[axis] / step));
    const side = scene.isFlat ? scene.chunk[0] / 2 : Math.max(columns, rows);
    const ends = [this.toScene(0, 0), this.toScene(this.width, this.height)];
    const inSight = (axis, count) => {
      const [first, last] = ends.map((end) => (end[axis] + 0.5) / step).sort((a, b) => a - b);
      const starts = Array.from({ length: Math.ceil(count / side) }, (_, tile) => tile * side);
      return starts.filter(
        (start) => starts.length === 1 || (start < last && start + side > first),
      );
    };
    return inSight(down, rows).flatMap((top) =>
      inSight(across, columns).map((left) => {
        const corner = cursor
          .with(across, (left + 0.5) * step - 0.5)
          .with(down, (top + 0.5) * step - 0.5);
        const [width, height] = [Math.min(side, columns - left), Math.min(side, rows - top)];
        return { corner, across, down, step, width, height };
      }),
    );
  }

  // The coarsest level with about a pixel for each of the screen's.
  get level() {
    return clamp(
      Math.floor(0.3 - Math.log2(this.magnification)),
      0,
      this.view.scene.result.levels - 1,
    );
  }
}
