// What the user has chosen to look at. All panes share it, which is what links them.

const MOST_ZOOM = 64;

// The choices that carry over from one row of a cohort to the next, where they can.
const habits = {
  mode: "wipe",
  left: "interpolated",
  right: "result",
  hidden: new Set(["detail", "reference"]),
  isMirrored: false,
  showsCross: true,
};

class View {
  #windows = new Map(); // the user's own, by the window that they replace
  member = 0;
  zoom = 1; // times the size that fits a pane
  wipe = 0.5;

  constructor(scene, onChange) {
    this.scene = scene;
    this.onChange = onChange;
    Object.assign(this, habits);
    if (!scene.display(this.left)) this.left = "acquired";
    if (!scene.display(this.right)) this.right = "result";
    this.plane = scene.firstPlane;
    this.showsAllPlanes = !scene.isFlat;
    this.tool = scene.isFlat ? "pan" : "locate";
    this.isSmooth = scene.kind === "scan" && scene.meaning === "intensity";
    this.cursor = scene.shape.map((length) => Math.floor(length / 2));
    this.centre = this.middle;
  }

  set(changes) {
    Object.assign(this, changes);
    for (const name of Object.keys(changes)) if (name in habits) habits[name] = changes[name];
    this.onChange();
  }

  get middle() {
    return this.scene.shape.map((length) => (length - 1) / 2);
  }

  get usualWindow() {
    return this.scene.result.windows[this.member];
  }

  get window() {
    return this.#windows.get(this.usualWindow.join()) ?? this.usualWindow;
  }

  set window([low, high]) {
    if (high > low && Number.isFinite(high - low))
      this.#windows.set(this.usualWindow.join(), [low, high]);
  }

  // The displays that are side by side. The result stands in if none of the chosen exists here.
  get abreast() {
    const chosen = this.scene.displays.filter(({ key }) => !this.hidden.has(key));
    return chosen.length ? chosen : [this.scene.display("result")];
  }

  // The member's index along each axis of the series.
  get indices() {
    const counts = this.scene.series.map(({ remarks }) => remarks.length);
    return counts.map((count, axis) => {
      const later = counts.slice(axis + 1).reduce((product, n) => product * n, 1);
      return Math.floor(this.member / later) % count;
    });
  }

  chooseIndex(axis, index) {
    const indices = this.indices.with(axis, index);
    const add = (member, { remarks }, a) =>
      member * remarks.length + clamp(indices[a], 0, remarks.length - 1);
    this.set({ member: this.scene.series.reduce(add, 0) });
  }

  // A change of slice also centres the other planes on it, so that zoomed ones keep it in sight.
  moveCursor(place, followedAxes = []) {
    const cursor = place.map((at, axis) => clamp(Math.round(at), 0, this.scene.shape[axis] - 1));
    const centre = this.centre.map((at, axis) => (followedAxes.includes(axis) ? cursor[axis] : at));
    this.set({ cursor, centre });
  }

  stepCursor(axis, steps) {
    this.moveCursor(this.cursor.with(axis, this.cursor[axis] + steps), [axis]);
  }

  // Dragging right widens the window, and dragging down raises its level. Both are in widths.
  dragWindow(across, down) {
    const [low, high] = this.window;
    const [width, level] = [
      (high - low) * Math.exp(across),
      (low + high) / 2 + down * (high - low),
    ];
    this.set({ window: [level - width / 2, level + width / 2] });
  }

  reset() {
    this.set({ zoom: 1, centre: this.middle, window: this.usualWindow, wipe: 0.5 });
  }
}
