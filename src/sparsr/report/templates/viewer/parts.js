// A scene's parts: in the page itself, or else scripts in the folder beside it.

// Each of those scripts is one call of this function.
function sparsrPart(stamp, text) {
  Object.assign(document.currentScript, { stamp, base64: text });
}

const folderName = () => document.getElementById("shown").dataset.folderName;

class MissingPart extends Error {}
class StalePart extends Error {}

class Parts {
  constructor({ folder, stamp }, prefix = "") {
    Object.assign(this, { folder, stamp, prefix });
  }

  async bytes(ownName) {
    const name = this.prefix + ownName;
    const text = document.getElementById(`part-${name}`)?.textContent ?? (await this.#load(name));
    const letters = atob(text);
    const bytes = new Uint8Array(letters.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
    return bytes;
  }

  async json(name) {
    return JSON.parse(new TextDecoder().decode(await this.bytes(name)));
  }

  #load(name) {
    return new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.onload = script.onerror = () => {
        script.remove();
        if (script.stamp === this.stamp) resolve(script.base64);
        else reject(script.stamp ? new StalePart() : new MissingPart());
      };
      script.src = `${this.folder}/${name}.js`;
      document.head.append(script);
    });
  }
}
