"""What was measured, and what is to be found. This is all that a method sees."""

from dataclasses import dataclass
from typing import Any

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.physics.operators import Operator
from sparsr.physics.separable import Separable

USUAL_ERROR = 0.02  # about what restoring leaves, as a share of the data range: 34 dB
ROUGH_ERROR = 0.25  # trusts the data nearly whole, yet keeps a wide profile from amplifying noise


@dataclass(frozen=True, eq=False)
class Observation[Measuring: Operator]:
    """One stack, picture or slice: data = operator(x) + noise.

    `data` is float32 with a data range of 1, and `noise` is a standard deviation on that scale.
    """

    data: Array
    operator: Measuring
    noise: float = 0.0

    def residual(self, estimate: Array) -> Array:
        """y - Ax."""
        return self.data - self.operator.forward(estimate)

    def make_consistent(self, estimate: Array, error: float = USUAL_ERROR) -> Array:
        """Data consistency for an estimate whose own error has the deviation `error`.

        The damping (noise / error)^2 weighs the data and the estimate by their precisions.
        """
        return self.operator.make_consistent(estimate, self.data, (self.noise / error) ** 2)


@dataclass(frozen=True, eq=False)
class Problem:
    """Observations of one image of the shape `grid`."""

    observations: tuple[Observation[Any], ...]
    grid: Shape

    @classmethod
    def of(cls, data: Array, operator: Operator, noise: float = 0.0) -> Problem:
        return cls((Observation(data, operator, noise),), operator.fine_shape)

    @property
    def single(self) -> Observation[Separable]:
        """The observation, for methods that can use only one, taken along the grid's own axes."""
        first, *others = self.observations
        if others or not isinstance(first.operator, Separable):
            raise SparsrError("this method restores one image on its own axes")
        return first
