"""One job from start to end, in this process or on a worker."""

import errno
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from sparsr import api, io
from sparsr._core.errors import NothingToRestore, SparsrError, describe_error
from sparsr._core.files import claimed
from sparsr.batch.costs import job_cost
from sparsr.batch.jobs import Job
from sparsr.batch.outputs import Output
from sparsr.batch.receipts import request_for
from sparsr.image import Image
from sparsr.io.dicom import DICOM_SUFFIXES

if TYPE_CHECKING:
    from sparsr.report.preview import Preview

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
    preview: "Preview | None" = None
    is_fatal: bool = False


@dataclass(frozen=True)
class Task:
    """What to do with each job. `previews` is the number of inputs in the report, or 0 for none."""

    options: api.Options
    overwrite: bool = False
    dry_run: bool = False
    previews: int = 0

    def __call__(self, job: Job) -> Outcome:
        """No input, however bad, raises: it must not stop the rest."""
        try:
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

    def _suited_to(self, job: Job) -> "Task":
        """DICOM places each slice on its own, so there a tilted gantry's need not be resliced."""
        is_dicom = io.split_name(job.output)[1].lower() in ("", *DICOM_SUFFIXES)
        return replace(self, options=replace(self.options, keep_tilt=is_dicom))

    def _perform(self, job: Job) -> Outcome:
        if job.problem:
            raise SparsrError(job.problem)
        header = job.source.inspect(labels=self.options.labels)
        estimate = api.estimate(header, self.options)
        planned = as_result(header, job, estimate.record)
        lost = io.check_output(planned, job.output, shape=estimate.shape, overwrite=True)
        cost = job_cost(header, estimate, job.output, self.options.memory_limit)
        request = request_for(job, header, self.options) if job.resumable else None
        with nullcontext() if self.dry_run else claimed(job.output):
            output = Output(job.output, request, overwrite=self.overwrite)
            if record := output.finished_record():
                pictures = self._preview_from_files(job, record) if self.previews else None
                return Outcome("skipped", record, preview=pictures)
            output.check_free(job.output)
            if self.dry_run:
                record = estimate.record | {"notes": [*header.notes, *lost]}
                return Outcome("planned", record, seconds=cost.seconds, memory=cost.memory)
            return self._restore(job, output, lost)

    def _result(self, job: Job) -> tuple[Image, api.Result]:
        """The input and its result. Fusion overrides this, and shares all the rest."""
        image = job.source.load(labels=self.options.labels)
        return image, api.restore(image, self.options)

    def _restore(self, job: Job, output: Output, lost: list[str]) -> Outcome:
        image, result = self._result(job)
        record = {name: value for name, value in result.record.items() if name != "seconds"}
        record["notes"] = [*image.notes, *record["notes"], *lost]
        output.write(as_result(result.image, job, record), record)
        pictures = self._preview(image, result.image, record) if self.previews else None
        return Outcome("done", record, preview=pictures)

    def _preview_from_files(self, job: Job, record: dict[str, Any]) -> "Preview":
        before = job.source.load(labels=self.options.labels)
        after = io.load(job.output, labels=self.options.labels or before.meaning == "labels")
        if (after.axes, [*after.shape]) != (before.axes, record["output_shape"]):
            after = api.restore(before, self.options).image  # its format has laid it out anew
        return self._preview(before, after, record)

    def _preview(self, before: Image, after: Image, record: dict[str, Any]) -> "Preview":
        from sparsr.report.preview import preview, preview_on_its_grid

        if record.get("resliced"):
            return preview_on_its_grid(before, after, record, self.previews)
        return preview(before, after.pixels, record["factors"], self.previews)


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
