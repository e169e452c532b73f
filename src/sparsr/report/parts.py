"""A scene's parts on disk. Each is a script, the only file that a page on file:// can read."""

import base64
import re
from dataclasses import dataclass, replace
from pathlib import Path

SCENE = "scene"  # the name of the part that describes the others
FULLER = "fuller-"
_SCRIPT = re.compile(r'sparsrPart\("\w+", "([\w+/=]*)"\);\n')


@dataclass(frozen=True)
class Parts:
    """By the `stamp`, a page that has stayed open tells its own parts from a later run's."""

    folder: Path
    stamp: str
    prefix: str = ""

    @property
    def fuller(self) -> Parts:
        """Those of a second scene with more voxels, which never move into the page."""
        return replace(self, prefix=FULLER)

    def put(self, name: str, data: bytes) -> int:
        """Write a part, and return its size."""
        self.put_text(name, base64.b64encode(data).decode())
        return len(data)

    def put_text(self, name: str, text: str) -> None:
        """`text` is the part in base 64."""
        self._path(name).write_text(f'sparsrPart("{self.stamp}", "{text}");\n')

    def names(self) -> list[str]:
        """In the order in which the viewer needs them."""
        found = (path.stem for path in self.folder.glob("*.js"))
        return sorted(found, key=lambda name: (name != SCENE, name))

    def text(self, name: str) -> str:
        """The part in base 64, or nothing if its file is damaged."""
        found = _SCRIPT.fullmatch(self._path(name).read_text(errors="replace"))
        return found[1] if found else ""

    def clear(self) -> None:
        for path in self.folder.glob(f"{self.prefix}*.js"):
            path.unlink()

    def _path(self, name: str) -> Path:
        return self.folder / f"{self.prefix}{name}.js"
