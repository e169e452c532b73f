"""Tuning all the stages together, by gradient descent on the error that the last of them leaves.

Stages that are learned one at a time soon find nothing to add, as each has done what it could for
its own error. Tuned together, the earlier ones learn to leave what the later ones can use.
"""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy import ndimage

from sparsr._core.progress import track
from sparsr._core.threads import parallel_map
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.descent import Descent
from sparsr.methods.cascade.examples import Examples
from sparsr.methods.cascade.gradients import Differentiable, MapGradient, Trace
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.reconstruction import Cascade
from sparsr.methods.cascade.regression import Moments, robust_weights
from sparsr.methods.cascade.stage import Stage
from sparsr.physics import Observation, Separable

_BATCH = 4  # examples for each step
_SURVEYED = 60  # examples that show how each leaf's features vary
_RATE = 3e-6  # at the start. At three times this, the noise of sampling undoes the gain
_WARMING_STEPS = 10  # Adam's averages mean little before these
_FAST_SHARE, _BALANCED_SHARE = 0.2, 0.4  # how much their errors count, against that of `best`
_ERROR_WINDOW = 15  # cells over which an error is averaged to weigh it


class _Run(NamedTuple):
    """One example through every stage. `squares` is the last error's local mean, for each cell."""

    seen: Observation[Separable]
    errors: list[Array]
    traces: list[Trace]
    squares: Array


def tuned(
    stages: Sequence[Stage],
    examples: Examples,
    parameters: CascadeParameters,
    rng: np.random.Generator,
) -> tuple[Stage, ...]:
    """The stages with new maps. Their trees, bases and atoms stay as they are."""
    seeds = itertools.count(int(rng.integers(2**62)))
    start = list(map(Differentiable.of, stages))
    moments = _survey(start, examples, list(itertools.islice(seeds, _SURVEYED)))
    descents = list(map(Descent, start, moments, strict=True))
    shares = np.zeros(len(stages), np.float32)
    shares[0] += _FAST_SHARE
    shares[min(parameters.balanced, len(stages)) - 1] += _BALANCED_SHARE
    shares[-1] += 1

    steps = math.ceil(parameters.tuning / (_BATCH * moments[0].counts.sum() / _SURVEYED))
    for step in track(range(steps), "Tuning stages"):
        rate = _RATE * min((step + 1) / _WARMING_STEPS, 1 - step / steps)
        _step(descents, examples, shares, list(itertools.islice(seeds, _BATCH)), rate)
    return tuple(descent.finished() for descent in descents)


def _step(
    descents: list[Descent], examples: Examples, shares: Array, seeds: list[int], rate: float
) -> None:
    stages = [descent.stage for descent in descents]
    batch = parallel_map(partial(_gradients, stages, examples, shares), seeds)
    parallel_map(lambda i: descents[i].step((own[i] for own in batch), rate), range(len(stages)))


def _survey(stages: list[Differentiable], examples: Examples, seeds: list[int]) -> list[Moments]:
    """The weighted moments of each stage's features."""
    found = [Moments(stage.coder, 1) for stage in stages]
    for seed in seeds:
        run = _run(stages, examples, seed)
        for moments, trace in zip(found, run.traces, strict=True):
            cells = trace.canvas.cells
            sides = zip(cells.margins, cells.counts, run.squares.shape, strict=True)
            squares = np.pad(run.squares, [(m, count - m - n) for m, count, n in sides], "edge")
            moments.add(trace.leaves, np.column_stack([trace.features, np.sqrt(squares.ravel())]))
    return found


def _run(stages: list[Differentiable], examples: Examples, seed: int) -> _Run:
    truth, seen = examples.draw(seed)
    read = Cascade(examples.acquisition.profiles, ()).as_trained(seen)
    estimate, errors, traces = read.operator.interpolate(read.data), [], []
    for stage in stages:
        estimate, trace = stage.forward(seen, read, estimate)
        read = seen
        errors.append(estimate - truth)
        traces.append(trace)
    return _Run(seen, errors, traces, _local_squares(errors[-1], examples.cell))


def _local_squares(error: Array, cell: Shape) -> Array:
    phases = (tuple(map(slice, at, error.shape, cell, strict=True)) for at in np.ndindex(cell))
    squares = np.mean([np.square(error[phase]) for phase in phases], axis=0)
    return np.maximum(ndimage.uniform_filter(squares, _ERROR_WINDOW), 0)


def _gradients(
    stages: list[Differentiable], examples: Examples, shares: Array, seed: int
) -> list[MapGradient]:
    """Of sum_k shares[k] |w^(1/2) e_k|^2 / 2, for stage k's error e_k and fixed weights w."""
    run = _run(stages, examples, seed)
    weights = robust_weights(run.squares, run.squares.ndim)
    for axis, step in enumerate(examples.cell):
        weights = weights.repeat(step, axis)
    gradient, found = np.zeros_like(weights), []
    for index in reversed(range(len(stages))):
        if shares[index]:
            gradient = gradient + shares[index] * weights * run.errors[index]
        gradient, at_maps = stages[index].backward(run.seen, run.traces[index], gradient)
        found.append(at_maps)
    return found[::-1]
