"""Turning files, patterns and folder trees into a list of images."""

import glob
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr.image import Image

# Sidecars, and the other halves of pairs.
_COMPANIONS = (".json", ".bval", ".bvec", ".mat", ".img", ".raw", ".zraw")


@dataclass(frozen=True)
class Source:
    """One image to read: a file, or a series of a folder.

    Attributes:
        name: Where it stands in the tree that the output mirrors.
        thickness: A slice thickness in millimetres that the file itself does not state.
    """

    path: Path
    name: Path
    series: io.Series | str | None = None
    thickness: float | None = None

    def __str__(self) -> str:
        return str(self.path) + (f" (series {self.key})" if self.key else "")

    @property
    def key(self) -> str | None:
        return self.series.key if isinstance(self.series, io.Series) else self.series

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path)  # noqa: PTH112, as Path.is_dir can raise

    def inspect(self, *, labels: bool = False) -> Image:
        return self._completed(io.inspect(self.path, series=self.series, labels=labels))

    def load(self, *, labels: bool = False) -> Image:
        return self._completed(io.load(self.path, series=self.series, labels=labels))

    def _completed(self, image: Image) -> Image:
        if self.thickness and not image.thickness and image.unit == "mm":
            return replace(image, thickness=self.thickness)
        return image


@dataclass
class Found:
    """The images, and the reason for each file that was left out."""

    sources: list[Source] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)


def find_sources(
    inputs: Sequence[str | Path], *, series: str | None = None, outside: Path | None = None
) -> Found:
    """Find each image once, in a stable order, leaving out hidden files and the folder `outside`.

    Names start below a lone folder or a pattern's fixed part, and otherwise at what was given.
    A file that is missing or unreadable is kept, so that it fails in its turn.
    """
    search = _Search(series, outside)
    named: dict[Path, Path] = {}
    for given in inputs:
        for path, name in _matches(str(given)):
            if not os.path.isdir(path):  # noqa: PTH112, as Path.is_dir can raise
                named.setdefault(path, name)
            else:
                search.walk(path, Path() if [given] == [*inputs] and path == Path(given) else name)
    search.take(named, by_name=True)
    unique: dict[tuple[Path, str | None], Source] = {}
    for source in search.found.sources:
        unique.setdefault((source.path.absolute(), source.key), source)
    if not unique:
        wanted = f"no series {series}" if series else "no image that sparsr reads"
        raise SparsrError(f"{', '.join(map(str, inputs))}: {wanted}")
    return Found(list(unique.values()), search.found.passed_over)


def is_pattern(given: str) -> bool:
    return glob.escape(given) != given and not os.path.lexists(given)


def _matches(given: str) -> list[tuple[Path, Path]]:
    """The paths that an argument stands for, each with its name in the mirror."""
    if not is_pattern(given):
        return [(Path(given), _own_name(Path(given)))]
    paths = sorted(map(Path, glob.glob(given, recursive=True)))  # noqa: PTH207, may be absolute
    if not paths:
        raise SparsrError(f"{given}: no file matches")
    fixed = Path(*itertools.takewhile(lambda part: glob.escape(part) == part, Path(given).parts))
    return [(path, path.relative_to(fixed)) for path in paths]


def _own_name(path: Path) -> Path:
    """The last part of a path, even of `.` or `..`."""
    return Path(Path(os.path.normpath(path.absolute())).name)


class _Search:
    def __init__(self, series: str | None, outside: Path | None) -> None:
        self.found = Found()
        self._series = series
        self._outside = outside and outside.resolve()
        self._visited: set[Path] = set()

    def walk(self, folder: Path, name: Path) -> None:
        """Take a tree. Links to folders are followed, but no folder is entered twice."""
        if folder.resolve() in self._visited:
            return
        self._visited.add(folder.resolve())
        try:
            entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            folders = {path for path in entries if path.is_dir()}
        except OSError:
            self.found.sources.append(Source(folder, name / folder.name))
            return
        self.take({path: name / path.name for path in entries if path not in folders})
        for inner in sorted(folders):
            if inner.resolve() != self._outside:
                self.walk(inner, name / inner.name)

    def take(self, names: dict[Path, Path], *, by_name: bool = False) -> None:
        """Take files. Those given `by_name` are left out only if they belong to another."""
        readable = {path for path in names if io.is_readable(path)}
        stems = {path.parent / io.split_name(path)[0] for path in readable}
        slices: dict[Path, dict[Path, Path]] = {}
        for path, name in names.items():
            plain = Path(str(path).removesuffix(".gz"))
            is_companion = plain.suffix.lower() in _COMPANIONS and plain.with_suffix("") in stems
            if is_companion and path not in readable:
                continue
            if path in readable and io.is_dicom(path):
                slices.setdefault(path.parent, {})[path] = name
            elif path in readable or by_name:
                self.found.sources.append(Source(path, name, self._series))
            else:
                self.found.passed_over[path] = "not an image that sparsr reads"
        for folder, members in slices.items():
            if by_name and len(members) == 1:
                self.found.sources.append(Source(*members.popitem()))
            else:
                self._take_series(folder, members)

    def _take_series(self, folder: Path, names: dict[Path, Path]) -> None:
        """A series is named after its folder, and after its key if the folder has several."""
        place = next(iter(names.values())).parent
        place = place if place.name else _own_name(folder)
        listed = io.list_series(folder)
        given = {path.name for path in names}
        unused = set(given)
        for series in listed:
            frames = tuple(frame for frame in series.frames if frame[0].name in given)
            unused -= {file.name for file in series.files}
            if frames and self._series in (None, series.key):
                name = place.name + (f"_series-{series.key}" if len(listed) > 1 else "") + ".dcm"
                source = Source(folder, place.with_name(name), replace(series, frames=frames))
                self.found.sources.append(source)
        for name in sorted(unused):
            self.found.passed_over[folder / name] = "DICOM without a readable image"
