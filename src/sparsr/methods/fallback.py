"""Falling back toward interpolation, where restoring has been found not to win."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor, consistency_footprint
from sparsr.methods.residual import spread
from sparsr.physics import Problem, Separable


@dataclass(frozen=True)
class Tempered:
    """s x + (1 - s) UAx, for the result x of `inner` and the `share` s of it that is kept.

    Ax is the input, less the noise that was removed, and U interpolates it consistently. So only
    the detail that `inner` put between the slices is given up.
    """

    inner: Reconstructor
    share: float

    def reconstruct(self, problem: Problem) -> Array:
        seen, fine = problem.single, self.inner.reconstruct(problem)
        slices = seen.operator.forward(fine)
        fine *= np.float32(self.share)
        fine += spread(np.float32(1 - self.share) * slices, seen.operator)
        return fine

    def footprint(self, operator: Separable) -> Footprint:
        return self.inner.footprint(operator) | consistency_footprint(operator, 3)
