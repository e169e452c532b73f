"""The output grid: its factors, its size, and where any block of it lies on the input."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.acquisition import Axis, Blur
from sparsr.api.layout import spatial_shape
from sparsr.api.options import Options, PerAxis, per_axis
from sparsr.image import Image

MOST_FACTOR = 64
DEFAULT_FACTOR = 2.0
THICK = 1.5  # a spacing this many times the finest is restored by default
_ROUNDING = 1e-4  # headers round spacings, so a factor this near a whole number is that number
ANTIALIAS = Blur("bicubic")


@dataclass(frozen=True)
class Span:
    """A block's extent along one axis, on each of the three grids of its `Line`.

    `source`, `coarse` and `output` include the halo. `core` is the part of `coarse` that the
    block answers for, and `kept` is the same part of `output`. All count from the axis's start.
    """

    line: "Line"
    source: slice
    coarse: slice
    output: slice
    core: slice
    kept: slice

    def shrinking(self) -> Axis:
        """From the source samples to the coarse ones."""
        ratio = max(1 / self.line.factor, 1)
        shift = (self.line.source - self.line.coarse * ratio) / 2
        shift += self.coarse.start * ratio - self.source.start
        return Axis(length(self.coarse), length(self.source), ratio, ANTIALIAS, shift)

    def enlarging(self, blur: Blur = ANTIALIAS) -> Axis:
        """How the coarse samples were acquired from the output's."""
        shift = self.line.edge(self.coarse.start) - self.output.start
        return Axis(length(self.coarse), length(self.output), self.line.gain, blur, shift)

    def source_positions(self) -> Array:
        """Where each output sample lies among the block's source samples."""
        indices = np.arange(self.output.start, self.output.stop)
        return self.line.origin + indices / self.line.factor - self.source.start


@dataclass(frozen=True)
class Line:
    """One spatial axis: `source` samples become `factor` times as dense, about the same centre.

    An axis that gets coarser is shrunk first. So restoring runs from the coarse grid, which is
    the coarser of the source's and the output's, to the output grid.
    """

    source: int
    factor: float
    output: int

    @classmethod
    def scaled(cls, source: int, factor: float) -> "Line":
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
        return (self.source - 1) / 2 - (self.output - 1) / (2 * self.factor)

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

    def whole(self) -> Span:
        return self.span(slice(0, self.coarse), slice(0, self.coarse))

    def _covering(self, cells: slice) -> slice:
        ends = {0: 0, self.coarse: self.output}
        return slice(*(ends.get(at, round(self.edge(at))) for at in (cells.start, cells.stop)))


@dataclass(frozen=True)
class Grid:
    """A `Line` for each spatial axis."""

    lines: tuple[Line, ...]

    @property
    def factors(self) -> tuple[float, ...]:
        return tuple(line.factor for line in self.lines)

    @property
    def gains(self) -> tuple[float, ...]:
        return tuple(line.gain for line in self.lines)

    @property
    def coarse_shape(self) -> Shape:
        return tuple(line.coarse for line in self.lines)

    @property
    def output_shape(self) -> Shape:
        return tuple(line.output for line in self.lines)

    def holding(self, source: Image, pixels: Array) -> Image:
        """The source image with new pixels, which lie on this grid."""
        to_source = np.eye(4)
        for axis, line in enumerate(self.lines):
            to_source[axis, axis], to_source[axis, 3] = 1 / line.factor, line.origin
        across = slice_axis(source)
        thickness = source.thickness if across is None or self.factors[across] == 1 else None
        return replace(source, pixels=pixels, affine=source.affine @ to_source, thickness=thickness)


def length(extent: slice) -> int:
    return int(extent.stop - extent.start)


def within(inner: slice, outer: slice) -> slice:
    """`inner`, counted from the start of `outer`."""
    return slice(inner.start - outer.start, inner.stop - outer.start)


def output_grid(image: Image, options: Options, model_factors: Shape = ()) -> Grid:
    """The grid that the options ask for. `model_factors` are those of a model given as a file."""
    if options.scale is not None:
        factors = spread(image, options.scale, "scale")
    elif options.spacing is not None:
        if image.unit is None and image.kind != "scan":
            raise SparsrError("the image has no calibration, so give a scale, not a spacing")
        wanted = spread(image, options.spacing, "spacing", _spacing(image))
        factors = tuple(old / new for old, new in zip(image.spacing, wanted, strict=True))
    else:
        factors = _default_factors(image, model_factors)
    if not all(1 / MOST_FACTOR <= factor <= MOST_FACTOR for factor in factors):
        raise SparsrError(f"a factor of {times(factors)} is past the limit of {MOST_FACTOR}")
    return Grid(tuple(map(Line.scaled, spatial_shape(image), map(_snapped, factors))))


def spread(
    image: Image, value: PerAxis, name: str, neutral: tuple[float, ...] = (1.0, 1.0, 1.0)
) -> tuple[float, ...]:
    """A value per spatial axis. One number serves them all, but for the depth of a lone slice."""
    count, value = len(image.spatial_axes), per_axis(name, value)
    if not isinstance(value, tuple):
        return tuple(value if axis in _extended(image) else neutral[axis] for axis in range(count))
    if len(value) != count:
        raise SparsrError(f"{name} has {len(value)} values, and the image {count} spatial axes")
    return value


def slice_axis(image: Image) -> int | None:
    """Among a volume's spatial axes, the one across its slices: the coarsest, or else Z."""
    shape, spacing = spatial_shape(image), image.spacing
    if len(shape) == 2:
        return None
    letters = [image.axes[axis] for axis in image.spatial_axes]
    return max(range(3), key=lambda a: (shape[a] == 1, float(f"{spacing[a]:.3g}"), letters[a]))


def times(numbers: tuple[float, ...]) -> str:
    """
    >>> times((1.0, 5.5, 12000))
    '1x5.5x12000'
    """
    return "x".join(str(int(n)) if n % 1 == 0 else f"{n:.4g}" for n in numbers)


def _extended(image: Image) -> list[int]:
    shape, across = spatial_shape(image), slice_axis(image)
    return [axis for axis, n in enumerate(shape) if axis != across or n > 1]


def _spacing(image: Image) -> tuple[float, ...]:
    if not all(0 < step < math.inf for step in image.spacing):
        raise SparsrError(f"the image's spacing, {times(image.spacing)}, is unusable: give a scale")
    return image.spacing


def _default_factors(image: Image, model_factors: Shape) -> tuple[float, ...]:
    if len(_extended(image)) == 2:
        if len(model_factors) == len(image.spatial_axes):
            return tuple(map(float, model_factors))
        return spread(image, max(model_factors, default=DEFAULT_FACTOR), "scale")
    spacing = _spacing(image)
    ratios = [step / min(spacing) for step in spacing]
    if max(ratios) < THICK - _ROUNDING:
        raise SparsrError(
            f"the volume has no thick axis (its spacing is {times(spacing)}): "
            "give a scale or a spacing (--scale, --spacing)"
        )
    return tuple(ratio if ratio >= THICK - _ROUNDING else 1.0 for ratio in ratios)


def _snapped(factor: float) -> float:
    return float(round(factor) if abs(factor - round(factor)) < _ROUNDING * factor else factor)
