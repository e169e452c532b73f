"""Putting a job's files in place, so that a run can be killed at any instant.

The files are written in a hidden folder. The receipt moves first and the result last, so a result
under its own name is always whole, and always has its sidecar and its receipt.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr._core.files import PARTIAL_PREFIX
from sparsr.batch import bids
from sparsr.batch.jobs import Job
from sparsr.batch.receipts import Receipt, digest, receipt_path
from sparsr.image import Image


class Output:
    """The place of a job's result, and what an earlier run left there.

    `request` is what the result depends on, or None if the job is not resumable.
    """

    def __init__(self, job: Job, request: dict[str, Any] | None, *, overwrite: bool) -> None:
        self._job, self._request, self._overwrite = job, request, overwrite
        self._earlier = Receipt.read(job.output) if request else None

    def finished_record(self) -> dict[str, Any] | None:
        """The record of the run that made this very result, if its files are all intact."""
        earlier, path = self._earlier, self._job.output
        if earlier and all(self._is_current(path.with_name(name)) for name in earlier.digests):
            return earlier.record
        return None

    def check(self, header: Image, shape: tuple[int, ...]) -> list[str]:
        """Raise if the result cannot go here; otherwise say what its format would lose."""
        lost = io.check_output(header, self._job.output, shape=shape, overwrite=True)
        self._check_free(self._job.output)
        return lost

    def write(self, image: Image, record: dict[str, Any]) -> None:
        output = self._job.output
        if output.is_dir():
            io.check_output(image, output, overwrite=True)  # it may have gained files since
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=_prefix(output), dir=output.parent) as name:
                self._publish(self._stage(Path(name), image, record), Path(name), record)
        except OSError as error:
            raise SparsrError(f"{output}: cannot write: {error.strerror or error}") from error

    def _stage(self, folder: Path, image: Image, record: dict[str, Any]) -> list[Path]:
        """Write the files, and list them with the result last."""
        job = self._job
        try:
            io.save(image, folder / job.output.name)
        except SparsrError as error:
            message = str(error).replace(str(folder / job.output.name), str(job.output))
            raise SparsrError(message) from error
        if job.sidecar is not None:
            (folder / job.sidecar_name).write_text(bids.sidecar_text(job.sidecar, record))
        return sorted(folder.iterdir(), key=lambda made: (made.name == job.output.name, made))

    def _publish(self, files: list[Path], folder: Path, record: dict[str, Any]) -> None:
        output = self._job.output
        for made in files:
            self._check_free(output.with_name(made.name))
        if self._request:
            receipt = Receipt(self._request, {made.name: digest(made) for made in files}, record)
            (folder / ".receipt").write_text(receipt.text())
            receipt_path(output).parent.mkdir(exist_ok=True)
            (folder / ".receipt").replace(receipt_path(output))
        if os.path.lexists(output) and (len(files) > 1 or files[0].is_dir()):
            output.replace(folder / ".replaced")  # never leave it beside another's companions
        for made in files:
            made.replace(output.with_name(made.name))

    def _is_current(self, path: Path) -> bool:
        earlier = self._earlier
        return bool(earlier and earlier.request == self._request and earlier.vouches_for(path))

    def _check_free(self, path: Path) -> None:
        is_empty = not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))
        if self._overwrite or is_empty or self._is_current(path):
            return
        state = "exists already"
        if self._earlier and self._request:
            state = "has changed since sparsr made it"
            if self._earlier.vouches_for(path):
                names = ", ".join(self._earlier.differences(self._request))
                state = f"was made with different settings or data ({names})"
        raise SparsrError(f"{path}: {state}; replace it with --overwrite")


def sweep(jobs: Iterable[Job]) -> None:
    """Remove what killed runs left of these jobs. Other runs may be at work in the same folders."""
    prefixes: dict[Path, set[str]] = {}
    for job in jobs:
        prefixes.setdefault(job.output.parent, set()).add(_prefix(job.output))
    for folder, own in prefixes.items():
        for partial in folder.glob(PARTIAL_PREFIX + "*"):
            if partial.name.rpartition("-")[0] + "-" in own:
                shutil.rmtree(partial, ignore_errors=True)


def _prefix(output: Path) -> str:
    return f"{PARTIAL_PREFIX}{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:16]}-"
