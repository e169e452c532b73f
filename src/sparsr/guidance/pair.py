"""A scan beside its guide, and the acquisition that both are put through."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.methods.residual import spread
from sparsr.physics import Axis, Separable


@dataclass(frozen=True)
class Slicing:
    """How the scan's slices were made along `axis`, and how `restorer` restores such slices."""

    axis: Axis
    noise: float
    restorer: Callable[[Array, Axis], Array]

    def over(self, length: int) -> Slicing:
        """The same slices, evenly over another length."""
        factor, profile = self.axis.factor, self.axis.profile
        return replace(self, axis=Axis.centred(round(length / factor), length, factor, profile))

    def thickened(self, volume: Array) -> Array:
        """Ax."""
        return self._operator(volume.shape).forward(volume)

    def restored(self, slices: Array) -> Array:
        return self.restorer(slices, self.axis)

    def unseen(self, volume: Array) -> Array:
        """x - UAx, for a consistent interpolation U: the part that no slice shows."""
        operator = self._operator(volume.shape)
        return volume - spread(operator.forward(volume), operator)

    def _operator(self, shape: Shape) -> Separable:
        return Separable((self.axis, *(Axis(n, n, 1) for n in shape[1:])))


@dataclass(frozen=True, eq=False)
class Pair:
    """Volumes of one shape.

    Attributes:
        unguided: The scan, as restored alone.
        weight: From 0 to 1, how much of a correction each voxel takes.
    """

    unguided: Array
    guide: Array
    weight: Array
    slicing: Slicing

    def part(self, window: tuple[slice, ...]) -> Pair:
        """The window must span all the slices."""
        volumes = self.unguided, self.guide, self.weight
        unguided, guide, weight = (np.ascontiguousarray(own[window]) for own in volumes)
        return Pair(unguided, guide, weight, self.slicing)
