// The panes, and how they share the stage.

const NARROW = 620; // CSS pixels, below which panes go under one another

class Stage {
  panes = [];
  #choice = "";

  constructor(element, view, pictures) {
    Object.assign(this, { element, view, pictures });
  }

  // The pane that the toolbar's zoom refers to.
  get main() {
    const plane = this.view.scene.planes[this.view.plane];
    return this.panes.find((pane) => pane.plane === plane);
  }

  draw() {
    const { scene, mode, left, right, showsAllPlanes, plane, abreast, tool, zoom } = this.view;
    const main = scene.planes[plane];
    const others = showsAllPlanes ? scene.planes.filter((own) => own !== main) : [];
    const groups =
      mode === "wipe"
        ? [[left, right].map((key) => scene.display(key))]
        : abreast.map((own) => [own]);
    const planes = [main, ...others];
    const choice = JSON.stringify([planes, groups.map((group) => group.map(({ key }) => key))]);
    if (choice !== this.#choice) this.#replacePanes(planes, groups);
    this.#choice = choice;
    this.#arrange(planes, groups.length);
    this.element.dataset.tool = tool;
    // A finger scrolls the page, unless there is something here for it to move.
    this.element.classList.toggle("holds-touch", zoom > 1 || tool === "window");
    for (const pane of this.panes) pane.draw();
  }

  #replacePanes(planes, groups) {
    const hadFocus = this.element.contains(document.activeElement);
    this.panes = planes.flatMap((plane) =>
      groups.map((group) => new Pane(this.view, this.pictures, plane, group)),
    );
    this.element.replaceChildren(...this.panes.map((pane) => pane.element));
    for (const pane of this.panes)
      pane.element.classList.toggle("leading", pane.displays === groups[0]);
    if (hadFocus) this.panes[0].canvas.focus();
  }

  // Under the wipe one plane is large. Side by side, a row is a plane and a column a display.
  #arrange(planes, count) {
    const { element, view } = this;
    const isNarrow = element.clientWidth < NARROW;
    const extents = planes.map((plane) => extentOf(view.scene, plane));
    const aspect = clamp(extents[0].width / extents[0].height, 0.6, 2.2);
    const isFeatured = count === 1 && planes.length > 1;
    let columns = isNarrow ? Math.min(count, 2) : count;
    if (planes.length === 1 && !isNarrow) columns = bestColumns(count, aspect, element);
    element.classList.toggle("featured", isFeatured);
    element.classList.toggle("narrow", isNarrow);
    element.style.setProperty("--columns", columns);
    element.style.setProperty("--aspect", aspect);
  }
}

// The number of columns in which so many pictures of one aspect come out largest.
function bestColumns(count, aspect, { clientWidth, clientHeight }) {
  const size = (columns) =>
    Math.min(clientWidth / columns, (aspect * clientHeight) / Math.ceil(count / columns));
  const choices = Array.from({ length: count }, (_, index) => index + 1);
  return choices.reduce((best, columns) => (size(columns) > size(best) ? columns : best));
}
