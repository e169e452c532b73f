"""The reconstruction: cascade stages that read an estimate and its back-projected residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import cast

import numpy as np

from sparsr._core.threads import parallel_stream
from sparsr._core.types import Array
from sparsr.fusion.stack import Weighted
from sparsr.methods.cascade.reconstruction import advance
from sparsr.methods.cascade.stage import Stage
from sparsr.methods.cascade.storage import unpack
from sparsr.model import Model
from sparsr.models.registry import FOLDER
from sparsr.physics import Axis, Observation, Problem, Separable
from sparsr.physics.banded import blurred, smoothed
from sparsr.physics.problem import ROUGH_ERROR

MODEL = "fusion/cascade-1x1x1"
STAGES = {"fast": 2, "balanced": 4, "best": None}
USUAL_DENOISING = 0.8
_ERROR = 0.022  # of an estimate, as stages assume it; five times as much cost them 0.2 dB
_LEAST_OF_NEIGHBOURS = 0.7


@cache
def bundled_stages(quality: str) -> tuple[Stage, ...]:
    return unpack(Model.load(FOLDER / f"{MODEL}.npz"), STAGES[quality])


def summed(term: Callable[[Weighted], Array], observations: Sequence[Weighted]) -> Array:
    """The sum of a volume for each observation, always in the same order."""
    terms = parallel_stream(term, observations)
    total = np.ascontiguousarray(next(terms))
    for own in terms:
        total += own
    return total


@dataclass(frozen=True, eq=False)
class Evidence:
    """What all the observations together say of each voxel."""

    observations: Sequence[Weighted]

    @cached_property
    def precision(self) -> Array:
        """sum A'W1: with which the pixels around it measure a voxel.

        At an edge, the interpolation's negative lobes can cancel that for a voxel that is measured
        all the same, and a step divided by it would diverge. So it stays near its neighbours'.
        """
        found = summed(lambda seen: np.abs(seen.back_projected(1)), self.observations)
        return np.maximum(found, _LEAST_OF_NEIGHBOURS * smoothed(found, 1, range(3)), out=found)

    def pull(self, estimate: Array) -> Array:
        """sum A'W(y - Ax): the gradient of the log-likelihood."""
        return summed(lambda seen: seen.back_projected(seen.residual(estimate)), self.observations)

    def correction(self, estimate: Array, error: float) -> Array:
        """sum A'W(y - Ax) / (sum A'W1 + 1 / error^2): one step of data consistency, as in SIRT.

        It is local, so tiles need only a halo, and it means the same for any stacks and poses.
        """
        step = self.pull(estimate)
        step /= self.precision + np.float32(error**-2)
        return step

    def around(self, estimate: Array) -> Observation[Separable]:
        """The corrected estimate, as the noisy observation of the volume that a stage reads."""
        identity = Separable(tuple(Axis(n, n, 1) for n in estimate.shape))
        corrected = self.correction(estimate, _ERROR)
        corrected += estimate
        return Observation(corrected, identity, self.noise)

    @cached_property
    def noise(self) -> float:
        return float(np.mean([seen.noise**-2 for seen in self.observations]) ** -0.5)


@dataclass(frozen=True, eq=False)
class Refinement:
    """Solves a problem of several `Weighted` observations, from the estimate `start`.

    Then x += (1 - d) c + d G c, for the correction c that is left and the share d to `denoise`.
    G is a Gaussian of `broad` voxels. It passes what every plane resolves, and so gives faint
    spots their contrast back without the streaks that finer detail would bring.
    """

    stages: tuple[Stage, ...]
    start: Array
    denoise: float
    broad: float

    def reconstruct(self, problem: Problem) -> Array:
        evidence, estimate = Evidence(cast(Sequence[Weighted], problem.observations)), self.start
        for stage in self.stages:
            estimate = advanced(evidence.around(estimate), estimate, stage)
        left = evidence.correction(estimate, ROUGH_ERROR)
        broad = blurred(left * np.float32(self.denoise), self.broad, range(3))
        broad += np.multiply(left, np.float32(1 - self.denoise), out=left)
        return np.add(broad, estimate, out=broad)


def advanced(seen: Observation[Separable], estimate: Array, stage: Stage) -> Array:
    return advance(seen, estimate, stage, stage.coder.layout.inputs(seen, estimate))
