"""Steps that only an instrument's own images need: interleaved slices, and masked backgrounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.estimate.interleave import Interleave
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.physics.banded import blurred, smoothed
from sparsr.pipeline.step import Step, Wrapper


@dataclass(frozen=True)
class Deinterleaved(Wrapper[Step]):
    """`inner` sees the slices along `across` at their mean brightness and position.

    `origin` is where the sample that `interleave` was fitted on starts in the input.
    """

    interleave: Interleave
    across: int
    origin: Shape

    def apply(self, pixels: Array, block: Block) -> Array:
        return self.inner.apply(self._undone(pixels, block), block)

    def residuals(self, pixels: Array, result: Array, block: Block) -> Iterator[Array]:
        return self.inner.residuals(self._undone(pixels, block), result, block)

    def footprint(self, grid: Block, samples: int) -> Footprint:
        halo = tuple(0 if axis == self.across else self.interleave.halo for axis in range(3))
        return self.inner.footprint(grid, samples) + Footprint(halo, 8)

    def _undone(self, pixels: Array, block: Block) -> Array:
        corner = [span.source.start - at for span, at in zip(block.spans, self.origin, strict=True)]
        return undone(pixels, self.interleave, self.across, corner)


def undone(pixels: Array, interleave: Interleave, across: int, corner: list[int]) -> Array:
    """Pixels (*space, 1) that start at `corner` of the fitted sample, with interleaving undone."""
    rows, columns = (at for axis, at in enumerate(corner) if axis != across)
    slices = np.moveaxis(pixels[..., 0], across, 0).astype(np.float32)
    aligned = interleave.undo(slices, (corner[across], rows, columns))
    return np.moveaxis(aligned, 0, across)[..., None]


@dataclass(frozen=True)
class Masked(Wrapper[Step]):
    """Cells that were set to zero stay zero. `in_plane` and `every_zero` are as in `masked`."""

    in_plane: tuple[int, ...]
    every_zero: bool

    def apply(self, pixels: Array, block: Block) -> Array:
        result = self.inner.apply(pixels, block)
        empty = masked(pixels, self.in_plane, every_zero=self.every_zero)
        for axis, factor in enumerate(block.factors):
            if factor < 1:  # a wider cell is empty only if all that it covers is
                empty = blurred(~empty, 1 / (6 * factor), [axis]) == 0
        if empty.any():
            np.copyto(result, 0, "unsafe", block.nearest(empty))
        return result


def masked(pixels: Array, in_plane: tuple[int, ...], *, every_zero: bool) -> Array:
    """Where a mask set the pixels to zero: at `every_zero`, or else where zeros form regions."""
    zeros = pixels == 0
    if every_zero or not zeros.any():
        return zeros
    solid = smoothed(zeros, 1, in_plane) == 1
    return zeros & (smoothed(solid, 1, in_plane) > 0)
