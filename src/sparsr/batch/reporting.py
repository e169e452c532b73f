"""A run's outcomes as a report. It names files from the inputs' root, never by a full path."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from sparsr._core.errors import SparsrError
from sparsr._core.files import claimed
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.showing import is_current, output_name
from sparsr.batch.task import Outcome, Task
from sparsr.io import split_name
from sparsr.report.entry import Entry
from sparsr.report.store import Store

SomeTask = TypeVar("SomeTask", bound=Task)

_MARK = b'<meta name="generator" content="sparsr">'
_HEAD = 2048  # bytes, within which a report has its mark
_NOT_STARTED = "it was not started, as the run stopped early"
_CHANGED = "the result has changed since sparsr made it"


def with_report(task: SomeTask, batch: Batch) -> SomeTask:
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
    from sparsr.report.run import write_run

    is_lone_failure = len(outcomes) <= 1 and all(outcome.error for outcome in outcomes.values())
    if is_lone_failure and not _is_a_report(batch.report):
        return False  # its one line of error says it all
    if any(outcome.is_fatal for outcome in outcomes.values()):
        return False  # the disk is full
    store = Store(batch.report)
    with claimed(batch.report):
        store.unpack()
        entries = _own_entries(store, outcomes)
        roots = {_digest(root): root for root in map(_root, batch.jobs)}
        earlier = [entry for entry in store.entries() if entry.key not in entries]
        kept = [found for entry in earlier if (found := _checked(store, entry, roots))]
        passed_over = [(path.name, why) for path, why in batch.passed_over.items()]
        write_run(store, [*entries.values(), *kept], passed_over)
    return True


def _is_a_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(_HEAD)


def _own_entries(store: Store, outcomes: Mapping[Job, Outcome]) -> dict[str, Entry]:
    """The rows that the jobs left, with how each job ended."""
    entries = {}
    for job, outcome in outcomes.items():
        name, output = job.source.shown_name, output_name(store.page, job)
        error = _NOT_STARTED if outcome.status == "waiting" else outcome.error
        for path, short in ((job.output, output), (job.source.path, name)):
            error = error and error.replace(f"{path.absolute()}", short)
            error = error and error.replace(f"{path}:", f"{short}:")
        entry = Entry(name, output, error=error, origin=_origin(job) if error else [])
        earlier = store.entry(output)
        if earlier and is_current(earlier, job.output):
            entry = replace(earlier, name=name, error=error, origin=entry.origin)
            if entry != earlier:
                store.amend(entry)
        else:
            store.without_parts(entry)
        entries[entry.key] = entry
    return entries


def _checked(store: Store, entry: Entry, roots: Mapping[str, Path]) -> Entry | None:
    """An earlier run's row, as far as it still holds. `roots` are this run's, by their digests."""
    result = store.page.parent / entry.output
    root = roots.get(entry.origin[0]) if entry.origin else None
    has_failure = bool(entry.origin) and (root is None or os.path.lexists(root / entry.origin[1]))
    if not (has_failure or (result.exists() and (entry.digest or not entry.origin))):
        store.remove(entry)
        return None
    if entry.digest and not is_current(entry, result):
        error = entry.error if has_failure else _CHANGED
        entry = replace(entry, record={}, findings={}, digest="", error=error)
        store.without_parts(entry)
    elif entry.origin and not has_failure:
        store.amend(entry := replace(entry, error=None, origin=[]))
    return entry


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
