// The mouse, the wheel and fingers on a pane.

const WHEEL_NOTCH = 50; // pixels of scrolling for a slice; a mouse's notch is at least this
const WINDOW_DRAG = 300; // pixels in which the level moves by a window's width
const CLICK_REACH = 4; // pixels that a click may slip

function followGestures(pane) {
  const { canvas, view, plane } = pane;
  const pointers = new Map();
  let [tool, pressed, scrolled] = [null, null, 0];

  const pointOf = ({ clientX, clientY }) => {
    const box = canvas.getBoundingClientRect();
    return [
      ((clientX - box.left) / box.width) * canvas.width,
      ((clientY - box.top) / box.height) * canvas.height,
    ];
  };
  const locate = (point) => view.moveCursor(pane.placing.toScene(...point));

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointOf(event));
    pressed = pointers.size === 1 && event.button === 0 ? pointOf(event) : null;
    tool = event.button === 2 ? "window" : event.button === 1 || event.shiftKey ? "pan" : view.tool;
  };

  canvas.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    if (!from) return view.scene.isFlat && !view.scene.isAnatomical ? locate(to) : undefined;
    const [other] = [...pointers]
      .filter(([id]) => id !== event.pointerId)
      .map(([, point]) => point);
    const moved = [to[0] - from[0], to[1] - from[1]];
    pointers.set(event.pointerId, to);
    if (other) {
      tool = "pan"; // so that the last finger to lift does not move the cursor
      pane.placing.pan(moved[0] / 2, moved[1] / 2);
      const middle = [(to[0] + other[0]) / 2, (to[1] + other[1]) / 2];
      pane.placing.zoomBy(distance(to, other) / Math.max(distance(from, other), 1), ...middle);
    } else if (tool === "pan") pane.placing.pan(...moved);
    else if (tool === "window")
      view.dragWindow(...moved.map((n) => n / devicePixelRatio / WINDOW_DRAG));
    else locate(to);
  };

  canvas.onpointerup = (event) => {
    const isClick = pressed && distance(pressed, pointOf(event)) <= CLICK_REACH * devicePixelRatio;
    if (isClick) locate(pointOf(event));
    pointers.delete(event.pointerId);
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.oncontextmenu = (event) => event.preventDefault();

  // A pinch on a touchpad comes as the wheel with Ctrl.
  canvas.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_NOTCH : 1);
    if (event.ctrlKey || event.metaKey || view.scene.isFlat) {
      pane.placing.zoomBy(Math.exp(-clamp(pixels, -25, 25) / 100), ...pointOf(event));
    } else if (Math.abs((scrolled += pixels)) >= WHEEL_NOTCH) {
      view.stepCursor(plane.through, Math.sign(scrolled));
      scrolled = 0;
    }
  };

  pane.divider.onpointerdown = (event) => pane.divider.setPointerCapture(event.pointerId);
  pane.divider.onpointermove = (event) => {
    if (pane.divider.hasPointerCapture(event.pointerId)) {
      view.set({ wipe: clamp(pointOf(event)[0] / canvas.width, 0, 1) });
    }
  };
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
