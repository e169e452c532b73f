"""Giving a finished job its row in the report. This runs where the job does, on a worker too."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr._core.files import PARTIAL_PREFIX
from sparsr.batch.jobs import Job
from sparsr.batch.receipts import digest
from sparsr.geometry.axes import spatial_shape, stacked
from sparsr.geometry.grid import scaled_grid
from sparsr.image import Image
from sparsr.io.dicom import files_in
from sparsr.pipeline.factors import covering_its_slices
from sparsr.report.entry import Entry
from sparsr.report.store import Store
lazy from sparsr.report.findings import findings
lazy from sparsr.report.scene.building import Subject, write_scene

OTHER_STACKS = "other_stacks"  # in the metadata of a fusion's first stack


def show(
    report: Path,
    job: Job,
    before: Image,
    after: Image,
    record: dict[str, Any],
    uncertainty: Image | None,
    reference: Image | None,
) -> None:
    others = before.metadata.get(OTHER_STACKS, ())
    subject = Subject(before, after, record, uncertainty, others, reference)
    name = job.source.shown_name
    found = findings(subject, name)
    entry = Entry(
        name, output_name(report, job), record, found, digest(job.output), file_state(job.output)
    )
    with Store(report).replacing(entry) as parts:
        write_scene(subject, parts)


def as_restored(saved: Image, before: Image, record: dict[str, Any]) -> Image | None:
    """A result from its file, in its input's world. None if its format has laid it out anew."""
    has_same_members = stacked(saved).shape[:-4] == stacked(before).shape[:-4]
    if saved.kind == before.kind == "scan" and saved.unit == before.unit and has_same_members:
        return saved
    if record["resliced"] or (saved.axes, [*saved.shape]) != (before.axes, record["output_shape"]):
        return None
    grid = scaled_grid(spatial_shape(before), record["factors"])
    return grid.holding(covering_its_slices(before), saved.pixels)


def is_shown(report: Path, job: Job, record: dict[str, Any]) -> bool:
    """Whether an earlier run has left the row of this very result, with all its parts."""
    entry = Store(report).entry(output_name(report, job))
    return bool(entry and entry.record == record and is_current(entry, job.output))


def is_current(entry: Entry, result: Path) -> bool:
    """Whether the file is still the one that the row shows."""
    if not (entry.digest and result.exists()):
        return False
    return entry.file_state == file_state(result) or entry.digest == digest(result)


def is_written(image: Image, path: Path) -> bool:
    """Whether the file holds the very pixels, on the very grid, that writing `image` would give."""
    try:
        old = io.load(path)
    except SparsrError:
        return False
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as folder:
        io.save(image, fresh := Path(folder) / path.name)
        new = io.load(fresh)
    is_placed_alike = np.allclose(new.affine, old.affine, atol=1e-4)
    return is_placed_alike and np.array_equal(new.pixels, old.pixels, equal_nan=True)


def output_name(report: Path, job: Job) -> str:
    return Path(os.path.relpath(job.output, report.parent)).as_posix()


def file_state(path: Path) -> list[int]:
    states = [file.stat() for file in (files_in(path) if path.is_dir() else [path])]
    return [sum(own.st_size for own in states), max((own.st_mtime_ns for own in states), default=0)]
