"""One job from start to end, in this process or on a worker."""

import errno
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparsr import api, io
from sparsr._core.errors import NothingToRestore, SparsrError, describe_error
from sparsr._core.files import claimed
from sparsr._core.keeping import keeping
from sparsr._core.threads import using_threads
from sparsr.batch import showing
from sparsr.batch.costs import job_cost
from sparsr.batch.jobs import Job
from sparsr.batch.outputs import Output, uncertainty_path
from sparsr.batch.receipts import request_for
from sparsr.image import Image
from sparsr.io.base import blank
from sparsr.io.dicom import DICOM_SUFFIXES
from sparsr.pipeline.record import UNCERTAINTY
from sparsr.pipeline.uncertainty import described

_OLD_MAP = "the error map beside it is an earlier result's, and out of date"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `skipped` means that its result was there already.

    Attributes:
        error: Why it failed, or was passed over.
        seconds: The time taken or, for a job that is only `planned`, expected.
        memory: The peak bytes that a planned job is expected to take.
        is_fatal: The cause, such as a full disk, would fail every other job too.
    """

    status: Literal["done", "skipped", "planned", "passed over", "failed", "waiting"]
    record: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    seconds: float = 0.0
    memory: int | None = None
    is_fatal: bool = False


@dataclass(frozen=True)
class Task:
    """What to do with each job.

    Attributes:
        previews: Whether the user asked for a report.
        report: The page that each job gets a row in, as `with_report` settles it.
    """

    options: api.Options
    overwrite: bool = False
    dry_run: bool = False
    previews: bool = False
    report: Path | None = None
    uncertainty: bool = False

    def __call__(self, job: Job) -> Outcome:
        """No input, however bad, raises: it must not stop the rest."""
        try:
            with keeping():
                start, outcome = time.perf_counter(), self._suited_to(job)._perform(job)
            is_done = outcome.status == "done"
            return replace(outcome, seconds=time.perf_counter() - start) if is_done else outcome
        except Exception as error:
            if isinstance(error, NothingToRestore) and not job.required:
                return Outcome("passed over", error=str(error))
            return self._failure(job, error)

    def _failure(self, job: Job, error: Exception) -> Outcome:
        """A task with several inputs overrides this, to blame none of them by default."""
        return failure(job, error)

    def _suited_to(self, job: Job) -> Task:
        """DICOM places each slice on its own, so there a tilted gantry's need not be resliced."""
        is_dicom = io.split_name(job.output)[1].lower() in ("", *DICOM_SUFFIXES)
        return replace(self, options=replace(self.options, keep_tilt=is_dicom))

    def _perform(self, job: Job) -> Outcome:
        if job.problem:
            raise SparsrError(job.problem)
        header, estimate = self._estimate(job)
        maps = self.uncertainty and not estimate.why_no_uncertainty
        planned = as_result(header, job, estimate.record)
        lost = io.check_output(planned, job.output, shape=estimate.shape, overwrite=True)
        lost += _check_uncertainty(job, planned, estimate) if self.uncertainty else []
        cost = job_cost(header, estimate, job.output, self.options.memory_limit, maps)
        request = self._request(job, header) if job.resumable else None
        with nullcontext() if self.dry_run else claimed(job.output):
            output = Output(job.output, request, overwrite=self.overwrite)
            if record := output.finished_record(uncertainty=maps):
                self._preview_from_files(job, record)
                return Outcome("skipped", record)
            if not self._only_reports(job):
                for path in [*job.files, uncertainty_path(job.output)] if maps else job.files:
                    output.check_free(path)
            if self.dry_run:
                notes = [*header.notes, *estimate.record.get("notes", ()), *lost]
                record = estimate.record | {"notes": notes}
                return Outcome("planned", record, seconds=cost.seconds, memory=cost.memory)
            return replace(self, uncertainty=maps)._restore(job, output, lost)

    def _estimate(self, job: Job) -> tuple[Image, api.Estimate]:
        """The input's header, and what follows from that."""
        header = job.source.inspect(labels=self.options.labels)
        return header, api.estimate(header, self.options, uncertainty=self.uncertainty)

    def _request(self, job: Job, header: Image) -> dict[str, Any]:
        """All that the result depends on, for its receipt."""
        return request_for(job, header, self.options)

    def _result(self, job: Job) -> tuple[Image, api.Result]:
        """The input and its result. Fusion overrides this, and shares all the rest."""
        image = job.source.load(labels=self.options.labels)
        return image, api.restore(image, self.options, uncertainty=self.uncertainty)

    def _restore(self, job: Job, output: Output, lost: list[str]) -> Outcome:
        image, result = self._result(job)
        record = {name: value for name, value in result.record.items() if name != "seconds"}
        record["notes"] = [*image.notes, *record["notes"], *lost]
        errors = result.uncertainty and as_result(result.uncertainty, job, record | UNCERTAINTY)
        made = as_result(result.image, job, record)
        is_there = self._only_reports(job) and showing.is_written(made, job.output)
        if is_there and errors:
            is_there = showing.is_written(errors, uncertainty_path(job.output))
        if not is_there:
            if not errors and output.leaves_an_old_map():
                record["notes"].append(_OLD_MAP)
            output.write(made, record, errors)
        self._preview(job, image, result.image, record, result.uncertainty)
        return Outcome("skipped" if is_there else "done", record)

    def _only_reports(self, job: Job) -> bool:
        """A single result has no receipt, so for a later report it is made again and compared."""
        return self.previews and not (job.resumable or self.overwrite) and job.output.exists()

    def _preview_from_files(self, job: Job, record: dict[str, Any]) -> None:
        """Give a result of an earlier run its row in the report, if there is to be one."""
        if self.report is None or showing.is_shown(self.report, job, record):
            return
        before = job.source.load(labels=self.options.labels)
        saved = io.load(job.output, labels=self.options.labels or before.meaning == "labels")
        after, errors = showing.as_restored(saved, before, record), None
        if has_map := "uncertainty_rms" in record:
            saved = io.load(uncertainty_path(job.output), labels=False)
            errors = showing.as_restored(saved, before, record)
        if after is None:
            again = api.restore(before, self.options, uncertainty=has_map)
            after, errors = again.image, again.uncertainty
        self._preview(job, before, after, record, errors)

    def _preview(
        self,
        job: Job,
        before: Image,
        after: Image,
        record: dict[str, Any],
        uncertainty: Image | None = None,
        reference: Image | None = None,
    ) -> None:
        """Give a result its row in the report, if there is to be one."""
        if self.report is not None:
            with using_threads(self.options.threads):
                showing.show(self.report, job, before, after, record, uncertainty, reference)


def _check_uncertainty(job: Job, planned: Image, estimate: api.Estimate) -> list[str]:
    """Raise if the error map cannot be written. In a cohort, an image that has none gets a note."""
    if not (reason := estimate.why_no_uncertainty):
        errors = described(planned, blank(planned.shape, np.float32))
        io.check_output(errors, uncertainty_path(job.output), shape=estimate.shape, overwrite=True)
    elif job.required:
        raise SparsrError(f"{reason}; leave out --uncertainty")
    return [f"no uncertainty was written: {reason}"] if reason else []


def as_result(image: Image, job: Job, record: dict[str, Any]) -> Image:
    """The image with what its sidecar is to say."""
    return replace(
        image, metadata=image.metadata | {"record": record, "derivation": job.derivation}
    )


def failure(job: Job, error: BaseException) -> Outcome:
    """The outcome of an error, as one line that names the file."""
    message = describe_error(error)
    if not message.startswith((f"{job.source.path}", f"{job.output.parent / job.output.name}:")):
        message = f"{job.source}: {message}"
    return Outcome("failed", error=message, is_fatal=_is_full_disk(error))


def _is_full_disk(error: BaseException | None) -> bool:
    if error is None:
        return False
    return getattr(error, "errno", None) in _FULL or _is_full_disk(error.__cause__)
