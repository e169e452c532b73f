"""What `exam` prints of each volume: what it is made of, and how."""

import numpy as np

from sparsr.batch.jobs import Job
from sparsr.batch.task import Outcome
from sparsr.cli.cohort import Teller, cost_in_words
from sparsr.cli.terminal import say, say_table
from sparsr.exams.jobs import VolumeJob
from sparsr.exams.scans import Scan
from sparsr.exams.survey import Placement
from sparsr.geometry.rigid import degrees, shift_of
from sparsr.report import wording

_LEAST_SHOWN = 0.05  # degrees or mm; less would be printed as 0.0
# Nobody asks an exam for a factor, so notes on how one was reached are only in the record.
_OF_FACTORS = ("restored at", "no axis is enlarged")


class ExamTeller(Teller):
    def tell(self, job: Job, outcome: Outcome, *, is_alone: bool) -> None:
        if not isinstance(job, VolumeJob) or outcome.status == "failed":
            say(f"{job.output if isinstance(job, VolumeJob) else job.source}  (failed)")
            return
        say(f"{job.output}  ({cost_in_words(outcome, is_alone)})  {_role(job, outcome.record)}")
        if outcome.status == "skipped":
            return
        rows = [
            [
                scan.name,
                f"{wording.by(scan.spacing)} mm",
                _timing(scan),
                _motion(own, job.reference),
            ]
            for scan, own in zip(job.scans, job.placements, strict=True)
        ]
        say_table(rows, indent=2)
        record = outcome.record
        facts = [("Grid", wording.grid(record, "output"))] if record["exam"]["is_reference"] else []
        facts += [("Note", note) for note in record["notes"] if not note.startswith(_OF_FACTORS)]
        say_table(facts + wording.warnings(record), indent=2)


def _role(job: VolumeJob, record: wording.Record) -> str:
    facts = record["exam"]
    count = len(job.scans) - sum(bool(own["left_out"]) for own in record.get("stacks", ()))
    if job.scans[0].is_mask:
        return f"a mask, moved with {facts['of']}"
    guide = record.get("guide") or {"used": True}
    parts = [
        "the reference" if facts["is_reference"] else "",
        f"fused from {count} stacks" if count > 1 else "",
        f"guided by {facts['reference']}" if facts["has_guide"] and guide["used"] else "",
        "" if guide["used"] else f"not guided: {guide['reason']}",
    ]
    return ", ".join(filter(None, parts)) or f"on the grid of {facts['reference']}"


def _timing(scan: Scan) -> str:
    contrast = scan.contrast
    times = {"TR": contrast.repetition, "TE": contrast.echo, "TI": contrast.inversion}
    stated = [f"{name} {1000 * time:.4g}" for name, time in times.items() if time]
    return " ".join([*stated, "ms"]) if stated else ""


def _motion(placement: Placement, reference: Scan) -> str:
    """How far a scan lay from the reference, beyond what their headers say."""
    transform = np.array(placement.transform)
    pose = {"degrees": degrees(transform), "shift": shift_of(transform, reference.centre)}
    return wording.motion(pose, "mm") if max(pose.values()) >= _LEAST_SHOWN else ""
