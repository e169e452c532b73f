"""The package's only source of parallelism.

Kernels are serial and release the GIL, and BLAS is held to one thread. Work is cut into pieces
whose bounds never depend on the thread count, so neither do results.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

import proclimits
from threadpoolctl import ThreadpoolController

from sparsr._core.cancelling import stop_if_cancelled, stop_signal
from sparsr._core.checks import check_count
from sparsr._core.quiet import is_quiet

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The threads that the calling code may use: its own limit, or else the process's share."""
    if limit := _threads.get():
        return limit
    # OpenMP allows a list, with a count for each level of nesting.
    stated = [os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_VARIABLES]
    limits = [os.process_cpu_count(), _cpu_quota()]
    limits += [int(text) for text in stated if text.isdecimal()]
    return math.ceil(min(filter(None, limits), default=1))


@cache
def _cpu_quota() -> float | None:
    """The cores that the container or the cluster job may use, by its cgroup."""
    return proclimits.get_cpu_limit()


@cache
def _blas_controller(scipy_is_loaded: bool) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so look again only once SciPy brings its own."""
    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread until the last of any overlapping callers has left."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limits = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                controller = _blas_controller("scipy.linalg" in sys.modules)
                self._limits.enter_context(controller.limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._limits.close()


_serial_blas = _SerialBlas()


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Run the block on at most `threads` threads; None keeps the limit already in force."""
    if threads is not None:
        check_count(threads, "threads")
    with _threads.set(threads or _threads.get()), _serial_blas:
        yield


def parallel_stream[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` in order, holding few results at once. Nested calls are serial."""
    threads, signal, quiet = thread_count(), stop_signal.get(), is_quiet.get()

    def start_worker() -> None:
        _threads.set(1)
        stop_signal.set(signal)
        is_quiet.set(quiet)

    def work(item: Item) -> Result:
        stop_if_cancelled()
        return function(item)

    if threads == 1:
        yield from map(work, items)
        return
    # A pool lives for one call, so a forked child never inherits dead workers.
    pool = ThreadPoolExecutor(threads, initializer=start_worker)
    try:
        yield from pool.map(work, items, buffersize=2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`[function(item) for item in items]`, on the threads allowed."""
    items = list(items)
    if len(items) == 1:
        return [function(items[0])]
    return list(parallel_stream(function, items))


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
