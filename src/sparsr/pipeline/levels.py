"""From an input's units and type to float32 with a data range of 1, and back."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array

TOO_LARGE = "some values are too large to work with; if they mark missing data, make them NaN"
_HEADROOM = 8  # the data range must leave its type this much room for overshoot


@dataclass(frozen=True)
class Levels:
    """The result's type and, in the input's units, its data range and the bounds to clip to."""

    dtype: np.dtype[Any]
    data_range: float
    lowest: float
    highest: float

    @classmethod
    def of_type(cls, dtype: np.dtype[Any], data_range: float) -> Levels:
        return cls(dtype, data_range, *type_range(dtype))

    @property
    def bounds(self) -> tuple[float, float]:
        """As shares of the data range."""
        return self.lowest / self.data_range, self.highest / self.data_range

    def admitting(self, pixels: Array) -> Levels:
        """Without any bound that the pixels themselves pass, as the plan saw only a sample."""
        least, most = type_range(self.dtype)
        if self.lowest > least and np.fmin.reduce(pixels, axis=None) < self.lowest:
            return replace(self, lowest=least).admitting(pixels)
        if self.highest < most and np.fmax.reduce(pixels, axis=None) > self.highest:
            return replace(self, highest=most)
        return self

    def normalised(self, pixels: Array) -> list[Array]:
        """Each sample of (..., sample) as a new C-contiguous float32 plane."""
        wide = np.promote_types(pixels.dtype, np.float32)  # divided first, as they may not fit
        if self.data_range * _HEADROOM > float(np.finfo(wide).max):
            raise SparsrError(TOO_LARGE)
        try:
            with np.errstate(over="raise", divide="raise"):
                return [
                    np.divide(plane, self.data_range, dtype=wide, order="C").astype(
                        "f4", copy=False
                    )
                    for plane in np.moveaxis(pixels, -1, 0)
                ]
        except FloatingPointError as error:
            raise SparsrError(TOO_LARGE) from error

    def in_units(self, planes: list[Array]) -> Array:
        """The planes, which are overwritten, as (..., sample): scaled, clipped and rounded."""
        planes = [self._in_units(plane) for plane in planes]
        if len(planes) == 1:
            return planes[0].astype(self.dtype, copy=False)[..., None]
        return np.stack(planes, axis=-1, dtype=self.dtype, casting="unsafe")

    def _in_units(self, plane: Array) -> Array:
        plane = plane.astype(np.promote_types(self.dtype, np.float32), copy=False)
        plane *= self.data_range
        if math.isfinite(self.lowest) or math.isfinite(self.highest):
            np.clip(plane, self.lowest, self.highest, out=plane)
        return plane if self.dtype.kind == "f" else np.rint(plane, out=plane)


def type_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The floats between which a cast to `dtype` does not overflow."""
    if dtype.kind == "f":
        most = float(np.finfo(dtype).max) if dtype.itemsize < 4 else math.inf
        return -most, most
    if dtype.kind == "b":
        return 0.0, 1.0
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return float(least), float(most) if float(most) <= most else math.nextafter(most, 0)
