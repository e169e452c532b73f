"""A whole run of exams, for Python."""

import os
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

from sparsr import api
from sparsr._core.errors import SparsrError
from sparsr._core.keeping import keeping
from sparsr._core.progress import Progress, reporting_to
from sparsr.batch.summary import complete
from sparsr.exams.planning import exam_batch
from sparsr.exams.task import ExamTask
from sparsr.methods.base import Quality
from sparsr.pipeline.options import PerAxis


def exam(
    inputs: str | PathLike[str] | Sequence[str | PathLike[str]],
    output: str | PathLike[str],
    *,
    spacing: PerAxis | None = None,
    guide: bool = True,
    quality: Quality = "balanced",
    denoise: float | None = None,
    series: Sequence[str | int] | str = (),
    participants: Sequence[str] | str = (),
    overwrite: bool = False,
    report: bool = False,
    dry_run: bool = False,
    max_memory: int | str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write one volume for each contrast of each exam, all of an exam's registered on one grid.

    A scan that cannot be read or registered gives a warning and a result whose `status` is
    `failed`, and the rest is still done. Calling it again does only what is unfinished.

    Args:
        inputs: DICOM folders or archives, NIfTI files or their folders, or one BIDS data set.
        output: The folder for the results.
        spacing: The grid's spacing in mm. By default the sharp scan's, or 1.
        guide: Whether the sharp scan guides the thick ones.
        quality: `fast`, `balanced` or `best`.
        denoise: The share of the noise to remove, from 0 to 1.
        series: The keys of the DICOM series to take. By default all.
        participants: The labels of the BIDS subjects to take. By default all.
        overwrite: Whether results of other inputs or settings are replaced.
        report: Whether to write a page to check the results by.
        dry_run: Plan and register, but write nothing.
        max_memory: A bound on the process's memory, in bytes or as text such as `2GB`.
        threads: By default, every available core. The results do not depend on it.
        scheduler: The address of a Dask cluster to spread the work over.
        progress: Called with what is being done, the steps finished and the steps in all.

    Returns:
        What `sparsr exam --json` prints: `results`, `passed_over` and `report`.
    """
    options = api.Options(
        spacing=spacing, quality=quality, denoise=denoise, max_memory=max_memory, threads=threads
    )
    task = ExamTask(options, overwrite, dry_run, report and not dry_run, guides=guide)
    paths = [inputs] if isinstance(inputs, str | PathLike) else list(inputs)
    if not paths or not all(isinstance(path, str | PathLike) for path in (*paths, output)):
        raise SparsrError("an exam takes the paths of its inputs, and of a folder for its results")
    with reporting_to(progress), keeping():
        given = [os.fspath(path) for path in paths]
        batch = exam_batch(given, os.fspath(output), task, series, participants, scheduler)
        summary = complete(batch, task, scheduler)
    for complaint in summary.complaints:
        warnings.warn(complaint, stacklevel=2)
    return summary.document()
