"""What a stage looks at, and where it writes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.collaboration import nonlocal_detail
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.windows import Canvas, Cells, OrientedPatches
from sparsr.physics import Acquisition, Observation


class Window(NamedTuple):
    """A patch's side: `enlarged` input samples along an enlarged axis, `plain` along another."""

    enlarged: float
    plain: float
    on_fine_grid: bool


# Patches of a volume are narrower, or they would hold thousands of samples.
WINDOWS = {
    2: {
        "input": Window(7, 9, False),
        "estimate": Window(4.9, 9, True),
        "matches": Window(2.4, 5, True),
        "residual": Window(4.9, 5, False),
        "first output": Window(3.1, 5, True),
        "output": Window(3.7, 5, True),
    },
    3: {
        "input": Window(4.9, 6.1, False),
        "estimate": Window(2.4, 6.1, True),
        "matches": Window(1.5, 3.9, True),
        "residual": Window(2.9, 3.9, False),
        "first output": Window(2, 3.9, True),
        "output": Window(3, 3.9, True),
    },
}
VIEWS = ("input", "estimate", "matches", "residual")
_VOLUME_REACH = 0.4  # of the reach in a plane, since the shifts to try grow as its cube


@dataclass(frozen=True)
class Layout:
    """A stage's geometry. A cell is `stride` input samples wide.

    `views` gives the patch shape of each thing that the stage reads: the `input`, the `estimate`,
    what its `matches` within `reach` would add, or its `residual` to the input.
    """

    factors: Shape
    stride: Shape
    corners: bool
    views: dict[str, Shape]
    reach: Shape
    output: Shape

    @property
    def cell(self) -> Shape:
        return tuple(s * n for s, n in zip(self.factors, self.stride, strict=True))

    @property
    def span(self) -> Shape:
        """The fine samples that the first view's patch covers along each axis."""
        name, shape = next(iter(self.views.items()))
        is_fine = WINDOWS[len(shape)][name].on_fine_grid
        return tuple(n if is_fine else n * s for n, s in zip(shape, self.factors, strict=True))

    def canvas(self, fine_shape: Shape) -> Canvas:
        return Canvas(fine_shape, self.output, self.cell, self._cells(fine_shape))

    def outputs(self, fine: Array) -> OrientedPatches:
        return OrientedPatches(fine, self.output, self.cell, self._cells(fine.shape))

    def inputs(self, seen: Observation, estimate: Array) -> list[OrientedPatches]:
        cells = self._cells(estimate.shape)
        found = ((self._view(name, seen, estimate), shape) for name, shape in self.views.items())
        return [
            OrientedPatches(array, shape, step, cells, by_phase=True)
            for (array, step), shape in found
        ]

    def _cells(self, fine_shape: Shape) -> Cells:
        """Enough cells beyond the borders that every sample gets its full share of patches."""
        counts, margins = [], []
        for length, n, s in zip(fine_shape, self.output, self.cell, strict=True):
            start = (s + s * self.corners - n) // 2  # of the first cell's patch
            margins.append((start + n - 1) // s)
            counts.append(margins[-1] + math.ceil((length - start) / s))
        return Cells(tuple(counts), tuple(margins), self.factors, self.corners)

    def _view(self, name: str, seen: Observation, estimate: Array) -> tuple[Array, Shape]:
        """The array of that name, and a cell's width in it."""
        match name:
            case "input":
                return seen.data, self.stride
            case "residual":
                return seen.residual(estimate), self.stride
            case "matches":
                return nonlocal_detail(estimate, self.cell, self.reach), self.cell
        return estimate, self.cell


def plan_layout(acquisition: Acquisition, parameters: CascadeParameters, index: int) -> Layout:
    """The first stage reads the input itself. Later ones alternate between cells and corners."""
    factors, corners = acquisition.factors, index % 2 == 1
    stride = tuple(parameters.stride if s == 1 else 1 for s in factors)
    names = ["input"] if index == 0 else ["estimate"]
    if index > 0 and parameters.reach > 0:
        names.append("matches")
    if index > 0 and acquisition.noise > 0:
        names.append("residual")
    views = {name: _shape(name, acquisition, stride, corners) for name in names}
    radius = parameters.reach * (_VOLUME_REACH if len(factors) == 3 else 1)
    reach = tuple(max(round(radius * s), 1) for s in factors)
    output = _shape("output" if index else "first output", acquisition, stride, corners)
    return Layout(factors, stride, corners, views, reach, output)


def _shape(name: str, acquisition: Acquisition, stride: Shape, corners: bool) -> Shape:
    """The nearest shape to the window's that a flip about the patch's centre maps onto itself."""
    window, sides = WINDOWS[len(stride)][name], []
    for factor, profile, samples in zip(
        acquisition.factors, acquisition.profiles, stride, strict=True
    ):
        scale = factor if window.on_fine_grid else 1
        step = scale * samples
        off_centre = scale > 1 and profile.offset(factor) != 0
        parity = (step * (not corners) + off_centre) % 2
        wanted = window.plain if factor == 1 else window.enlarged * scale
        sides.append(2 * round((wanted - parity) / 2) + parity)
    return tuple(sides)
