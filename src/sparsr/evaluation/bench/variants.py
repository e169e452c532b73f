"""A row of a table: a method with some of its parameters set, written `METHOD[:NAME=VALUE]...`."""

import re
from dataclasses import replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.api import Options, check, restore
from sparsr.evaluation.bench.conditions import Trial
from sparsr.evaluation.bench.crops import middle
from sparsr.evaluation.bench.references import ORIGINAL, REFERENCES
from sparsr.evaluation.bench.stacks import FUSIONS, run_fusion
from sparsr.evaluation.bench.timing import timed, timed_as_a_method
from sparsr.image import Image
from sparsr.methods import METHOD_NAMES
from sparsr.physics import Observation, Separable

_OPTIONS = ("model", "quality")
_WARM_UP_SIDE = 8  # a block this small costs little but the loading and compiling


def parse_variant(text: str) -> Options | None:
    """`model` and `quality` are as in `sparsr.upscale`, and other names are the method's.

    >>> parse_variant("bicubic:quality=fast").quality, parse_variant("b-spline")
    ('fast', None)
    """
    if text in (*REFERENCES, *FUSIONS, ORIGINAL):
        return None
    method, *pairs = re.split(r":(?=[\w-]+=)", text)
    if method not in METHOD_NAMES:
        raise SparsrError(
            f"{text!r} is not METHOD[:NAME=VALUE]... with one of {', '.join(METHOD_NAMES)}; "
            f"nor one of {', '.join([*REFERENCES, *FUSIONS])}, {ORIGINAL}"
        )
    split = (pair.split("=", 1) for pair in pairs)
    parameters = {name.replace("-", "_"): value for name, value in split}
    chosen: dict = {name: parameters.pop(name) for name in _OPTIONS if name in parameters}
    options = Options(method=method, parameters=parameters, **chosen)
    check(options)
    return options


def run_variant(
    name: str, options: Options | None, trial: Trial
) -> tuple[Array, str, dict[str, float]]:
    """The result, its model's name, and its times without loading and compiling."""
    if name == ORIGINAL:
        return trial.case.truth, "", {}
    if options:
        options = trial.told(options)
        restore(_small(trial.image), options)
        restored, times = timed(lambda: restore(trial.image, options))
        result, model = trial.on_truths_grid(restored.image), restored.record["model"] or ""
    elif name == "fuse":
        (result, times), model = timed(lambda: run_fusion(name, trial)), ""
    else:
        (result, times), model = _run_baseline(name, trial), ""
    return np.clip(result, *trial.bounds), "trained" if model == "given" else model, times


def _run_baseline(name: str, trial: Trial) -> tuple[Array, dict[str, float]]:
    restore(_small(trial.image), trial.told(Options(method="bicubic")))
    if name in FUSIONS:
        return timed_as_a_method(lambda: run_fusion(name, trial), trial)
    seen = trial.observation
    data = seen.data[middle(seen.data.shape, _WARM_UP_SIDE)]
    operator = Separable.enlarging(data.shape, seen.operator.factors, seen.operator.profiles)
    REFERENCES[name](Observation(data, operator, seen.noise))
    return timed_as_a_method(lambda: REFERENCES[name](seen), trial)


def _small(image: Image) -> Image:
    return replace(image, pixels=image.pixels[middle(image.shape, _WARM_UP_SIDE)])
