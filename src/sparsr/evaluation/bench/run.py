"""Running a protocol: every method on every image, under every condition."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sparsr._core.errors import SparsrError
from sparsr._core.progress import track
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.api import Options
from sparsr.evaluation.bench.cases import MASK_SUFFIX, Case, Files
from sparsr.evaluation.bench.conditions import Trial
from sparsr.evaluation.bench.crops import as_picture, detail, middle
from sparsr.evaluation.bench.models import Trainer
from sparsr.evaluation.bench.protocols import Protocol
from sparsr.evaluation.bench.references import ORIGINAL
from sparsr.evaluation.bench.results import Record, Results
from sparsr.evaluation.bench.timing import prepare_operators
from sparsr.evaluation.bench.variants import parse_variant, run_variant
from sparsr.evaluation.pairs import Unsuitable

_SHOWN_FILES = 6  # crops of more would make the page long and heavy
# What a quick run keeps. Sides are by the number of dimensions.
_QUICK_FILES = 3
_QUICK_CONDITIONS = 2
_QUICK_SIDE = {2: 256, 3: 96}
_QUICK_TRAINING_IMAGES = 8
_QUICK_TRAINING_SIDE = {2: 96, 3: 48}
_QUICK_NOTE = " This is a quick run, on a few crops and with little training: do not quote it."


def run_protocol(
    protocol: Protocol,
    files: Files,
    *,
    methods: Sequence[str] | None = None,
    training: Files | None = None,
    cache: Path,
    quick: bool = False,
    threads: int | None = None,
) -> Results:
    """Degrade, restore and score the images in `files`.

    Methods are trained on `training`, and their models kept in the folder `cache`. Without it,
    or if a variant names its model, they get the model that `sparsr.upscale` would give them.
    """
    if training and not protocol.simulates:
        raise SparsrError(f"the {protocol.name} protocol trains nothing: name a model instead")
    if methods is None:
        methods = protocol.methods + (protocol.ablations if training else ())
    variants = {text: parse_variant(text) for text in (*protocol.references, *methods)}
    if quick:
        protocol = replace(protocol, conditions=protocol.conditions[:_QUICK_CONDITIONS])
    names = _spread(_without_masks(files), _QUICK_FILES if quick else len(files))
    description = protocol.description + (_QUICK_NOTE if quick else "")
    results = Results(protocol.name, description, protocol.references[0])
    with using_threads(threads):
        results.passed_over = _check(protocol, names, files, quick)
        names = [name for name in names if name not in results.passed_over]
        trainer = Trainer(_training_images(protocol, training, quick), cache) if training else None
        for name in track(names, "Benchmarking"):
            trials = _trials(protocol, name, files, quick)
            shown = _shown_case(trials, name, _spread(names, _SHOWN_FILES))
            for trial in trials:
                _compare(protocol, trial, variants, trainer, results, trial.case.name == shown)
    return results


def _check(protocol: Protocol, names: list[str], files: Files, quick: bool) -> dict[str, str]:
    """Refuse a bad file before any long work, and give the reason for each that does not suit."""
    reasons = {}
    for name in names:
        try:
            _trials(protocol, name, files, quick)
        except Unsuitable as reason:
            reasons[name] = str(reason)
    if len(reasons) == len(names):
        raise SparsrError(f"no scan suits this protocol; {names[0]}: {reasons[names[0]]}")
    return reasons


def _trials(protocol: Protocol, name: str, files: Files, quick: bool) -> list[Trial]:
    cases = protocol.read(name, files)
    if quick:
        cases = [_middle_of(case, _QUICK_SIDE) for case in _spread(cases, 3)]
    return [condition.trial(case) for case in cases for condition in protocol.conditions]


def _training_images(protocol: Protocol, files: Files, quick: bool) -> list[Array]:
    read = protocol.read_training or protocol.read
    cases = [case for name in _without_masks(files) for case in read(name, files)]
    if quick:
        cases = _spread(cases, _QUICK_TRAINING_IMAGES)
        cases = [_middle_of(case, _QUICK_TRAINING_SIDE) for case in cases]
    return [case.truth for case in cases]


def _compare(
    protocol: Protocol,
    trial: Trial,
    variants: dict[str, Options | None],
    trainer: Trainer | None,
    results: Results,
    is_shown: bool,
) -> None:
    """Add every variant's figures for one trial to `results`, and its crop if `is_shown`."""
    case, condition = trial.case, str(trial.condition)
    window = detail(case) if is_shown else None
    if window:
        results.crops[condition, case.name] = {ORIGINAL: as_picture(case, case.truth, window)}
    prepare_operators(trial)
    for name, options in track(variants.items(), case.name):
        try:
            if trainer and options and options.model is None:
                options = replace(options, model=trainer.model(options, trial))
            result, model, times = run_variant(name, options, trial)
        except SparsrError as error:
            raise SparsrError(f"{name} on {case.name}: {error}") from error
        figures = protocol.measure(result, trial) | times
        results.records.append(Record(condition, name, model, case.name, case.subject, figures))
        if window:
            results.crops[condition, case.name][name] = as_picture(case, result, window)


def _shown_case(trials: list[Trial], name: str, shown_files: list[str]) -> str | None:
    """The case to show of a file. Each file shows a different one, so every plane is seen."""
    if name not in shown_files:
        return None
    cases = list(dict.fromkeys(trial.case.name for trial in trials))
    return cases[-1 - shown_files.index(name) % len(cases)]


def _without_masks(files: Files) -> list[str]:
    """The names of the files, less those that are another's mask."""
    masks = {name + MASK_SUFFIX for name in files}
    return [name for name in files if name not in masks]


def _middle_of(case: Case, sides: dict[int, int]) -> Case:
    return case.cropped(middle(case.truth.shape, sides[case.truth.ndim]))


def _spread[Item](items: list[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
