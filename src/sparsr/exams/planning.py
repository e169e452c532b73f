"""From a run's inputs to its jobs: finding scans, sorting them into exams, and surveying each."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sparsr._core.errors import SparsrError
from sparsr._core.files import check_writable
from sparsr.batch import bids
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.planning import REPORT, check_not_empty, dataset_among
from sparsr.batch.receipts import Receipt
from sparsr.batch.sources import Found, find_sources, separated
from sparsr.batch.task import Task
from sparsr.exams.jobs import FailedJob, Layout, VolumeJob
from sparsr.exams.masks import owner_of
from sparsr.exams.naming import SUFFIX
from sparsr.exams.scans import Scan
from sparsr.exams.sifting import OWN_RESULT, Sifted, sift
from sparsr.exams.studies import Exam, exams_among
from sparsr.exams.surveying import Surveyor, surveys_of
from sparsr.io import split_name, transforms

LEFT_OVER = "an earlier run's result, which this run does not make; it may lie on another grid"


def exam_batch(
    inputs: Sequence[str],
    output: str,
    task: Task,
    series: Sequence[str | int] | str,
    participants: Sequence[str] | str,
    scheduler: str | None,
) -> Batch:
    """Every exam is registered here, as that settles which volumes it has."""
    check_not_empty(inputs, output)
    if split_name(output)[1]:
        raise SparsrError(f"{output}: -o names a folder, as an exam has several results")
    keys, participants = separated(series), separated(participants)
    folder, root = Path(output), dataset_among(inputs, participants)
    surveyor = Surveyor(folder, task.dry_run, task.options.threads)
    documents = _documents(root, folder) if root else {}
    check_writable(folder)
    found, named = _find(inputs, root, folder, keys, participants), {*map(Path, inputs)}
    sifted = sift(found.sources, named)
    exams = exams_among([s for s in sifted.scans if not s.is_mask], named, is_bids=bool(root))
    _check_any(exams, sifted, inputs)
    owners = _owners(sifted, exams)
    jobs: list[Job] = []
    for exam, survey in zip(exams, surveys_of(exams, surveyor, scheduler), strict=True):
        masks = {mask: scan for mask, scan in owners.items() if scan in exam.scans}
        layout = Layout(exam, survey, masks, folder, bool(root))
        jobs += layout.jobs()
        sifted.passed_over |= layout.spares()
    _check_inputs_are_safe(jobs, sifted)
    jobs += [FailedJob.of(source, folder, why) for source, why in sifted.unreadable.items()]
    passed_over = {Path(str(source)): why for source, why in sifted.passed_over.items()}
    outputs = {os.path.realpath(job.output) for job in jobs}
    passed_over = {p: why for p, why in passed_over.items() if os.path.realpath(p) not in outputs}
    left_over = _left_over(jobs)
    return Batch(jobs, folder / REPORT, left_over | passed_over | found.passed_over, documents)


def _documents(root: Path, folder: Path) -> dict[Path, str]:
    ignored = f"{Path(REPORT).stem}*\n*{transforms.SUFFIX}\n"
    return {
        folder / bids.DESCRIPTION: bids.description(root, folder),
        folder / ".bidsignore": ignored,
    }


def _find(
    inputs: Sequence[str],
    root: Path | None,
    folder: Path,
    series: Sequence[str],
    participants: Sequence[str],
) -> Found:
    if root is None:
        return _with_series(find_sources(inputs, outside=folder), series)
    found = _with_series(bids.find_scans(root, participants, labels=None), series)
    masks = bids.find_derived_masks(root, {source.name.parts[0] for source in found.sources})
    others = [mask for mask in masks if not mask.path.resolve().is_relative_to(folder.resolve())]
    return replace(found, sources=found.sources + others)


def _with_series(found: Found, keys: Sequence[str]) -> Found:
    """Of DICOM, only these series if any are named. `5` stands for `5-1` and `5-2` too."""
    found.check_has(keys, numbers=True)

    def is_wanted(key: str | None) -> bool:
        return not (keys and key) or key in keys or key.partition("-")[0] in keys

    return replace(found, sources=[source for source in found.sources if is_wanted(source.key)])


def _check_any(exams: Sequence[Exam], sifted: Sifted, inputs: Sequence[str]) -> None:
    if not exams and not sifted.unreadable:
        reasons = [*sifted.passed_over.values(), *("a mask" for _ in sifted.scans)]
        found = "; ".join(dict.fromkeys(reasons))
        raise SparsrError(f"{', '.join(inputs)}: no scan to make a volume of, but only: {found}")


def _owners(sifted: Sifted, exams: Sequence[Exam]) -> dict[Scan, Scan]:
    """The scan of each mask. Masks that have none join the images that are passed over."""
    found = {mask: owner_of(mask, exams) for mask in sifted.scans if mask.is_mask}
    sifted.passed_over |= {mask.source: why for mask, why in found.items() if isinstance(why, str)}
    return {mask: scan for mask, scan in found.items() if isinstance(scan, Scan)}


def _check_inputs_are_safe(jobs: Sequence[Job], sifted: Sifted) -> None:
    sources = [*(scan.source for scan in sifted.scans), *sifted.unreadable]
    sources += [source for source, why in sifted.passed_over.items() if why != OWN_RESULT]
    inputs = {os.path.realpath(source.path) for source in sources}
    for job in jobs:
        if isinstance(job, VolumeJob) and os.path.realpath(job.output) in inputs:
            raise SparsrError(
                f"{job.output} is an input, which is never overwritten; choose another -o"
            )


def _left_over(jobs: Sequence[Job]) -> dict[Path, str]:
    """Such results are kept, but must not pass for part of the exam as it now is."""
    outputs = {job.output for job in jobs if isinstance(job, VolumeJob)}
    beside = {
        file for folder in {own.parent for own in outputs} for file in folder.glob(f"*{SUFFIX}")
    }
    receipts = {path: Receipt.read(path) for path in sorted(beside - outputs)}
    return {path: LEFT_OVER for path, own in receipts.items() if own and "exam" in own.record}
