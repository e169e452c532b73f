"""Finding the series at a path (a file, a folder, a DICOMDIR or an archive), and choosing one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from sparsr._core.keeping import is_keeping, kept
from sparsr.io.archives import is_archive, unpacked
from sparsr.io.base import Refusal, Request
from sparsr.io.dicom import PREAMBLE_BYTES, Series, choices, dicom_among, is_index, looks_like_dicom
from sparsr.io.dicom.damage import read_frames
from sparsr.io.dicom.series import Listing
from sparsr.io.dicom.stack import Stack, stack_of

_KEPT_ARCHIVES = 2  # such as a scan's and its guide's; each takes its full size on disk


def series_at(path: Path, recursive: bool) -> list[Series]:
    """List the series with a file in a folder or, if `recursive`, anywhere under it."""
    if is_archive(path):
        with unpacked_dicom(path) as folder:
            return [moved(series, folder, path) for series in series_at(folder, True)]
    if is_index(path):
        return series_at(path.parent, True)
    if not path.is_dir():
        listing = Listing(dicom_among([path]))
        return listing.keyed(list(listing.frames))
    if not recursive and not any(map(_is_image, dicom_among(_visible(path, "*")))):
        return []
    listing = Listing(dicom_among(_visible(path, "**/*")))
    listed = [
        series
        for series in listing.frames
        if recursive or any(file.parent == path for file in (*series.files, *series.copies))
    ]
    return listing.keyed(listed)


def _is_image(file: Path) -> bool:
    return not is_index(file)


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Leave out hidden files, such as macOS's `._` companions."""
    depth = len(folder.parts)
    paths = sorted(folder.glob(pattern))
    return [path for path in paths if not any(part[0] == "." for part in path.parts[depth:])]


def series_among(files: Sequence[Path]) -> list[Series]:
    """List the series in some files, with keys that tell them apart within each one's folder."""
    listing = Listing(files)
    folders = defaultdict(list)
    for series in listing.frames:
        folders[series.folder].append(series)
    return [series for folder in sorted(folders) for series in listing.keyed(folders[folder])]


def unpacked_dicom(
    archive: Path, only: Sequence[Path] | None = None
) -> AbstractContextManager[Path]:
    """Unpack an archive's DICOM files, or at least `only` these, named as if it were a folder.

    A run is likely to want its other series next, so it unpacks them all, once.
    """
    names = None if only is None or is_keeping() else {_within(archive, file) for file in only}

    def is_wanted(name: Path, start: bytes) -> bool:
        if names is not None:
            return name in names
        # A file shorter than the preamble may be a slice that was cut off.
        return looks_like_dicom(name, start) or len(start) < PREAMBLE_BYTES

    unpack = partial(unpacked, archive, is_wanted, PREAMBLE_BYTES)
    return kept("archives", archive.absolute(), unpack, most=_KEPT_ARCHIVES)


def _within(folder: Path, file: Path) -> Path:
    return file.absolute().relative_to(folder.absolute())


def moved(series: Series, old: Path, new: Path) -> Series:
    """Return a series whose files are under `new` in place of `old`."""
    frames = tuple((new / _within(old, file), index) for file, index in series.frames)
    copies = tuple(new / _within(old, file) for file in series.copies)
    return replace(series, frames=frames, copies=copies)


def chosen(request: Request) -> tuple[Series, Stack]:
    """Return the series that a request names, or the only one, with its frames in order."""
    series = request.series
    if not isinstance(series, Series):
        found = series_at(request.path, False)
        if not found and request.path.is_dir():
            found = series_at(request.path, True)
        series = _matching(found, series)
    if series.problem:
        raise Refusal(series.problem)
    frames, damaged = read_frames(series.files)
    if damaged:
        raise Refusal(f"{min(damaged).name} is missing, truncated or damaged")
    wanted = set(series.frames)
    return series, stack_of([frame for frame in frames if (frame.file, frame.index) in wanted])


def _matching(found: list[Series], key: str | int | None) -> Series:
    if not found:
        raise Refusal("holds no DICOM image")
    if key is None and len(found) > 1:
        raise Refusal(f"holds {len(found)} series ({choices(found)}); choose one with --series")
    for series in found:
        if key is None or series.key == str(key):
            return series
    raise Refusal(f"has no series {key}; it has {choices(found)}")
