"""Progress reports from long computations to a callback. Nothing here prints."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar

from sparsr._core.cancelling import stop_if_cancelled

type Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps finished and the steps in all."""

_listener: ContextVar[Progress | None] = ContextVar("listener", default=None)


def unheard(label: str, done: int, total: int) -> None:
    """A callback that discards progress, to silence an inner loop whose outer loop reports."""


@contextmanager
def reporting_to(progress: Progress | None) -> Iterator[None]:
    """Send the block's progress to a callback; None keeps the one already listening."""
    with _listener.set(progress or _listener.get()):
        yield


def track[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, reporting each as a step. `total` is for items that have no length."""
    report = _listener.get() or unheard
    steps = len(items) if isinstance(items, Sized) else total or 0
    report(label, 0, steps)
    for done, item in enumerate(items, 1):
        stop_if_cancelled()
        yield item
        report(label, done, steps)
