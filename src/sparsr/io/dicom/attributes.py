"""A frame's attributes, whether it is a classic file or one of an enhanced file's many frames."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.datadict import DicomDictionary
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.tag import Tag

from sparsr._core.types import Array
from sparsr.io.base import Refusal

# The functional groups that say where a frame lies, what it shows and how it was acquired.
_GROUPS = """
    PlanePositionSequence PlaneOrientationSequence PlanePositionVolumeSequence
    PlaneOrientationVolumeSequence PixelMeasuresSequence PixelValueTransformationSequence
    FrameContentSequence FrameVOILUTSequence CardiacSynchronizationSequence
    SegmentIdentificationSequence MRImageFrameTypeSequence MREchoSequence MRModifierSequence
    MRTimingAndRelatedParametersSequence MRImagingModifierSequence MRAveragesSequence
    MRDiffusionSequence MRArterialSpinLabelingSequence MRReceiveCoilSequence MRFOVGeometrySequence
    CTImageFrameTypeSequence CTXRayDetailsSequence CTReconstructionSequence FrameAnatomySequence
    ContrastBolusUsageSequence
""".split()  # noqa: SIM905
# Sequences whose first item holds attributes that other kinds of object state directly.
_NESTED = ("DiffusionGradientDirectionSequence", "DetectorInformationSequence")
# Longer values stay on disk until they are asked for. In a header, that is mostly the pixels.
_LONGEST_READ_BYTES = 4096

_tag = cache(Tag)

type Name = str | int


def read_header(file: Path) -> Dataset:
    """Read a file, but leave its long values on disk."""
    return pydicom.dcmread(file, force=True, defer_size=_LONGEST_READ_BYTES)


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


class Attributes:
    """Looks in a frame's own functional groups, then in the shared ones, then in its file.

    An attribute is named by its keyword or, if it is private, by its tag.
    """

    def __init__(self, dataset: Dataset, index: int) -> None:
        own = dataset.get("PerFrameFunctionalGroupsSequence")
        shared = dataset.get("SharedFunctionalGroupsSequence")
        groups = ([own[index]] if own else []) + list(shared or [])
        layers = [*_first_items(groups, _GROUPS), dataset]
        self._layers: dict[int, list[Dataset]] = {}
        for layer in layers + _first_items(layers, _NESTED):
            for tag in layer.keys():  # noqa: SIM118 (iterating over a dataset reads the pixels)
                self._layers.setdefault(int(tag), []).append(layer)

    def get(self, *names: Name) -> Any:
        """Return the first of these attributes that has a value, or None."""
        for name in names:
            for layer in self._layers.get(_number_of(name), ()):
                if (value := _value(layer, name)) is not None:
                    return value
        return None

    def text(self, *names: Name) -> str:
        value = self.get(*names)
        if isinstance(value, bytes):  # a private value whose type the file does not state
            value = value.decode("latin-1")
        return "" if value is None else str(value).strip()

    def number(self, *names: Name) -> float | None:
        """Return an attribute that the pixels depend on, and so must not be malformed."""
        if (value := self.get(*names)) is None:
            return None
        with suppress(ValueError):
            if math.isfinite(number := float(np.ravel(value)[0])):
                return number
        raise Refusal(f"its {self._first_stated(names)} is not a number")

    def numbers(self, *names: Name) -> list[float]:
        """Return an optional attribute's values: none if it is malformed, as anonymisers leave."""
        with suppress(ValueError, TypeError):
            if (value := self.get(*names)) is not None:
                return [number for number in map(float, np.ravel(value)) if np.isfinite(number)]
        return []

    def positive(self, *names: Name) -> float | None:
        """Return a length or a duration. Files write 0 for one that is not known."""
        return next((number for number in self.numbers(*names) if number > 0), None)

    def vector(self, length: int, *names: Name) -> Array | None:
        if (value := self.get(*names)) is None:
            return None
        with suppress(ValueError):
            return np.array(value, dtype=float).reshape(length)
        raise Refusal(f"its {self._first_stated(names)} is not {length} numbers")

    def _first_stated(self, names: Iterable[Name]) -> Name:
        return next(name for name in names if self.get(name) is not None)

    def words(self, *names: Name) -> tuple[str, ...]:
        value = self.get(*names) or ()
        return (value,) if isinstance(value, str) else tuple(value)

    def made_by(self, maker: str) -> bool:
        return self.text("Manufacturer").upper().startswith(maker)

    @property
    def rescale(self) -> tuple[float, float]:
        """The slope and intercept from stored values to the scan's units."""
        slope = self.number("DoseGridScaling", "RescaleSlope")
        return slope or 1.0, self.number("RescaleIntercept") or 0.0


def _value(dataset: Dataset, name: Name) -> Any:
    """Most of a slice's attributes are the previous one's, and are converted only once."""
    raw = dataset.get_item(_tag(name), keep_deferred=True)
    if isinstance(raw, RawDataElement) and raw.value and _stands_alone(name):
        encoding = dataset.original_character_set
        encodings = (encoding,) if isinstance(encoding, str) else tuple(encoding)
        form = raw.VR, raw.is_implicit_VR, raw.is_little_endian
        return _converted(name, raw.value, *form, encodings)
    element = dataset[_tag(name)]
    return None if element.is_empty else element.value


@cache
def _stands_alone(name: Name) -> bool:
    """Private attributes, sequences and types such as `US or SS` depend on other attributes."""
    entry = DicomDictionary.get(_number_of(name))
    return entry is not None and len(entry[0]) == 2 and entry[0] != "SQ"


@lru_cache(maxsize=1024)
def _converted(
    name: Name,
    data: bytes,
    vr: str | None,
    is_implicit: bool,
    is_little_endian: bool,
    encodings: tuple[str, ...],
) -> Any:
    raw = RawDataElement(_tag(name), vr, len(data), data, 0, is_implicit, is_little_endian)
    element = convert_raw_data_element(raw, encoding=list(encodings))
    return None if element.is_empty else element.value


@cache
def _number_of(name: Name) -> int:
    """Plain integers are compared several times faster than pydicom's tags."""
    return int(_tag(name))


def _first_items(datasets: list[Dataset], keywords: Iterable[str]) -> list[Dataset]:
    tags = [_tag(keyword) for keyword in keywords]
    sequences = (one[tag].value for one in datasets for tag in tags if tag in one)
    return [sequence[0] for sequence in sequences if sequence]
