"""`sparsr fuse`."""

from typing import Annotated, Any, cast

import typer

from sparsr._core.errors import SparsrError
from sparsr.cli import arguments
lazy from sparsr import api
lazy from sparsr.batch.fusing import FusionTask, find_stacks, fusion_batch
lazy from sparsr.batch.sources import separated
lazy from sparsr.cli.cohort import carry_out


def fuse(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="STACK",
            help="Files, quoted patterns or DICOM folders. The first stack sets the result's frame "
            "and intensities.",
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A file, or a folder for a new DICOM series."
        ),
    ],
    spacing: arguments.Spacing = None,
    like: arguments.Like = None,
    align: arguments.Align = False,
    extent: Annotated[
        str,
        typer.Option(
            metavar="first|all",
            help="The field of view: the first stack's, or wide enough for all, as stations need.",
        ),
    ] = "first",
    guide: arguments.Guide = None,
    mask: Annotated[
        str | None,
        typer.Option(
            "--mask",
            metavar="MASK",
            help="The part of the first stack that moves rigidly, such as a fetus's brain.",
        ),
    ] = None,
    motion: Annotated[
        str,
        typer.Option(
            metavar="auto|none|stacks|slices",
            help="What is registered: nothing, each stack, or each slice too. By default slices "
            "are, if that helps.",
        ),
    ] = "auto",
    quality: arguments.Quality = "balanced",
    denoise: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="The share of the noise to remove. By default 0.8."),
    ] = None,
    series: Annotated[
        list[str] | None,
        typer.Option(metavar="KEYS", help="Take these DICOM series, in this order, as in 5,3,4."),
    ] = None,
    overwrite: arguments.Overwrite = False,
    report: arguments.Report = False,
    as_json: arguments.Json = False,
    threads: arguments.Threads = None,
    max_memory: arguments.MaxMemory = None,
) -> None:
    """Make one sharp volume from stacks of thick slices in several planes."""
    if "" in (*inputs, output, mask):  # as an unset shell variable gives
        raise SparsrError("a stack, -o or --mask is empty")
    options = api.Options(
        spacing=spacing,
        like=like,
        align=align,
        guide=guide,
        quality=cast(Any, quality),
        denoise=denoise,
        max_memory=max_memory,
        threads=threads,
    )
    stacks = find_stacks(inputs, separated(series), mask)
    task = FusionTask(
        options,
        overwrite,
        previews=report,
        stacks=stacks.sources,
        extent=extent,
        mask=mask,
        motion=motion,
    )
    if not carry_out(fusion_batch(stacks, output), task, None, as_json=as_json):
        raise typer.Exit(1)
