// Painted patches. Asking for one that is not ready starts the work, and `onReady` follows.

const PICTURE_ROOM = 200e6; // bytes of values and their canvases, beyond those in sight

class Pictures {
  #patches = new RecentCache(PICTURE_ROOM);
  #inSight = 0; // bytes
  pending = 0;
  failure = null;

  constructor(view, onReady) {
    this.view = view;
    this.onReady = onReady;
  }

  startFrame() {
    this.#inSight = 0;
    this.failure = null;
  }

  // A canvas, or nothing yet. The values are kept, so a new window only needs them painted again.
  get(display, patch) {
    const entry = this.#entry(display, patch);
    if (!entry.values) return null;
    const window = display.window(this.view);
    if (entry.window !== window.join()) {
      entry.canvas = painted(entry.values, patch, display.painter, window);
      entry.window = window.join();
    }
    return entry.canvas;
  }

  // A display's values at one place of the scene, or nothing yet.
  valuesAt(display, corner) {
    return this.#entry(display, { corner, across: 0, down: 1, step: 1, width: 1, height: 1 })
      .values;
  }

  #entry(display, patch) {
    const { member, scene } = this.view;
    const key = [
      display.key,
      member,
      patch.corner,
      patch.across,
      patch.down,
      patch.step,
      patch.width,
    ].join();
    const bytes = 1000 + patch.width * patch.height * (8 + 4 * scene.samples);
    // If what is in sight were dropped, drawing it would never end.
    this.#inSight += bytes;
    this.#patches.room = Math.max(this.#patches.room, this.#inSight + PICTURE_ROOM);
    const entry = this.#patches.get(key, bytes, () => this.#start(display.values(member, patch)));
    this.failure ??= entry.failure;
    return entry;
  }

  #start(values) {
    const entry = {};
    this.pending++;
    values
      .then(
        (found) => (entry.values = found),
        (failure) => (entry.failure = failure),
      )
      .then(() => {
        this.pending--;
        this.onReady();
      });
    return entry;
  }
}
