"""Where a stage's patches lie: one per cell, in each orientation that the acquisition allows."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sparsr._core.products import TILE_ROWS, aligned_empty
from sparsr._core.simd import padded
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import flat_indices, gather, gaussian_window
from sparsr.methods.cascade import kernels


@lru_cache(maxsize=64)
def symmetries(shape: Shape, factors: Shape) -> Array:
    """A patch's flat indices (orientations, size) under each flip, and each swap of like axes.

    The acquisition commutes with these, so one leaf serves them all. The identity comes first.
    """
    axes = range(len(shape))
    indices = np.arange(math.prod(shape)).reshape(shape)
    return np.array(
        [
            indices.transpose(order)[tuple(slice(None, None, step) for step in steps)].ravel()
            for order in itertools.permutations(axes)
            if all(factors[axis] == factors[order[axis]] for axis in axes)
            for steps in itertools.product((1, -1), repeat=len(shape))
        ]
    )


def blending(shape: Shape, step: Shape, spread: float) -> Array:
    """A Gaussian window, `spread` of the patch wide, whose copies `step` apart sum to 1."""
    weights = gaussian_window(shape, np.multiply(spread, shape))
    phases = np.ravel_multi_index(tuple(np.indices(shape)), step, mode="wrap")
    return weights / np.bincount(phases.ravel(), weights.ravel())[phases]


def room(count: int, width: int) -> Array:
    """Room for `count` rows of a kernel's results, and the spare rows that a tile may touch."""
    return aligned_empty(padded(count, TILE_ROWS), width)


@dataclass(frozen=True)
class Cells:
    """A stage's grid over an input: `counts` cells per axis, `margins` of them before it starts.

    Patches are centred on the cells, or with `corners` on their far corners.
    """

    counts: Shape
    margins: Shape
    factors: Shape
    corners: bool


class OrientedPatches:
    """The patch of `shape` at each cell, in an array whose cells are `step` samples wide."""

    def __init__(self, array: Array, shape: Shape, step: Shape, cells: Cells) -> None:
        self.padding, skipped = [], []
        for length, n, s, count, margin in zip(
            array.shape, shape, step, cells.counts, cells.margins, strict=True
        ):
            before = margin * s - (s + s * cells.corners - n) // 2
            self.padding.append((max(before, 0), max((count - 1) * s + n - before - length, 0)))
            skipped.append(max(-before, 0))
        self.canvas = np.ascontiguousarray(np.pad(array, self.padding, "symmetric"))
        sides = zip(skipped, step, cells.counts, strict=True)
        self.starts = self._flat([first + s * np.arange(count) for first, s, count in sides])
        self.offsets = self._flat([np.arange(n) for n in shape])[symmetries(shape, cells.factors)]

    def _flat(self, indices: list[Array]) -> Array:
        """Unsigned, so that kernels never test for a negative index."""
        return flat_indices(indices, self.canvas.shape).view(np.uintp)

    def project(self, which: slice, orientations: Array, basis: Array) -> Array:
        """The chosen patches, each in its orientation, times a `widened` basis."""
        rows, out = room(kernels.BATCH, len(basis)), room(len(orientations), basis.shape[1])
        source, starts = self.canvas.ravel(), self.starts[which]
        kernels.project(source, starts, self.offsets, orientations, basis, rows, out)
        return out[: len(orientations)]

    def gather(self, which: slice, orientations: Array, rows: Array, column: int) -> None:
        """Write the chosen patches, each in its orientation, into `rows` from `column` on."""
        gather(self.canvas.ravel(), self.starts[which], self.offsets, orientations, rows, column)

    def read(self, which: Array) -> Array:
        """The chosen patches themselves, upright."""
        return self.canvas.ravel()[self.starts[which, None] + self.offsets[0]]

    def unpadded(self) -> Array:
        inner = zip(self.padding, self.canvas.shape, strict=True)
        return self.canvas[tuple(slice(before, n - after) for (before, after), n in inner)]
