"""Reading files' frames while telling damaged files from those that never had pixels."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from sparsr._core.keeping import kept
from sparsr.io.base import Refusal
from sparsr.io.dicom.attributes import Attributes, read_header
from sparsr.io.dicom.frames import Frame, frames_in
from sparsr.io.dicom.placement import placement_of
from sparsr.io.dicom.storage import PIXEL_KEYWORDS

_MOST_REMEMBERED_FRAMES = 20_000  # about 70 MB; the files of further ones are parsed twice


@dataclass
class _Remembered:
    """The frames that a run found while listing series, for when it loads them."""

    frames: dict[Hashable, list[Frame]] = field(default_factory=dict)
    count: int = 0

    def add(self, key: Hashable, frames: list[Frame]) -> None:
        if self.count + len(frames) <= _MOST_REMEMBERED_FRAMES:
            self.frames[key] = frames
            self.count += len(frames)


def read_frames(files: Sequence[Path]) -> tuple[list[Frame], dict[Path, str]]:
    """Return the frames in these files, and the damaged files, each with its flaw if known."""
    frames: list[Frame] = []
    damaged: dict[Path, str] = {}
    bare: dict[Path, tuple[str, str]] = {}
    with kept("frames", None, lambda: nullcontext(_Remembered()), most=1) as remembered:
        for file in files:
            try:
                if known := remembered.frames.get(key := _version_of(file)):
                    frames += known
                    continue
                dataset = read_header(file)
                if any(keyword in dataset for keyword in PIXEL_KEYWORDS):
                    frames += (found := frames_in(dataset, file))
                    remembered.add(key, found)
                elif _is_cut_short(dataset, file):
                    damaged[file] = ""
                elif _is_image(dataset):
                    bare[file] = _place_of(Attributes(dataset, 0))
            except Refusal as refusal:
                damaged[file] = str(refusal)
            except Exception:
                # The library's message is not passed on, as it can quote a patient's details.
                damaged[file] = ""
    return frames, damaged | dict.fromkeys(_lost_slices(bare, frames), "")


def _version_of(file: Path) -> Hashable:
    """A run can replace a series that it has read: its own earlier result."""
    status = file.stat()
    return file, status.st_ino, status.st_size, status.st_mtime_ns


def _place_of(own: Attributes) -> tuple[str, str]:
    return own.text("SeriesInstanceUID"), str(placement_of(own, 0, 1).position.tolist())


def _lost_slices(bare: dict[Path, tuple[str, str]], frames: list[Frame]) -> list[Path]:
    """Find the images without pixels whose place in their series no other frame fills.

    A file that is cut between two attributes looks whole, so only this shows it.
    """
    filled = {(frame.header.series_uid, str(frame.position.tolist())) for frame in frames}
    known = {series_uid for series_uid, _ in filled}
    return [file for file, place in bare.items() if place[0] in known and place not in filled]


def series_uid_in(file: Path) -> str:
    """Return the series that a damaged file names, or nothing if even that is lost."""
    with suppress(Exception):
        return str(pydicom.dcmread(file, force=True, stop_before_pixels=True).SeriesInstanceUID)
    return ""


def _is_image(dataset: Dataset) -> bool:
    stated = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    return bool(stated) and "Image Storage" in stated.name


def _is_cut_short(dataset: Dataset, file: Path) -> bool:
    """Tell an image that lost its end from a report, an index or a header kept without pixels."""
    if not any(keyword in dataset for keyword in ("SOPInstanceUID", "DirectoryRecordSequence")):
        return True  # its class may itself be cut off
    if not _is_image(dataset):
        return False
    if "Rows" not in dataset:
        return True
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    return isinstance(last, RawDataElement) and last.value_tell + last.length != file.stat().st_size
