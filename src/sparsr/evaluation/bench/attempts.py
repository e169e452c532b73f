"""One method restoring one input, against the clock."""

import time
from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.api import Options, restore
from sparsr.evaluation.bench.cases import middle
from sparsr.evaluation.bench.conditions import Trial
from sparsr.evaluation.bench.models import Trainer
from sparsr.evaluation.bench.references import ORIGINAL, REFERENCES
from sparsr.evaluation.bench.variants import Variant
from sparsr.image import Image
from sparsr.physics import Separable

_WARM_UP_SIDE = 8


def attempt(
    variant: Variant, trial: Trial, trainer: Trainer | None
) -> tuple[Array, str, dict[str, float]]:
    """The result, its model's name, and its times less training, loading and compiling."""
    if variant.name == ORIGINAL:
        return trial.case.truth, "", {}
    options = variant.options and _options(variant.options, trial, trainer)
    _restored(variant.name, options, _warm_up(trial))
    start, cpu_start = time.perf_counter(), time.process_time()
    result, model = _restored(variant.name, options, trial)
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    # Pictures and slices end at white, but volumes go beyond it.
    return np.clip(result, 0, 1 if result.ndim == 2 else None), model, times


def _warm_up(trial: Trial) -> Trial:
    coarse = np.ascontiguousarray(trial.coarse[middle(trial.coarse.shape, _WARM_UP_SIDE)])
    operator = Separable.enlarging(coarse.shape, trial.factors, trial.observation.operator.profiles)
    return replace(trial, observation=replace(trial.observation, data=coarse, operator=operator))


def _options(options: Options, trial: Trial, trainer: Trainer | None) -> Options:
    if trainer and options.model is None:
        options = replace(options, model=trainer.model(options, trial))
    if trial.condition.stated:
        options = replace(
            options, blur=trial.condition.blur, noise=trial.condition.noise, data_range=1
        )
    return replace(options, scale=trial.factors)


def _restored(name: str, options: Options | None, trial: Trial) -> tuple[Array, str]:
    if options is None:
        return REFERENCES[name](trial), ""
    dimensions = trial.coarse.ndim
    spacing = np.ones(4)
    spacing[:dimensions] = np.multiply(trial.case.spacing, trial.factors)
    image = Image(trial.coarse, "XYZ"[:dimensions], np.diag(spacing), kind=trial.case.kind)
    result = restore(image, options)
    model = result.record["model"] or ""
    return result.image.pixels, "trained" if model == "given" else model
