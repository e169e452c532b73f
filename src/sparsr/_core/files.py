"""Writing that leaves either the whole file or none, even if two runs write it at once."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock  # it imports asyncio, which only writers should wait for

from sparsr._core.errors import SparsrError

PARTIAL_PREFIX = ".sparsr-partial-"
_LONGEST_NAME = 255  # bytes, on every common file system


@contextmanager
def claimed(path: Path) -> Iterator[Path]:
    """Wait until no other run is writing `path`, and yield where this one may stage it.

    Claims of one thread nest. The outermost clears away what it, or a killed run, left there.
    """
    folder = path.parent.resolve() / (PARTIAL_PREFIX + _name_digest(path))
    lock = FileLock(f"{folder}.lock", is_singleton=True)
    with ExitStack() as stack:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock)
        if lock.lock_counter == 1:
            stack.callback(_clear, folder, Path(lock.lock_file))
        yield folder


def _clear(folder: Path, lock_file: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # Windows removes it only on release
        lock_file.unlink()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder, and move what is written there into place.

    Companions, such as the `.img` of a `.hdr`, move first, so `path` never exists without them.
    """
    with claimed(path) as folder, _writing(path):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield folder / path.name
        files = sorted(folder.iterdir(), key=lambda made: (made.name == path.name, made))
        # An old file must not stand beside new companions, and a folder would block the rename.
        if os.path.lexists(path) and (len(files) > 1 or files[0].is_dir() or path.is_dir()):
            path.replace(folder / f"{PARTIAL_PREFIX}replaced")
        for made in files:
            made.replace(path.with_name(made.name))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SparsrError(f"{path}: cannot write: {error.strerror or error}") from error


def fitting_name(path: Path, ending: str) -> Path:
    """Add an ending to a name, or to a digest of the name if that would make it too long."""
    is_short = len(os.fsencode(path.name + ending)) <= _LONGEST_NAME
    return path.with_name((path.name if is_short else _name_digest(path)) + ending)


def _name_digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def check_writable(folder: Path) -> None:
    """The folder need not exist yet."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise SparsrError(f"{nearest}: cannot write: it is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise SparsrError(f"{nearest}: cannot write: the folder is read-only")
