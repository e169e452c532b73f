"""An exam's jobs: one for each volume and each mask, and one for each scan that has failed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparsr._core.types import Array
from sparsr.batch import bids
from sparsr.batch.jobs import Job
from sparsr.batch.sources import Source
from sparsr.exams.naming import SUFFIX, BidsNames, Names, contrast_name
from sparsr.exams.scans import Scan
from sparsr.exams.studies import Exam
from sparsr.exams.survey import Placement
from sparsr.exams.surveying import Survey
from sparsr.io import transforms


@dataclass(frozen=True, eq=False, kw_only=True)
class VolumeJob(Job):
    """Its `source` is the first scan, under the result's name.

    Attributes:
        scans: The stacks to fuse, or one scan or mask.
        placements: Where each of them lies.
        reference: The scan whose grid the result takes.
        is_unmoved: The first scan is the reference, or was acquired with it or drawn on it.
        digests: Of the `stacks`, and of the scans that their `registration` rests on.
        facts: What the record says under `exam`.
    """

    scans: tuple[Scan, ...]
    placements: tuple[Placement, ...]
    reference: Scan
    is_unmoved: bool
    digests: dict[str, list[str]]
    facts: dict[str, Any]

    @property
    def transforms(self) -> dict[str, Array]:
        """Each scan's, by the name of its file. A mask has none, as it moves by its scan's."""
        stem, is_fused = self.output.name.removesuffix(SUFFIX), len(self.scans) > 1
        return {
            (f"{stem}_stack-{number}" if is_fused else stem) + transforms.SUFFIX: np.array(
                own.transform
            )
            for number, own in enumerate(self.placements, 1)
            if not self.scans[0].is_mask
        }

    @property
    def files(self) -> list[Path]:
        return [self.output, *map(self.output.with_name, self.transforms)]

    def absolute(self) -> Self:
        scans = tuple(scan.absolute() for scan in self.scans)
        return replace(super().absolute(), scans=scans, reference=self.reference.absolute())

    def summary(self) -> dict[str, Any]:
        files = map(str, self.files[1:])
        inputs = [
            {"input": str(scan.source.path), "series": scan.source.key, "transform": file}
            for scan, file in zip_longest(self.scans, files)
        ]
        return super().summary() | {"inputs": inputs}


@dataclass(frozen=True, eq=False)
class FailedJob(Job):
    """A scan of which nothing can be made. Its `output` only sets its row in a report apart."""

    @classmethod
    def of(cls, source: Source, folder: Path, problem: str) -> FailedJob:
        return cls(source, folder / "failed" / source.name, problem=problem)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"output": None, "inputs": []}


@dataclass(frozen=True)
class Layout:
    """A surveyed exam, with the scan that each of its masks was drawn on."""

    exam: Exam
    survey: Survey
    masks: Mapping[Scan, Scan]
    folder: Path
    is_bids: bool

    @property
    def placed(self) -> dict[Scan, Placement]:
        found = self.survey.placements.items()
        return {self.exam.scans[index]: own for index, own in found if isinstance(own, Placement)}

    def spares(self) -> dict[Source, str]:
        """The scans that add nothing to another, with the reason."""
        return {
            scan.source: f"{'a reformat' if scan.is_reformat else 'a thicker reconstruction'} of "
            f"{self.exam.scans[own.first].name}"
            for scan, own in self.placed.items()
            if own.is_spare
        }

    def jobs(self) -> Iterator[Job]:
        parts: dict[int, dict[int, list[Scan]]] = defaultdict(lambda: defaultdict(list))
        for scan, own in self.placed.items():
            parts[own.reference][own.first].append(scan)
        for number, volumes in enumerate(parts.values(), 1):
            names = (BidsNames if self.is_bids else Names)(self.folder, self.exam, number)
            yield from self._part(list(volumes.values()), names)
        for index, problem in self.survey.placements.items():
            if isinstance(problem, str):
                yield FailedJob.of(self.exam.scans[index].source, self.folder, problem)
        for mask, scan in self.masks.items():
            if scan not in self.placed:
                problem = f"it must move with {scan.name}, which has failed"
                yield FailedJob.of(mask.source, self.folder, problem)

    def _part(self, volumes: list[list[Scan]], names: Names) -> Iterator[VolumeJob]:
        """All that takes one grid. The reference's volume is the first."""
        used = [[scan for scan in own if not self.placed[scan].is_spare] for own in volumes]
        outputs = [names.volume(stacks) for stacks in used]
        for stacks, output in zip(used, outputs, strict=True):
            yield self._job(stacks, stacks, output, outputs[0])
        for members, stacks, output in zip(volumes, used, outputs, strict=True):
            for mask, scan in self.masks.items():
                if scan in members:
                    stack = stacks.index(scan) + 1 if len(stacks) > 1 else None
                    job = self._job([mask], [scan], names.mask(mask, output, stack), outputs[0])
                    yield replace(job, facts=job.facts | {"contrast": "mask", "of": output.name})

    def _job(
        self, scans: Sequence[Scan], movers: Sequence[Scan], output: Path, reference: Path
    ) -> VolumeJob:
        """The `scans` move as the `movers` do, which for a mask is its own scan."""
        placements = tuple(self.placed[scan] for scan in movers)
        digests, first = self.survey.digests, placements[0]
        derivation = {}
        if self.is_bids:
            space = {"SpatialReference": f"bids::{reference.relative_to(self.folder).as_posix()}"}
            derivation = bids.derivation([scan.source for scan in scans]) | space
        return VolumeJob(
            replace(scans[0].source, name=output.relative_to(self.folder)),
            output,
            derivation=derivation,
            required=True,
            scans=tuple(scans),
            placements=placements,
            reference=self.exam.scans[first.reference],
            is_unmoved=first.transform == self.placed[self.exam.scans[first.reference]].transform,
            digests={
                "stacks": [digests[self.exam.scans.index(scan)] for scan in movers],
                "registration": [
                    digests[index] for own in placements for index in self._chain(own)
                ],
            },
            facts={
                "contrast": contrast_name(scans),
                "after_agent": bool(movers[0].contrast.after_agent),
                "reference": reference.name,
                "is_reference": output == reference,
            },
        )

    def _chain(self, placement: Placement) -> Iterator[int]:
        """The scans by way of which one was registered, and last the reference."""
        yield placement.via
        if placement.via != placement.reference:
            yield from self._chain(self.placed[self.exam.scans[placement.via]])
