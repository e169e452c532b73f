"""Reconstructors made of others. Each turns its problem into those that its parts can solve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import parallel_stream
from sparsr._core.types import Array, Shape
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor, consistency_footprint
from sparsr.physics import Axis, Problem, Separable

NOISE_AFTER_A_PASS = 0.5  # restoring the slices removes about half of their noise


@dataclass(frozen=True)
class Along:
    """`inner` on these `axes` of the problem, in this order, plane by plane if one is left over."""

    inner: Reconstructor
    axes: tuple[int, ...]

    def reconstruct(self, problem: Problem) -> Array:
        seen, operator = problem.single, problem.single.operator.along(self.axes)
        others = [axis for axis in range(seen.data.ndim) if axis not in self.axes]
        order = [*others, *self.axes]
        data = np.ascontiguousarray(seen.data.transpose(order))

        def solve(part: Array) -> Array:
            with reporting_to(unheard if others and len(data) > 1 else None):
                return self.inner.reconstruct(Problem.of(part, operator, seen.noise))

        if others and len(data) > 1:
            planes = track(parallel_stream(solve, data), "Restoring planes", len(data))
            fine = np.stack(list(planes))
        else:
            fine = solve(data[0])[None] if others else solve(data)
        return fine.transpose(np.argsort(order))

    def footprint(self, operator: Separable) -> Footprint:
        inner, count = self.inner.footprint(operator.along(self.axes)), len(operator.axes)
        halo, alignment = [0] * count, [1] * count
        for index, axis in enumerate(self.axes):
            halo[axis], alignment[axis] = inner.halo[index], inner.alignment[index]
        memory = inner.bytes_per_cell + 4 * math.prod(operator.factors)
        return Footprint(tuple(halo), memory, tuple(alignment))


@dataclass(frozen=True)
class Averaged:
    """The mean of several reconstructions."""

    parts: tuple[Reconstructor, ...]

    @classmethod
    def of(cls, parts: Sequence[Reconstructor]) -> Reconstructor:
        return cls(tuple(parts)) if len(parts) > 1 else parts[0]

    def reconstruct(self, problem: Problem) -> Array:
        fine = self.parts[0].reconstruct(problem)
        for part in self.parts[1:]:
            fine += part.reconstruct(problem)
        fine /= len(self.parts)
        return fine

    def footprint(self, operator: Separable) -> Footprint:
        each = reduce(or_, (part.footprint(operator) for part in self.parts))
        return replace(each, bytes_per_cell=each.bytes_per_cell + 4 * math.prod(operator.factors))


@dataclass(frozen=True)
class AtContrast:
    """inner(g y) / g, for the `gain` g.

    A cascade chooses its leaves partly by contrast, so at another it makes other errors.
    """

    inner: Reconstructor
    gain: float

    def reconstruct(self, problem: Problem) -> Array:
        seen, gain = problem.single, np.float32(self.gain)
        scaled = Problem.of(gain * seen.data, seen.operator, self.gain * seen.noise)
        return self.inner.reconstruct(scaled) / gain

    def footprint(self, operator: Separable) -> Footprint:
        return self.inner.footprint(operator)


@dataclass(frozen=True)
class Shifted:
    """`inner` on the problem with one more sample at each end of the axes that are not enlarged.

    A cascade takes a patch at every other sample along those, so it then takes all the others.
    """

    inner: Reconstructor

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        margins = [(int(axis.is_identity),) * 2 for axis in seen.operator.axes]
        data = np.pad(seen.data, margins, "symmetric")
        sides = zip(seen.operator.axes, data.shape, strict=True)
        operator = Separable(tuple(Axis(n, n, 1) if a.is_identity else a for a, n in sides))
        fine = self.inner.reconstruct(Problem.of(data, operator, seen.noise))
        return fine[tuple(slice(1, -1) if margin else slice(None) for margin, _ in margins)]

    def footprint(self, operator: Separable) -> Footprint:
        return self.inner.footprint(operator)


@dataclass(frozen=True)
class InPasses:
    """`in_plane` restores each slice, and `through_plane` then the axis `across` them."""

    in_plane: Reconstructor
    through_plane: Reconstructor
    across: int

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        first, second = split_passes(seen.operator, self.across)
        slices = self.in_plane.reconstruct(Problem.of(seen.data, first, seen.noise))
        noise = seen.noise * NOISE_AFTER_A_PASS
        return self.through_plane.reconstruct(Problem.of(slices, second, noise))

    def footprint(self, operator: Separable) -> Footprint:
        first, second = split_passes(operator, self.across)
        early, late = self.in_plane.footprint(first), self.through_plane.footprint(second)
        halo = tuple(math.ceil(n / s) for n, s in zip(late.halo, first.factors, strict=True))
        return early + Footprint(
            halo, late.bytes_per_cell * math.prod(first.factors), late.alignment
        )


def split_passes(operator: Separable, across: int) -> tuple[Separable, Separable]:
    """The operator's part within the slices, and its part across them."""
    first = [a.regridded(1) if n == across else a for n, a in enumerate(operator.axes)]
    second = [
        a if n == across else replace(a, coarse=a.fine).regridded(1)
        for n, a in enumerate(operator.axes)
    ]
    return Separable(tuple(first)), Separable(tuple(second))


@dataclass(frozen=True)
class Resampled:
    """`inner` at whole `factors`, resampled once to the problem's grid.

    With `keeps_data`, a clean observation is then made consistent again.
    """

    inner: Reconstructor
    factors: Shape
    keeps_data: bool

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        whole = seen.operator.regridded(self.factors)
        fine = self.inner.reconstruct(Problem.of(seen.data, whole, seen.noise))
        if whole == seen.operator:
            return fine
        fine = seen.operator.resample(fine, self.factors)
        return seen.make_consistent(fine) if self.keeps_data and not seen.noise else fine

    def footprint(self, operator: Separable) -> Footprint:
        whole = operator.regridded(self.factors)
        inner = self.inner.footprint(whole)
        return inner if whole == operator else inner + consistency_footprint(operator, 1)
