"""A row of a table: a method with some of its parameters set, written `METHOD[:NAME=VALUE]...`."""

import re
import time
from dataclasses import replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.api import Options, check, restore
from sparsr.evaluation.bench.conditions import Trial
from sparsr.evaluation.bench.crops import middle
from sparsr.evaluation.bench.references import ORIGINAL, REFERENCES
from sparsr.evaluation.bench.stacks import FUSIONS, run_fusion
from sparsr.methods import METHOD_NAMES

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
        options, pixels = trial.told(options), trial.image.pixels
        restore(replace(trial.image, pixels=pixels[middle(pixels.shape, _WARM_UP_SIDE)]), options)
    start, cpu_start = time.perf_counter(), time.process_time()
    if options:
        restored = restore(trial.image, options)
        result, model = trial.on_truths_grid(restored.image), restored.record["model"] or ""
    elif name in FUSIONS:
        result, model = run_fusion(name, trial), ""
    else:
        result, model = REFERENCES[name](trial.observation), ""
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    return np.clip(result, *trial.bounds), "trained" if model == "given" else model, times
