"""Shifting and slightly turning slices, as two shears with Lanczos interpolation.

The shears turn by a small angle a to within a^2 of the radius: 0.1 pixel in 100 at 2 degrees.
"""

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array
from sparsr.physics.profile import lanczos


def shear(slices: Array, down: Array, across: Array, lobes: int) -> Array:
    """result[k, r, c] = slices[k, r + down[c], c + across[r]], with NaN and zeros left in place."""
    result = slices
    for offsets in (down, across):
        result = np.array(result.swapaxes(1, 2), np.float32, order="C")
        if offsets.any() and result.size:
            starts = np.floor(offsets).astype(np.intp) - lobes + 1
            distances = (starts - offsets)[:, None] + np.arange(2 * lobes)
            weights = lanczos(distances, lobes)
            weights /= weights.sum(axis=1, keepdims=True)
            _shift_lines(result, starts, weights.astype(np.float32))
    return result


@kernel
def _shift_lines(slices: Array, starts: Array, weights: Array) -> None:
    """In place. A tap beyond the line takes its end; one on a hole takes the sample's own value."""
    length, taps = slices.shape[2], weights.shape[1]
    values, holes = np.empty((2, length + taps), np.float32)
    total, lacking = np.empty((2, length), np.float32)
    for plane in slices:
        for row in range(len(plane)):
            line = plane[row]
            for i in range(length + taps):
                value = line[min(max(i + starts[row], 0), length - 1)]
                known = np.isfinite(value) and value != 0
                values[i], holes[i] = (value, 0.0) if known else (0.0, 1.0)
            total[:], lacking[:] = 0, 0
            for tap in range(taps):
                weight, some_values, some_holes = weights[row, tap], values[tap:], holes[tap:]
                for i in range(length):
                    total[i] += weight * some_values[i]
                    lacking[i] += weight * some_holes[i]
            for i in range(length):
                if np.isfinite(line[i]) and line[i] != 0:
                    line[i] = total[i] + lacking[i] * line[i]
