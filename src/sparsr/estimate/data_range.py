"""The scale of an image's values, by which noise and contrast are judged."""

import math

import numpy as np

from sparsr._core.types import Array

_SUBSAMPLE = 2**17  # enough for a hundred values above the 99.9th percentile
_LEAST_SPAN = 1e-3  # of the offset; float32 would leave a smaller span too few digits
_OUTLIERS, _HOT = 1e-4, 10  # so rare a share of the values is ignored if so many times the rest


def subsample(pixels: Array) -> Array:
    """A bounded, evenly spread choice of the finite values, as float64."""
    long_axes = max(sum(n > 4 for n in pixels.shape), 1)
    step = math.ceil((pixels.size / _SUBSAMPLE) ** (1 / long_axes))
    values = pixels[tuple(slice(None, None, step if n > 4 else 1) for n in pixels.shape)]
    return values[np.isfinite(values)].astype(np.float64)


def find_data_range(pixels: Array, kind: str) -> float:
    """255 for an 8-bit picture; otherwise the 99.9th percentile of what is above the mean."""
    if kind == "photo" and pixels.dtype == np.uint8:
        return 255.0
    values = np.abs(subsample(pixels))
    if not values.any():  # a few bright points may have slipped between the subsample
        values = np.abs(pixels[np.isfinite(pixels) & (pixels != 0)].astype(np.float64))
    if not values.size:
        return 1.0
    # A few hot voxels would lift the mean above all else.
    if usual := np.quantile(values, 1 - _OUTLIERS, method="lower"):
        values = values[values <= _HOT * usual]
    return float(np.percentile(values[values >= min(values.mean(), values.max())], 99.9))


def without_offset(data_range: float, pixels: Array) -> float:
    """At most twice the span of the values, since an instrument may add any constant to them."""
    values = subsample(pixels)
    span = data_range - float(np.abs(values).min(initial=data_range))
    return min(data_range, 2 * span) if span > _LEAST_SPAN * data_range else data_range


def grey_level(pixels: Array) -> float | None:
    """The step between grey levels, if the pixels are 8-bit ones, however they are stored now."""
    if pixels.dtype == np.uint8:
        return 1.0
    steps = np.diff(np.unique(subsample(pixels)))
    return float(steps.min()) if len(steps) and steps.sum() < 256 * steps.min() else None
