"""From an input's units and type to float32 with white at 1, and back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array

_GLIMPSE = 2**17
_HEADROOM = 8  # white must leave its type this much room for overshoot
_MOST_WHITES = 1e12  # beyond this, sums of squares overflow float32
_TOO_LARGE = "some values are too large to work with; if they mark missing data, make them NaN"


@dataclass(frozen=True)
class Levels:
    """In the input's units: its nominal white, and the range that results are clipped to."""

    white: float
    lowest: float
    highest: float

    @property
    def bounds(self) -> tuple[float, float]:
        """The range as shares of white."""
        return self.lowest / self.white, self.highest / self.white


def type_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The floats between which a cast to `dtype` does not overflow."""
    if dtype.kind == "f":
        most = float(np.finfo(dtype).max) if dtype.itemsize < 4 else math.inf
        return -most, most
    if dtype.kind == "b":
        return 0.0, 1.0
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return float(least), float(most) if float(most) <= most else math.nextafter(most, 0)


def levels_for(white: float, dtype: np.dtype[Any], *, has_negatives: bool) -> Levels:
    lowest, highest = type_range(dtype)
    return Levels(white, lowest if has_negatives else 0.0, highest)


def has_negatives(pixels: Array) -> bool:
    return pixels.dtype.kind in "if" and bool(np.fmin.reduce(pixels, axis=None) < 0)


def glimpse(pixels: Array) -> Array:
    """A bounded, evenly spread subsample of the finite values, as float64."""
    long_axes = max(sum(n > 4 for n in pixels.shape), 1)
    step = math.ceil((pixels.size / _GLIMPSE) ** (1 / long_axes))
    values = pixels[tuple(slice(None, None, step if n > 4 else 1) for n in pixels.shape)]
    return values[np.isfinite(values)].astype(np.float64)


def find_white(pixels: Array, kind: str) -> float:
    """255 for an 8-bit picture; otherwise the 99.9th percentile of what is above the mean."""
    if kind == "photo" and pixels.dtype == np.uint8:
        return 255.0
    values = np.abs(glimpse(pixels))
    if not values.any():  # a few bright points may have slipped between the subsample
        values = np.abs(pixels[np.isfinite(pixels) & (pixels != 0)].astype(np.float64))
    if not values.size:
        return 1.0
    return float(np.percentile(values[values >= min(values.mean(), values.max())], 99.9))


def grey_level(pixels: Array) -> float | None:
    """The step between grey levels, if the pixels are 8-bit ones, however they are stored now."""
    if pixels.dtype == np.uint8:
        return 1.0
    steps = np.diff(np.unique(glimpse(pixels)))
    return float(steps.min()) if len(steps) and steps.sum() < 256 * steps.min() else None


def normalised(pixels: Array, white: float) -> Array:
    """A new C-contiguous float32 array. Wide types are divided first, as they may not fit."""
    wide = np.promote_types(pixels.dtype, np.float32)
    if white * _HEADROOM > float(np.finfo(wide).max):
        raise SparsrError(_TOO_LARGE)
    try:
        with np.errstate(over="raise", divide="raise"):
            return np.divide(pixels, white, dtype=wide, order="C").astype(np.float32, copy=False)
    except FloatingPointError as error:
        raise SparsrError(_TOO_LARGE) from error


def in_units(plane: Array, levels: Levels, dtype: np.dtype[Any]) -> Array:
    """Scale, clip and round a plane, which is overwritten, ready to be cast to `dtype`."""
    plane = plane.astype(np.promote_types(dtype, np.float32), copy=False)
    plane *= levels.white
    if math.isfinite(levels.lowest) or math.isfinite(levels.highest):
        np.clip(plane, levels.lowest, levels.highest, out=plane)
    return plane if dtype.kind == "f" else np.rint(plane, out=plane)


def filled(plane: Array, trust: Array) -> Array:
    """Replace samples by the mean of their trusted neighbours, as far as `trust` is below 1.

    Wider means count only where narrower ones find nothing, so a hole is filled from its rim.
    """
    from scipy import ndimage

    known = np.where(trust > 0, plane, np.float32(0)) * trust
    sums, weights = np.zeros_like(known), np.full_like(known, 1e-20)
    for sigma, share in ((0.6, 1.0), (3.0, 1e-4)):
        sums += share * ndimage.gaussian_filter(known, sigma)
        weights += share * ndimage.gaussian_filter(trust, sigma)
    return known + (1 - trust) * sums / weights


def finite(plane: Array) -> Array:
    """The plane with its NaNs and infinities filled."""
    if plane.min() > -_MOST_WHITES and plane.max() < _MOST_WHITES:
        return plane
    known = np.isfinite(plane)
    if (np.abs(plane[known]) >= _MOST_WHITES).any():
        raise SparsrError(_TOO_LARGE)
    return filled(plane, known.astype(np.float32))
