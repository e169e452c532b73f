"""Parts of an image: its middle, and the detail that the page shows side by side."""

import numpy as np
from scipy import ndimage

from sparsr._core.types import Array, Shape
from sparsr.evaluation.bench.cases import Case

_SIDE = 84  # the page shows each sample about two screen pixels wide


def middle(shape: Shape, side: int) -> tuple[slice, ...]:
    """The central block of at most `side` samples along each axis."""
    starts = (max(length - side, 0) // 2 for length in shape)
    return tuple(slice(start, start + side) for start in starts)


def detail(case: Case) -> tuple[int | slice, ...]:
    """The index of a square that is rich in labels or, without any, in edges.

    In a volume it lies in a plane that contains the thick axis.
    """
    if case.labels is not None:
        interest = (case.labels != 0).astype(np.float32)
    else:
        interest = np.abs(np.gradient(np.nan_to_num(case.truth), axis=-1))
    plane = (int(interest.sum(axis=(1, 2)).argmax()),) if interest.ndim == 3 else ()
    density = ndimage.gaussian_filter(interest[plane], _SIDE / 4, mode="constant", truncate=2)
    centre = np.unravel_index(density.argmax(), density.shape)
    starts = (
        max(min(at - _SIDE // 2, n - _SIDE), 0) for at, n in zip(centre, density.shape, strict=True)
    )
    return (*plane, *(slice(start, start + _SIDE) for start in starts))


def as_picture(case: Case, pixels: Array, window: tuple[int | slice, ...]) -> Array:
    """The window in 8-bit grey. A scan's last axis points up, so it is turned upright."""
    crop = np.nan_to_num(pixels[window]) / case.data_range
    crop = np.rot90(crop) if case.image.axes.startswith("XY") else crop
    return np.ascontiguousarray(np.clip(crop, 0, 1) * 255 + 0.5, np.uint8)
