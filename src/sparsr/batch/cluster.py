"""Spreading jobs over an existing Dask cluster, whose workers see the same files."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

from sparsr._core.errors import SparsrError
from sparsr._core.progress import track
from sparsr.batch.jobs import Job
from sparsr.batch.receipts import model_file
from sparsr.batch.references import references
from sparsr.batch.task import Outcome, Task, failure
from sparsr.io import Series

_SECONDS_TO_CONNECT = 10  # ample for a busy scheduler, and a mistyped address still fails soon


def on_cluster(task: Task, jobs: list[Job], address: str) -> Generator[tuple[Job, Outcome]]:
    """Yield each job as it ends. Dask gives the jobs of a lost worker to the others."""
    try:
        import distributed
    except ImportError as error:
        raise SparsrError(
            '--scheduler needs Dask: in a checkout of sparsr, run pip install ".[dask]"'
        ) from error
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SparsrError(f"{address}: no Dask scheduler answers there") from error
    with client:
        for wait in track([client.wait_for_workers], "Waiting for a worker"):
            wait(1)
        futures = client.map(_for_workers(task), [*map(_absolute, jobs)], key="sparsr", pure=False)
        pending = dict(zip(futures, jobs, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            yield pending[future], _outcome(future, pending[future], address)


def _outcome(future: Any, job: Job, address: str) -> Outcome:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        cause = "every worker that took it died; if they ran out of memory, set --max-memory"
        return failure(job, SparsrError(cause))
    except Exception as error:
        # A task returns its own errors, so this one is the cluster's.
        cause = str(error).partition("\n")[0]
        raise SparsrError(f"{address}: the cluster failed; run again to resume: {cause}") from error


def _for_workers(task: Task) -> Task:
    """A job takes one thread by default, as Dask gives each of a worker's threads its own job."""
    paths: dict[str, Any] = {name: p.absolute() for name, p in references(task.options).items()}
    options = replace(task.options, threads=task.options.threads or 1, **paths)
    if model := model_file(options):
        options = replace(options, model=model.absolute())
    return replace(task, options=options)


def _absolute(job: Job) -> Job:
    """Workers have working folders of their own."""
    source = replace(job.source, path=job.source.path.absolute())
    if isinstance(source.series, Series):
        frames = tuple((file.absolute(), index) for file, index in source.series.frames)
        source = replace(source, series=replace(source.series, frames=frames))
    return replace(job, source=source, output=job.output.absolute())
