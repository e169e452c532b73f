// The keyboard, while a pane has the focus. The page's help and the manual list the same keys.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_STEP = Math.SQRT2;
const PAN_STEP = 0.1; // of the pane
const WIPE_STEP = 0.05;

function followKeys(pane) {
  const { view, plane } = pane;
  const wipe = (steps) => view.set({ wipe: clamp(view.wipe + steps * WIPE_STEP, 0, 1) });
  const series = view.scene.series.findLastIndex(({ title }) => title !== "Channel");
  const stepSeries = (steps, axis = Math.max(series, 0)) =>
    view.chooseIndex(axis, view.indices[axis] + steps);

  function arrow([right, down], isShifted) {
    const { placing } = pane;
    if (isShifted || view.scene.isFlat) {
      placing.pan(-right * PAN_STEP * placing.width, -down * PAN_STEP * placing.height);
      if (view.scene.isFlat)
        view.moveCursor(pane.placing.toScene(placing.width / 2, placing.height / 2));
    } else view.stepCursor(right ? plane.across : plane.down, right * placing.sign + down);
  }

  const actions = {
    PageUp: () => view.stepCursor(plane.through, -1),
    PageDown: () => view.stepCursor(plane.through, 1),
    "+": () => pane.placing.zoomBy(ZOOM_STEP),
    "=": () => pane.placing.zoomBy(ZOOM_STEP),
    "-": () => pane.placing.zoomBy(1 / ZOOM_STEP),
    0: () => view.reset(),
    1: () => pane.placing.zoomBy(1 / pane.placing.magnification),
    "[": () => wipe(-1),
    "]": () => wipe(1),
    " ": () => view.set({ wipe: view.wipe < 0.5 ? 1 : 0 }),
    a: () => view.dragWindow(-0.1, 0),
    d: () => view.dragWindow(0.1, 0),
    w: () => view.dragWindow(0, -0.05),
    s: () => view.dragWindow(0, 0.05),
    x: () => view.set({ showsCross: !view.showsCross }),
    ...(view.scene.series.length ? { ",": () => stepSeries(-1), ".": () => stepSeries(1) } : {}),
  };

  pane.canvas.onkeydown = (event) => {
    // Many keyboards need Alt, or Ctrl with Alt, for a bracket.
    const isBrowsers =
      event.metaKey || (event.ctrlKey !== event.altKey && !"[]".includes(event.key));
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = key in ARROWS ? () => arrow(ARROWS[key], event.shiftKey) : actions[key];
    if (!action || isBrowsers) return;
    event.preventDefault();
    action();
  };

  pane.divider.onkeydown = (event) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!steps) return;
    event.preventDefault();
    wipe(steps);
  };
}
