"""One view of a frame, whether it is a classic file or one of an enhanced file's many."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from sparsr._core.types import Array
from sparsr.io.base import Refusal

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "FrameVOILUTSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "CTImageFrameTypeSequence",
    "CTXRayDetailsSequence",
)
_GE_COMPONENT = 0x0043102F  # GE tells magnitude from phase here, not in the image type.
_TIME_ORDER = (
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
    "AcquisitionNumber",
    "InstanceNumber",
)
_MOST_FRAMES = 1_000_000


class Attributes:
    """A frame's attributes: its own functional groups, then the shared ones, then the file's."""

    def __init__(self, dataset: Dataset, index: int) -> None:
        own = dataset.get("PerFrameFunctionalGroupsSequence")
        shared = dataset.get("SharedFunctionalGroupsSequence")
        groups = ([own[index]] if own else []) + list(shared or [])
        self._layers = [group[name][0] for group in groups for name in _GROUPS if group.get(name)]
        self._layers.append(dataset)

    def get(self, *keywords: str) -> Any:
        """Return the first of these attributes that has a value, or None."""
        for keyword in keywords:
            for layer in self._layers:
                if keyword in layer and not layer[keyword].is_empty:
                    return layer[keyword].value
        return None

    def number(self, *keywords: str) -> float | None:
        value = self.get(*keywords)
        return None if value is None else float(np.ravel(value)[0])

    def vector(self, length: int, *keywords: str) -> Array | None:
        value = self.get(*keywords)
        return None if value is None else np.array(value, dtype=float).reshape(length)

    def words(self, *keywords: str) -> tuple[str, ...]:
        value = self.get(*keywords) or ()
        return (value,) if isinstance(value, str) else tuple(value)

    @property
    def rescale(self) -> tuple[float, float]:
        """The slope and intercept from stored values to the scan's units."""
        return self.number("RescaleSlope") or 1.0, self.number("RescaleIntercept") or 0.0


@dataclass(frozen=True, eq=False)
class Frame:
    """What sorting needs of a frame. Frames of one stack have the same `kind`."""

    file: Path
    index: int
    kind: tuple[Any, ...]
    instance: str
    number: int
    size: tuple[int, int]
    position: Array | None
    orientation: Array | None
    pixel_spacing: Array | None
    thickness: float | None
    slice_spacing: float | None
    time: tuple[float, ...]
    modality: str
    description: str
    problem: str | None


def read_file(file: Path, *, pixels: bool) -> Dataset:
    """Read a file, leaving long values on disk unless the pixels are wanted."""
    return pydicom.dcmread(file, force=True, defer_size=None if pixels else 4096)


def frames_in(file: Path) -> Sequence[Frame]:
    """Return a file's frames: none if it is a report, an index or another file without pixels."""
    dataset = read_file(file, pixels=False)
    if not any(keyword in dataset for keyword in PIXEL_KEYWORDS):
        if _is_cut_short(dataset, file):
            raise Refusal("it ends before its pixels")
        return []
    count = int(dataset.get("NumberOfFrames") or 1)
    if not 0 < count <= min(_MOST_FRAMES, file.stat().st_size):
        raise Refusal(f"it claims {count:,} frames")
    return [_frame(dataset, file, index) for index in range(count)]


def is_lost_slice(file: Path, frames: Sequence[Frame]) -> bool:
    """Tell whether a file without pixels is an image, at a place that none of the frames fills.

    Cut between two attributes, a file looks whole.
    """
    dataset = read_file(file, pixels=False)
    if "Rows" not in dataset or "Image Storage" not in _storage_class(dataset):
        return False
    position = Attributes(dataset, 0).vector(3, "ImagePositionPatient")
    own = [frame for frame in frames if frame.kind[0] == dataset.get("SeriesInstanceUID")]
    return bool(own) and str(position) not in {str(frame.position) for frame in own}


def series_uid_in(file: Path) -> str:
    """Return the series that a damaged file names, or nothing if even that is lost."""
    with suppress(Exception):
        return str(pydicom.dcmread(file, force=True, stop_before_pixels=True).SeriesInstanceUID)
    return ""


def _storage_class(dataset: Dataset) -> str:
    stated = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    return stated.name if stated else ""


def _is_cut_short(dataset: Dataset, file: Path) -> bool:
    """Tell an image that lost its end from a file that never had pixels."""
    stated = _storage_class(dataset)
    if not any(keyword in dataset for keyword in ("SOPInstanceUID", "DirectoryRecordSequence")):
        return True  # its class may itself be cut off
    if "Image Storage" not in stated:
        return False
    if "Rows" not in dataset:
        return True
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    return isinstance(last, RawDataElement) and last.value_tell + last.length != file.stat().st_size


def _frame(dataset: Dataset, file: Path, index: int) -> Frame:
    own = Attributes(dataset, index)
    image_type = own.words("FrameType", "ImageType")
    size = int(dataset.Columns), int(dataset.Rows)
    position = own.vector(3, "ImagePositionPatient")
    orientation = own.vector(6, "ImageOrientationPatient")
    placed = position is not None and orientation is not None
    from_ge = str(own.get("Manufacturer")).startswith("GE") and _GE_COMPONENT in dataset
    kind = (
        own.get("SeriesInstanceUID"),
        own.number("EchoNumbers"),
        own.number("EffectiveEchoTime", "EchoTime"),
        image_type,
        own.get("ComplexImageComponent"),
        str(dataset[_GE_COMPONENT].value) if from_ge else None,
        size,
        None if placed else file,
    )
    return Frame(
        file=file,
        index=index,
        kind=kind,
        instance=str(own.get("SOPInstanceUID")),
        number=int(own.number("SeriesNumber") or 0),
        size=size,
        position=position if placed else None,
        orientation=orientation if placed else None,
        pixel_spacing=own.vector(2, "PixelSpacing", "ImagerPixelSpacing"),
        thickness=_positive(own.number("SliceThickness")),
        slice_spacing=_positive(abs(own.number("SpacingBetweenSlices") or 0)),
        time=(*(own.number(keyword) or 0 for keyword in _TIME_ORDER), index),
        modality=str(own.get("Modality") or ""),
        description=str(own.get("SeriesDescription") or ""),
        problem=_problem(own, image_type),
    )


def _positive(value: float | None) -> float | None:
    return value if value and 0 < value < np.inf else None


def _problem(own: Attributes, image_type: tuple[str, ...]) -> str | None:
    if "MOSAIC" in image_type:
        return "a Siemens mosaic has many slices in one picture; convert it to NIfTI with dcm2niix"
    if own.get("PhotometricInterpretation") not in ("MONOCHROME1", "MONOCHROME2"):
        return "colour DICOM is not read; export it as PNG or TIFF"
    return None
