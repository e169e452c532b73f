"""A frame's attributes, whether it is a classic file or one of an enhanced file's many frames."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.tag import Tag

from sparsr._core.types import Array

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


def read_file(file: Path, *, pixels: bool) -> Dataset:
    """Read a file, leaving long values on disk unless the pixels are wanted."""
    return pydicom.dcmread(file, force=True, defer_size=None if pixels else _LONGEST_READ_BYTES)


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
                if not (element := layer[_tag(name)]).is_empty:
                    return element.value
        return None

    def text(self, *names: Name) -> str:
        value = self.get(*names)
        if isinstance(value, bytes):  # a private value whose type the file does not state
            value = value.decode("latin-1")
        return "" if value is None else str(value).strip()

    def number(self, *names: Name) -> float | None:
        value = self.get(*names)
        return None if value is None else float(np.ravel(value)[0])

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
        value = self.get(*names)
        return None if value is None else np.array(value, dtype=float).reshape(length)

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


@cache
def _number_of(name: Name) -> int:
    """Plain integers are compared several times faster than pydicom's tags."""
    return int(_tag(name))


def _first_items(datasets: list[Dataset], keywords: Iterable[str]) -> list[Dataset]:
    tags = [_tag(keyword) for keyword in keywords]
    sequences = (one[tag].value for one in datasets for tag in tags if tag in one)
    return [sequence[0] for sequence in sequences if sequence]
