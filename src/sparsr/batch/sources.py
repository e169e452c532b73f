"""Turning files, patterns and folder trees into a list of images."""

import glob
import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr.image import Image
from sparsr.io.archives import archive_stem, is_archive
from sparsr.io.dicom import choices, gather_series, is_index
from sparsr.report.store import is_store

# Sidecars, and the other halves of pairs.
_COMPANIONS = (".json", ".bval", ".bvec", ".bvals", ".bvecs", ".mat", ".img", ".raw", ".zraw")


@dataclass(frozen=True)
class Source:
    """One image to read: a file, or a series of a folder or an archive.

    Attributes:
        name: Where it stands in the tree that the output mirrors.
    """

    path: Path
    name: Path
    series: io.Series | str | None = None

    def __str__(self) -> str:
        return str(self.path) + (f" (series {self.key})" if self.key else "")

    @property
    def shown_name(self) -> str:
        """Its name from the inputs' root, for pages and records, which hold no full path."""
        name = self.name.as_posix()
        return name.removesuffix(".dcm") if self.is_folder else name

    @property
    def key(self) -> str | None:
        return self.series.key if isinstance(self.series, io.Series) else self.series

    @property
    def is_folder(self) -> bool:
        """Whether it is a folder, or an archive that stands for one."""
        return self.path.is_dir() or is_archive(self.path)

    def absolute(self) -> Source:
        """For a worker, which has a working folder of its own."""
        series = self.series
        if isinstance(series, io.Series):
            frames = tuple((file.absolute(), index) for file, index in series.frames)
            series = replace(series, frames=frames)
        return replace(self, path=self.path.absolute(), series=series)

    def inspect(self, *, labels: bool | None = None) -> Image:
        return io.inspect(self.path, series=self.series, labels=labels)

    def load(self, *, labels: bool | None = None) -> Image:
        return io.load(self.path, series=self.series, labels=labels)


@dataclass
class Found:
    """The images, and the reason for each file that was left out."""

    sources: list[Source] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)

    def check_has(self, keys: Sequence[str], *, numbers: bool = False) -> None:
        """Raise unless each key names a series. With `numbers`, `5` names `5-1` and `5-2` too."""
        listed = [own.series for own in self.sources if isinstance(own.series, io.Series)]
        known = {own.key for own in listed}
        known |= {key.partition("-")[0] for key in known if numbers}
        if missing := [key for key in keys if key not in known]:
            others = f"; they have {choices(listed)}" if listed else ""
            raise SparsrError(f"the inputs have no series {missing[0]}{others}")


def find_sources(
    inputs: Sequence[str | Path], *, series: str | None = None, outside: Path | None = None
) -> Found:
    """Find each image once, in a stable order, leaving out hidden files and the folder `outside`.

    Names start below a lone folder or a pattern's fixed part, and otherwise at what was given.
    A file that is missing or unreadable is kept, so that it fails in its turn.
    """
    if "" in inputs:  # as an unset shell variable gives; it would mean this folder
        raise SparsrError("an input is empty")
    search = _Search(series, outside)
    named: dict[Path, Path] = {}
    for given in inputs:
        for path, name in _matches(str(given)):
            if not path.is_dir():
                named.setdefault(path, name)
            else:
                search.walk(path, Path() if [given] == [*inputs] and path == Path(given) else name)
    for index in [*filter(is_index, named)]:  # a DICOMDIR stands for its folder
        name = named.pop(index).parent
        search.walk(
            index.parent, name if name.name or len(inputs) == 1 else _own_name(index.parent)
        )
    search.take(named, by_name=True)
    search.gather()
    search.pass_over_strays(named)
    unique: dict[tuple[Path, str | None], Source] = {}
    for source in search.found.sources:
        unique.setdefault((source.path.absolute(), source.key), source)
    if not unique:
        wanted = f"no series {series}" if series else "no image that sparsr reads"
        others = f"; it has {choices(search.unwanted)}" if search.unwanted else ""
        raise SparsrError(f"{', '.join(map(str, inputs))}: {wanted}{others}")
    return Found(_each_set_once(search.in_order_met(unique.values())), search.found.passed_over)


def _each_set_once(sources: list[Source]) -> list[Source]:
    """Any file of an OME set gives the whole of it, so the first stands for the rest."""
    kept, covered = [], set[Path]()
    for source in sources:
        if source.path.absolute() in covered:
            continue
        kept.append(source)
        if sources[1:2] and io.split_name(source.path)[1].lower().startswith(".ome."):
            with suppress(SparsrError):  # it fails in its turn
                covered.update(io.source_files(source.inspect()))
    return kept


def separated(given: Sequence[str | int] | str | None) -> list[str]:
    """The keys or labels that a user gave, one by one or with commas between them.

    >>> separated([3, "5,6"]), separated("01,02")
    (['3', '5', '6'], ['01', '02'])
    """
    items = [given] if isinstance(given, str | int) else given or ()
    return [part for item in items for part in str(item).split(",")]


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
    """Takes files as they are met, but DICOM last, as a series may be spread over folders."""

    def __init__(self, series: str | None, outside: Path | None) -> None:
        self.found = Found()
        self.unwanted: list[io.Series] = []
        self._series = series
        self._outside = outside and outside.resolve()
        self._visited: set[Path] = set()
        self._folder_names: dict[Path, Path] = {}
        self._maybe_dicom: dict[Path, Path] = {}
        self._named: dict[Path, Path] = {}
        self._ranks: dict[Path, int] = {}

    def _meet(self, path: Path) -> None:
        self._ranks.setdefault(path, len(self._ranks))

    def in_order_met(self, sources: Iterable[Source]) -> list[Source]:
        return sorted(sources, key=lambda source: self._ranks.get(source.path, len(self._ranks)))

    def walk(self, folder: Path, name: Path) -> None:
        """Take a tree. Links to folders are followed, but no folder is entered twice."""
        if folder.resolve() in self._visited:
            return
        self._visited.add(folder.resolve())
        self._meet(folder)
        try:
            entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            folders = {path for path in entries if path.is_dir()}
        except OSError:
            self.found.sources.append(Source(folder, name / folder.name))
            return
        self._folder_names[folder] = name
        self.take({path: name / path.name for path in entries if path not in folders})
        for inner in sorted(folders):
            if inner.resolve() != self._outside and not is_store(inner):
                self.walk(inner, name / inner.name)

    def take(self, names: dict[Path, Path], *, by_name: bool = False) -> None:
        """Take files. Those given `by_name` are left out only if they belong to another."""
        readable = {path for path in names if io.is_readable(path)}
        stems = {path.parent / io.split_name(path)[0] for path in readable}
        for path, name in names.items():
            self._meet(path)
            plain = Path(str(path).removesuffix(".gz"))
            is_companion = plain.suffix.lower() in _COMPANIONS and plain.with_suffix("") in stems
            if is_companion and path not in readable:
                continue
            if is_archive(path):
                self._take_archive(path, name, by_name)
            elif path in readable and io.is_dicom(path):
                self._maybe_dicom.setdefault(path.absolute(), path)
                self._folder_names.setdefault(path.parent, name.parent)
                self._named.update({path: name} if by_name else {})
            elif path in readable or by_name:
                self.found.sources.append(Source(path, name, self._series))
            else:
                # It may be a slice that was cut off before anything that marks it as DICOM.
                self._maybe_dicom.setdefault(path.absolute(), path)
                self.found.passed_over[path] = "not an image that sparsr reads"

    def _take_archive(self, archive: Path, name: Path, by_name: bool) -> None:
        name = name.with_name(archive_stem(name) or name.name)
        try:
            listed = io.list_series(archive)
        except SparsrError:
            listed, by_name = [], True  # it fails in its turn, with the cause
        if listed:
            self._add(archive, name, listed)
        elif by_name:
            self.found.sources.append(Source(archive, name))
        else:
            self.found.passed_over[archive] = "an archive without DICOM images"

    def gather(self) -> None:
        """Take the series in all the DICOM files that were met."""
        listed = gather_series(self._maybe_dicom.values())
        self._account_for_files(listed)
        homes: dict[Path, list[io.Series]] = {}
        for series in listed:
            homes.setdefault(self._home(series), []).append(series)
        named = Counter(path.parent for path in self._named)
        for folder, own in homes.items():
            file = own[0].files[0]
            if named[folder] == 1 and file in self._named and {(file,)} == {s.files for s in own}:
                name = self._named[file]
                self._add(file, name.with_name(io.split_name(name)[0]), own)
            else:
                name = self._folder_names[folder]
                self._add(folder, name if name.name else _own_name(folder), own)

    def pass_over_strays(self, named: Collection[Path]) -> None:
        """Choosing a DICOM series leaves out the other files that were met, such as previews."""
        sources = self.found.sources
        if not (self.unwanted or any(isinstance(own.series, io.Series) for own in sources)):
            return
        strays = {own.path for own in sources if isinstance(own.series, str)}.difference(named)
        self.found.sources = [own for own in sources if own.path not in strays]
        self.found.passed_over |= dict.fromkeys(sorted(strays), f"not series {self._series}")

    def _home(self, series: io.Series) -> Path:
        """A series spread over folders that were given one by one is named after the first."""
        return series.folder if series.folder in self._folder_names else series.files[0].parent

    def _account_for_files(self, listed: list[io.Series]) -> None:
        used = {file for series in listed for file in (*series.files, *series.copies)}
        for path in self._maybe_dicom.values():
            if path in used:
                self.found.passed_over.pop(path, None)
            elif path in self._named and len(self._maybe_dicom) == 1:
                self.found.sources.append(Source(path, self._named[path]))  # to fail with the cause
            elif not is_index(path):
                self.found.passed_over.setdefault(path, "DICOM without a readable image")

    def _add(self, path: Path, name: Path, listed: list[io.Series]) -> None:
        """A series is named after what holds it, and after its key if that holds several."""
        for series in listed:
            if self._series in (None, series.key):
                key = f"_series-{series.key}" if len(listed) > 1 else ""
                own = name.with_name(f"{name.name}{key}.dcm")
                self.found.sources.append(Source(path, own, series))
            else:
                self.unwanted.append(series)
