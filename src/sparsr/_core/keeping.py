"""Keeping what is slow to make, such as an unpacked archive, for no longer than a run lasts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

# From the longest unused to the latest: each thing, and what releases it.
type _Shelf = dict[Hashable, tuple[Any, ExitStack]]
_shelves: ContextVar[defaultdict[str, _Shelf] | None] = ContextVar("shelves", default=None)


@contextmanager
def keeping() -> Iterator[None]:
    """Within this block, inputs are taken not to change, so what was made of them is used again."""
    if _shelves.get() is not None:
        yield
        return
    shelves: defaultdict[str, _Shelf] = defaultdict(dict)
    token = _shelves.set(shelves)
    try:
        yield
    finally:
        _shelves.reset(token)
        for shelf in shelves.values():
            _clear(shelf, 0)


def is_keeping() -> bool:
    return _shelves.get() is not None


@contextmanager
def kept[Thing](
    kind: str, key: Hashable, make: Callable[[], AbstractContextManager[Thing]], *, most: int
) -> Iterator[Thing]:
    """What `make` gives. While `keeping`, the `most` recent things of a `kind` stay open."""
    with keeping():
        shelves = _shelves.get()
        assert shelves is not None
        if key not in (shelf := shelves[kind]):
            _clear(shelf, most - 1)
            release = ExitStack()
            shelf[key] = release.enter_context(make()), release
        shelf[key] = shelf.pop(key)
        yield shelf[key][0]


def _clear(shelf: _Shelf, left: int) -> None:
    while len(shelf) > left:
        shelf.pop(next(iter(shelf)))[1].close()
