"""`sparsr upscale`."""

from typing import Annotated, Any, cast

import typer

from sparsr.cli import arguments
from sparsr.methods import METHOD_NAMES
lazy from sparsr import api
lazy from sparsr.batch.planning import Selection, make_batch
lazy from sparsr.batch.references import check_references
lazy from sparsr.batch.sources import separated
lazy from sparsr.batch.task import Task
lazy from sparsr.cli.cohort import carry_out


def _text(metavar: str, help: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, metavar=metavar, help=help)


def upscale(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT", help="Files, quoted patterns, folder trees, or one BIDS data set."
        ),
    ],
    output: Annotated[
        str | None,
        _text(
            "OUT",
            "A file for one input, a folder for several. By default NAME_sr.EXT beside each.",
            *("--output", "-o"),
        ),
    ] = None,
    scale: Annotated[
        str | None,
        _text(
            "FACTOR",
            "One factor, or one for each axis, as in 1,1,4. By default a picture is doubled and "
            "a thick-slice scan is made isotropic.",
            *("--scale", "-s"),
        ),
    ] = None,
    spacing: arguments.Spacing = None,
    like: arguments.Like = None,
    align: arguments.Align = False,
    align_by: Annotated[
        str | None, _text("SCAN", "Move the inputs as --align would move SCAN, as its masks must.")
    ] = None,
    guide: arguments.Guide = None,
    method: Annotated[
        str | None, _text("NAME", f"One of {', '.join(METHOD_NAMES)}. The first is the default.")
    ] = None,
    model: Annotated[
        str | None,
        _text("NAME|FILE", "photo, brain, ct, self to learn from the input, or a trained model."),
    ] = None,
    quality: arguments.Quality = "balanced",
    blur: arguments.Blur = None,
    thickness: Annotated[
        str | None, _text("MM", "The slices' thickness, as in 3 or 2um, in place of --blur.")
    ] = None,
    noise: Annotated[
        str, _text("auto|SD", "The deviation of the noise, in the image's own units.")
    ] = "auto",
    denoise: arguments.Denoise = None,
    uncertainty: Annotated[
        bool,
        typer.Option(
            "--uncertainty", help="Also write NAME_uncertainty.EXT: each voxel's expected error."
        ),
    ] = False,
    no_self_check: Annotated[
        bool,
        typer.Option(
            "--no-self-check",
            help="Do not test the method on a scan's own slices, and so never fall back.",
        ),
    ] = False,
    data_range: arguments.DataRange = None,
    settings: arguments.Settings = None,
    labels: Annotated[
        bool | None,
        typer.Option(
            "--labels/--no-labels",
            help="The inputs are label maps, whose values are kept, or none is. By default each "
            "file's header, name or values decide.",
            show_default=False,
        ),
    ] = None,
    series: arguments.Series = None,
    participant_label: arguments.Participants = None,
    suffix: Annotated[
        str | None,
        _text("SUFFIX", "Write this format, such as png, tif, nii.gz or dcm.", "--format"),
    ] = None,
    overwrite: arguments.Overwrite = False,
    report: arguments.Report = False,
    as_json: arguments.Json = False,
    dry_run: arguments.DryRun = False,
    threads: arguments.Threads = None,
    max_memory: arguments.MaxMemory = None,
    scheduler: arguments.Scheduler = None,
) -> None:
    """Raise the resolution of scans and pictures.

    Running the same command on many inputs again does only what is unfinished.
    """
    options = api.Options(
        scale=scale,
        spacing=spacing,
        like=like,
        align=align if align_by is None else align_by,
        guide=guide,
        method=method,
        model=model,
        quality=cast(Any, quality),
        blur=blur,
        thickness=thickness,
        noise=noise,
        denoise=denoise,
        self_check=not no_self_check,
        data_range=data_range,
        labels=labels,
        max_memory=max_memory,
        threads=threads,
        parameters=arguments.parse_settings(settings),
    )
    api.check(options)
    participants = separated(participant_label)
    suffix = suffix and "." + suffix.lower().lstrip(".")
    batch = make_batch(inputs, output, Selection(series, participants, labels, suffix, uncertainty))
    check_references(batch, options)
    task = Task(options, overwrite, dry_run, report and not dry_run, uncertainty=uncertainty)
    if not carry_out(batch, task, scheduler, as_json=as_json):
        raise typer.Exit(1)
