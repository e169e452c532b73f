"""A run's outcomes as a report. It names files from the inputs' root, never by a full path."""

import os
from collections.abc import Mapping

from sparsr._core.errors import SparsrError
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.task import Outcome

_MARK = b'<meta name="generator" content="sparsr">'


def check_report(batch: Batch, *, overwrite: bool) -> None:
    """A run brings its own report up to date, but replaces no other page."""
    if not overwrite and batch.report.exists() and _MARK not in batch.report.read_bytes():
        raise SparsrError(f"{batch.report}: exists already; replace it with --overwrite")


def write_report(batch: Batch, outcomes: Mapping[Job, Outcome]) -> None:
    from sparsr.report.run import Entry, write_run

    entries = []
    for job, outcome in outcomes.items():
        name = job.source.shown_name
        output = os.path.relpath(job.output, batch.report.parent)
        error = outcome.error
        for path, short in ((job.output, output), (job.source.path, name)):
            error = error and error.replace(f"{path.absolute()}", short).replace(
                f"{path}:", f"{short}:"
            )
        entries.append(Entry(name, output, outcome.record, outcome.preview, error))
    write_run(batch.report, entries, [(path.name, why) for path, why in batch.passed_over.items()])
