"""What a method has learned, and the versioned file that holds it."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.lib.npyio import NpzFile

from sparsr._core.errors import SparsrError
from sparsr._core.files import atomic_path
from sparsr._core.types import Array

FORMAT_VERSION = 2  # the first differs only in how a cascade's arrays are packed
MOST_BYTES = 2**31
_HEADER, _DEFLATED = "header", zipfile.ZIP_DEFLATED
_DAMAGE = (
    *(ValueError, KeyError, TypeError, EOFError, MemoryError, RuntimeError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True, eq=False)
class Model:
    """Learned arrays, and what they were trained for. `sparsr.train` makes one.

    Attributes:
        method: The name of the method that reads it.
        factors: A whole number for each axis.
        blur: The point-spread function that it undoes.
        noise: The standard deviation that it expects, as a share of the data range.
        parameters: The method's parameters, as they were in training.
        arrays: What was learned, by name.
    """

    method: str
    factors: tuple[int, ...]
    blur: str
    noise: float
    parameters: Mapping[str, Any] = field(default_factory=dict, repr=False)
    arrays: Mapping[str, Array] = field(default_factory=dict, repr=False)

    @property
    def dimensions(self) -> int:
        """2 for a model of pictures or slices, and 3 for one of volumes."""
        return len(self.factors)

    def array(self, name: str, *shape: int | None) -> Array:
        """The array `name`, which must have `shape`; None stands for any length.

        Kernels do not check their indices, so methods read a model only through this.
        """
        found = self.arrays.get(name)
        if (
            found is None
            or found.ndim != len(shape)
            or any(want not in (None, have) for want, have in zip(shape, found.shape, strict=True))
        ):
            raise SparsrError(f"the {self.method} model is damaged: {name} is missing or misshapen")
        return found

    def save(self, path: str | PathLike[str]) -> None:
        """Write an `.npz` file of the arrays and a JSON header, in place of any file at `path`."""
        header = {
            "format": FORMAT_VERSION,
            "method": self.method,
            "factors": self.factors,
            "blur": self.blur,
            "noise": self.noise,
            "parameters": dict(self.parameters),
        }
        contents: dict[str, Any] = {
            _HEADER: np.array(json.dumps(header)),
            **{n: np.asarray(a) for n, a in self.arrays.items()},
        }
        with (
            atomic_path(Path(path)) as partial,
            zipfile.ZipFile(partial, "w", _DEFLATED) as archive,
        ):
            for name, array in contents.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    if array.dtype == np.int8:
                        # Small weights repeat only by chance, and coding that wastes an eighth.
                        member._compressor = zlib.compressobj(wbits=-15, strategy=zlib.Z_RLE)  # type: ignore[attr-defined]
                    np.save(member, array, allow_pickle=False)

    @classmethod
    def load(cls, path: str | PathLike[str], *, header_only: bool = False) -> Model:
        """Read and check a model file. With `header_only` the arrays are left out."""
        with _reading(path), Path(path).open("rb") as file, NpzFile(file) as archive:
            members = cast(zipfile.ZipFile, archive.zip).infolist()
            if sum(member.file_size for member in members) > MOST_BYTES:
                raise SparsrError(f"the model is over the limit of {MOST_BYTES >> 30} GB")
            header = _checked_header(json.loads(str(archive[_HEADER])))
            names = [] if header_only else [name for name in archive if name != _HEADER]
            return cls(**header, arrays={name: _checked(archive[name]) for name in names})


class LazyArrays(Mapping[str, Array]):
    """A model file's arrays, each unpacked when it is first read. `fast` reads few of them."""

    def __init__(self, path: Path) -> None:
        with _reading(path):
            self._archive = NpzFile(io.BytesIO(path.read_bytes()))
        self._path = path
        self._arrays: dict[str, Array | None] = {n: None for n in self._archive if n != _HEADER}

    def __getitem__(self, name: str) -> Array:
        if (array := self._arrays[name]) is None:
            with _reading(self._path):
                array = self._arrays[name] = _checked(self._archive[name])
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@contextmanager
def _reading(path: str | PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong with a file becomes one line that names it."""
    try:
        yield
    except SparsrError as error:
        raise SparsrError(f"{path}: {error}") from error
    except OSError as error:
        raise SparsrError(f"{path}: cannot read the model: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise SparsrError(f"{path}: not a sparsr model, or a damaged one") from error


def _checked_header(header: dict[str, Any]) -> dict[str, Any]:
    if header["format"] not in range(1, FORMAT_VERSION + 1):
        known = f"this sparsr reads 1 to {FORMAT_VERSION}"
        raise SparsrError(f"the model has format {header['format']!r}, and {known}")
    factors, noise = tuple(header["factors"]), float(header["noise"])
    if not factors or not all(isinstance(factor, int) and factor >= 1 for factor in factors):
        raise SparsrError(f"the model is damaged: its factors are {factors}")
    if not 0 <= noise < math.inf:
        raise SparsrError(f"the model is damaged: its noise is {noise}")
    names = {"method": str(header["method"]), "blur": str(header["blur"])}
    return names | {"factors": factors, "noise": noise, "parameters": dict(header["parameters"])}


def _checked(array: Array) -> Array:
    if np.asarray(array).dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise SparsrError("the model is damaged: it holds values that are not finite numbers")
    return array
