"""Carrying out a plan, here or on a cluster."""

from collections.abc import Generator
from contextlib import closing

from sparsr._core.files import atomic_path
from sparsr._core.progress import track
from sparsr.batch.jobs import Job, Plan
from sparsr.batch.outputs import sweep
from sparsr.batch.task import Outcome, Task


def run(plan: Plan, task: Task, scheduler: str | None = None) -> Generator[tuple[Job, Outcome]]:
    """Yield each job as it ends. After a fatal outcome, the others are not started."""
    outcomes: Generator[tuple[Job, Outcome]]
    if scheduler is None or task.dry_run:
        outcomes = ((job, task(job)) for job in plan.jobs)
    else:
        from sparsr.batch.cluster import on_cluster

        outcomes = on_cluster(task, plan.jobs, scheduler)
    if task.dry_run:
        yield from outcomes
        return
    _write_documents(plan, overwrite=task.overwrite)
    sweep(plan.jobs)
    count = len(plan.jobs)
    try:
        with closing(outcomes):
            for job, outcome in track(outcomes, "Images", count) if count > 1 else outcomes:
                yield job, outcome
                if outcome.is_fatal:
                    return
    finally:
        sweep(plan.jobs)


def _write_documents(plan: Plan, *, overwrite: bool) -> None:
    for path, text in plan.documents.items():
        if overwrite or not path.exists():
            with atomic_path(path) as partial:
                partial.write_text(text)
