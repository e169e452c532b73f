"""Telling apart the images at each position, so that each volume gets its own."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.frames import MOST_FRAMES, Frame, grouped, named
from sparsr.io.dicom.marks import CHRONOLOGY, CONTRAST, DAY_SECONDS, DIRECTION

type Table = list[list[Frame]]
"""The frames at each position."""

# Scanners state each slice's own b-value (s/mm²) and direction, which differ by up to this much.
_SLACK = {"b-value": 25.0} | dict.fromkeys(DIRECTION, 0.05)


def in_volumes(places: Table) -> tuple[Table, list[Frame]]:
    """Sort each position's frames by volume. Return them, and those of an unfinished last volume.

    The order of acquisition is kept if it is known. Otherwise volumes sort by what they show.
    """
    if max(map(len, places)) == 1:
        return places, []
    varying = [mark for mark in (*CHRONOLOGY, *CONTRAST) if _varies(places, mark)]
    labels = [mark for mark in varying if _is_label(places, mark)]
    clocks = sorted((mark for mark in varying if mark in CHRONOLOGY), key=lambda m: m not in labels)
    numbered = _numbers_tell_the_order(places, labels, varying)
    for marks in (clocks, labels + clocks + varying):
        key = _sort_key(places, marks, numbered)
        table = [sorted(place, key=key) for place in places]
        if not _first_tie(table, key) and _agrees(table, labels, varying):
            return _whole_volumes(table, labels)
    raise Refusal(_doubt(places, varying))


def _serial(frame: Frame) -> float:
    return frame.serial


def _varies(places: Table, mark: str) -> bool:
    """An absent contrast mark counts as zero, as at b = 0. A clock must be in every frame."""
    if mark in CHRONOLOGY and not all(mark in frame.marks for place in places for frame in place):
        return False
    return any(len(_values(place, mark)) > 1 for place in places)


def _values(frames: list[Frame], mark: str) -> set[float]:
    return {frame.marks.get(mark, 0) for frame in frames}


def _is_label(places: Table, mark: str) -> bool:
    """A label, such as a b-value, is the same throughout a volume. A clock runs on through it."""
    known = _values(max(places, key=len), mark)
    return all(_values(place, mark) <= known for place in places)


def reader_of(places: Table, mark: str) -> Callable[[Frame], float]:
    """Return a function that gives a frame's mark. Times that lack a date run on past midnight."""
    if mark == "time":
        times = [frame.marks[mark] for place in places for frame in place]
        first, last = min(times), max(times)
        if first // DAY_SECONDS == last // DAY_SECONDS and last - first > DAY_SECONDS / 2:
            noon = (first // DAY_SECONDS + 0.5) * DAY_SECONDS
            return lambda frame: frame.marks[mark] + DAY_SECONDS * (frame.marks[mark] < noon)
    return lambda frame: frame.marks.get(mark, 0)


def _sort_key(places: Table, marks: Sequence[str], numbered: bool) -> Callable[[Frame], tuple]:
    readers = [reader_of(places, mark) for mark in marks] + ([_serial] if numbered else [])
    return lambda frame: tuple(read(frame) for read in readers)


def _numbers(table: Table, read: Callable[[Frame], float]) -> Array:
    """Return (positions, volumes), with NaN where a position lacks a frame."""
    numbers = np.full((len(table), max(map(len, table))), np.nan)
    for row, place in zip(numbers, table, strict=True):
        row[: len(place)] = [read(frame) for frame in place]
    return numbers


def _numbers_tell_the_order(places: Table, labels: list[str], varying: list[str]) -> bool:
    """Tell instance numbers that count through the scan from those that are shuffled."""
    by_number = [sorted(place, key=_serial) for place in places]
    serials = _numbers(by_number, _serial)
    is_orderly = _is_steady(serials) or _is_volume_by_volume(serials)
    return is_orderly and not _counts_anew(places) and _agrees(by_number, labels, varying)


def _counts_anew(places: Table) -> bool:
    """Tell whether one position's frames lie in folders whose numbers each start again."""
    folders = grouped((frame for place in places for frame in place), lambda one: one.file.parent)
    starts = {own[0].file.parent: min(map(_serial, own)) for own in folders}
    held_by = ({frame.file.parent for frame in place} for place in places)
    return any(len({starts[folder] for folder in own}) < len(own) for own in held_by)


def _is_steady(numbers: Array) -> bool:
    """Tell whether all positions agree on how far each volume is from the first."""
    offsets = numbers - numbers[:, :1]
    return bool((np.nanmax(offsets, axis=0) == np.nanmin(offsets, axis=0)).all())


def _is_volume_by_volume(numbers: Array) -> bool:
    return bool((np.nanmin(numbers, axis=0)[1:] > np.nanmax(numbers, axis=0)[:-1]).all())


def _first_tie(table: Table, key: Callable[[Frame], tuple]) -> tuple[Frame, Frame] | None:
    pairs = (pair for place in table for pair in pairwise(place))
    return next((pair for pair in pairs if key(pair[0]) == key(pair[1])), None)


def _agrees(table: Table, labels: list[str], varying: list[str]) -> bool:
    """Tell whether all the slices of each volume show the same thing."""
    slack = {mark: _SLACK[mark] for mark in varying if mark in _SLACK} | dict.fromkeys(labels, 0.0)
    for mark, allowed in slack.items():
        numbers = _numbers(table, reader_of(table, mark))
        if (np.nanmax(numbers, axis=0) - np.nanmin(numbers, axis=0)).max() > allowed:
            return False
    return True


def _whole_volumes(table: Table, labels: list[str]) -> tuple[Table, list[Frame]]:
    """Set aside the last volume if the scan stopped in it. Any other lack is a missing slice."""
    fewest, most = min(map(len, table)), max(map(len, table))
    if fewest == most:
        return table, []
    # Slices are acquired from one end to the other, or alternately, so one near an end is last.
    stops_early = any(len(place) < most for place in table[:2] + table[-2:])
    if most > fewest + 1 or not stops_early or not _only_the_last_lacks(table, labels):
        raise Refusal(_lack(table))
    return [place[:fewest] for place in table], [one for place in table for one in place[fewest:]]


def _only_the_last_lacks(table: Table, labels: list[str]) -> bool:
    """A slice lost from an earlier volume would pull the later ones at its position forward."""
    fullest, by_label = max(table, key=len), _sort_key(table, labels, False)
    if labels and len(set(map(by_label, fullest))) == len(fullest):
        return True
    if len(fullest) == 2:
        return False  # these may be rival versions of some slices
    serials = _numbers(table, _serial)
    # Without its first file, a scan that counts on from 2 would look just the same.
    starts_at_one = np.nanmin(serials) <= MOST_FRAMES
    return bool(starts_at_one) and _is_volume_by_volume(serials) and _is_steady(serials)


def _lack(table: Table) -> str:
    fewest, fullest = min(table, key=len), max(table, key=len)
    if len(table) > 2 and sum(len(place) > len(fewest) for place in table) == 1:
        return _rivals(*fullest[-2:])
    return (
        f"a slice is missing at {named(fewest[0].position)}, which has {len(fewest)} "
        f"of the {len(fullest)} images that others have"
    )


def _rivals(one: Frame, other: Frame) -> str:
    return (
        f"{one.file.name} and {other.file.name} are different images at {named(one.position)}, "
        "and nothing says which belongs in the volume; remove one"
    )


def _doubt(places: Table, varying: list[str]) -> str:
    """Say why the frames cannot be sorted into volumes."""
    if len(set(map(len, places))) > 1:
        return _lack(places)
    counted = f"it has {len(places[0])} images at each position"
    key = _sort_key(places, varying, False)
    if _first_tie([sorted(place, key=key) for place in places], key):
        flaw = "start again in each folder" if _counts_anew(places) else "follow no order"
        return (
            f"{counted}, and their order is in doubt: no time or contrast tells them apart, and "
            f"their instance numbers {flaw}"
        )
    return f"{counted}, but not the same ones: they differ in {', '.join(varying)}"
