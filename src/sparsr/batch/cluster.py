"""Spreading jobs over an existing Dask cluster, whose workers see the same files."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

lazy from distributed import KilledWorker

from sparsr._core.errors import SparsrError
from sparsr._core.progress import track
from sparsr.batch.jobs import Job
from sparsr.batch.receipts import model_file
from sparsr.batch.references import references
from sparsr.batch.task import Outcome, Task, failure

KILLED = "every worker that took it died; if they ran out of memory, set --max-memory"
_SECONDS_TO_CONNECT = 10  # ample for a busy scheduler, and a mistyped address still fails soon


def on_cluster(task: Task, jobs: list[Job], address: str) -> Generator[tuple[Job, Outcome]]:
    """Yield each job as it ends."""
    with closing(spread(_for_workers(task), [job.absolute() for job in jobs], address)) as ended:
        for index, outcome in ended:
            yield jobs[index], outcome or failure(jobs[index], SparsrError(KILLED))


def spread[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], address: str
) -> Generator[tuple[int, Result | None]]:
    """Yield each item's index and result as it ends. The function must raise no error of its own.

    Dask gives the items of a lost worker to the others. The result is None if those died too.
    """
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
        futures = client.map(function, items, key="sparsr", pure=False)
        indices = {future: index for index, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            yield indices[future], _result(future, address)


def _result(future: Any, address: str) -> Any:
    try:
        return future.result()
    except KilledWorker:
        return None
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise SparsrError(f"{address}: the cluster failed; run again to resume: {cause}") from error


def _for_workers(task: Task) -> Task:
    """A job takes one thread by default, as Dask gives each of a worker's threads its own job."""
    paths: dict[str, Any] = {name: p.absolute() for name, p in references(task.options).items()}
    options = replace(task.options, threads=task.options.threads or 1, **paths)
    if model := model_file(options):
        options = replace(options, model=model.absolute())
    return replace(task, options=options)
