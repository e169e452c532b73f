"""Turning a result's values into the whole numbers that DICOM stores."""

from dataclasses import dataclass, replace

import numpy as np
from pydicom import Dataset, uid

from sparsr._core.types import Array, Shape
from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.dicom.attributes import Attributes
from sparsr.io.dicom.derived import decimal
from sparsr.io.dicom.values import Range, mirror_of

# A scale that leaves fewer levels than an 8-bit display shows would band the result.
_FEWEST_LEVELS = 255
# A little under 2^16 and 2^31, as writing the slope as a decimal string rounds it.
_MOST_LEVELS = 65_000
_DOSE_LEVELS = 2_000_000_000


@dataclass(frozen=True)
class Encoding:
    """A value is `slope` times the stored number, plus `intercept`.

    Attributes:
        mirror: For MONOCHROME1, the number that values were subtracted from on reading.
        padding: The range of values that stand for no measurement.
    """

    slope: float
    intercept: float
    dtype: np.dtype
    mirror: float | None = None
    padding: Range | None = None

    def stored(self, plane: Array) -> Array:
        levels = self._levels(plane)
        if self.padding:
            # Rounding must not turn a measured value into padding.
            low, high = sorted(self._levels(np.array(self.padding)))
            is_measured = (plane < self.padding[0]) | (plane > self.padding[1])
            clashes = is_measured & (low <= levels) & (levels <= high)
            is_below = (self._exact(plane) < low) & (low > np.iinfo(self.dtype).min)
            levels = np.where(clashes, np.where(is_below, low - 1, high + 1), levels)
        return np.clip(levels, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max).astype(
            self.dtype
        )

    def _exact(self, values: Array) -> Array:
        values = _unmirrored(values.astype(np.float64), self.mirror)
        return (values - self.intercept) / self.slope

    def _levels(self, values: Array) -> Array:
        return np.rint(self._exact(values))

    def describe(self, dataset: Dataset, shape: Shape) -> None:
        """Put into a header how its pixels are stored."""
        bits = 8 * self.dtype.itemsize
        dataset.Rows, dataset.Columns = shape[-2:]
        dataset.SamplesPerPixel = 1
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = bits, bits, bits - 1
        dataset.PixelRepresentation = int(self.dtype.kind == "i")
        if dataset.SOPClassUID == uid.RTDoseStorage:
            dataset.DoseGridScaling = decimal(self.slope)
        elif (self.slope, self.intercept) != (1, 0) or "RescaleSlope" in dataset:
            dataset.RescaleSlope = decimal(self.slope)
            dataset.RescaleIntercept = decimal(self.intercept)
            if dataset.SOPClassUID != uid.CTImageStorage and not dataset.get("RescaleType"):
                dataset.RescaleType = "US"
        if self.padding:
            self._describe_padding(dataset)

    def _describe_padding(self, dataset: Dataset) -> None:
        """The padding value is the end of its range that shows as black."""
        ends = sorted({int(level) for level in self._levels(np.array(self.padding))})
        if dataset.PhotometricInterpretation == "MONOCHROME1":
            ends.reverse()
        for keyword, end in zip(
            ("PixelPaddingValue", "PixelPaddingRangeLimit"), ends, strict=False
        ):
            dataset.add_new(keyword, "SS" if self.dtype.kind == "i" else "US", end)


def _unmirrored(values: Array, mirror: float | None) -> Array:
    return values if mirror is None else mirror - values


def encoding_for(image: Image, planes: Array, template: Dataset) -> Encoding:
    """Keep the source's scale if 16 bits hold the values on it finely enough, or else fit one."""
    own = Attributes(template, 0)
    mirror = mirror_of(own)
    is_phase = image.meaning == "phase"
    reserved = [*(image.padding or ()), *(image.phase_range if is_phase else ())]
    ends = _unmirrored(np.array([planes.min(), planes.max(), *reserved], float), mirror)
    low, high = float(ends.min()), float(ends.max())
    is_whole = image.meaning == "labels" or planes.dtype.kind != "f"
    slope, intercept = (1.0, 0.0) if is_whole else own.rescale
    if is_phase:
        # With the intercept at -pi, a reader can tell the range from the header.
        intercept = low
    encoding = _holding(low, high, slope, intercept, 0 if is_whole else _FEWEST_LEVELS)
    if encoding is None:
        if image.meaning == "labels":
            raise Refusal("DICOM cannot hold labels of more than 16 bits; write .nii.gz")
        slope = (high - low) / _MOST_LEVELS or 1.0
        encoding = Encoding(float(decimal(slope)), float(decimal(low)), np.dtype("<u2"))
    return replace(encoding, mirror=mirror, padding=image.padding)


def _holding(
    low: float, high: float, slope: float, intercept: float, levels: int
) -> Encoding | None:
    """Return this scale in a 16-bit type that holds the range, in at least so many levels."""
    slope, intercept = float(decimal(slope)), float(decimal(intercept))
    first, last = sorted(round((value - intercept) / slope) for value in (low, high))
    for dtype in map(np.dtype, ("<u2", "<i2")):
        if np.iinfo(dtype).min <= first and last <= np.iinfo(dtype).max and last - first >= levels:
            return Encoding(slope, intercept, dtype)
    return None


def dose_encoding(planes: Array, template: Dataset) -> Encoding:
    """A dose has a slope and no intercept. Only a difference of doses may be negative."""
    slope = max(-float(planes.min()), float(planes.max())) / _DOSE_LEVELS or 1.0
    dtype = np.dtype("<i4" if template.get("DoseType") == "ERROR" else "<u4")
    return Encoding(float(decimal(slope)), 0.0, dtype)
