"""`sparsr train`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from sparsr._core.errors import SparsrError
from sparsr.cli import arguments
from sparsr.cli.files import check_free
from sparsr.cli.info import model_facts
from sparsr.cli.progress import showing_progress
from sparsr.cli.terminal import say, say_table
from sparsr.methods import DEFAULT_METHOD
lazy from sparsr import api
lazy from sparsr._core.progress import track
lazy from sparsr.api.training import flaw_for_training
lazy from sparsr.batch import Source, find_sources
lazy from sparsr.report.wording import duration


def train(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="IMAGES", help="Sharp images: files, quoted patterns or folders."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file, NAME.npz.")
    ],
    scale: Annotated[
        str,
        typer.Option(
            "--scale",
            "-s",
            metavar="FACTOR",
            help="A whole factor, or three for volumes, as in 1,1,4.",
        ),
    ],
    method: Annotated[str, typer.Option(metavar="NAME", help="What to train.")] = DEFAULT_METHOD,
    blur: arguments.Blur = None,
    noise: arguments.Noise = 0,
    data_range: arguments.DataRange = None,
    settings: arguments.Settings = None,
    seed: arguments.Seed = 0,
    threads: arguments.Threads = None,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Learn a model from sharp images, for `upscale --model`."""
    start, parameters = time.perf_counter(), arguments.parse_settings(settings)
    api.check(api.Options(method=method, blur=blur, parameters=parameters))
    if output.suffix.lower() != ".npz":
        raise SparsrError(f"{output}: a model's name ends in .npz")
    sources = find_sources(inputs).sources
    check_free(output, [source.path for source in sources], overwrite)
    sources = _fit_for_training(sources)
    with showing_progress():
        model = api.train(
            (source.load(labels=False) for source in track(sources, "Reading")),
            scale,
            method=method,
            blur=blur,
            noise=noise,
            data_range=data_range,
            rng=seed,
            threads=threads,
            **parameters,
        )
    model.save(output)
    say(f"{output}  (from {len(sources)} images, in {duration(time.perf_counter() - start)})")
    say_table(model_facts(model), indent=2)


def _fit_for_training(sources: list[Source]) -> list[Source]:
    """Headers decide, as a noise-free phantom's values would pass for a label map's."""
    fit = []
    for source in sources:
        if flaw := flaw_for_training(source.inspect()):
            say(f"Passed over {source}: {flaw}")
        else:
            fit.append(source)
    return fit
