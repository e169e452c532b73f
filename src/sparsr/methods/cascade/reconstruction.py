"""Running the stages, with data consistency after each."""

import math
from dataclasses import dataclass

import numpy as np

from sparsr._core.progress import track
from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.methods.cascade.stage import Stage
from sparsr.methods.cascade.windows import OrientedPatches
from sparsr.physics import Observation, Problem, Profile, Separable
from sparsr.physics.problem import ROUGH_ERROR

# Stages weigh noisy input themselves, so data consistency takes over only as the noise falls below
# this share of the data range. At seven times that noise it moves nothing, and is skipped.
_TRUSTED_NOISE, _IGNORED_NOISE = 0.003, 0.003 * 50**0.5
_CLEAN_CONTRAST = 0.02  # about the median deviation of a patch, so half of all keys are long
_CONTRAST_PER_NOISE = 2.0  # keeps the key of pure noise under a third of its full length
_SPREADING = 0.95  # measured: at this distance, a cut changes the bundled models by under -60 dB


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages, and the profiles that they were trained for.

    A cell whose contrast is below `faintest` is left to interpolation and data consistency.
    """

    profiles: tuple[Profile, ...]
    stages: tuple[Stage, ...]
    faintest: float = 0.0

    def footprint(self, operator: Separable) -> Footprint:
        """A change spreads by a patch in each stage, but fades, and so goes as a random walk."""
        layout = self.stages[-1].coder.layout
        reach = np.add(layout.output, layout.span) / 2 / layout.factors
        halo = np.ceil(_SPREADING * reach * math.sqrt(len(self.stages))).astype(int) + 1
        layouts = (stage.coder.layout for stage in self.stages)
        searched = [own.reach for own in layouts if "matches" in own.views]
        halo += np.ceil(np.divide(max(searched, default=0), layout.factors)).astype(int)
        arrays = 4 if len(self.stages) == 1 else 8 if searched else 6  # on the fine grid, at once
        memory = 4 * arrays * math.prod(layout.factors)
        return Footprint(tuple(halo.tolist()), memory, layout.stride)

    def reconstruct(self, problem: Problem) -> Array:
        return self.run(problem.single)

    def run(self, seen: Observation[Separable]) -> Array:
        read, contrast = self.as_trained(seen), key_contrast(seen.noise)
        estimate = read.operator.interpolate(read.data)
        for stage in track(self.stages, "Restoring"):
            layout = stage.coder.layout
            stage.add_detail(estimate, layout.inputs(read, estimate), contrast, self.faintest)
            estimate, read = consistent(seen, estimate), seen
        return estimate

    def as_trained(self, seen: Observation[Separable]) -> Observation[Separable]:
        """The input as the trained profiles would have measured it, for the first stage to read."""
        given = seen.operator
        pairs = zip(given.axes, self.profiles, strict=True)
        if all(axis.is_identity or axis.profile == profile for axis, profile in pairs):
            return seen
        sharp = seen.make_consistent(given.interpolate(seen.data), ROUGH_ERROR)
        trained = Separable.enlarging(given.coarse_shape, given.factors, self.profiles)
        return Observation(trained.forward(sharp), trained, seen.noise)


def advance(
    seen: Observation[Separable], estimate: Array, stage: Stage, views: list[OrientedPatches]
) -> Array:
    """The estimate after one more stage."""
    stage.add_detail(estimate := estimate.copy(), views, key_contrast(seen.noise))
    return consistent(seen, estimate)


def consistent(seen: Observation[Separable], estimate: Array) -> Array:
    """The data consistency that follows each stage."""
    if seen.noise >= _IGNORED_NOISE:
        return estimate
    return seen.make_consistent(estimate, _TRUSTED_NOISE * math.prod(seen.operator.factors) ** 0.5)


def key_contrast(noise: float) -> float:
    """The contrast at which a key has half its full length. Keys of mere noise stay short."""
    return math.hypot(_CLEAN_CONTRAST, _CONTRAST_PER_NOISE * noise)
