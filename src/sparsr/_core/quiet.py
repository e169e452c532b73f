"""Ignoring the warnings of one task, while other threads still get theirs.

`warnings.catch_warnings` acts on the whole process. If two threads overlap in it, the last to leave
puts back the other's filters, and every warning is ignored from then on.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_quiet = ContextVar("is_quiet", default=False)


class _AllWhileQuiet(type):
    def __subclasscheck__(cls, _: type) -> bool:
        return is_quiet.get()


class _SilencedWarning(Warning, metaclass=_AllWhileQuiet):
    """Every warning counts as one of these inside `without_warnings`, and none outside it."""


@contextmanager
def without_warnings() -> Iterator[None]:
    """Ignore the block's warnings, with those of the threads that `parallel_map` starts for it."""
    warnings.simplefilter("ignore", _SilencedWarning)  # ahead of any filter that was added since
    with is_quiet.set(True):
        yield
