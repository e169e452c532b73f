"""`sparsr degrade`."""

from pathlib import Path
from typing import Annotated

import typer

from sparsr.cli import arguments
from sparsr.cli.progress import showing_progress
from sparsr.cli.terminal import say, say_table
lazy from sparsr import api, io
lazy from sparsr.physics.profile import profiles_text
lazy from sparsr.pipeline.factors import spread
lazy from sparsr.pipeline.profiles import default_profiles
lazy from sparsr.report.wording import by


def degrade(
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A sharp image or volume.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The coarse image to write.")
    ],
    scale: Annotated[
        str,
        typer.Option(
            "--scale", "-s", metavar="FACTOR", help="One factor, or one for each axis, as in 1,1,4."
        ),
    ],
    blur: arguments.Blur = None,
    noise: arguments.Noise = 0,
    rician: Annotated[
        bool, typer.Option("--rician", help="Add the noise of an MR magnitude image.")
    ] = False,
    series: arguments.Series = None,
    seed: arguments.Seed = 0,
    overwrite: arguments.Overwrite = False,
) -> None:
    """Blur, shrink and add noise, to test a restoration on."""
    image = io.load(path, series=series, labels=False)
    io.check_output(image, output, overwrite=overwrite)
    with showing_progress():
        coarse = api.degrade(image, scale, blur=blur, noise=noise, rician=rician, rng=seed)
    lost = io.save(coarse, output, overwrite=overwrite)
    factors = spread(image, scale, "scale")
    profile = blur or f"{profiles_text(default_profiles(image, factors), factors)} (assumed)"
    say(f"{path} -> {output}")
    facts = [("Grid", f"{by(image.shape)} -> {by(coarse.shape)}"), ("Blur", profile)]
    notes = [("Note", note) for note in (*image.notes, *lost)]
    say_table([*facts, ("Noise", f"{noise:g}"), *notes], indent=2)
