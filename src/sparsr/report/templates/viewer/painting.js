// From values to colours. Each painter fills the RGBA bytes of a picture; NaN stays clear.

// 256 colours, spread evenly between these.
function ramp(...stops) {
  const colours = new Uint8ClampedArray(256 * 3);
  for (let index = 0; index < 256; index++) {
    const place = (index / 255) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    for (const band of AXES) {
      const [low, high] = [stops[below][band], stops[below + 1][band]];
      colours[3 * index + band] = low + (high - low) * (place - below);
    }
  }
  return { colours, css: `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})` };
}

const GREYS = ramp([0, 0, 0], [255, 255, 255]);
const SIGNED = ramp([120, 205, 255], [30, 95, 165], [8, 9, 12], [175, 90, 20], [255, 195, 95]);
const HEAT = ramp([4, 4, 14], [70, 22, 110], [175, 50, 100], [245, 130, 50], [253, 240, 170]);

function paintRamp({ colours }) {
  return (rgba, values, [low, high]) => {
    const gain = 255 / (high - low);
    for (let at = 0, to = 0; at < values.length; at++, to += 4) {
      if (Number.isNaN(values[at])) continue;
      const from = 3 * Math.round(clamp((values[at] - low) * gain, 0, 255));
      rgba[to] = colours[from];
      rgba[to + 1] = colours[from + 1];
      rgba[to + 2] = colours[from + 2];
      rgba[to + 3] = 255;
    }
  };
}

// `colour` is L, LA, RGB or RGBA. The values are multiplied by their alpha, and a canvas's are not.
function paintColours(colour) {
  const samples = colour.length;
  const hasAlpha = colour.endsWith("A");
  const band = colour.startsWith("RGB") ? 1 : 0;
  return (rgba, values, [low, high]) => {
    const gain = 255 / (high - low);
    for (let at = 0, to = 0; at < values.length; at += samples, to += 4) {
      const alpha = hasAlpha ? values[at + samples - 1] : 255;
      if (!(alpha > 0) || Number.isNaN(values[at])) continue;
      const undo = 255 / alpha;
      rgba[to] = (values[at] * undo - low) * gain;
      rgba[to + 1] = (values[at + band] * undo - low) * gain;
      rgba[to + 2] = (values[at + 2 * band] * undo - low) * gain;
      rgba[to + 3] = alpha;
    }
  };
}

// Hues a golden angle apart keep neighbouring labels distinct. The background is black.
function paintLabels(rgba, values) {
  const colours = new Map([
    [0, [0, 0, 0, 255]],
    [NaN, [0, 0, 0, 0]],
  ]);
  values.forEach((label, at) => {
    if (!colours.has(label)) {
      colours.set(label, [
        ...AXES.map((band) => 160 + 90 * Math.cos(label * 2.39996 + band * 2.0944)),
        255,
      ]);
    }
    rgba.set(colours.get(label), 4 * at);
  });
}

function painted(values, { width, height }, painter, window) {
  const picture = new ImageData(width, height);
  painter(picture.data, values, window);
  const canvas = newCanvas(width, height);
  canvas.getContext("2d").putImageData(picture, 0, 0);
  return canvas;
}
