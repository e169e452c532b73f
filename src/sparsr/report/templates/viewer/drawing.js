// Drawing on a pane's canvas.

const CROSS_COLOUR = "#5ec8ffb0";
const CHECKS = ["#8b9099", "#a9aeb6"]; // behind clear pixels: neither black nor white is lost on them

// Draws a display's patches, in so far as they lie between two x of the screen.
function drawDisplay(context, placing, ready, from, to) {
  context.save();
  context.beginPath();
  context.rect(from, 0, to - from, placing.height);
  context.clip();
  context.imageSmoothingEnabled = placing.view.isSmooth || placing.magnification < 0.999;
  context.imageSmoothingQuality = "high";
  for (const [patch, canvas] of ready) drawPatch(context, placing, patch, canvas);
  context.restore();
}

// Corners are put on whole pixels, so that tiles meet without a seam and 100% is exact.
function drawPatch(context, placing, { corner, across, down, step, width, height }, canvas) {
  const [u, v] = [corner[across] - step / 2, corner[down] - step / 2];
  const [[x, y], [right], [slanted, bottom]] = [
    placing.toScreen(u, v),
    placing.toScreen(u + width * step, v),
    placing.toScreen(u, v + height * step),
  ].map((point) => point.map((at) => Math.round(at + 1e-3)));
  if (placing.view.scene.colour?.endsWith("A")) {
    context.resetTransform();
    context.fillStyle = checks(context);
    context.fillRect(x, y, right - x, bottom - y);
  }
  context.setTransform((right - x) / width, 0, (slanted - x) / height, (bottom - y) / height, x, y);
  context.drawImage(canvas, 0, 0);
}

function checks(context) {
  const side = Math.round(8 * devicePixelRatio);
  const tile = newCanvas(2 * side, 2 * side).getContext("2d");
  for (const [x, y] of [
    [0, 0],
    [0, 1],
    [1, 0],
    [1, 1],
  ]) {
    tile.fillStyle = CHECKS[x ^ y];
    tile.fillRect(x * side, y * side, side, side);
  }
  return context.createPattern(tile.canvas, "repeat");
}

// Four ticks around the cursor, which leave what it points at uncovered.
function drawCross(context, placing) {
  const { view, plane } = placing;
  const [x, y] = placing
    .toScreen(view.cursor[plane.across], view.cursor[plane.down])
    .map(Math.round);
  const thickness = Math.round(devicePixelRatio);
  const gap = Math.round(Math.max(7 * thickness, placing.magnification));
  const length = 14 * thickness;
  context.fillStyle = CROSS_COLOUR;
  for (const start of [-gap - length, gap + thickness]) {
    context.fillRect(x + start, y, length, thickness);
    context.fillRect(x, y + start, thickness, length);
  }
}

// A round length of about a fifth of the pane: its width in CSS pixels, and its text.
function scaleBar({ view: { scene }, plane, width, magnification }) {
  const perPixel = scene.spacing[plane.across] / magnification;
  const most = Math.min(width / 4, 130 * devicePixelRatio) * perPixel;
  const power = 10 ** Math.floor(Math.log10(most));
  const length = [5, 2, 1].find((digit) => digit * power <= most) * power;
  return [length / perPixel / devicePixelRatio, `${Number(length.toPrecision(1))} ${scene.unit}`];
}
