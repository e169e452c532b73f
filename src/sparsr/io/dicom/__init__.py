"""DICOM. Recognising its files needs no library, so pydicom is imported only past that point."""

import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from sparsr._core.types import Shape
from sparsr.io.base import reported

DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_PREAMBLE_BYTES = 132
# Files from before the preamble begin with an element of group 2 or 8 that has a low number.
_BARE_STARTS = tuple(bytes((group, 0, element, 0)) for group in (2, 8) for element in (0, 1, 5, 8))


@dataclass(frozen=True)
class Series:
    """A stack of DICOM frames with one echo, image type, size and orientation.

    Attributes:
        key: The series number, as in `5`, or `5-1` and `5-2` where it has several stacks.
        frames: The file of each frame, and its index there.
        shape: Columns, rows, slices and, if there are several, time points.
        spacing: Millimetres between samples along the first three.
        thickness: The stated slice thickness in millimetres.
        plane: `axial`, `coronal` or `sagittal`, whichever is nearest.
        modality: Such as `MR`.
        description: The operator's free text. Show it to help a choice, but store it nowhere.
        problem: Why the series cannot be read, if it cannot. It then has no geometry.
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

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(file for file, _ in self.frames))


def is_dicom(path: str | PathLike[str]) -> bool:
    """Tell whether a file is DICOM, by its suffix or else by its first bytes."""
    path = Path(path)
    if not path.is_file():
        return False
    if path.suffix.lower() in DICOM_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            start = file.read(_PREAMBLE_BYTES)
    except OSError:
        return False
    return start[128:] == b"DICM" or (
        start.startswith(_BARE_STARTS) and path.suffix.lower() != ".img"
    )


def list_series(path: str | PathLike[str], *, recursive: bool = False) -> list[Series]:
    """List the series in a folder, or in one file, by number. Only headers are read."""
    with reported(Path(path), "read"):
        files = dicom_files(Path(path), recursive)
        if not files:
            return []
        from sparsr.io.dicom.series import gather

        return [series for series, _ in gather(files)]


def dicom_files(path: Path, recursive: bool) -> list[Path]:
    """Return the DICOM files at a path, less hidden ones such as macOS's `._` companions."""
    if not path.is_dir():
        return [path] if is_dicom(path) else []
    files = [
        file
        for file in sorted(path.rglob("*") if recursive else path.iterdir())
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    found = set(filter(is_dicom, files))
    # A slice cut off within its preamble is known only by being named like the others.
    patterns = set(map(_pattern, found))
    return [
        file
        for file in files
        if file in found or (_pattern(file) in patterns and file.stat().st_size < _PREAMBLE_BYTES)
    ]


def _pattern(file: Path) -> Path:
    return file.with_name(re.sub(r"\d+", "0", file.name))
