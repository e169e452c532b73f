"""Finding models: the bundled families, and the files that users name."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from sparsr._core.errors import SparsrError
from sparsr.api.options import Options
from sparsr.methods import DEFAULT_METHOD, find_method
from sparsr.methods.base import Method
from sparsr.model import Model

FOLDER = Path(__file__).parents[1] / "models"
FAMILIES = ("photo", "brain")
SELF = "self"


@dataclass(frozen=True, eq=False)
class Member:
    """A bundled model, known by its header until it is needed."""

    path: Path
    header: Model

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"


def members(family: str, method: str) -> tuple[Member, ...]:
    return _members(FOLDER / family, method)


@cache
def _members(folder: Path, method: str) -> tuple[Member, ...]:
    paths = sorted(folder.glob(f"{method}-*.npz"))
    found = (Member(path, Model.load(path, header_only=True)) for path in paths)
    return tuple(member for member in found if member.header.method == method)


def load_model(path: Path) -> Model:
    """A model, read again only if its file has changed."""
    if not path.is_file():
        raise SparsrError(f"model {str(path)!r} is not a file, {', '.join(FAMILIES)} or {SELF}")
    status = path.stat()
    return _load(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _load(path: Path, *version: int) -> Model:
    return Model.load(path)


def requested(options: Options) -> tuple[Method[Any], Model | None]:
    """The method to run, and the model if the user gave one rather than a family's name."""
    if options.model in (None, SELF, *FAMILIES):
        return find_method(options.method or DEFAULT_METHOD), None
    given = options.model
    model = given if isinstance(given, Model) else load_model(Path(str(given)))
    if options.method not in (None, model.method):
        raise SparsrError(f"the model is for {model.method}, not for {options.method}")
    return find_method(model.method), model
