"""Carrying out a batch of jobs, here or on a cluster."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import groupby

from sparsr import api
from sparsr._core.files import atomic_path
from sparsr._core.progress import track
from sparsr._core.threads import parallel_stream, thread_count, using_threads
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.task import Outcome, Task
lazy from sparsr.batch.cluster import on_cluster

_SMALL_SECONDS = 1.0  # Ctrl-C waits for the images that are under way
_SMALL_SAMPLES = 2**22  # so that one image on each of many threads takes little memory


def run(batch: Batch, task: Task, scheduler: str | None = None) -> Generator[tuple[Job, Outcome]]:
    """Yield each job as it ends. After a fatal outcome, the others are not started."""
    if task.dry_run:
        yield from ((job, task(job)) for job in batch.jobs)
        return
    if scheduler is None:
        outcomes = _on_this_machine(task, batch.jobs)
    else:
        outcomes = on_cluster(task, batch.jobs, scheduler)
    _write_documents(batch, overwrite=task.overwrite)
    count = len(batch.jobs)
    with closing(outcomes):
        for job, outcome in track(outcomes, "Images", count) if count > 1 else outcomes:
            yield job, outcome
            if outcome.is_fatal:
                return


def _on_this_machine(task: Task, jobs: list[Job]) -> Generator[tuple[Job, Outcome]]:
    """A large image keeps every thread busy. Small ones do not, so each takes a thread of its own.

    The first job runs alone: it imports and compiles what the others need.
    """
    alone = replace(task, options=replace(task.options, threads=1))
    with using_threads(task.options.threads):
        can_share = 1 < thread_count() < len(jobs) and task.options.max_memory is None
        yield jobs[0], task(jobs[0])
        for is_small, group in groupby(jobs[1:], lambda job: can_share and _is_small(job, alone)):
            if is_small:
                yield from parallel_stream(lambda job: (job, alone(job)), group)
            else:
                yield from ((job, task(job)) for job in group)


def _is_small(job: Job, task: Task) -> bool:
    if job.source.is_folder:
        return False
    try:
        estimate = api.estimate(job.source.inspect(labels=task.options.labels), task.options)
    except Exception:
        return True  # it will fail at once, in its turn, and stop no other job
    return estimate.seconds < _SMALL_SECONDS and math.prod(estimate.shape) < _SMALL_SAMPLES


def _write_documents(batch: Batch, *, overwrite: bool) -> None:
    for path, text in batch.documents.items():
        if overwrite or not path.exists():
            with atomic_path(path) as partial:
                partial.write_text(text)
