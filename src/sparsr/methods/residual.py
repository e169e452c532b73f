"""The last step for noisy input: putting back some of what the method took for noise."""

from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor, consistency_footprint
from sparsr.physics import Problem, Profile, Separable
from sparsr.physics.banded import blurred

_WIDEST_UNDONE = 0.7  # a `Profile.response`; undoing a wider profile would amplify the noise
_LOBES = 4  # a shorter kernel leaves more grain at the acquired slices than between them
_KEPT_BY_A_PIXEL = 0.3  # of white noise's deviation, by a Gaussian of 1 pixel in two dimensions
_WIDEST_MEAN = 4.0  # pixels; keeps 7% of the noise, and still the mean of any region


@dataclass(frozen=True)
class WithResidual:
    """x + U((1 - d) r + d G r), for the residual r = y - Ax and the share d to `denoise`.

    U interpolates consistently. With `keeps_means`, G is a Gaussian within the slices, so regions
    keep their means and faint spots their contrast; otherwise it is zero. The step is linear,
    since any threshold would turn the noise that passes it into specks.
    """

    inner: Reconstructor
    denoise: float
    keeps_means: bool

    def reconstruct(self, problem: Problem) -> Array:
        seen, fine = problem.single, self.inner.reconstruct(problem)
        residual = seen.residual(fine)
        kept = np.float32(1 - self.denoise) * residual
        if self.keeps_means:
            kept += self.denoise * blurred(residual, self._width, _in_plane(seen.operator))
        fine += spread(kept, seen.operator, _LOBES)
        return fine

    def footprint(self, operator: Separable) -> Footprint:
        """The residual is small, so what it adds to the halo is far below the inner one."""
        own = replace(
            consistency_footprint(operator, 3),
            halo=(3 + int(3 * self._width),) * len(operator.axes),
        )
        return self.inner.footprint(operator) | own

    @property
    def _width(self) -> float:
        """One pixel, or more once that alone would keep more noise than is asked for."""
        return max(_KEPT_BY_A_PIXEL / max(1 - self.denoise, _KEPT_BY_A_PIXEL / _WIDEST_MEAN), 1)


def spread(coarse: Array, operator: Separable, lobes: int = 0) -> Array:
    """Consistent interpolation, which never sharpens more than undoing a box would."""
    axes = (
        replace(axis, profile=Profile("box"), shift=axis.origin - (axis.factor - 1) / 2)
        if not axis.is_identity and axis.profile.response(axis.factor) < _WIDEST_UNDONE
        else axis
        for axis in operator.axes
    )
    return Separable(tuple(axes)).interpolate_consistently(coarse, lobes)


def _in_plane(operator: Separable) -> list[int]:
    """The two least enlarged axes, leaving out the depth of a lone slice."""
    axes = [index for index, length in enumerate(operator.coarse_shape) if length > 1]
    return sorted(axes, key=lambda index: operator.factors[index])[:2]
