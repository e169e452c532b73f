"""Unpacking chosen files of a ZIP or tar archive into a temporary folder.

Only regular files are written, under names that cannot leave that folder.
"""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from sparsr.io.base import Refusal
from sparsr.io.limits import check_unpacked_size

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_ZIP_ENCRYPTED = 0x1


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], Any]


def is_archive(path: Path) -> bool:
    return archive_stem(path) != path.name and not path.is_dir()


def archive_stem(path: Path) -> str:
    """Return a name without its archive suffix.

    >>> archive_stem(Path("scans/study.2.TAR.GZ"))
    'study.2'
    """
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


@contextmanager
def unpacked(archive: Path, is_wanted: Callable[[Path, bytes], bool], peek: int) -> Iterator[Path]:
    """Yield a folder with the files that `is_wanted` picks by their names and first `peek` bytes.

    Their sizes are checked before anything is written.
    """
    wanted = _choose(archive, is_wanted, peek)
    with tempfile.TemporaryDirectory(prefix="sparsr-") as folder:
        for index, member in enumerate(_members(archive) if wanted else ()):
            if index in wanted:
                _copy(member, Path(folder, wanted[index]))
        yield Path(folder)


def _choose(archive: Path, is_wanted: Callable[[Path, bytes], bool], peek: int) -> dict[int, Path]:
    """Return the name for each wanted member, by its place in the archive."""
    wanted, taken, total, packed = {}, set(), 0, archive.stat().st_size
    for index, member in enumerate(_members(archive)):
        name = _safe_name(member.name)
        # An archive may hold two files of one name, or of names that some systems confuse.
        if str(name).casefold() in taken:
            name = name.with_name(f"{index}-{name.name}")
        taken.add(str(name).casefold())
        with member.open() as stream:
            start = stream.read(peek)
        if not any(part.startswith(".") for part in name.parts) and is_wanted(name, start):
            wanted[index] = name
            total += member.size
            check_unpacked_size(len(wanted), total, packed)
    return wanted


def _safe_name(name: str) -> Path:
    parts = name.replace("\\", "/").replace(":", "_").split("/")
    return Path(*([part for part in parts if part not in ("", ".", "..")] or ["unnamed"]))


def _copy(member: _Member, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with member.open() as stream, target.open("xb") as file:
        shutil.copyfileobj(stream, file)


def _members(archive: Path) -> Iterator[_Member]:
    """Yield the regular files. Both libraries read no more of one than its stated size."""
    return _zip_members(archive) if archive.suffix.lower() == ".zip" else _tar_members(archive)


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as opened:
        for entry in opened.infolist():
            if entry.flag_bits & _ZIP_ENCRYPTED:
                raise Refusal("the archive is encrypted; unpack it with its password first")
            if not entry.is_dir():
                yield _Member(entry.filename, entry.file_size, partial(opened.open, entry))


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as opened:
        for entry in opened:
            if entry.isfile():
                yield _Member(entry.name, entry.size, partial(opened.extractfile, entry))
        _check_end(opened.fileobj, opened.offset)  # type: ignore[arg-type]


def _check_end(stream: IO[bytes], offset: int) -> None:
    """tarfile takes a cut or garbled header for the end, which would silently lose the rest."""
    stream.seek(offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise Refusal("the archive is truncated or damaged")
    stream.read(tarfile.RECORDSIZE * 2)  # on reaching its end, a decompressor checks the checksum
