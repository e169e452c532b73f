// The toolbars. Each control changes the view, and `refresh` shows the view in the controls.

// Width and level, in Hounsfield units.
const CT_WINDOWS = {
  Brain: [80, 40],
  "Soft tissue": [400, 40],
  Bone: [1800, 400],
  Lung: [1500, -600],
};

const fromWidthAndLevel = (width, level) => [level - width / 2, level + width / 2];

class Controls {
  #refreshers = [];

  constructor(root, view, stage) {
    Object.assign(this, { root, view, stage });
    this.#choices();
    this.#displays();
    this.#planes();
    this.#series();
    this.#window();
    this.#zoom();
  }

  refresh() {
    for (const refresher of this.#refreshers) refresher();
  }

  #find(name) {
    return this.root.querySelector(`[data-control="${name}"]`);
  }

  #button(button, isPressed, press) {
    button.onclick = press;
    this.#refreshers.push(() => button.setAttribute("aria-pressed", isPressed()));
    return button;
  }

  // A field is left alone while it is typed in.
  #field(field, value, change) {
    field.oninput = field.onchange = () => field.value !== "" && change(field.value);
    this.#refreshers.push(() => {
      if (field.type !== "number" || field !== document.activeElement) field.value = value();
    });
  }

  // Buttons that the template names after one of the view's properties.
  #choices() {
    const { view, root } = this;
    for (const button of root.querySelectorAll("[data-sets]")) {
      const { sets } = button.dataset;
      this.#button(
        button,
        () => view[sets] === button.value,
        () => view.set({ [sets]: button.value }),
      );
    }
    for (const button of root.querySelectorAll("[data-toggles]")) {
      const { toggles } = button.dataset;
      this.#button(
        button,
        () => view[toggles],
        () => view.set({ [toggles]: !view[toggles] }),
      );
    }
    root.querySelector("[value=locate]").hidden = view.scene.isFlat;
    root.querySelector("[data-toggles=showsCross]").hidden = view.scene.isFlat;
    root.querySelector("[data-toggles=isMirrored]").hidden = !view.scene.isAnatomical;
  }

  #displays() {
    const { view } = this;
    for (const side of ["left", "right"]) {
      this.#find(side).append(
        ...view.scene.displays.map(({ key, title }) => new Option(title, key)),
      );
      this.#field(
        this.#find(side),
        () => view[side],
        (key) => view.set({ [side]: key }),
      );
    }
    for (const display of view.scene.displays) {
      const toggle = () => {
        const hidden = new Set(view.hidden);
        if (!hidden.delete(display.key)) hidden.add(display.key);
        view.set({ hidden });
      };
      const button = element("button", { value: display.key }, display.title);
      this.#find("abreast").append(
        this.#button(button, () => view.abreast.includes(display), toggle),
      );
    }
    this.#refreshers.push(() => {
      this.#find("wiped").hidden = view.mode !== "wipe";
      this.#find("abreast").hidden = view.mode === "wipe";
    });
  }

  #planes() {
    const { view } = this;
    const group = this.#find("planes");
    const all = element("button", {}, "3 planes");
    group.hidden = view.scene.isFlat;
    group.append(
      this.#button(
        all,
        () => view.showsAllPlanes,
        () => view.set({ showsAllPlanes: true }),
      ),
    );
    view.scene.planes.forEach(({ title }, plane) => {
      const isAlone = () => !view.showsAllPlanes && view.plane === plane;
      const show = () => view.set({ plane, showsAllPlanes: false });
      group.append(this.#button(element("button", { value: title }, title), isAlone, show));
    });
  }

  #series() {
    const { view } = this;
    view.scene.series.forEach(({ title, remarks }, axis) => {
      if (remarks.length === 1) return;
      const slider = element("input", { type: "range", min: 0, max: remarks.length - 1 });
      const output = element("span", { className: "number" });
      this.#find("series").append(element("label", {}, title, slider, output));
      this.#field(
        slider,
        () => view.indices[axis],
        (index) => view.chooseIndex(axis, Number(index)),
      );
      this.#refreshers.push(() => {
        const index = view.indices[axis];
        output.textContent = remarks[index] ? `${index} (${remarks[index]})` : index;
      });
    });
  }

  #window() {
    const { view } = this;
    const width = () => view.window[1] - view.window[0];
    const level = () => (view.window[0] + view.window[1]) / 2;
    const choose = (...widthAndLevel) => view.set({ window: fromWidthAndLevel(...widthAndLevel) });
    this.#field(
      this.#find("width"),
      () => rounded(width(), width() / 50),
      (text) => choose(Number(text), level()),
    );
    this.#field(
      this.#find("level"),
      () => rounded(level(), width() / 50),
      (text) => choose(width(), Number(text)),
    );
    const presets = view.scene.isCt ? CT_WINDOWS : {};
    const windowOf = (name) =>
      name in presets ? fromWidthAndLevel(...presets[name]) : view.usualWindow;
    const names = [view.scene.colour ? "True colours" : "Automatic", ...Object.keys(presets)];
    const current = () =>
      names.find((name) => windowOf(name).join() === view.window.join()) ?? "Your own";
    this.#find("preset").append(
      ...names.map((name) => new Option(name)),
      element("option", { hidden: true }, "Your own"),
    );
    this.#field(this.#find("preset"), current, (name) => view.set({ window: windowOf(name) }));
    for (const control of [this.#find("window"), this.root.querySelector("[value=window]")]) {
      control.hidden = view.scene.meaning === "labels";
    }
  }

  #zoom() {
    const { view, stage } = this;
    this.#find("in").onclick = () => stage.main.placing.zoomBy(ZOOM_STEP);
    this.#find("out").onclick = () => stage.main.placing.zoomBy(1 / ZOOM_STEP);
    const isExact = () => Math.abs(stage.main.placing.magnification - 1) < 1e-6;
    this.#button(this.#find("exact"), isExact, () =>
      stage.main.placing.zoomBy(1 / stage.main.placing.magnification),
    );
    this.#button(
      this.#find("fit"),
      () => view.zoom === 1,
      () => view.set({ zoom: 1, centre: view.middle }),
    );
    this.#refreshers.push(() => {
      this.#find("zoom").textContent = `${Math.round(100 * stage.main.placing.magnification)}%`;
    });
  }
}
