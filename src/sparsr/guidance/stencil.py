"""Reading volumes at some voxels, and at their neighbours across the slices."""

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array, Shape


class Stencil:
    """For C-contiguous float32 volumes of `shape`, whose end layers repeat beyond them.

    The flat indices in `voxels` must be in order. They then come in runs, which are read whole.
    """

    def __init__(self, voxels: Array, shape: Shape) -> None:
        self._runs = _runs(voxels, shape[1] * shape[2])

    def __call__(self, volume: Array) -> Array:
        return _paired(volume, self._runs, 0, 1)

    def even(self, volume: Array, step: int) -> Array:
        """The mean of the two neighbours that are `step` layers away."""
        return _paired(volume, self._runs, step, 1)

    def odd(self, volume: Array, step: int) -> Array:
        """Half of their difference."""
        return _paired(volume, self._runs, step, -1)


@kernel
def _runs(voxels: Array, area: int) -> Array:
    """(runs, 4): each one's layer, its place in that layer, and where it starts and ends."""
    runs, count, first = np.empty((len(voxels), 4), np.intp), 0, 0
    while first < len(voxels):
        layer, place = divmod(voxels[first], area)
        end, limit = first + 1, min(len(voxels), first + area - place)
        while end < limit and voxels[end] == voxels[end - 1] + 1:
            end += 1
        runs[count] = layer, place, first, end
        count, first = count + 1, end
    return runs[:count]


@kernel
def _paired(volume: Array, runs: Array, step: int, sign: int) -> Array:
    """(v[layer + step] + sign v[layer - step]) / 2."""
    depth, area, flat = len(volume), volume[0].size, volume.reshape(-1)
    out, half, signed = np.empty(runs[-1, 3], np.float32), np.float32(0.5), np.float32(sign / 2)
    for run in range(len(runs)):
        layer, place, first = runs[run, 0], runs[run, 1], runs[run, 2]
        # Unsigned indices need no test for counting from the end, so the loop vectorises.
        above = np.uintp(min(layer + step, depth - 1) * area + place)
        below = np.uintp(max(layer - step, 0) * area + place)
        for n in range(np.uintp(runs[run, 3] - first)):
            out[np.uintp(first) + n] = half * flat[above + n] + signed * flat[below + n]
    return out
