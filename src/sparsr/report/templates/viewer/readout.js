// What is at the cursor, and what the colours mean.

// RAS+ coordinates rise toward the second of each pair.
const SIDES = ["LR", "PA", "IS"];

// A value that is still being fetched keeps its text in `earlier`, so that the line stays still.
function readout(view, pictures, shown, earlier) {
  const { scene, cursor } = view;
  const indexIn = (layer) => mapped(layer.toFile, layer.locate(cursor).map(Math.round));
  const items = [];
  if (scene.unit && !scene.isPicture)
    items.push(["position", "Position", positionText(scene, cursor)]);
  if (scene.kind === "scan") items.push(["index", "Voxel", indexIn(scene.result).join(", ")]);
  else
    items.push([
      "index",
      scene.isFlat ? "x, y" : "x, y, z",
      indexText(scene, indexIn(scene.result)),
    ]);
  for (const display of scene.displays) {
    if (!shown.includes(display) && display.key !== "error") continue;
    const values = pictures.valuesAt(display, cursor);
    const stale = earlier.querySelector(`[data-reads=${display.key}]`)?.textContent ?? "";
    const text = values ? valueText(view, display, [...values]) : pictures.failure ? "" : stale;
    items.push([display.key, display.title, text]);
  }
  return items.map(([name, label, text]) => {
    const value = element("b", {}, text);
    value.dataset.reads = name;
    return element("span", {}, `${label} `, value);
  });
}

function positionText(scene, cursor) {
  const step = Math.min(Math.min(...scene.spacing) / 2, 0.1);
  const place = mapped(scene.toWorld, cursor).slice(0, scene.isFlat && !scene.isAnatomical ? 2 : 3);
  const sided = (at, axis) => `${SIDES[axis][Number(at >= 0)]} ${rounded(Math.abs(at), step)}`;
  return `${place.map(scene.isAnatomical ? sided : (at) => rounded(at, step)).join(", ")} ${scene.unit}`;
}

// Pictures and stacks go by x, y and z, whichever their file has first.
function indexText({ result, isFlat }, index) {
  const along = (axis) => index[result.toFile.findIndex((row) => row[axis])];
  return AXES.slice(0, isFlat ? 2 : 3)
    .map(along)
    .join(", ");
}

function valueText({ scene, member }, display, values) {
  if (values.some(Number.isNaN)) return "none";
  const { step, table } = (display.layer ?? scene.result).scales[
    display.layer?.own(member) ?? member
  ];
  if (table) return String(values[0]);
  const alpha = values.length > 1 && scene.colour.endsWith("A") ? values.at(-1) : 255;
  const straight = values.map((value, at) =>
    at < values.length - 1 && alpha > 0 ? (value * 255) / alpha : value,
  );
  const [least, most] = [1, 65535].map((code) => display.layer?.table(member)[code]);
  const bound = values[0] <= least && !scene.colour ? "≤ " : values[0] >= most ? "≥ " : "";
  return (
    bound +
    straight.map((value) => rounded(value, Math.min(step, 1))).join(" ") +
    unitText(scene, display)
  );
}

const unitText = (scene, display) => (scene.isCt && display.key !== "reference" ? " HU" : "");

function legends(view, shown) {
  return [...new Set(shown)]
    .filter(({ ramp }) => ramp)
    .map((display) => {
      const [low, high] = display.window(view);
      const bar = element("i");
      bar.style.background = display.ramp.css;
      const ends = [low, high].map((end) => rounded(end, (high - low) / 20));
      return element(
        "span",
        { className: "legend" },
        `${display.title} `,
        ends[0],
        bar,
        ends[1] + unitText(view.scene, display),
      );
    });
}

// How the page falls short of the files.
function shortfalls({ scene, member }) {
  const steps = [
    ["Values are", scene.steps[member]],
    ["The error map is", scene.display("error")?.layer.scales[member].step],
  ];
  const rounding = steps
    .filter(([, step]) => step)
    .map(([what, step]) => `${what} rounded to steps of ${Number(step.toPrecision(3))}.`);
  const unknown =
    scene.kind === "scan" && !scene.isAnatomical
      ? ["The file does not say which side is left."]
      : [];
  const white = scene.white ? [`The value ${scene.white} is drawn as white.`] : [];
  const fuller = scene.hasFuller
    ? [`More are in the folder ${folderName()}, which is not beside this page.`]
    : [];
  return [...unknown, ...white, ...scene.losses, ...fuller, ...rounding].join(" ");
}
