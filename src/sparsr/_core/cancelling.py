"""Stopping a computation from another thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

stop_signal: ContextVar[Event | None] = ContextVar("stop_signal", default=None)


class Cancelled(BaseException):
    """The work was asked to stop. Like Ctrl-C, it passes by the handlers of errors."""


@contextmanager
def cancelled_by(signal: Event) -> Iterator[None]:
    """Make sparsr's work in this block raise `Cancelled` soon after any thread sets the event.

    All of its threads have stopped by then, and a `Plan` can be run again.
    """
    with stop_signal.set(signal):
        yield


def stop_if_cancelled() -> None:
    """Called before each step that is tracked, and each piece of parallel work."""
    signal = stop_signal.get()
    if signal is not None and signal.is_set():
        raise Cancelled
