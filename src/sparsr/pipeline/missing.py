"""Missing values: filled from their neighbours while restoring, and then put back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.estimate.values import CT_PADDING, hot_samples
from sparsr.geometry.grid import Block
from sparsr.image import Image
from sparsr.physics.banded import blurred
from sparsr.pipeline.levels import TOO_LARGE
from sparsr.pipeline.step import Step, Wrapper

_LARGEST = 1e12  # data ranges; beyond this, sums of squares overflow float32
_FILLING = ((0.6, 1.0), (2.0, 1e-4), (6.0, 1e-8))  # widths and weights; the last spans a halo


@dataclass(frozen=True)
class Holes:
    """What is missing besides NaN: `padding`, and given a `data_range`, hot voxels far above it."""

    padding: tuple[float, float] | None = None
    data_range: float | None = None

    @classmethod
    def of(cls, image: Image, *, is_ct: bool) -> Holes:
        """The padding that the image states or, in a CT that states none, what lies below air."""
        return cls(image.padding or (CT_PADDING if is_ct else None))

    def hide(self, pixels: Array) -> Array:
        """The pixels with NaN in their holes, or themselves if they have none."""
        if self.padding:
            outside = (pixels >= self.padding[0]) & (pixels <= self.padding[1])
            if outside.any():
                pixels = np.where(outside, np.float32(np.nan), pixels)
        if self.data_range:
            hot = hot_samples(pixels, self.data_range)
            if hot[0].size:
                pixels = pixels.astype(np.promote_types(pixels.dtype, np.float32))
                pixels[hot] = np.nan
        return pixels


@dataclass(frozen=True)
class Missing(Wrapper[Step]):
    """Keeps NaN, infinity and `holes` to the cells that held them. `inner` sees them as NaN."""

    holes: Holes

    def apply(self, pixels: Array, block: Block) -> Array:
        known = self.holes.hide(pixels)
        result = self.inner.apply(known, block)
        if known.dtype.kind == "f" and (missing := ~np.isfinite(known)).any():
            np.copyto(result, block.nearest(pixels), "unsafe", block.nearest(missing))
        return result

    def residuals(self, pixels: Array, result: Array, block: Block) -> Iterator[Array]:
        known = self.holes.hide(pixels)
        if known is not pixels:
            result = np.where(block.nearest(np.isnan(known)), np.float32(np.nan), result)
        return self.inner.residuals(known, result, block)

    def admitting(self, pixels: Array) -> Self:
        return super().admitting(self.holes.hide(pixels))


def with_nan(plane: Array) -> Array:
    """The normalised plane with NaN for its infinities, or itself if it is finite."""
    if plane.min() > -_LARGEST and plane.max() < _LARGEST:
        return plane
    known = np.isfinite(plane)
    if (np.abs(plane[known]) >= _LARGEST).any():
        raise SparsrError(TOO_LARGE)
    return np.where(known, plane, np.float32(np.nan))


def finite(plane: Array) -> Array:
    """The normalised plane with its NaNs and infinities filled."""
    marked = with_nan(plane)
    return plane if marked is plane else filled(marked, np.isfinite(marked).astype(np.float32))


def filled(plane: Array, trust: Array) -> Array:
    """Replace samples by the mean of their trusted neighbours, as far as `trust` is below 1.

    Wider means count only where narrower ones find nothing, so a hole is filled from its rim.
    """
    known, axes = np.where(trust > 0, plane, np.float32(0)) * trust, range(plane.ndim)
    sums, weights = np.zeros_like(known), np.full_like(known, 1e-20)
    for deviation, share in _FILLING:
        sums += share * blurred(known, deviation, axes)
        weights += share * blurred(trust, deviation, axes)
    return known + (1 - trust) * sums / weights
