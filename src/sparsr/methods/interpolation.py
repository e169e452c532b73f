"""The two baselines that learn nothing: bicubic and edge-directed interpolation."""

from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.acquisition import Acquisition, Blur
from sparsr.methods.base import Method, Setting

# Unit vectors at multiples of 22.5 degrees, as (rows, columns).
_DIRECTIONS = np.array([(np.sin(k * np.pi / 8), np.cos(k * np.pi / 8)) for k in range(8)], "f4")
_FAINTEST_EDGE = 0.01
_NO_EDGE = -1


@dataclass(frozen=True)
class NoParameters:
    """Interpolation has nothing to set."""


@dataclass(frozen=True)
class Bicubic:
    """Keys's cubic convolution, from where the coarse samples truly lie."""

    setting: Setting
    reach: int = 2
    bytes_per_sample: float = 12.0

    @property
    def halo(self) -> Shape:
        return tuple(self.reach * (factor > 1) for factor in self.setting.factors)

    @property
    def alignment(self) -> Shape:
        return (1,) * len(self.setting.factors)

    def apply(self, coarse: Array) -> Array:
        return self.setting.acquisition(coarse.shape).interpolate(coarse)


@dataclass(frozen=True)
class Adaptive(Bicubic):
    """Bicubic C, smoothed along each edge t: C(p)/2 + (C(p + t/2) + C(p - t/2))/4.

    This is a reconstruction of Sajjad, Ejaz and Baik's multi-kernel interpolation (2012), whose
    stencils and weights the abstract does not give.
    """

    reach: int = 3
    bytes_per_sample: float = 40.0

    @property
    def halo(self) -> Shape:
        return (self.reach, self.reach)

    def apply(self, coarse: Array) -> Array:
        acquisition = self.setting.acquisition(coarse.shape)
        fine = acquisition.interpolate(coarse)
        cells = [
            np.floor((np.arange(axis.fine) - axis.origin) / axis.factor).astype(int) + 1
            for axis in acquisition.axes
        ]
        edges = _edge_directions(coarse)[np.ix_(*cells)]
        for index, direction in enumerate(_DIRECTIONS):
            if (chosen := edges == index).any():
                ahead = _displaced(acquisition, direction / 2).interpolate(coarse)[chosen]
                behind = _displaced(acquisition, -direction / 2).interpolate(coarse)[chosen]
                fine[chosen] = fine[chosen] / 2 + (ahead + behind) / 4
        return fine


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


def _displaced(acquisition: Acquisition, step: Array) -> Acquisition:
    """The same grids, for interpolating `step` coarse samples further along each axis."""
    moved = (
        replace(
            axis,
            shift=axis.shift - float(distance) * axis.factor,
            blur=Blur() if axis.is_identity else axis.blur,
        )
        for axis, distance in zip(acquisition.axes, step, strict=True)
    )
    return Acquisition(tuple(moved))


BICUBIC = Method(
    "bicubic",
    "cubic interpolation",
    NoParameters,
    lambda setting, model, parameters, quality: Bicubic(setting),
    dimensions=(1, 2, 3),
)
ADAPTIVE = Method(
    "adaptive",
    "edge-directed interpolation, after Sajjad, Ejaz and Baik",
    NoParameters,
    lambda setting, model, parameters, quality: Adaptive(setting),
)
