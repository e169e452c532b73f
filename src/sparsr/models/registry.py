"""Finding models: the bundled families, and the files that users name."""

import re
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from sparsr._core.errors import SparsrError
from sparsr.methods import DEFAULT_METHOD, find_method
from sparsr.methods.base import Method
from sparsr.model import LazyArrays, Model

FOLDER = Path(__file__).parent
FAMILIES = ("photo", "brain", "ct")
SELF = "self"
MOST_RESTORED = 6  # beyond this factor, restoring gains nothing over interpolating
_SHARED_ARRAYS = {"csr": "hcsr"}  # both learn the same clustered principal components


@dataclass(frozen=True, eq=False)
class Member:
    """A bundled model, known by its header until it is needed. Several may share a file."""

    name: str
    path: Path
    header: Model

    def load(self) -> Model:
        return _loaded(self)


@lru_cache(maxsize=8)
def _loaded(member: Member) -> Model:
    return replace(member.header, arrays=LazyArrays(member.path))


def members(family: str, method: str) -> tuple[Member, ...]:
    return _members(FOLDER / family, method)


@cache
def _members(folder: Path, method: str) -> tuple[Member, ...]:
    """A file with no factor in its name describes sharp images alone, and serves every factor."""
    found, owner = [], _SHARED_ARRAYS.get(method)
    for path in sorted(folder.glob(f"{owner}.npz" if owner else f"{method}*.npz")):
        stem, header = method if owner else path.stem, Model.load(path, header_only=True)
        if owner:
            header = replace(
                header, method=method, parameters=asdict(find_method(method).parameters())
            )
        if re.search(r"\dx\d", stem):
            found.append(Member(f"{folder.name}/{stem}", path, header))
            continue
        for s in range(2, MOST_RESTORED + 1):
            name = f"{folder.name}/{method}-{s}x{s}{stem.removeprefix(method)}"
            found.append(Member(name, path, replace(header, factors=(s, s))))
    return tuple(found)


def load_model(path: Path) -> Model:
    """A user's model, read again only if its file has changed."""
    if not path.is_file():
        raise SparsrError(f"model {str(path)!r} is not a file, {', '.join(FAMILIES)} or {SELF}")
    status = path.stat()
    return _load(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _load(path: Path, *version: int) -> Model:
    return Model.load(path)


def requested(
    method: str | None, given: str | PathLike[str] | Model | None
) -> tuple[Method[Any], Model | None]:
    """The method to run, and the model if the user gave one rather than a family's name."""
    if given in (None, SELF, *FAMILIES):
        return find_method(method or DEFAULT_METHOD), None
    model = given if isinstance(given, Model) else load_model(Path(str(given)))
    if method not in (None, model.method):
        raise SparsrError(f"the model is for {model.method}, not for {method}")
    return find_method(model.method), model
