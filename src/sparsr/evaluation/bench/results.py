"""The figures of a run: one record for each image and method, their means, and their files."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean, stdev

from scipy.special import stdtrit

from sparsr import __version__
from sparsr._core.files import atomic_path
from sparsr._core.types import Array
from sparsr.evaluation.bench.measures import FIGURES


@dataclass(frozen=True)
class Record:
    """One method on one image. `model` says where its model came from."""

    condition: str
    method: str
    model: str
    image: str
    subject: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Estimate:
    """The mean over subjects, and half the width of its 95% interval (Student's t)."""

    mean: float
    margin: float

    @classmethod
    def over_subjects(cls, values: Iterable[tuple[str, float]]) -> Estimate:
        """
        >>> Estimate.over_subjects([("a", 1.0), ("a", 3.0), ("b", 2.0)])
        Estimate(mean=2.0, margin=0.0)
        """
        means = list(_subject_means(values).values())
        if len(means) < 2 or not all(map(math.isfinite, means)):
            return cls(sum(means) / len(means), math.nan)
        quantile = float(stdtrit(len(means) - 1, 0.975))
        return cls(fmean(means), quantile * stdev(means) / math.sqrt(len(means)))


@dataclass(frozen=True)
class Row:
    """One method under one condition.

    `gains` are paired differences from the baseline, and `subjects` has each one's main figure.
    """

    condition: str
    method: str
    model: str
    figures: dict[str, Estimate]
    gains: dict[str, Estimate]
    subjects: dict[str, float]

    def mean(self, name: str) -> str:
        return shown(name, self.figures[name].mean) if name in self.figures else "-"

    def gain(self, name: str) -> str:
        gain = self.gains[name]
        margin = f" +/- {shown(name, gain.margin)}" if gain.margin > 0 else ""
        return shown(name, gain.mean, signed=True) + margin


@dataclass
class Results:
    """Everything that a run found.

    Attributes:
        protocol: Its name.
        description: What was done, in a few sentences.
        baseline: The method that gains are counted from.
        records: The figures.
        crops: For some (condition, image), the same uint8 detail of each method's result.
        passed_over: The reason for each file that did not suit the protocol.
    """

    protocol: str
    description: str
    baseline: str
    records: list[Record] = field(default_factory=list)
    crops: dict[tuple[str, str], dict[str, Array]] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)

    @property
    def figure_names(self) -> list[str]:
        """The protocol's main figure comes first."""
        return list(dict.fromkeys(name for record in self.records for name in record.figures))

    def rows(self) -> dict[str, list[Row]]:
        """The table of each condition."""
        tables = {}
        for condition, records in grouped(self.records, lambda each: each.condition).items():
            methods = grouped(records, lambda each: each.method)
            baseline = {each.image: each.figures for each in methods[self.baseline]}
            tables[condition] = [_row(found, baseline) for found in methods.values()]
        return tables

    def write_csv(self, path: Path) -> None:
        """A line for each record."""
        labels = ["condition", "method", "model", "image", "subject"]
        with (
            atomic_path(path) as partial,
            partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            writer = csv.DictWriter(file, labels + self.figure_names)
            writer.writeheader()
            for record in self.records:
                texts = {label: _spreadsheet_safe(getattr(record, label)) for label in labels}
                writer.writerow(texts | {name: f"{x:.6g}" for name, x in record.figures.items()})

    def write_json(self, path: Path) -> None:
        """The means and the records. JSON has no infinity, so a perfect PSNR is null."""
        contents = {
            "version": __version__,
            "protocol": self.protocol,
            "description": self.description,
            "baseline": self.baseline,
            "passed_over": self.passed_over,
            "means": [asdict(row) for rows in self.rows().values() for row in rows],
            "records": [asdict(record) for record in self.records],
        }
        finite = json.loads(json.dumps(contents), parse_constant=lambda _: None)
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(finite, indent=1))


def grouped(records: Iterable[Record], key: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def shown(name: str, value: float, *, signed: bool = False) -> str:
    """A figure to its usual decimals.

    >>> shown("psnr", 1.234, signed=True), shown("psnr", math.inf)
    ('+1.23', '-')
    """
    sign = "+" if signed else ""
    return f"{value:{sign}.{FIGURES[name][1]}f}" if math.isfinite(value) else "-"


def _row(records: list[Record], baseline: dict[str, dict[str, float]]) -> Row:
    figures, gains = {}, {}
    for name in dict.fromkeys(name for record in records for name in record.figures):
        having = [each for each in records if name in each.figures]
        figures[name] = Estimate.over_subjects((r.subject, r.figures[name]) for r in having)
        gains[name] = Estimate.over_subjects(
            (r.subject, r.figures[name] - baseline[r.image][name]) for r in having
        )
    models = ", ".join(dict.fromkeys(record.model for record in records))
    subjects = _subject_means((r.subject, next(iter(r.figures.values()))) for r in records)
    return Row(records[0].condition, records[0].method, models, figures, gains, subjects)


def _subject_means(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    subjects = defaultdict(list)
    for subject, value in values:
        subjects[subject].append(value)
    return {subject: sum(each) / len(each) for subject, each in subjects.items()}


def _spreadsheet_safe(text: str) -> str:
    """Quote a name that starts like a formula, which a spreadsheet would evaluate."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
