"""DICOM. Recognising its files needs no library, so pydicom is imported only past that point."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from sparsr._core.types import Shape
from sparsr.io.base import reported
lazy from sparsr.io.dicom.search import series_among, series_at

DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
PREAMBLE_BYTES = 132
# Files from before the preamble begin with an element of group 2 or 8 that has a low number.
_BARE_STARTS = tuple(bytes((group, 0, element, 0)) for group in (2, 8) for element in (0, 1, 5, 8))
# What Finder and Explorer leave in a folder that was only looked at, or copied to a memory stick.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")
# A message stays one readable line with this many keys, and this many of them described.
_MOST_CHOICES = 40
_MOST_DESCRIBED = 4


@dataclass(frozen=True)
class Series:
    """A stack of DICOM frames with one echo, image type, size and orientation.

    Attributes:
        key: The series number, as in `5`, or `5-1` and `5-2` where it has several stacks.
        frames: The file of each frame, and its index there. An archive counts as a folder.
        shape: Columns, rows, slices and, if there are several, time points.
        spacing: Millimetres between samples along the first three.
        thickness: The stated slice thickness in millimetres.
        plane: `axial`, `coronal` or `sagittal`, whichever is nearest.
        modality: Such as `MR`.
        description: The operator's free text. Show it to help a choice, but store it nowhere.
        problem: Why the series cannot be read, if it cannot. It then has no geometry.
        traits: What tells it from the others of its number, such as `TE 10 ms`.
        copies: The files that repeat its own, and are left out.
        notes: What gathering it passed over, a sentence each.
        image_type: The words of its `ImageType`, such as `ORIGINAL` or `LOCALIZER`.
        is_grey: False for colour, which is listed but not read.
    """

    key: str
    frames: tuple[tuple[Path, int], ...] = field(repr=False)
    shape: Shape = ()
    spacing: tuple[float, ...] = ()
    thickness: float | None = None
    plane: str = ""
    modality: str = ""
    description: str = field(default="", repr=False)
    problem: str | None = None
    traits: str = ""
    copies: tuple[Path, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    image_type: tuple[str, ...] = field(default=(), repr=False)
    is_grey: bool = field(default=True, repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(file for file, _ in self.frames))

    @property
    def folder(self) -> Path:
        """The deepest folder that holds all its files."""
        return shared_folder(self.files)


def is_dicom(path: str | PathLike[str]) -> bool:
    """Tell whether a file is DICOM, by its suffix or else by its first bytes."""
    path = Path(path)
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(PREAMBLE_BYTES)
    except OSError:
        start = b""
    return looks_like_dicom(path, start)


def looks_like_dicom(name: Path, start: bytes) -> bool:
    suffix = name.suffix.lower()
    is_bare = start.startswith(_BARE_STARTS) and suffix != ".img"
    return suffix in DICOM_SUFFIXES or start[128:] == b"DICM" or is_bare


def is_index(path: Path) -> bool:
    """Tell whether a file is a DICOMDIR, which stands for the folder that it is in."""
    return path.name.upper() == "DICOMDIR" and path.is_file()


def files_in(folder: Path) -> list[Path]:
    """Return what the folder of a written series holds, but for a file manager's own files."""
    return sorted(path for path in folder.iterdir() if not _LITTER.fullmatch(path.name))


def list_series(path: str | PathLike[str], *, recursive: bool = False) -> list[Series]:
    """List the series in a folder, an archive or one file, by number.

    Pixels are read only to confirm that a file is a copy of another.
    """
    with reported(Path(path), "read"):
        return series_at(Path(path), recursive)


def gather_series(files: Iterable[Path]) -> list[Series]:
    """List the series in files from anywhere, by folder. Keys are unique within each folder."""
    found = dicom_among(list(files))
    if not found:
        return []
    with reported(shared_folder(found), "read"):
        return series_among(found)


def choices(listed: Sequence[Series]) -> str:
    """Name the keys of some series, and then what tells those of one number apart."""
    keys = list(dict.fromkeys(series.key for series in listed))
    more = f" and {len(keys) - _MOST_CHOICES} more" if keys[_MOST_CHOICES:] else ""
    traits = {series.key: series.traits for series in listed}
    told = [f"{key} is {traits[key]}" for key in keys if traits[key]]
    if told[_MOST_DESCRIBED:]:
        told = ["`sparsr info` shows how they differ"]
    return "; ".join([", ".join(keys[:_MOST_CHOICES]) + more, *told])


def dicom_among(paths: Sequence[Path]) -> list[Path]:
    """Return the DICOM files. A slice cut off in its preamble shows by being named like them."""
    found = set(filter(is_dicom, paths))
    patterns = set(map(name_pattern, found))

    def is_stump(path: Path) -> bool:
        is_alike = name_pattern(path) in patterns and path.is_file()
        return is_alike and path.stat().st_size < PREAMBLE_BYTES

    return [path for path in paths if path in found or is_stump(path)]


def name_pattern(file: Path) -> tuple[Path, str]:
    """Return what files have in common that differ only in their numbering."""
    return file.parent, re.sub(r"\d+", "0", file.name)


def shared_folder(files: Sequence[Path]) -> Path:
    """Return the deepest folder that holds all the files, spelled as the first one spells it."""
    shared = Path(os.path.commonpath({file.parent.absolute() for file in files}))
    return next((up for up in files[0].parents if up.absolute() == shared), shared)
