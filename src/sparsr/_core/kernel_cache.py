"""Numba's cache on disk, made to follow all the source of a kernel and never to fail a job."""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_IMPORT = re.compile(r"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)


class KernelCache(FunctionCache):
    """Numba watches only a kernel's own file, though it compiles in whatever the kernel calls."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self._cache_path, self._impl.filename_base, function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler and SciPy, which is a third of a short run.
        # Compiled code needs only the runtime that counts references.
        rtsys.initialize(context)
        with suppress(Exception):  # a damaged entry can raise anything as it is unpickled
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            self._save_overload(signature, compiled)


class _Entries(IndexDataCacheFile):
    """Each entry names its source and signature, as the index is written before the entry is.

    A full disk or a second process could otherwise leave a new index pointing to old code.
    """

    def __init__(self, folder: str, name: str, module: str) -> None:
        super().__init__(folder, name, source_digest(module))

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[2] if entry and entry[:2] == (self._source_stamp, key) else None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


@cache
def source_digest(module: str) -> str:
    """A digest of a module and of all that it imports from its package, directly or not."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's digest, and the names in its package that its top level imports."""
    package, *parts = module.split(".")
    place = Path(str(sys.modules[package].__file__))
    place = place.parent.joinpath(*parts) if parts else place
    for file in (place.with_suffix(".py"), place / "__init__.py"):
        if file.is_file():
            text, names = file.read_text("utf-8"), []
            for parent, members, plain in _IMPORT.findall(text):
                names += [plain, parent, *(f"{parent}.{m}" for m in re.findall(r"\w+", members))]
            own = [name for name in names if name.startswith(f"{package}.")]
            return hashlib.sha256(text.encode()).hexdigest(), own
    return "", []  # a function or a constant, whose module is listed too
