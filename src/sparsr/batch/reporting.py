"""A run's outcomes as a report. It names files from the inputs' root, never by a full path."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sparsr._core.errors import SparsrError
from sparsr._core.files import claimed
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.showing import is_current, output_name
from sparsr.batch.task import Outcome, Task
from sparsr.io import split_name
from sparsr.report.entry import Entry
from sparsr.report.store import Store
lazy from sparsr.report.run import write_run

_MARK = b'<meta name="generator" content="sparsr">'
_HEAD = 2048  # bytes, within which a report has its mark
_NOT_STARTED = "it was not started, as the run stopped early"
_CHANGED = "the result has changed since sparsr made it"


def with_report[SomeTask: Task](task: SomeTask, batch: Batch) -> SomeTask:
    """The task with the report that it is to keep up to date, if any. No other page is replaced.

    A report that is there already is kept up to date unasked, as it would mislead otherwise.
    """
    is_own = _is_a_report(batch.report)
    if task.previews and not (is_own or task.overwrite) and batch.report.exists():
        raise SparsrError(f"{batch.report}: exists already; replace it with --overwrite")
    may_write = task.overwrite or any(
        job.resumable or not job.output.exists() for job in batch.jobs
    )
    if task.previews or (is_own and may_write and not task.dry_run):
        return replace(task, report=batch.report.absolute())
    return task


def write_report(batch: Batch, outcomes: Mapping[Job, Outcome]) -> bool:
    """Make the page from this run's rows and those of earlier runs. Return whether there is one."""
    is_lone_failure = len(outcomes) <= 1 and all(outcome.error for outcome in outcomes.values())
    is_full = any(outcome.is_fatal for outcome in outcomes.values())
    if (is_lone_failure or is_full) and not _is_a_report(batch.report):
        return False  # one line of error says it all
    # A disk that is too full for a result may still have room to set its page right.
    tolerated = (SparsrError, OSError) if is_full else ()
    with suppress(*tolerated), claimed(batch.report):
        _write_page(batch, outcomes)
        return True
    return False


def _write_page(batch: Batch, outcomes: Mapping[Job, Outcome]) -> None:
    store = Store(batch.report)
    store.unpack()
    own = [_own_entry(store, job, outcome) for job, outcome in outcomes.items()]
    keys, roots = {entry.key for entry in own}, {_digest(r): r for r in map(_root, batch.jobs)}
    earlier = [_checked(store, entry, roots) for entry in store.entries() if entry.key not in keys]
    passed_over = [(path.name, why) for path, why in batch.passed_over.items()]
    write_run(store, [*own, *filter(None, earlier)], passed_over)


def _is_a_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(_HEAD)


def _own_entry(store: Store, job: Job, outcome: Outcome) -> Entry:
    """The row that a job left, with how the job ended."""
    name, output = job.source.shown_name, output_name(store.page, job)
    error = _NOT_STARTED if outcome.status == "waiting" else outcome.error
    for path, short in ((job.output, output), (job.source.path, name)):
        error = error and error.replace(f"{path.absolute()}", short)
        error = error and error.replace(f"{path}:", f"{short}:")
    left = store.entry(output)
    entry = left if left and is_current(left, job.output) else Entry(name, output)
    entry = replace(entry, name=name, error=error, origin=_origin(job) if error else [])
    store.revise(left, entry)
    return entry


def _checked(store: Store, entry: Entry, roots: Mapping[str, Path]) -> Entry | None:
    """An earlier run's row, as far as it still holds. `roots` are this run's, by their digests."""
    result, checked = store.page.parent / entry.output, entry
    root = roots.get(entry.origin[0]) if entry.origin else None
    if root and not os.path.lexists(root / entry.origin[1]):
        checked = replace(checked, error=None, origin=[])  # the input that failed has been removed
    if entry.digest and not is_current(entry, result):
        checked = Entry(
            entry.name, entry.output, error=checked.error or _CHANGED, origin=checked.origin
        )
    has_result = result.exists() and (checked.digest or checked.error)
    if not (has_result or checked.origin):
        store.remove(entry)
        return None
    store.revise(entry, checked)
    return checked


def _root(job: Job) -> Path:
    """The folder that the input's name starts from."""
    path = Path(os.path.normpath(job.source.path.absolute()))
    return path.parents[min(len(job.source.name.parts), len(path.parents)) - 1]


def _origin(job: Job) -> list[str]:
    """Enough for a later run on the same folder to tell that a failed input has been removed.

    It says no more than the row's name does: an exam's names hide its folders on purpose.
    """
    path = Path(os.path.relpath(job.source.path.absolute(), root := _root(job)))
    is_named = job.source.shown_name.startswith((path.parent / split_name(path)[0]).as_posix())
    return [_digest(root), path.as_posix()] if is_named else ["", ""]


def _digest(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
