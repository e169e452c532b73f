"""What learns nothing: bicubic and edge-directed interpolation, and data consistency alone."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Method, consistency_footprint
from sparsr.physics import Problem, Profile, Separable

# Unit vectors at multiples of 22.5 degrees, as (rows, columns).
_DIRECTIONS = np.array([(np.sin(k * np.pi / 8), np.cos(k * np.pi / 8)) for k in range(8)], "f4")
_FAINTEST_EDGE = 0.01  # a weaker gradient, under 3 grey levels of 255, has no reliable direction
_NO_EDGE = -1


@dataclass(frozen=True)
class NoParameters:
    """Interpolation has nothing to set."""


@dataclass(frozen=True)
class Bicubic:
    """Keys's cubic convolution, from where the coarse samples truly lie."""

    def reconstruct(self, problem: Problem) -> Array:
        return problem.single.operator.interpolate(problem.single.data)

    def footprint(self, operator: Separable) -> Footprint:
        halo = tuple(0 if axis.is_identity else 2 for axis in operator.axes)
        return Footprint(halo, 12 * math.prod(operator.factors))


@dataclass(frozen=True)
class Consistent:
    """Interpolation and data consistency: the best that can be done with no model."""

    def reconstruct(self, problem: Problem) -> Array:
        return problem.single.make_consistent(Bicubic().reconstruct(problem))

    def footprint(self, operator: Separable) -> Footprint:
        return consistency_footprint(operator, 4)


@dataclass(frozen=True)
class Adaptive:
    """Bicubic C, smoothed along each edge t: C(p)/2 + (C(p + t/2) + C(p - t/2))/4.

    This is a reconstruction of Sajjad, Ejaz and Baik's multi-kernel interpolation (2012), whose
    stencils and weights the abstract does not give.
    """

    def reconstruct(self, problem: Problem) -> Array:
        coarse, operator = problem.single.data, problem.single.operator
        fine = operator.interpolate(coarse)
        cells = [np.floor(axis.fine_positions()).astype(int) + 1 for axis in operator.axes]
        edges = _edge_directions(coarse)[np.ix_(*cells)]
        for index, direction in enumerate(_DIRECTIONS):
            if (chosen := edges == index).any():
                ahead = _displaced(operator, direction / 2).interpolate(coarse)[chosen]
                behind = _displaced(operator, -direction / 2).interpolate(coarse)[chosen]
                fine[chosen] = fine[chosen] / 2 + (ahead + behind) / 4
        return fine

    def footprint(self, operator: Separable) -> Footprint:
        return Footprint((3, 3), 40 * math.prod(operator.factors))


def _edge_directions(coarse: Array) -> Array:
    """For each 2x2 cell, those on the border too, the direction in which the image varies least."""
    wide = np.pad(coarse, 2, "symmetric")
    down, across = np.diff(wide, axis=0), np.diff(wide, axis=1)
    gradient = np.stack([down[:, 1:] + down[:, :-1], across[1:] + across[:-1]]) / 2
    variation = np.abs(np.tensordot(_DIRECTIONS, gradient, 1))
    variation = variation[:, :-2] + variation[:, 1:-1] + variation[:, 2:]
    variation = (variation[..., :-2] + variation[..., 1:-1] + variation[..., 2:]) / 9
    most = variation.max(axis=0)
    is_edge = (most > _FAINTEST_EDGE) & (variation.min(axis=0) < most / 2)
    return np.where(is_edge, variation.argmin(axis=0), _NO_EDGE).astype(np.int8)


def _displaced(operator: Separable, step: Array) -> Separable:
    """The same grids, for interpolating `step` coarse samples further along each axis."""
    moved = (
        replace(
            axis,
            shift=axis.shift - float(distance) * axis.factor,
            profile=Profile() if axis.is_identity else axis.profile,
        )
        for axis, distance in zip(operator.axes, step, strict=True)
    )
    return Separable(tuple(moved))


BICUBIC = Method(
    "bicubic",
    "cubic interpolation",
    NoParameters,
    lambda model, parameters, quality: Bicubic(),
    seconds=(0.01, 0.01, 0.01),
    interpolates=True,
)
ADAPTIVE = Method(
    "adaptive",
    "edge-directed interpolation, after Sajjad, Ejaz and Baik",
    NoParameters,
    lambda model, parameters, quality: Adaptive(),
    seconds=(0.05, 0.05, 0.05),
)
