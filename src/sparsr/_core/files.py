"""Writing that leaves either the whole file or none."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparsr._core.errors import SparsrError

PARTIAL_PREFIX = ".sparsr-partial-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder, and move what is written there into place.

    Companions, such as the `.img` of a `.hdr`, move first, so `path` never exists without them.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as folder:
            yield Path(folder, path.name)
            for made in sorted(Path(folder).iterdir(), key=lambda made: made.name == path.name):
                made.replace(path.with_name(made.name))
    except OSError as error:
        raise SparsrError(f"{path}: cannot write: {error.strerror or error}") from error


def check_writable(folder: Path) -> None:
    """The folder need not exist yet."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise SparsrError(f"{nearest}: cannot write: it is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise SparsrError(f"{nearest}: cannot write: the folder is read-only")
