"""Naming each input's result, and finding clashes before any work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr._core.files import check_writable, fitting_name
from sparsr.batch import bids
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.outputs import UNCERTAINTY_MARK, uncertainty_path
from sparsr.batch.receipts import receipt_path
from sparsr.batch.sources import Source, find_sources, is_pattern
from sparsr.io.dicom import choices, files_in
from sparsr.report.store import Store

MARK = "_sr"
_MAPS = f"*{UNCERTAINTY_MARK}.*"  # BIDS has no name for an error map
REPORT = "sparsr-report.html"


@dataclass(frozen=True)
class Selection:
    """Which images of the inputs to take, and the suffix for their results if not their own."""

    series: str | None = None
    participants: Sequence[str] = ()
    labels: bool | None = None
    suffix: str | None = None
    uncertainty: bool = False


def make_batch(inputs: Sequence[str], output: str | None, selection: Selection) -> Batch:
    """`output` is a file for one input, a folder for several, or None for beside each input."""
    check_not_empty(inputs, output)
    if selection.suffix and io.split_name(selection.suffix)[1] != selection.suffix:
        raise SparsrError(
            f"sparsr writes no {selection.suffix} files; choose such as png, tif, nii.gz or dcm"
        )
    if root := dataset_among(inputs, selection.participants):
        batch = _derivative(root, output, selection)
    else:
        batch = _mirror(inputs, output, selection)
    maps = [replace(job, output=uncertainty_path(job.output)) for job in batch.jobs]
    _check_clashes(batch.jobs + maps if selection.uncertainty else batch.jobs)
    for folder in {job.output.parent for job in batch.jobs}:
        check_writable(folder)
    return batch


def check_not_empty(inputs: Sequence[str], output: str | None) -> None:
    if "" in (*inputs, output):  # as an unset shell variable gives; it would mean this folder
        raise SparsrError("an input or -o is empty")


def dataset_among(inputs: Sequence[str], participants: Sequence[str]) -> Path | None:
    """The BIDS data set, if that is the input."""
    if any(bids.is_dataset(Path(given)) for given in inputs):
        if len(inputs) > 1:
            hint = "; put commas between labels, as in 01,02" if participants else ""
            raise SparsrError(f"a BIDS data set must be the only input of its run{hint}")
        return Path(inputs[0])
    if participants:
        raise SparsrError(f"--participant-label needs a BIDS folder, with a {bids.DESCRIPTION}")
    return None


def _derivative(root: Path, output: str | None, selection: Selection) -> Batch:
    if selection.suffix not in (None, *bids.SUFFIXES):
        raise SparsrError(f"a BIDS derivative holds {' or '.join(bids.SUFFIXES)} files")
    folder = root / "derivatives" / "sparsr" if output is None else Path(output)
    found = bids.find_scans(root, selection.participants, labels=selection.labels)
    jobs = [bids.job_for(source, folder, selection.suffix) for source in found.sources]
    documents = {
        folder / bids.DESCRIPTION: bids.description(root, folder),
        folder / ".bidsignore": f"{REPORT}\n{Store(folder / REPORT).folder.name}/\n{_MAPS}\n",
    }
    return Batch(jobs, folder / REPORT, found.passed_over, documents)


def _mirror(inputs: Sequence[str], output: str | None, selection: Selection) -> Batch:
    folder = None if output is None else Path(output)
    found = find_sources(inputs, series=selection.series, outside=folder)
    results = _earlier_results(found.sources, selection)
    found.sources = [source for source in found.sources if source.path not in results]
    if folder is not None:  # otherwise they are this run's own
        found.passed_over |= dict.fromkeys(sorted(results), "the result of an input beside it")
    first, count = found.sources[0], len(found.sources)
    if output is not None and _names_a_file(output, inputs, found.sources, selection):
        if count > 1:
            listed = [one.series for one in found.sources if isinstance(one.series, io.Series)]
            several = f"; pick one with --series: {choices(listed)}" if listed else ""
            raise SparsrError(f"{output}: -o names a folder for {count} images{several}")
        return single(first, Path(output), found.passed_over)
    jobs = _unnested([Job(own, _result_path(own, folder, selection)) for own in found.sources])
    if count == 1 and first.path == Path(inputs[0]):
        if folder is None:
            return single(first, jobs[0].output, found.passed_over)
        jobs = [replace(jobs[0], required=True)]
    if folder is None and count == len(inputs) == 2 and not os.path.lexists(jobs[1].source.path):
        jobs[1] = replace(jobs[1], problem="no such file; to name the result, put -o before it")
    folder = folder or _shared_folder([job.output for job in jobs])
    return Batch(jobs, folder / REPORT, found.passed_over)


def single(source: Source, output: Path, passed_over: dict[Path, str]) -> Batch:
    if output.is_symlink() and output.is_dir():
        output = output.resolve()  # a new series belongs where the link points
    report = fitting_name(output.with_name(io.split_name(output)[0]), "-report.html")
    return Batch([Job(source, output, resumable=False, required=True)], report, passed_over)


def _names_a_file(
    output: str, inputs: Sequence[str], sources: list[Source], selection: Selection
) -> bool:
    """Whether `-o` is the result itself.

    For one DICOM series, a bare name is its new series, unless that folder holds other things.
    """
    path, suffix = Path(output), io.split_name(output)[1]
    is_lone = len(sources) == 1 and not is_pattern(inputs[0]) and sources[0].path == Path(inputs[0])
    is_dicom = is_lone and (sources[0].is_folder or io.is_dicom(sources[0].path))
    if is_dicom and not path.suffix and selection.suffix in (None, ".dcm") and path.name:
        return not path.is_dir() or all(map(io.is_dicom, files_in(path)))
    if output.endswith(("/", os.sep)) or (path.is_dir() and not suffix):
        return False
    if suffix and selection.suffix not in (None, suffix.lower()):
        raise SparsrError(f"{output}: its suffix is not that of --format; leave one out")
    return bool(suffix) or (is_lone and path.suffix[1:].isalpha())


def _result_path(source: Source, folder: Path | None, selection: Selection) -> Path:
    stem = io.split_name(source.name)[0]
    suffix = selection.suffix or io.output_suffix(source.path, labels=selection.labels)
    if source.is_folder and suffix == ".dcm":
        suffix = ""
    if folder is not None:
        return folder / source.name.with_name(stem + suffix)
    beside = source.path.resolve() if source.path.name in ("", "..") else source.path
    return beside.with_name(stem + MARK + suffix)


def _shared_folder(paths: list[Path]) -> Path:
    """The deepest folder that holds all the paths, or else the first one's."""
    first = paths[0]
    shared = (up for up in first.parents if all(path.is_relative_to(up) for path in paths))
    return next((up for up in shared if up.name or not up.anchor), first.parent)


def _earlier_results(sources: list[Source], selection: Selection) -> set[Path]:
    """The paths of those that an earlier run made of the others and left beside them."""

    def without_suffix(path: Path) -> Path:
        return path.parent / io.split_name(path)[0]

    stems = {without_suffix(_result_path(source, None, selection)) for source in sources}

    def is_result(path: Path) -> bool:
        stem, suffix = io.split_name(path)
        result = path.parent / (stem.removesuffix(UNCERTAINTY_MARK) + suffix)
        return without_suffix(result) in stems and receipt_path(result).exists()

    return {source.path for source in sources if is_result(source.path)}


def _unnested(jobs: list[Job]) -> list[Job]:
    """A new DICOM series needs a folder to itself, so it gives way to one that holds results."""
    folders = {folder for job in jobs for folder in job.output.parents}
    return [
        replace(job, output=job.output.with_name(f"{job.output.name}_series-{job.source.key}"))
        if job.output in folders and job.source.is_folder
        else job
        for job in jobs
    ]


def _check_clashes(jobs: list[Job]) -> None:
    """Names that differ only in case clash too, as they would on a Mac or a Windows share."""
    inputs = {os.path.realpath(job.source.path) for job in jobs}
    writers: dict[str, Job] = {}
    clashes = []
    for job in jobs:
        target = os.path.realpath(job.output)
        if target in inputs:
            raise SparsrError(
                f"{job.output} is an input, which is never overwritten, but is also the name for "
                f"the result of {job.source}; move it, or choose another -o"
            )
        if (other := writers.setdefault(target.casefold(), job)) is not job:
            clashes.append(f"{other.source} and {job.source} would both become {job.output}")
    if clashes:
        more = f" (and {len(clashes) - 1} more clashes)" if len(clashes) > 1 else ""
        raise SparsrError(
            f"{clashes[0]}{more}; rename one, or give their folder or a quoted pattern, "
            "whose tree is mirrored"
        )
