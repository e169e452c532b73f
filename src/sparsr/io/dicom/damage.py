"""Reading files' frames while telling damaged files from those that never had pixels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from sparsr.io.dicom.attributes import Attributes, read_file
from sparsr.io.dicom.frames import Frame, frames_in
from sparsr.io.dicom.placement import placement_of

_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def read_frames(files: Sequence[Path]) -> tuple[list[Frame], list[Path]]:
    """Return the frames in these files, and the files that are damaged."""
    frames: list[Frame] = []
    damaged: list[Path] = []
    bare: dict[Path, tuple[str, str]] = {}
    for file in files:
        try:
            dataset = read_file(file, pixels=False)
            if any(keyword in dataset for keyword in _PIXEL_KEYWORDS):
                frames += frames_in(dataset, file)
            elif _is_cut_short(dataset, file):
                damaged.append(file)
            elif _is_image(dataset):
                own = Attributes(dataset, 0)
                position = placement_of(own, 0, 1).position
                bare[file] = own.text("SeriesInstanceUID"), str(position.tolist())
        except Exception:
            # The library's message is not passed on, as it can quote a patient's details.
            damaged.append(file)
    return frames, damaged + _lost_slices(bare, frames)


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
