"""The output grid, and where any block of it lies on the input."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.geometry.axes import slice_axis
from sparsr.image import Image
from sparsr.physics import Axis, Profile, Separable
from sparsr.physics.axis import ANTIALIAS


@dataclass(frozen=True)
class Line:
    """One spatial axis: `source` samples become `factor` times as dense, about the same centre.

    An axis that gets coarser is shrunk first. So restoring runs from the coarse grid, which is
    the coarser of the source's and the output's, to the output grid. `uneven` is as in `Axis`.
    Only such an axis can have a `shift`, which moves its centre by so many source samples.
    """

    source: int
    factor: float
    output: int
    uneven: tuple[tuple[float, float], ...] = ()
    shift: float = 0.0

    @classmethod
    def scaled(cls, source: int, factor: float) -> Line:
        """The new length is the field over the new spacing, rounded."""
        return cls(source, factor, max(round(source * factor), 1))

    @property
    def coarse(self) -> int:
        return self.source if self.factor >= 1 else self.output

    @property
    def gain(self) -> float:
        """Output samples per coarse sample."""
        return max(self.factor, 1.0)

    @property
    def origin(self) -> float:
        """The source index of output sample 0."""
        return (self.source - 1) / 2 - (self.output - 1) / (2 * self.factor) + self.shift

    def edge(self, cell: int) -> float:
        """Where a coarse cell begins, in output samples from the output's edge."""
        return (self.output - self.coarse * self.gain) / 2 + cell * self.gain

    def span(self, core: slice, coarse: slice) -> Span:
        source = coarse
        if self.factor < 1:
            reach = ANTIALIAS.radius(1 / self.factor) + 1
            first, last = (self.origin + at / self.factor for at in (coarse.start, coarse.stop - 1))
            source = slice(max(int(first - reach), 0), min(int(last + reach) + 1, self.source))
        return Span(self, source, coarse, self._covering(coarse), core, self._covering(core))

    def _covering(self, cells: slice) -> slice:
        ends = {0: 0, self.coarse: self.output}
        return slice(*(ends.get(at, round(self.edge(at))) for at in (cells.start, cells.stop)))


@dataclass(frozen=True)
class Span:
    """A block's extent along one axis, on each of the three grids of its `Line`.

    `source`, `coarse` and `output` include the halo. `core` is the part of `coarse` that the
    block answers for, and `kept` is the same part of `output`. All count from the axis's start.
    """

    line: Line
    source: slice
    coarse: slice
    output: slice
    core: slice
    kept: slice

    def shrinking(self) -> Axis:
        """From the source samples to the coarse ones."""
        ratio = max(1 / self.line.factor, 1)
        shift = (self.line.source - self.line.coarse * ratio) / 2 + self.line.shift
        shift += self.coarse.start * ratio - self.source.start
        return Axis(length(self.coarse), length(self.source), ratio, shift=shift)

    def measuring(self, profile: Profile) -> Axis:
        """From the output samples to the coarse ones."""
        line, shift = self.line, self.line.edge(self.coarse.start) - self.output.start
        uneven = line.uneven if line.factor >= 1 else ()
        return Axis(length(self.coarse), length(self.output), line.gain, profile, shift, uneven)

    def evening(self) -> Axis:
        """From evenly spaced samples to the source's own."""
        return Axis(length(self.source), length(self.source), 1, uneven=self.line.uneven)

    def source_positions(self) -> Array:
        """Where each output sample lies among the block's source samples."""
        indices = np.arange(self.output.start, self.output.stop)
        return self.evening().indices(
            self.line.origin + indices / self.line.factor - self.source.start
        )


@dataclass(frozen=True)
class Block:
    """A part of the grid, or all of it: a `Span` for each spatial axis."""

    spans: tuple[Span, ...]

    @property
    def factors(self) -> tuple[float, ...]:
        return tuple(span.line.factor for span in self.spans)

    @property
    def gains(self) -> tuple[float, ...]:
        return tuple(span.line.gain for span in self.spans)

    def shape(self, extent: str) -> Shape:
        """The lengths of one of the spans' extents, such as `output`."""
        return tuple(length(getattr(span, extent)) for span in self.spans)

    def window(self, extent: str, outer: Block, outer_extent: str) -> tuple[slice, ...]:
        """Where one of the extents lies in an array that holds an extent of `outer`."""
        firsts = (getattr(span, outer_extent).start for span in outer.spans)
        inner = (getattr(span, extent) for span in self.spans)
        return tuple(slice(s.start - at, s.stop - at) for s, at in zip(inner, firsts, strict=True))

    def operator(self, profiles: Sequence[Profile]) -> Separable:
        """How the block's coarse samples were measured from its output."""
        pairs = zip(self.spans, profiles, strict=True)
        return Separable(tuple(span.measuring(profile) for span, profile in pairs))

    def shrunk(self, plane: Array) -> Array:
        """From the source grid to the coarse one, with antialiasing."""
        if min(self.factors) >= 1:
            return plane
        if any(span.line.uneven and span.line.factor < 1 for span in self.spans):
            plane = Separable(tuple(map(Span.evening, self.spans))).interpolate(plane)
        return Separable(tuple(map(Span.shrinking, self.spans))).forward(plane)

    def nearest(self, pixels: Array) -> Array:
        """On the output grid, the value of the source cell that each sample lies in."""
        for axis, span in enumerate(self.spans):
            cells = np.floor(span.source_positions() + 0.5).astype(int)
            pixels = pixels.take(cells, axis, mode="clip")
        return pixels

    def covering(self, region: Sequence[slice]) -> Block:
        """The whole grid's least block whose kept part holds these slices of the output."""
        spans = []
        for span, wanted in zip(self.spans, self._indices(region), strict=True):
            line, ends = span.line, np.array([wanted.start - 1, wanted.stop + 1])
            first, last = (ends - line.edge(0)) / line.gain
            core = slice(max(math.floor(first), 0), min(math.ceil(last), line.coarse))
            spans.append(line.span(core, span.coarse))
        return Block(tuple(spans))

    def cropped(self, result: Image, region: Sequence[slice]) -> Image:
        """These slices of the output, out of the `result` that holds the block's kept part."""
        window, shift = [slice(None)] * len(result.axes), np.eye(4)
        for index, (span, wanted) in enumerate(zip(self.spans, self._indices(region), strict=True)):
            shift[index, 3] = start = wanted.start - span.kept.start
            window[result.spatial_axes[index]] = slice(start, start + len(wanted))
        return replace(result, pixels=result.pixels[tuple(window)], affine=result.affine @ shift)

    def _indices(self, region: Sequence[slice]) -> list[range]:
        if len(region) == len(self.spans) and all(isinstance(own, slice) for own in region):
            pairs = zip(self.spans, region, strict=True)
            found = [range(span.line.output)[own] for span, own in pairs]
            if all(indices and indices.step == 1 for indices in found):
                return found
        raise SparsrError("a region is one slice for each spatial axis, not empty and of step 1")

    def holding(self, source: Image, pixels: Array) -> Image:
        """The source image with new pixels, which are the block's kept part."""
        to_source = np.eye(4)
        for axis, span in enumerate(self.spans):
            step = 1 / span.line.factor
            to_source[axis, [axis, 3]] = step, span.line.origin + span.kept.start * step
        across = slice_axis(source)
        if across is not None and self.factors[across] != 1:
            source = replace(source, thickness=None, broadening=1.0)
        return replace(source, pixels=pixels, affine=source.affine @ to_source, uneven_slices=None)


def whole_grid(lines: Sequence[Line]) -> Block:
    return Block(tuple(line.span(slice(0, line.coarse), slice(0, line.coarse)) for line in lines))


def scaled_grid(shape: Shape, factors: Iterable[float]) -> Block:
    """The whole grid on which each axis of `shape` is its factor times as dense."""
    return whole_grid([Line.scaled(n, factor) for n, factor in zip(shape, factors, strict=True)])


def length(extent: slice) -> int:
    return int(extent.stop - extent.start)


def times(numbers: Sequence[float]) -> str:
    """
    >>> times((1.0, 5.5, 12000))
    '1x5.5x12000'
    """
    return "x".join(str(int(n)) if n % 1 == 0 else f"{n:.4g}" for n in numbers)
