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

MODEL = "fusion/cascade-1x1x1"
STAGES = {"fast": 2, "balanced": 5, "best": None}
USUAL_DENOISING = 1.0
_ERROR = 0.1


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
        """sum A'W1: with which the pixels around it measure a voxel."""
        return np.maximum(summed(lambda seen: seen.back_projected(1), self.observations), 0)

    def pull(self, estimate: Array) -> Array:
        """sum A'W(y - Ax): the gradient of the log-likelihood."""
        return summed(lambda seen: seen.back_projected(seen.residual(estimate)), self.observations)

    def around(self, estimate: Array) -> Observation[Separable]:
        """The estimate after one step of data consistency, as a noisy view of the volume itself.

        The step is x + sum A'W(y - Ax) / (sum A'W1 + 1 / error^2), as in SIRT. It is local, so
        tiles need only a halo, and it means the same whatever the stacks' number and poses.
        """
        step = self.pull(estimate)
        step /= self.precision + np.float32(_ERROR**-2)
        identity = Separable(tuple(Axis(n, n, 1) for n in estimate.shape))
        return Observation(estimate + step, identity, self.noise)

    @cached_property
    def noise(self) -> float:
        return float(np.mean([seen.noise**-2 for seen in self.observations]) ** -0.5)


@dataclass(frozen=True, eq=False)
class Refinement:
    """Solves a problem of several `Weighted` observations, from the estimate `start`."""

    stages: tuple[Stage, ...]
    start: Array
    denoise: float = 1.0

    def reconstruct(self, problem: Problem) -> Array:
        evidence, estimate = Evidence(cast(Sequence[Weighted], problem.observations)), self.start
        for stage in self.stages:
            estimate = advanced(evidence.around(estimate), estimate, stage)
        return estimate


def advanced(seen: Observation[Separable], estimate: Array, stage: Stage) -> Array:
    return advance(seen, estimate, stage, stage.coder.layout.inputs(seen, estimate))
