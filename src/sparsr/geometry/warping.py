"""Changing a volume's grid within its field of view, and bending it by a smooth field of shifts."""

import math

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array, Shape
from sparsr.physics import Axis, Separable


def regridded(values: Array, shape: Shape) -> Array:
    """Values over the same field of view in `shape`: shrunk with antialiasing, or interpolated."""
    least = tuple(map(min, values.shape, shape, strict=True))
    shrinking, enlarging = (
        Separable(tuple(Axis(m, n, n / m) for m, n in zip(least, own, strict=True)))
        for own in (values.shape, shape)
    )
    return enlarging.interpolate(shrinking.forward(values))


def warped(volume: Array, shifts: Array) -> Array:
    """volume(x + u), for u (3, *cells) that counts in cells, which cover the volume's field.

    It goes one axis at a time, which comes to the same where u is smooth.
    """
    for axis, own in enumerate(shifts):
        samples = regridded(own * np.float32(volume.shape[axis] / own.shape[axis]), volume.shape)
        lines = math.prod(volume.shape[:axis]), volume.shape[axis], -1
        source = np.ascontiguousarray(volume, np.float32).reshape(lines)
        _shift_lines(source, samples.reshape(lines))
        volume = samples
    return volume


@kernel
def _shift_lines(source: Array, shifts: Array) -> None:
    """Replace each shift along axis 1 by the value found there, by cubic convolution."""
    last = source.shape[1] - 1
    for i, j, k in np.ndindex(source.shape):
        place = min(max(0.0, j + shifts[i, j, k]), last)
        n = int(place)
        t, a, b = place - n, source[i, max(n - 1, 0), k], source[i, n, k]
        c, d = source[i, min(n + 1, last), k], source[i, min(n + 2, last), k]
        bend = 2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)
        shifts[i, j, k] = b + t / 2 * (c - a + t * bend)
