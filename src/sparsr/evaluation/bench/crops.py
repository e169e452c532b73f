"""The details that the page shows side by side."""

import numpy as np
from scipy import ndimage

from sparsr._core.types import Array
from sparsr.evaluation.bench.cases import Case

_SIDE = 84


def detail(case: Case) -> tuple[int | slice, ...]:
    """The index of a square that is rich in lesions or, without any, in edges.

    In a volume it lies in a plane that contains the thick axis.
    """
    if case.labels is not None:
        interest = (case.labels != 0).astype(np.float32)
    else:
        interest = np.abs(np.gradient(case.truth, axis=-1))
    plane: tuple[int, ...] = ()
    if interest.ndim == 3:
        plane = (int(interest.sum(axis=(1, 2)).argmax()),)
    density = ndimage.gaussian_filter(interest[plane], _SIDE / 4, mode="constant", truncate=2)
    centre = np.unravel_index(density.argmax(), density.shape)
    starts = np.maximum(
        np.minimum(np.subtract(centre, _SIDE // 2), np.subtract(density.shape, _SIDE)), 0
    )
    return (*plane, *(slice(start, start + _SIDE) for start in starts))


def as_picture(case: Case, pixels: Array, window: tuple[int | slice, ...]) -> Array:
    """The window in 8-bit grey."""
    crop = np.rot90(pixels[window]) if case.is_on_its_side else pixels[window]
    return np.ascontiguousarray(np.clip(crop, 0, 1) * 255 + 0.5, np.uint8)
