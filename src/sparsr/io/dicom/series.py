"""Listing the series in a set of files, with what tells them apart and what spoils them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.io.base import Refusal
from sparsr.io.dicom import Series, mosaics
from sparsr.io.dicom.copies import Copies, note_on
from sparsr.io.dicom.damage import read_frames, series_uid_in
from sparsr.io.dicom.frames import Frame
from sparsr.io.dicom.grouping import series_in
from sparsr.io.dicom.parts import parts_of
from sparsr.io.dicom.stack import Stack, stack_of

_PLANES = ("sagittal", "coronal", "axial")


class Listing:
    """The series in some files. Their keys depend on which of them are listed together."""

    def __init__(self, files: Sequence[Path]) -> None:
        frames, damaged = read_frames(files)
        copies = Copies(files, frames)
        parts = [part for series in series_in(frames, copies) for part in parts_of(series)]
        parts = [sorted(part, key=_acquisition_order) for part in copies.distinct_series(parts)]
        self.frames: dict[Series, list[Frame]] = {}
        parts.sort(key=_listing_order)
        spoilers, strays = _blamed(list(damaged), parts)
        for part, own in zip(parts, spoilers, strict=True):
            series = _described(part, copies.of(part))
            self.frames[_spoiled(series, own, damaged) if own else series] = part
        for own in strays:
            self.frames[_spoiled(Series("damaged", ()), own, damaged)] = []

    def keyed(self, listed: Sequence[Series]) -> list[Series]:
        """Number the series that share a key, and say how they differ."""
        namesakes = defaultdict(list)
        for series in listed:
            namesakes[series.key].append(series)
        return [one for group in namesakes.values() for one in self._told_apart(group)]

    def _told_apart(self, group: list[Series]) -> list[Series]:
        if len(group) == 1:
            return group
        traits = _differences([_traits(series, self.frames[series]) for series in group])
        return [
            replace(series, key=f"{series.key}-{number}", traits=own)
            for number, (series, own) in enumerate(zip(group, traits, strict=True), 1)
        ]


def geometry_of(stack: Stack) -> tuple[Shape, Array]:
    """Return the shape and the affine of the image that a stack makes."""
    return mosaics.geometry(stack) if stack.first.is_mosaic else (stack.shape, stack.affine)


def _acquisition_order(frame: Frame) -> tuple[float, ...]:
    marks = (frame.marks.get(mark, 0) for mark in ("temporal position", "acquisition"))
    return *marks, frame.serial


def _listing_order(frames: list[Frame]) -> tuple:
    first = frames[0]
    return first.header.number, first.header.series_uid, first.kind, _acquisition_order(first)


def _described(frames: list[Frame], copies: tuple[Path, ...]) -> Series:
    header = frames[0].header
    series = Series(
        str(header.number),
        tuple((frame.file, frame.index) for frame in frames),
        modality=header.modality,
        description=header.description,
        copies=copies,
        notes=(note_on(copies, [frame.file for frame in frames]),) if copies else (),
        image_type=frames[0].kind.image_type,
        is_grey=frames[0].is_grey,
    )
    try:
        stack = stack_of(frames)
        shape, affine = geometry_of(stack)
    except Refusal as refusal:
        return replace(series, problem=str(refusal))
    return replace(
        series,
        shape=shape,
        spacing=tuple(np.linalg.norm(affine[:3, :3], axis=0).tolist()),
        thickness=stack.thickness,
        plane=_PLANES[np.abs(affine[:3, 2]).argmax()],
    )


def _blamed(
    damaged: list[Path], parts: list[list[Frame]]
) -> tuple[list[list[Path]], list[list[Path]]]:
    """Return the damaged files that may belong to each part, and the others by folder.

    A damaged file spoils its series, as a lost end slice would leave no gap to show it.
    """
    by_uid, by_folder = defaultdict(set), defaultdict(set)
    for index, frames in enumerate(parts if damaged else []):
        for frame in frames:
            by_uid[frame.header.series_uid].add(index)
            by_folder[frame.file.parent].add(index)
    spoilers: list[list[Path]] = [[] for _ in parts]
    strays = defaultdict(list)
    for file in damaged:
        series_uid, beside = series_uid_in(file), by_folder[file.parent]
        named = by_uid[series_uid]
        owners = beside if len(beside) == 1 else named & beside or (named if series_uid else ())
        for index in owners:
            spoilers[index].append(file)
        if not owners:
            strays[file.parent].append(file)
    return spoilers, list(strays.values())


def _spoiled(series: Series, damaged: list[Path], flaws: dict[Path, str]) -> Series:
    flaw = flaws[damaged[0]] and f" ({flaws[damaged[0]]})"
    others = f", as are {len(damaged) - 1} more files" if damaged[1:] else ""
    return Series(
        series.key,
        series.frames + tuple((file, 0) for file in damaged),
        modality=series.modality,
        description=series.description,
        problem=f"{damaged[0].name} is truncated or damaged{flaw}{others}",
        copies=series.copies,
        image_type=series.image_type,
        is_grey=series.is_grey,
    )


def _traits(series: Series, frames: list[Frame]) -> list[list[str]]:
    """Return what may tell a series from others, in tiers from the most telling to the least."""
    if not frames:  # only damaged files, so there is a blank for each trait that a header gives
        return [[""] * 5, [""] * 3, [series.folder.name], [series.files[0].name]]
    first, kind = frames[0], frames[0].kind
    contrast = [
        f"TE {kind.echo_time:g} ms" if kind.echo_time else "",
        f"segment {kind.segment}",
        " ".join(re.findall(r"\w+", " ".join([*kind.image_type, kind.component]))).lower(),
        series.plane,
        "x".join(map(str, series.shape)),
    ]
    part = [
        f"echo {kind.echo_number}",
        f"acquisition {first.marks.get('acquisition', 0):g}",
        "from ({:.4g}, {:.4g}, {:.4g}) mm".format(*first.position),
    ]
    return [contrast, part, [f"in {series.folder.name}"], [f"from {first.file.name}"]]


def _differences(traits: list[list[list[str]]]) -> list[str]:
    """Word each series by the traits that differ, taking in tiers until no two are alike."""
    words: list[tuple[str, ...]] = [() for _ in traits]
    for tier in zip(*traits, strict=True):
        for column in zip(*tier, strict=True):
            if len(set(column)) > 1:
                words = [(*own, word) for own, word in zip(words, column, strict=True)]
        if max(Counter(words).values()) == 1:
            break
    return [", ".join(filter(None, own)) for own in words]
