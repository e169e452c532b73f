"""Restorers made of others: on permuted axes, plane by plane, averaged, or one after another."""

import math
from dataclasses import dataclass

import numpy as np

from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import parallel_stream
from sparsr._core.types import Array, Shape
from sparsr.methods.base import Restorer, Setting

DATA_STEP_HALO = 6


@dataclass(frozen=True)
class Along:
    """A restorer whose axes are the block's `axes`, run on each plane if the block has one more."""

    inner: Restorer
    axes: tuple[int, ...]
    dimensions: int

    @property
    def halo(self) -> Shape:
        return self._placed(self.inner.halo, 0)

    @property
    def alignment(self) -> Shape:
        return self._placed(self.inner.alignment, 1)

    @property
    def bytes_per_sample(self) -> float:
        return self.inner.bytes_per_sample + 4

    def apply(self, coarse: Array) -> Array:
        others = [axis for axis in range(self.dimensions) if axis not in self.axes]
        order = [*others, *self.axes]
        turned = np.ascontiguousarray(coarse.transpose(order))
        if others and len(turned) > 1:
            planes = track(parallel_stream(self._quietly, turned), "Restoring planes", len(turned))
            fine = np.stack(list(planes))
        else:
            fine = self.inner.apply(turned[0])[None] if others else self.inner.apply(turned)
        return fine.transpose(np.argsort(order))

    def _quietly(self, plane: Array) -> Array:
        with reporting_to(unheard):
            return self.inner.apply(plane)

    def _placed(self, values: Shape, elsewhere: int) -> Shape:
        found = dict(zip(self.axes, values, strict=True))
        return tuple(found.get(axis, elsewhere) for axis in range(self.dimensions))


@dataclass(frozen=True)
class _Pair:
    first: Restorer
    second: Restorer

    @property
    def alignment(self) -> Shape:
        return tuple(map(math.lcm, self.first.alignment, self.second.alignment))

    @property
    def bytes_per_sample(self) -> float:
        return max(self.first.bytes_per_sample, self.second.bytes_per_sample) + 4


@dataclass(frozen=True)
class Averaged(_Pair):
    """The mean of two restorations."""

    @property
    def halo(self) -> Shape:
        return tuple(map(max, self.first.halo, self.second.halo))

    def apply(self, coarse: Array) -> Array:
        fine = self.first.apply(coarse)
        fine += self.second.apply(coarse)
        fine *= 0.5
        return fine


@dataclass(frozen=True)
class Chained(_Pair):
    """`second` applied to the result of `first`, which enlarges by `first_factors`."""

    first_factors: Shape

    @property
    def halo(self) -> Shape:
        parts = zip(self.first.halo, self.second.halo, self.first_factors, strict=True)
        return tuple(first + math.ceil(second / factor) for first, second, factor in parts)

    def apply(self, coarse: Array) -> Array:
        return self.second.apply(self.first.apply(coarse))


@dataclass(frozen=True)
class Unlearned:
    """Interpolation and a data step: the best that can be done with no model."""

    setting: Setting
    bytes_per_sample = 16.0

    @property
    def halo(self) -> Shape:
        return tuple(DATA_STEP_HALO * (factor > 1) for factor in self.setting.factors)

    @property
    def alignment(self) -> Shape:
        return (1,) * len(self.setting.factors)

    def apply(self, coarse: Array) -> Array:
        acquisition = self.setting.acquisition(coarse.shape)
        return acquisition.data_step(acquisition.interpolate(coarse), coarse, self.setting.damping)
