"""Which rows deserve a look: for a fault of their own, or for being unlike others of their kind."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from sparsr._core.types import Array
from sparsr.pipeline.doubts import left_out
from sparsr.report.entry import Entry
from sparsr.report.wording import is_fusion

FEWEST_TO_COMPARE = 5  # the median deviation of fewer inputs means little
_OUTLYING = 3.5  # robust deviations from the median (Iglewicz and Hoaglin's rule)
_FLOOR = 0.002  # half an 8-bit level, added before logarithms so that tiny values count as alike
_LEAST_SPREAD = 0.15  # of the logarithms, so that an outlier is at least 1.7 times off the median
_SAME_GRID = 1.25  # voxels or factors that differ by more come from another protocol
_LEAST_COVERAGE = 0.5
_MOST_LISTED = 12
# What each kind of warning is called in the table.
_WARNINGS = {
    "self-check": "failed self-check",
    "residual": "high residual",
    "thickness": "thickness doubted",
}
# For each measure, its name and what a low and a high value are called. Agreement is no fault.
_REMARKS = {
    "noise": ("noise", "little noise", "noisy"),
    "residual": ("residual", None, "poor agreement"),
    "detail": ("added detail", "little added", "much added"),
}


@dataclass(frozen=True)
class Flag:
    """A word or two for the table, and a sentence on why."""

    label: str
    reason: str


@dataclass
class Row:
    """`distance` is the entry's largest outlying score among its peers, if it `is_compared`."""

    entry: Entry
    faults: list[Flag]
    remarks: list[Flag] = field(default_factory=list)
    distance: float = 0.0
    is_compared: bool = False


def ranked(entries: Sequence[Entry]) -> list[Row]:
    """Failures, then faults, then outliers from the farthest in, then the rest by name."""
    rows = [Row(entry, list(_faults(entry))) for entry in sorted(entries, key=_by_name)]
    for judged, peers in _peers([row for row in rows if row.entry.findings]):
        for name in _REMARKS:
            _compare(judged, peers, name)
    return sorted(rows, key=lambda row: (not row.entry.error, not row.faults, -row.distance))


def _by_name(entry: Entry) -> list[str]:
    """With scan 9 before scan 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", entry.name)]


def _faults(entry: Entry) -> Iterator[Flag]:
    record, found = entry.record, entry.findings
    for warning, kind in zip_longest(record.get("warnings", ()), record.get("warning_kinds", ())):
        yield Flag(_WARNINGS.get(kind, "warning"), _sentence(warning))
    if slices := found.get("empty_slices"):
        which = f"Slice {slices[0]} of the input is" if len(slices) == 1 else None
        which = which or f"Slices {_listed(slices)} of the input are"
        yield Flag("empty slices", f"{which} empty, between others that are not.")
    if blank := found.get("blank_members"):
        some = f"{blank} of the input's {found['members']} channels, volumes or frames"
        whole = blank == found["members"]
        yield Flag("blank", f"There is one value only in {'the input' if whole else some}.")
    for sentence in left_out(record.get("stacks", ())):
        yield Flag("stack left out", f"{sentence}.")
    if (guide := record.get("guide")) and not guide["used"]:
        yield Flag("guide not used", f"The guide was not used: {guide['reason']}.")
    # A mask is often saved cropped to what it marks.
    if (coverage := record.get("coverage", 1)) < _LEAST_COVERAGE and record["method"] != "labels":
        yield Flag("covers little", f"The input covers {coverage:.0%} of the result's grid.")


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def _listed(numbers: Sequence[int]) -> str:
    more = len(numbers) - _MOST_LISTED
    return ", ".join(map(str, numbers[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def _peers(rows: Sequence[Row]) -> Iterator[tuple[list[Row], list[Row]]]:
    """The rows of one sort and grid, and with them all of that sort whose grid is much the same."""
    sorts: dict[str, dict[tuple[float, ...], list[Row]]] = {}
    for row in rows:
        sorts.setdefault(_sort(row.entry), {}).setdefault(_grid(row.entry), []).append(row)
    for by_grid in sorts.values():
        grids, groups = np.log(list(by_grid)), list(by_grid.values())
        for grid, judged in zip(grids, groups, strict=True):
            is_near = (np.abs(grids - grid) <= np.log(_SAME_GRID)).all(axis=1)
            yield judged, [row for at in np.flatnonzero(is_near) for row in groups[at]]


def _sort(entry: Entry) -> str:
    record = entry.record
    made = [record["method"], is_fusion(record), bool((record.get("guide") or {}).get("used"))]
    contrast = record.get("exam", {}).get("contrast")
    return json.dumps([entry.findings["sort"], made, contrast, record["unit"], len(_grid(entry))])


def _grid(entry: Entry) -> tuple[float, ...]:
    """The factors and the voxel's sides, whichever axes they are along."""
    sides = entry.record["input_spacing"] if entry.record["unit"] else []
    return tuple(float(f"{n:.2g}") for n in (*sorted(entry.record["factors"]), *sorted(sides)))


def _compare(judged: Sequence[Row], peers: Sequence[Row], name: str) -> None:
    known = np.array([value for row in peers if (value := row.entry.measure(name)) is not None])
    if len(known) < FEWEST_TO_COMPARE:
        return
    centre, spread = _centre_and_spread(np.log(known + _FLOOR))
    words, *labels = _REMARKS[name]
    for row in judged:
        if (value := row.entry.measure(name)) is None:
            continue
        row.is_compared, score = True, (np.log(value + _FLOOR) - centre) / spread
        if name == "residual" and any(flag.label == "noisy" for flag in row.remarks):
            continue  # removing more noise leaves a larger residual
        if abs(score) > _OUTLYING and (label := labels[int(score > 0)]):
            usual = f"{np.median(known):.2%} in the {len(known)} images of its kind"
            reason = f"Its {words} is {value:.2%} of the data range, against a median of {usual}."
            row.remarks.append(Flag(label, reason))
            row.distance = max(row.distance, abs(score))


def _centre_and_spread(values: Array) -> tuple[float, float]:
    centre = float(np.median(values))
    return centre, max(1.4826 * float(np.median(np.abs(values - centre))), _LEAST_SPREAD)
