// The viewer of one result. It is `aria-busy` until all that was asked for is on the screen.

class Viewer {
  #frame = 0;

  // `host` has the folder and the stamp of the scene's parts as data.
  static async open(host) {
    try {
      const scene = await Scene.fullest(host.dataset);
      if (host.isConnected) host.viewer = new Viewer(host, scene);
    } catch (failure) {
      host.replaceChildren(element("p", { className: "trouble" }, troubleText(failure)));
      host.setAttribute("aria-busy", false);
    }
  }

  constructor(host, scene) {
    this.host = host;
    host.replaceChildren(cloned("viewer"));
    const redraw = () => this.#redraw();
    this.view = new View(scene, redraw);
    this.pictures = new Pictures(this.view, redraw);
    this.stage = new Stage(this.#find(".stage"), this.view, this.pictures);
    this.controls = new Controls(host, this.view, this.stage);
    this.#find(".reduced").hidden = !scene.losses.length;
    this.resizes = new ResizeObserver(redraw);
    this.resizes.observe(this.stage.element);
    this.#draw();
  }

  close() {
    this.resizes.disconnect();
  }

  #find(selector) {
    return this.host.querySelector(selector);
  }

  #redraw() {
    this.host.setAttribute("aria-busy", true);
    this.#frame ||= requestAnimationFrame(() => this.host.isConnected && this.#draw());
  }

  #draw() {
    const { view, pictures, stage } = this;
    this.#frame = 0;
    pictures.startFrame();
    stage.draw();
    this.controls.refresh();
    const shown = stage.panes.flatMap(({ displays }) => displays);
    const { failure } = pictures; // a reading that is missing needs no notice over the picture
    const line = this.#find(".readout");
    line.replaceChildren(...readout(view, pictures, shown, line), ...legends(view, shown));
    this.#find(".shortfalls").textContent = shortfalls(view);
    Object.assign(this.#find(".trouble"), {
      hidden: !failure,
      textContent: failure ? troubleText(failure) : "",
    });
    this.host.setAttribute("aria-busy", pictures.pending > 0);
  }
}

function troubleText(failure) {
  if (failure instanceof StalePart) {
    return "This result has been made again since the page was. Reload it, or finish that run.";
  }
  if (!(failure instanceof MissingPart)) return `The pictures cannot be shown: ${failure.message}`;
  return `These pictures are in the folder ${folderName()}, which must stay beside this page.`;
}
