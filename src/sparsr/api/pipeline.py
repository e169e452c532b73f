"""What happens to one block, from the input's samples to the output's. Tiles and Dask share it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.acquisition import Acquisition, Blur
from sparsr.acquisition.band import smoothed
from sparsr.api import colour, labels, linear
from sparsr.api.choice import Choice
from sparsr.api.grid import Grid, Span, length, within
from sparsr.api.intensity import Levels, finite, in_units, normalised, type_range
from sparsr.api.restorers import DATA_STEP_HALO

_LONGEST_ASYMMETRIC = 512  # the data step along such an axis is cubic in its length


class Pipeline(Protocol):
    """Turns any block of an input into that block of the output. It can be pickled."""

    @property
    def halo(self) -> Shape:
        """Coarse samples of context per axis."""

    @property
    def alignment(self) -> Shape:
        """Blocks start at multiples of this many coarse samples per axis."""

    @property
    def longest(self) -> Shape:
        """The most coarse samples per axis that a block may answer for."""

    def bytes_per_cell(self, samples: int) -> float:
        """Peak memory for each coarse pixel of a block, if a pixel has so many samples."""

    def apply(self, block: Array, spans: Sequence[Span]) -> Array:
        """From (*source, sample) to (*output, sample), halo included."""


@dataclass(frozen=True)
class Voting:
    """The pipeline for label maps."""

    grid: Grid

    @property
    def halo(self) -> Shape:
        return tuple(int(factor > 1) for factor in self.grid.factors)

    @property
    def alignment(self) -> Shape:
        return (1,) * len(self.grid.lines)

    @property
    def longest(self) -> Shape:
        return self.grid.coarse_shape

    def bytes_per_cell(self, samples: int) -> float:
        corners = 2 ** sum(factor != 1 for factor in self.grid.factors)
        return math.prod(self.grid.gains) * (corners + 3) * (4 + 8 * samples)

    def apply(self, block: Array, spans: Sequence[Span]) -> Array:
        return labels.voted(block, spans)


@dataclass(frozen=True)
class Restoring:
    """The pipeline for intensities.

    Attributes:
        choice: What restores luma and lone channels. None interpolates them.
        is_exact: Whether the result is to give the input back, as it is when there is no noise.
        mending_rounds: Spent on keeping it so where the result is clipped.
        chroma_smoothing: From 0 to 1, for chroma that is noisy.
        opaque: The alpha of an opaque pixel, in the input's units.
    """

    grid: Grid
    blurs: tuple[Blur, ...]
    levels: Levels
    dtype: np.dtype[Any]
    colour: str | None
    opaque: float
    choice: Choice | None = None
    is_exact: bool = False
    mending_rounds: int = 0
    chroma_smoothing: float = 0.0

    @property
    def halo(self) -> Shape:
        inner = self.choice.restorer.halo if self.choice else (0,) * len(self.blurs)
        own = DATA_STEP_HALO if self._is_resampled or self.mending_rounds else 0
        rim = int(self.chroma_smoothing > 0)
        pairs = zip(inner, self.grid.gains, strict=True)
        return tuple(
            max(halo + own, DATA_STEP_HALO) if gain > 1 else max(halo, rim) for halo, gain in pairs
        )

    @property
    def alignment(self) -> Shape:
        return self.choice.restorer.alignment if self.choice else (1,) * len(self.blurs)

    @property
    def longest(self) -> Shape:
        axes = self.acquisition([line.whole() for line in self.grid.lines]).axes
        return tuple(axis.coarse if axis.is_symmetric else _LONGEST_ASYMMETRIC for axis in axes)

    def bytes_per_cell(self, samples: int) -> float:
        source = math.prod(max(1 / factor, 1) for factor in self.grid.factors) * 16 * samples
        output = math.prod(self.grid.gains) * (16 + (4 + self.dtype.itemsize) * samples)
        if self.choice is None:
            return source + output
        working = math.prod(self.choice.factors) * (self.choice.restorer.bytes_per_sample + 4)
        return source + max(output, working + 4 * math.prod(self.grid.gains) * (samples - 1))

    def apply(self, block: Array, spans: Sequence[Span]) -> Array:
        if (opaque := colour.opaque_alpha(block, self.colour)) > self.opaque:
            return replace(self, opaque=opaque).apply(block, spans)  # the plan saw only a sample
        shape = (*(length(span.output) for span in spans), block.shape[-1])
        if _is_constant(block):
            return np.broadcast_to(block[(0,) * len(spans)].astype(self.dtype), shape)
        planes = [linear.shrunk(plane, spans) for plane in self.planes(block)]
        result = self._enlarged(planes, self.acquisition(spans))
        if block.dtype.kind == "f" and (holes := ~np.isfinite(block)).any():
            np.copyto(result, labels.nearest(block, spans), where=labels.nearest(holes, spans))
        return result

    def acquisition(self, spans: Sequence[Span]) -> Acquisition:
        return Acquisition(tuple(map(Span.enlarging, spans, self.blurs)))

    def planes(self, block: Array) -> list[Array]:
        """A finite float32 array per sample, with white and opacity at 1."""
        planes = [finite(plane) for plane in self._normalised(block)]
        if self.colour in colour.WITH_ALPHA:
            return [*colour.without_hidden(planes[:-1], planes[-1]), planes[-1]]
        return planes

    def disagreement(self, block: Array, result: Array, spans: Sequence[Span]) -> tuple[float, int]:
        """The sum of (Ax - y)^2 over the block's core, in shares of white, and its count."""
        core = tuple(within(span.core, span.coarse) for span in spans)
        total, count = 0.0, 0
        for given, made in zip(self._visible(block), self._visible(result), strict=True):
            errors = (self.acquisition(spans).forward(made) - linear.shrunk(given, spans))[core]
            errors = errors[np.isfinite(errors)]
            total, count = total + float(np.square(errors).sum(dtype=float)), count + errors.size
        return total, count

    @property
    def _is_resampled(self) -> bool:
        return self.choice is not None and self.choice.factors != self.grid.gains

    def _sample_levels(self, samples: int) -> list[Levels]:
        if self.colour not in colour.WITH_ALPHA:
            return [self.levels] * samples
        highest = min(self.opaque, type_range(self.dtype)[1])
        return [*[self.levels] * (samples - 1), Levels(self.opaque, 0.0, highest)]

    def _normalised(self, block: Array) -> list[Array]:
        levels = self._sample_levels(block.shape[-1])
        return [normalised(block[..., index], own.white) for index, own in enumerate(levels)]

    def _visible(self, block: Array) -> list[Array]:
        """The planes as they are seen: weighted by alpha, and NaN where they are not finite."""
        planes = [np.where(np.isinf(plane), np.nan, plane) for plane in self._normalised(block)]
        if self.colour in colour.WITH_ALPHA:
            return [*(plane * planes[-1] for plane in planes[:-1]), planes[-1]]
        return planes

    def _enlarged(self, planes: list[Array], acquisition: Acquisition) -> Array:
        fine = []
        if self.colour in colour.WITH_CHROMA:
            light = colour.luma(planes, self.colour)
            parts = [self._restored(light, acquisition)]
            parts += [self._chroma(planes[index] - light, acquisition) for index in (0, 2)]
            if self.colour == "RGB" and self.dtype == np.uint8 and not self.mending_rounds:
                return colour.recombined_bytes(parts[0], parts[1], parts[2], self.levels.white)
            fine = colour.recombined(*parts)
            del parts
        fine += [self._restored(plane, acquisition) for plane in planes[len(fine) :]]
        levels = self._sample_levels(len(fine))
        for index in reversed(range(len(fine))):  # alpha is last, and colours need it finished
            if self.colour in colour.WITH_ALPHA and self.is_exact and index < len(fine) - 1:
                alpha = np.clip(fine[-1], 0, 1)
                colour.match_premultiplied(fine[index], alpha, planes[index], acquisition)
            if self.mending_rounds:
                bounds = levels[index].bounds
                fine[index] = linear.mended(fine[index], acquisition, *bounds, self.mending_rounds)
        fine = [in_units(plane, own, self.dtype) for plane, own in zip(fine, levels, strict=True)]
        if len(fine) == 1:
            return fine[0].astype(self.dtype, copy=False)[..., None]
        return np.stack(fine, axis=-1, dtype=self.dtype, casting="unsafe")

    def _restored(self, coarse: Array, acquisition: Acquisition) -> Array:
        if _is_constant(coarse[..., None]):
            return np.full(acquisition.fine_shape, coarse.flat[0])
        if self.choice is None:
            return acquisition.interpolate(coarse)
        fine = self.choice.restorer.apply(coarse)
        if not self._is_resampled:
            return fine
        fine = linear.resampled(fine, self.choice.factors, acquisition)
        return acquisition.data_step(fine, coarse) if self.is_exact else fine

    def _chroma(self, coarse: Array, acquisition: Acquisition) -> Array:
        if self.is_exact:
            return linear.consistent_interpolation(coarse, acquisition)
        return acquisition.interpolate(smoothed(coarse, self.chroma_smoothing, range(coarse.ndim)))


def _is_constant(block: Array) -> bool:
    """Whether all pixels are the same. One line through the middle usually settles it."""
    first = block[(0,) * (block.ndim - 1)]
    middle = block[tuple(n // 2 for n in block.shape[:-2])]
    return bool((middle == first).all() and (block == first).all())
