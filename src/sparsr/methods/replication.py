"""For pixel art, whose pixels are the picture: each becomes a square of its own colour."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import consistency_footprint
from sparsr.physics import Problem, Separable


@dataclass(frozen=True)
class Replicated:
    """A'y / A'1, under a box. An output pixel that two squares share is their mean by area."""

    def reconstruct(self, problem: Problem) -> Array:
        data, operator = problem.single.data, problem.single.operator
        return operator.adjoint(data) / operator.adjoint(np.ones_like(data))

    def footprint(self, operator: Separable) -> Footprint:
        return consistency_footprint(operator, 3)
