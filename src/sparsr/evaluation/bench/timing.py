"""Timing the rows of a table alike, whether they run inside sparsr's pipeline or beside it."""

import gc
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.api import Options
from sparsr.evaluation.bench.conditions import Trial
from sparsr.methods.interpolation import BICUBIC, Bicubic
from sparsr.physics import Problem
from sparsr.pipeline.plan import Plan

type Times = dict[str, float]


def prepare_operators(trial: Trial) -> None:
    """Operators keep their matrices, which only a trial's first row would otherwise pay for."""
    Plan(trial.image, trial.told(Options(method=BICUBIC.name))).run_and_check()
    trial.observation.operator.interpolate(trial.observation.data)


def timed[Result](work: Callable[[], Result]) -> tuple[Result, Times]:
    """A collection of the garbage that others left takes as long as fifty interpolations."""
    gc.disable()
    try:
        start, cpu_start = time.perf_counter(), time.process_time()
        result = work()
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    finally:
        gc.enable()
    return result, {"seconds": seconds, "cpu_seconds": cpu_seconds}


def timed_as_a_method(baseline: Callable[[], Array], trial: Trial) -> tuple[Array, Times]:
    """With all that surrounds a method: planning, scaling, and checking the result.

    A baseline works on the trial's true operator, so it cannot itself run in the pipeline.
    """

    def work() -> Array:
        plan = Plan(trial.image, trial.told(Options(method=BICUBIC.name)))
        plan.method = replace(BICUBIC, prepare=lambda *_: _Idle())
        plan.run_and_check()
        return baseline()

    return timed(work)


class _Idle(Bicubic):
    def reconstruct(self, problem: Problem) -> Array:
        return np.zeros(problem.single.operator.fine_shape, np.float32)
