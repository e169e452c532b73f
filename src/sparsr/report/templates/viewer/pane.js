// One plane of one display, or of two under the wipe, with its labels and its slider.

class Pane {
  #lastWhole = []; // for each display, the last picture that was complete

  constructor(view, pictures, plane, displays) {
    Object.assign(this, { view, pictures, plane, displays });
    this.element = cloned("pane");
    this.canvas = this.find("canvas");
    this.slider = this.find(".slice");
    this.divider = this.find(".divider");
    const { scene } = view;
    const titles = displays.map(({ title }) => title);
    const name = scene.isFlat ? titles.join(" and ") : `${plane.title}: ${titles.join(" and ")}`;
    this.element.dataset.plane = plane.title;
    this.element.classList.toggle("wiped", displays.length > 1);
    this.canvas.setAttribute("aria-label", name);
    this.find(".name.left").textContent = titles[0];
    this.find(".name.right").textContent = titles[1] ?? "";
    this.find(".slices").hidden = scene.isFlat;
    this.find(".ruler").hidden = !scene.unit;
    this.#offerSlices();
    followGestures(this);
    followKeys(this);
  }

  find(selector) {
    return this.element.querySelector(selector);
  }

  get placing() {
    return new Placing(this.view, this.plane, this.canvas.width, this.canvas.height);
  }

  #offerSlices() {
    const { view, plane, slider } = this;
    // The slider counts as the file does, whichever way its slices are stored.
    this.toFile = view.scene.result.toFile.find((row) => row[plane.through]);
    this.fileSign = Math.sign(this.toFile[plane.through]);
    const last = view.scene.shape[plane.through] - 1;
    Object.assign(slider, this.fileSign > 0 ? { min: 0, max: last } : { min: -last, max: 0 });
    slider.setAttribute("aria-label", `${plane.title} slice`);
    slider.oninput = () =>
      view.stepCursor(plane.through, this.fileSign * slider.value - view.cursor[plane.through]);
    const title = this.find(".plane");
    title.textContent = plane.title;
    title.onclick = () => view.set({ plane: view.scene.planes.indexOf(plane) });
  }

  draw() {
    const { canvas, view } = this;
    const box = canvas.getBoundingClientRect();
    const size = [box.width, box.height].map((length) =>
      Math.max(Math.round(length * devicePixelRatio), 1),
    );
    if (size[0] !== canvas.width || size[1] !== canvas.height) [canvas.width, canvas.height] = size;
    const { placing } = this;
    const context = canvas.getContext("2d");
    const edges =
      this.displays.length > 1 ? [0, Math.round(view.wipe * size[0]), size[0]] : [0, size[0]];
    context.clearRect(0, 0, ...size);
    this.displays.forEach((display, side) => {
      drawDisplay(
        context,
        placing,
        this.#ready(display, side, placing),
        edges[side],
        edges[side + 1],
      );
    });
    if (view.showsCross && !view.scene.isFlat) drawCross(context, placing);
    this.#label(placing);
  }

  // While patches load, the last whole picture stays under them, so that nothing flickers.
  #ready(display, side, placing) {
    const wanted = placing.patches().map((patch) => [patch, this.pictures.get(display, patch)]);
    const ready = wanted.filter(([, canvas]) => canvas);
    if (ready.length === wanted.length) return (this.#lastWhole[side] = ready);
    return this.pictures.failure ? ready : [...(this.#lastWhole[side] ?? []), ...ready];
  }

  #label(placing) {
    const { view, plane } = this;
    const [left, right, top, bottom] = plane.edges ?? ["", "", "", ""];
    const sides =
      placing.sign > 0 ? { left, right, top, bottom } : { left: right, right: left, top, bottom };
    for (const [edge, letter] of Object.entries(sides))
      this.find(`.side.${edge}`).textContent = letter;
    this.element.style.setProperty("--wipe", `${100 * view.wipe}%`);
    this.divider.setAttribute("aria-valuenow", Math.round(100 * view.wipe));
    const slice = this.toFile[plane.through] * view.cursor[plane.through] + this.toFile[3];
    this.slider.value = this.fileSign * view.cursor[plane.through];
    this.slider.setAttribute("aria-valuetext", slice);
    this.find(".number").textContent = slice;
    if (view.scene.unit) {
      const [width, text] = scaleBar(placing);
      Object.assign(this.find(".ruler"), { textContent: text }).style.width = `${width}px`;
    }
  }
}
