"""The page that reports on one run of `sparsr upscale` or `sparsr fuse`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sparsr.report import wording
from sparsr.report.page import write_page
from sparsr.report.preview import DETAIL_COLOURS, DETAIL_RANGE, Preview

_OUTLYING = 3.5  # robust deviations from the cohort's median (Iglewicz and Hoaglin's rule)
_FEWEST_TO_COMPARE = 5  # the median deviation of fewer inputs means little
_FLOOR = 0.002  # half an 8-bit level, added before logarithms so that tiny values count as alike
_LEAST_SPREAD = 0.15  # of the logarithms, so that an outlier is at least 1.7 times off the median
# For each measure, what a low and a high value are called; a close agreement is no fault.
_REMARKS = {
    "factor": ("small factor", "large factor"),
    "noise": ("little noise", "noisy"),
    "residual": (None, "poor agreement"),
    "detail": ("little added", "much added"),
}


@dataclass(frozen=True)
class Entry:
    """One input: its record and pictures, or the error that stopped it."""

    name: str
    output: str
    record: wording.Record = field(default_factory=dict)
    preview: Preview | None = None
    error: str | None = None

    def measure(self, name: str) -> float | None:
        """The largest factor, or the noise, residual or detail as a share of the data range."""
        if self.preview is None:
            return None
        if name == "factor":
            return max(self.record["factors"])
        if name == "detail":
            return self.preview.detail
        value = self.record["agreement_rms" if name == "residual" else name]
        return None if value is None else value / self.record["white"]


@dataclass
class Row:
    """An entry, its largest outlying score, and a remark for each measure that is outlying."""

    entry: Entry
    distance: float = 0.0
    remarks: list[str] = field(default_factory=list)


def ranked(entries: Sequence[Entry]) -> list[Row]:
    """Failures, then outliers from the farthest in, then the rest in their own order."""
    rows = [Row(entry) for entry in entries]
    for name, words in _REMARKS.items():
        known = [row for row in rows if row.entry.measure(name) is not None]
        if len(known) < _FEWEST_TO_COMPARE:
            continue
        values = np.log(np.array([row.entry.measure(name) for row in known], float) + _FLOOR)
        offsets = values - np.median(values)
        spread = max(1.4826 * np.median(np.abs(offsets)), _LEAST_SPREAD)
        for row, score in zip(known, offsets / spread, strict=True):
            if abs(score) > _OUTLYING and (remark := words[int(score > 0)]):
                row.distance = max(row.distance, abs(score))
                row.remarks.append(remark)
    return sorted(rows, key=lambda row: (row.entry.error is None, -row.distance))


def write_run(path: Path, entries: Sequence[Entry], passed_over: Sequence[tuple[str, str]]) -> None:
    """`passed_over` has a name and a reason for each file that was left out."""
    decibels = [e.record["agreement_db"] for e in entries if e.measure("residual") is not None]
    write_page(
        path,
        "run.html",
        rows=ranked(entries),
        median_decibels=float(np.median(decibels)) if decibels else None,
        passed_over=passed_over,
        wording=wording,
        detail_range=DETAIL_RANGE,
        detail_colours=DETAIL_COLOURS,
    )
