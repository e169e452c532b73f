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
    last, zero, half = source.shape[1] - 1, np.float32(0), np.float32(0.5)
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            for k in range(source.shape[2]):
                place = min(max(zero, np.float32(j) + shifts[i, j, k]), np.float32(last))
                n = int(place)
                # Unsigned indices need no wrapping.
                a, b = source[i, np.uintp(max(n - 1, 0)), k], source[i, np.uintp(n), k]
                c = source[i, np.uintp(min(n + 1, last)), k]
                d = source[i, np.uintp(min(n + 2, last)), k]
                t, third = place - np.float32(n), np.float32(3) * (b - c) + d - a
                bend = a - b + c - b + (t - np.float32(1)) * third
                shifts[i, j, k] = b + t * half * (c - a + t * bend)
