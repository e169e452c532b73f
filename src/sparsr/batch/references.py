"""The scans that a run reads besides its inputs: those of `--like`, `--align-by` and `--guide`."""

import os
from pathlib import Path

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr.api import Options
from sparsr.batch.jobs import Batch


def references(options: Options) -> dict[str, Path]:
    """Their paths, by the name of the option."""
    given = {"like": options.like, "align": options.align, "guide": options.guide}
    if "" in given.values():  # as an unset shell variable gives; it would mean this folder
        raise SparsrError("--like, --align-by or --guide is empty")
    return {name: Path(path) for name, path in given.items() if isinstance(path, str | Path)}


def files_of(path: Path) -> list[Path]:
    if path.is_dir() and len(listed := io.list_series(path)) > 1:
        raise SparsrError(
            f"{path}: holds {len(listed)} series, and a reference, guide or mask must be one: "
            "name its own folder, or a file"
        )
    return sorted(io.source_files(io.inspect(path)))


def check_references(batch: Batch, options: Options) -> None:
    """Raise once, before any job, if one is unreadable or would be overwritten."""
    outputs = {os.path.realpath(job.output) for job in batch.jobs}
    for path in references(options).values():
        if not outputs.isdisjoint(map(os.path.realpath, [path, *files_of(path)])):
            raise SparsrError(
                f"{path} is a reference, which is never overwritten; choose another -o"
            )
