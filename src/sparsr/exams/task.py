"""Making one of an exam's volumes or masks, in this process or on a worker."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from sparsr import api
from sparsr._core.types import Array
from sparsr.batch.fusing import fused
from sparsr.batch.jobs import Job
from sparsr.batch.outputs import Output
from sparsr.batch.receipts import Receipt
from sparsr.batch.task import Outcome, Task
from sparsr.exams.grid import common_grid, in_mm, registration
from sparsr.exams.jobs import VolumeJob
from sparsr.geometry.axes import THICK
from sparsr.image import Image
from sparsr.io import transforms

_FUSING = 2.0  # a fusion takes about this many times as long as restoring its stacks
_GUIDED_STACKS = 2  # of a fusion, as a third would add little
_FUSION_COPIES = 4  # of the result, beside a restoration of each stack
_LEAST_KEPT = 0.5  # of a scan's field of view, below which the user is told that it is cropped


@dataclass(frozen=True, kw_only=True)
class ExamTask(Task):
    """`guides` says whether a sharp reference guides the thick scans."""

    guides: bool = True

    def _request(self, job: Job, header: Image) -> dict[str, Any]:
        assert isinstance(job, VolumeJob)
        return super()._request(job, header) | job.digests | {"guide": self._is_guided(job)}

    def _restore(self, job: Job, output: Output, lost: list[str]) -> Outcome:
        earlier, outcome = Receipt.read(job.output), super()._restore(job, output, lost)
        if earlier:
            _remove_stale_transforms(job, earlier)
        return outcome

    def _is_guided(self, job: VolumeJob) -> bool:
        guide = job.reference
        can_guide = self.guides and guide.is_sharp and guide.is_anatomical
        is_thicker = all(own.spacing.max() > THICK * guide.resolution for own in job.scans)
        return can_guide and is_thicker and job.scans[0].is_stack and not job.scans[0].is_mask

    def _options(self, job: VolumeJob, header: Image, *, pixels: bool) -> api.Options:
        """What brings the first scan onto the grid in one step. `pixels` reads the guide's too."""
        read = job.reference.source.load if pixels else job.reference.source.inspect
        guide = read(labels=False) if self._is_guided(job) else None
        align = False if job.is_unmoved else registration(job.placements[0], header)
        grid = common_grid(job.reference, self.options.spacing)
        return replace(self.options, spacing=None, like=grid, align=align, guide=guide)

    def _estimate(self, job: Job) -> tuple[Image, api.Estimate]:
        assert isinstance(job, VolumeJob)
        header = job.source.inspect(labels=job.scans[0].is_mask)
        found = self._cost(job, header)
        return header, replace(found, record=self._completed(job, found.record | {"notes": []}))

    def _cost(self, job: VolumeJob, header: Image) -> api.Estimate:
        options = self._options(job, header, pixels=False)
        alone, count = api.estimate(header, options), len(job.scans)
        if count == 1:
            return alone
        unguided = api.estimate(header, replace(options, guide=None)).seconds
        seconds = _FUSING * count * unguided + _GUIDED_STACKS * (alone.seconds - unguided)
        held = 4 * math.prod(alone.shape) * (count + _FUSION_COPIES)
        return replace(alone, seconds=seconds, memory=alone.memory + held)

    def _result(self, job: Job) -> tuple[Image, api.Result]:
        assert isinstance(job, VolumeJob)
        images = [scan.source.load(labels=scan.is_mask) for scan in job.scans]
        options = self._options(job, images[0], pixels=True)
        if len(images) == 1:
            first, found = images[0], api.restore(images[0], options)
        else:
            first, found = fused(images, [scan.name for scan in job.scans], options)
        added = {"notes": first.notes, "transforms": _transforms(job, found.record, first)}
        image = replace(found.image, metadata=found.image.metadata | added)
        return first, replace(found, image=image, record=self._completed(job, found.record))

    def _preview(
        self,
        job: Job,
        before: Image,
        after: Image,
        record: dict[str, Any],
        uncertainty: Image | None = None,
        reference: Image | None = None,
    ) -> None:
        """Each row has the reference as a layer, by which the eye can check the alignment."""
        if self.report and isinstance(job, VolumeJob) and not job.facts["is_reference"]:
            reference = job.reference.source.load(labels=False)
        super()._preview(job, before, after, record, uncertainty, reference)

    def _completed(self, job: VolumeJob, record: dict[str, Any]) -> dict[str, Any]:
        """With the exam's own facts. They number the scans, as files are named after patients."""
        scans = [
            {"series": scan.source.key or (scan.number and f"{scan.number:.0f}"), "transform": file}
            for scan, file in zip_longest(job.scans, job.transforms)
        ]
        facts = job.facts | {"has_guide": self._is_guided(job), "scans": scans}
        return record | {"exam": facts, "notes": [*record["notes"], *self._losses(job, record)]}

    def _losses(self, job: VolumeJob, record: dict[str, Any]) -> Iterator[str]:
        """What of a scan the exam's grid has no room for."""
        scan = job.scans[0]
        if job.reference.field_of_view < _LEAST_KEPT * scan.field_of_view:
            yield "the reference's field of view crops over half of this one's"
        is_finer = THICK * min(record["input_spacing"]) < min(record["output_spacing"])
        if is_finer and not scan.is_mask and self.options.spacing is None:
            pixel = f"{scan.spacing.min():.2g}"
            yield f"its pixels of {pixel} mm are finer than the grid; --spacing {pixel} keeps them"


def _transforms(job: VolumeJob, record: dict[str, Any], first: Image) -> dict[str, Array]:
    """A fusion registers its stacks anew, so theirs are by the poses that it used."""
    found, start = job.transforms, np.array(job.placements[0].transform)
    for name, stack in zip(job.transforms, record.get("stacks", ()), strict=False):
        if not stack["left_out"]:
            found[name] = in_mm(stack["pose"], first) @ start
    return found


def _remove_stale_transforms(job: Job, earlier: Receipt) -> None:
    """A volume that is made again may have fewer stacks than it had."""
    for file in map(job.output.with_name, earlier.digests):
        is_stale = file.suffix == transforms.SUFFIX and file not in job.files
        if is_stale and earlier.vouches_for(file):
            file.unlink()
