"""What headers show of how an exam's scans belong together, and which is best to build on."""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import median

from sparsr.exams import words
from sparsr.exams.scans import Scan

_LEAST_FIELD = 0.5  # of the usual one; a slab as the reference would crop every other scan
_RESOLUTION_STEP = 1.25  # scans within about this ratio count as equally sharp
_ONE_PASS_SECONDS = 10  # a CT's phases of enhancement are farther apart
_MOST_OTHER_HOLDS = 3
_PARTS = (None, *words.DIXON, "real", "imag", "phase")


def ranked(scans: Sequence[Scan]) -> list[Scan]:
    """The best reference first: a sharp scan of all the anatomy, or else the widest stack."""
    usual = median(scan.field_of_view for scan in [s for s in scans if s.is_anatomical] or scans)

    def rank(scan: Scan) -> tuple[object, ...]:
        contrast = scan.contrast
        return (
            not scan.is_anatomical,
            scan.is_reformat,
            scan.field_of_view < _LEAST_FIELD * usual,
            round(math.log(scan.resolution, _RESOLUTION_STEP)) if scan.is_sharp else math.inf,
            bool(contrast.after_agent),
            scan.is_sharp and contrast.name != "T1w",
            -round(math.log(scan.field_of_view, 1.1)),
            scan.number or 0,
            _order_within_acquisition(scan),
            scan.name,
        )

    return sorted(scans, key=rank)


def leaders(scans: Sequence[Scan]) -> dict[Scan, Scan]:
    """For each later echo, phase image or map, the scan that was acquired with it.

    They lie exactly as that one does, and many could not be registered by their own values.
    """
    found: dict[Scan, Scan] = {}
    free: list[Scan] = []
    for scan in sorted(scans, key=_order_within_acquisition):
        if sisters := [other for other in free if _came_with(scan, other)]:
            found[scan] = min(sisters, key=lambda other: _distance(scan, other))
        else:
            free.append(scan)
    return found


def are_echoes(first: Scan, second: Scan) -> bool:
    """Whether they are of one series and one grid, and differ only in their echo times."""
    times = {first.contrast.echo, second.contrast.echo} - {None}
    is_one_series = any(_series(first)) and _series(first) == _series(second)
    is_same_phase = first.contrast.after_agent == second.contrast.after_agent
    return len(times) == 2 and is_one_series and is_same_phase and first.has_grid_of(second)


def may_be_one_contrast(first: Scan, second: Scan, *, is_echo: bool) -> bool:
    """By their headers. `is_echo` says that either has sister echoes.

    Planes differ a little in their echo times by chance, but echoes and repeats only by design.
    """
    is_repeat = first.has_grid_of(second)
    if not first.contrast.may_equal(second.contrast, same_echo=is_echo or is_repeat):
        return False
    if first.contrast.name == "CT" and first.time is not None and second.time is not None:
        return abs(first.time - second.time) < _ONE_PASS_SECONDS
    # Enhancement changes by the minute, which is why a scan with the agent is repeated.
    return not (first.contrast.after_agent and is_repeat)


def holds_for(scan: Scan, placed: Sequence[Scan]) -> list[Scan]:
    """What to register a scan to: the reference, or failing that the few that are most like it."""

    def unlikeness(other: Scan) -> tuple[bool, bool]:
        return other.contrast.name != scan.contrast.name, not other.has_grid_of(scan)

    return [placed[0], *sorted(placed[1:], key=unlikeness)[:_MOST_OTHER_HOLDS]]


def are_opposite_sides(first: Scan, second: Scan) -> bool:
    return {first.site[1], second.site[1]} == {"l", "r"}


def _series(scan: Scan) -> tuple[float | None, float | None]:
    return scan.number, scan.contrast.repetition


def _order_within_acquisition(scan: Scan) -> tuple[bool, int, float]:
    contrast = scan.contrast
    return contrast.is_map, _PARTS.index(contrast.part), contrast.echo or 0


def _came_with(scan: Scan, other: Scan) -> bool:
    ours, theirs = scan.contrast, other.contrast
    if not scan.has_grid_of(other) or theirs.is_map or theirs.part == "phase":
        return False
    if ours.name in ("ADC", "FA"):
        return theirs.name in ("dwi", "EPI")
    is_timed_alike = len({ours.repetition, theirs.repetition} - {None}) < 2
    is_other_image = ours.is_map or ours.part not in (None, theirs.part)
    return (is_other_image and is_timed_alike) or are_echoes(scan, other)


def _distance(scan: Scan, other: Scan) -> tuple[float, ...]:
    """Scanners number what they compute just after its source, and converters name it alike."""
    seconds = abs((scan.time or 0) - (other.time or 0))
    later = (scan.number or 0) - (other.number or 0)
    return (
        round(seconds / 5),
        abs(later - 0.25),
        -SequenceMatcher(None, scan.name, other.name).ratio(),
    )
