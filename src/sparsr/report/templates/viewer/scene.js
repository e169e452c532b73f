// A scene, and the displays that can be chosen in it. A display gives values on a patch, and a
// way to paint them.

const DETAIL_RANGE = 0.15; // the share of the window at which the map of added detail saturates
const BLOCK_ROOM = 300e6; // bytes of decoded voxels, beyond the volumes of one member

class Scene {
  // A thinned volume has a fuller form in the folder, if that has stayed with the page.
  static async fullest(place) {
    const load = async (parts) => new Scene(await parts.json("scene"), parts);
    const scene = await load(new Parts(place));
    return scene.hasFuller ? load(new Parts(place, "fuller-")).catch(() => scene) : scene;
  }

  // `described` is from scene/building.py.
  constructor(described, parts) {
    Object.assign(this, described);
    this.parts = parts;
    this.samples = this.colour?.length ?? 1;
    this.layers = described.layers.map((layer) => new Layer(layer, this));
    [this.result, this.acquired] = this.layers;
    const bytes = ({ isFlat, shape: [nx, ny, nz], samples }) =>
      isFlat ? 0 : 2 * nx * ny * nz * samples;
    this.blocks = new RecentCache(
      this.layers.reduce((sum, layer) => sum + bytes(layer), BLOCK_ROOM),
    );
    this.isFlat = this.planes.length === 1;
    this.isPicture = this.kind === "photo";
    this.spacing = AXES.map((axis) => Math.hypot(...column(this.toWorld, axis)));
    this.displays = displaysOf(this);
  }

  display(key) {
    return this.displays.find((display) => display.key === key);
  }
}

function displaysOf(scene) {
  const { result, acquired, layers, meaning, colour } = scene;
  const plain = meaning === "labels" ? paintLabels : paintRamp(GREYS);
  const painter = colour ? paintColours(colour) : plain;
  const of = (layer, isCubic = false) => ({
    key: layer.key,
    title: layer.title,
    layer,
    values: (member, patch) => sampled(layer, member, patch, isCubic),
    painter,
    window: (view) => view.window,
  });
  const withOwnWindow = (layer, more) => ({
    ...of(layer, layer.key === "reference"),
    painter: paintRamp(more.ramp ?? GREYS),
    window: (view) => layer.windows[layer.own(view.member)],
    ...more,
  });
  const displays = [
    of(acquired),
    ...layers.filter(({ key }) => key.startsWith("stack")).map((layer) => of(layer)),
  ];
  if (meaning === "intensity") {
    const title = displays.length > 1 ? "Stack 1, interpolated" : "Interpolated";
    const interpolated = { ...of(acquired, true), key: "interpolated", title };
    displays.push(interpolated, of(result), addedDetail(scene, interpolated, of(result)));
  } else {
    displays.push(of(result));
  }
  for (const layer of layers) {
    if (layer.key === "error") displays.push(withOwnWindow(layer, { ramp: HEAT }));
    if (layer.key === "reference") displays.push(withOwnWindow(layer, {}));
  }
  return displays;
}

// The result less the interpolation. Of a picture, it is the mean over its samples.
function addedDetail({ samples }, interpolated, result) {
  return {
    key: "detail",
    title: "Added detail",
    ramp: SIGNED,
    painter: paintRamp(SIGNED),
    window: ({ window: [low, high] }) => [-1, 1].map((sign) => sign * DETAIL_RANGE * (high - low)),
    async values(member, patch) {
      const [before, after] = await Promise.all(
        [interpolated, result].map((own) => own.values(member, patch)),
      );
      const added = new Float64Array(before.length / samples);
      for (let at = 0; at < before.length; at++)
        added[Math.floor(at / samples)] += (after[at] - before[at]) / samples;
      return added;
    },
  };
}
