"""What turns a block of the input into that block of the result. Steps wrap one another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self, cast

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint


class Step(Protocol):
    """Pixels are (*space, sample), in the image's own units and type. A step can be pickled."""

    def apply(self, pixels: Array, block: Block) -> Array:
        """From the block's source extent to its output extent."""

    def footprint(self, grid: Block, samples: int) -> Footprint:
        """What it asks of the grid's blocks, if a pixel has so many samples."""

    def residuals(self, pixels: Array, result: Array, block: Block) -> Iterator[Array]:
        """y - Ax for each sample, as a share of the data range, and NaN where it means nothing."""
        return iter(())

    def admitting(self, pixels: Array) -> Self:
        """The step for these pixels, which may pass the bounds of those it was planned on."""
        return self


@dataclass(frozen=True)
class Wrapper[Inner: Step](Step):
    """A step that leaves to `inner` whatever it does not override."""

    inner: Inner

    def footprint(self, grid: Block, samples: int) -> Footprint:
        return self.inner.footprint(grid, samples)

    def residuals(self, pixels: Array, result: Array, block: Block) -> Iterator[Array]:
        return self.inner.residuals(pixels, result, block)

    def admitting(self, pixels: Array) -> Self:
        return replace(self, inner=self.inner.admitting(pixels))


def find[Inner: Step](step: Step, kind: type[Inner]) -> Inner:
    """The first step of this kind, among a step and those that it wraps."""
    return step if isinstance(step, kind) else find(cast(Wrapper[Step], step).inner, kind)


def replaced(step: Step, kind: type[Step], new: Step) -> Step:
    """The same steps, with `new` in place of the first of this kind."""
    if isinstance(step, kind):
        return new
    wrapper = cast(Wrapper[Step], step)
    return replace(wrapper, inner=replaced(wrapper.inner, kind, new))


def is_constant(pixels: Array) -> bool:
    """Whether all pixels are the same. One line through the middle usually settles it."""
    first = pixels[(0,) * (pixels.ndim - 1)]
    middle = pixels[tuple(n // 2 for n in pixels.shape[:-2])]
    return bool((middle == first).all() and (pixels == first).all())
