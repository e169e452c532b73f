"""`sparsr exam`."""

from typing import Annotated, Any, cast

import typer

from sparsr.cli import arguments
lazy from sparsr import api
lazy from sparsr.cli.cohort import carry_out
lazy from sparsr.cli.exam_plan import ExamTeller
lazy from sparsr.cli.progress import showing_progress
lazy from sparsr.exams.planning import exam_batch
lazy from sparsr.exams.task import ExamTask


def exam(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT",
            help="DICOM folders or archives, NIfTI files or their folders, or one BIDS data set.",
        ),
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FOLDER", help="Where the results go.")
    ],
    spacing: Annotated[
        str | None,
        typer.Option(metavar="MM", help="The grid's spacing. By default the sharp scan's, or 1."),
    ] = None,
    guide: Annotated[
        bool, typer.Option("--guide/--no-guide", help="Let the sharp scan guide the thick ones.")
    ] = True,
    quality: arguments.Quality = "balanced",
    denoise: arguments.Denoise = None,
    series: Annotated[
        list[str] | None,
        typer.Option(metavar="KEYS", help="Take these DICOM series only, as in 3,5,6."),
    ] = None,
    participant_label: arguments.Participants = None,
    overwrite: arguments.Overwrite = False,
    report: arguments.Report = False,
    as_json: arguments.Json = False,
    dry_run: arguments.DryRun = False,
    threads: arguments.Threads = None,
    max_memory: arguments.MaxMemory = None,
    scheduler: arguments.Scheduler = None,
) -> None:
    """Make one volume for each contrast of an exam, all registered on one grid.

    Running the same command again does only what is unfinished.
    """
    options = api.Options(
        spacing=spacing,
        quality=cast(Any, quality),
        denoise=denoise,
        max_memory=max_memory,
        threads=threads,
    )
    task = ExamTask(options, overwrite, dry_run, report and not dry_run, guides=guide)
    with showing_progress():
        batch = exam_batch(inputs, output, task, series or (), participant_label or (), scheduler)
    if not carry_out(batch, task, scheduler, as_json=as_json, teller=ExamTeller()):
        raise typer.Exit(1)
