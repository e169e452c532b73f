"""Stacks in several planes as a protocol: its conditions, and the ways to fuse them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from sparsr import api
from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.evaluation.bench.cases import Case
from sparsr.evaluation.bench.conditions import Condition, Trial, generator_for
from sparsr.evaluation.bench.references import b_spline
from sparsr.fusion.least_squares import negative_laplacian
from sparsr.geometry.resampling import translation
from sparsr.geometry.rigid import centre_of, rigid
from sparsr.image import Image
from sparsr.physics import Observation, Separable

_ORDERS = ((0, 1, 2), (0, 2, 1), (2, 1, 0))  # each is its own inverse, and ends across the slices
_MOST_DEGREES, _MOST_SHIFT, _GAINS = 3, 3, (0.7, 1.4)  # a patient who tries to lie still
_WEIGHTS = 0.1 * 0.5 ** np.arange(12)  # from too smooth for any noise, to next to none


@dataclass(frozen=True)
class InPlanes(Condition):
    """The volume is sliced across each of its last `planes` axes."""

    planes: int = 3

    def __str__(self) -> str:
        return f"{self.planes} planes, {super().__str__()}"

    def trial(self, case: Case) -> Trial:
        case = case.cropped(tuple(slice(n - n % self.period) for n in case.truth.shape))
        rng, to_world = generator_for(case), case.image.affine
        trials = [
            Condition.trial(self, _transposed(case, order)) for order in _ORDERS[: self.planes]
        ]
        seen, stacks = [], list[Image]()
        for order, own in zip(_ORDERS, trials, strict=False):
            data, operator = own.observation.data.transpose(order), own.observation.operator
            seen.append(Observation(np.ascontiguousarray(data), operator.along(order), self.noise))
            slices = translation([0, 0, (self.scale - 1) / 2]) @ np.diag([1, 1, self.scale, 1])
            stack = replace(own.image, affine=to_world[:, [*order, 3]] @ slices, unit="mm")
            stacks.append(_misplaced(stack, rng) if stacks else stack)
        return StackedTrial(case, self, seen[0], trials[0].image, trials[0].bounds, seen, stacks)


@dataclass(frozen=True, eq=False)
class StackedTrial(Trial):
    """The baselines see the `observations`, and sparsr the same data as misplaced `stacks`."""

    observations: list[Observation[Separable]]
    stacks: list[Image]


def _transposed(case: Case, order: tuple[int, ...]) -> Case:
    """Each plane has a name of its own, and so noise of its own."""
    affine = np.diag([*np.take(case.image.spacing, order), 1])
    image = Image(np.ascontiguousarray(case.truth.transpose(order)), "XYZ", affine)
    return replace(case, name=case.name + "'" * _ORDERS.index(order), image=image)


def _misplaced(stack: Image, rng: np.random.Generator) -> Image:
    rotation, shift = rng.uniform(-1, 1, (2, 3)) * [[math.radians(_MOST_DEGREES)], [_MOST_SHIFT]]
    affine = rigid(rotation, shift, centre_of(stack.affine, stack.shape)) @ stack.affine
    return replace(stack, pixels=stack.pixels * np.float32(rng.uniform(*_GAINS)), affine=affine)


def fused(trial: StackedTrial) -> Array:
    """`sparsr.fuse` with its defaults, on the truth's grid."""
    return api.fuse(trial.stacks, like=trial.case.image).pixels


def mean_b_spline(trial: StackedTrial) -> Array:
    return np.mean([b_spline(seen) for seen in trial.observations], axis=0)


def tikhonov(trial: StackedTrial) -> Array:
    """The least sum |y - Ax|^2 + w |grad x|^2, with the w that comes nearest to the truth."""
    best, least = mean_b_spline(trial), math.inf
    for weight in _WEIGHTS.tolist():
        found = least_squares(trial.observations, weight, best)
        error = np.square(found.clip(0) - trial.case.truth)[trial.case.head].mean()
        if error > least:
            break
        best, least = found, error
    return best


def least_squares(observations: list[Observation[Separable]], weight: float, start: Array) -> Array:
    """Solve (sum A'A + weight D'D) x = sum A'y, where D takes neighbours' differences."""

    def back_projected(stacks: Iterable[Array]) -> Array:
        pairs = zip(observations, stacks, strict=True)
        return reduce(np.add, (seen.operator.adjoint(own) for seen, own in pairs))

    def normal(flat: Array) -> Array:
        x = flat.reshape(start.shape)
        total = back_projected(seen.operator.forward(x) for seen in observations)
        return (total + weight * negative_laplacian(x)).ravel()

    # The step from the start is solved for, so that the tolerance is not that of the mean.
    wanted = back_projected(seen.data for seen in observations).ravel()
    system = LinearOperator((start.size,) * 2, normal, dtype=np.float32)
    step, _ = cg(system, wanted - normal(start.ravel()), rtol=0.01, maxiter=100)
    return start + step.reshape(start.shape)


FUSIONS: dict[str, Callable[[StackedTrial], Array]] = {
    "mean-b-spline": mean_b_spline,
    "tikhonov": tikhonov,
    "fuse": fused,
}


def run_fusion(name: str, trial: Trial) -> Array:
    if not isinstance(trial, StackedTrial):
        raise SparsrError("it needs several stacks, as the fusion protocol has")
    return FUSIONS[name](trial)
