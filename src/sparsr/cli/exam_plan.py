"""What `exam` prints of each volume: what it is made of, and how."""

import numpy as np

from sparsr.batch.jobs import Job
from sparsr.batch.task import Outcome
from sparsr.cli.cohort import Teller, cost_in_words
from sparsr.cli.terminal import say, say_table
from sparsr.exams.jobs import VolumeJob
from sparsr.exams.scans import Scan
from sparsr.geometry.rigid import degrees, moved
from sparsr.report import wording


class ExamTeller(Teller):
    def tell(self, job: Job, outcome: Outcome, *, is_alone: bool) -> None:
        if not isinstance(job, VolumeJob) or outcome.status == "failed":
            say(f"{job.output if isinstance(job, VolumeJob) else job.source}  (failed)")
            return
        say(f"{job.output}  ({cost_in_words(outcome, is_alone)})  {_role(job, outcome.record)}")
        if outcome.status == "skipped":
            return
        rows = [
            [scan.name, f"{wording.by(scan.spacing)} mm", _timing(scan), motion]
            for scan, motion in zip(job.scans, _motions(job), strict=True)
        ]
        say_table(rows, indent=2)
        record = outcome.record
        facts = [("Grid", wording.grid(record, "output"))] * record["exam"]["is_reference"]
        facts += [("Note", note) for note in record["notes"]]
        say_table(facts + [("Warning", own) for own in record.get("warnings", ())], indent=2)


def _role(job: VolumeJob, record: wording.Record) -> str:
    facts, count = record["exam"], len(job.scans)
    if job.scans[0].is_mask:
        return f"a mask, moved with {facts['of']}"
    guide = record.get("guide") or {"used": True}
    parts = [
        "the reference" * facts["is_reference"],
        f"fused from {count} stacks" * (count > 1),
        f"guided by {facts['reference']}" * (facts["is_guided"] and guide["used"]),
        "" if guide["used"] else f"not guided: {guide['reason']}",
    ]
    return ", ".join(filter(None, parts)) or f"on the grid of {facts['reference']}"


def _timing(scan: Scan) -> str:
    contrast = scan.contrast
    times = {"TR": contrast.repetition, "TE": contrast.echo, "TI": contrast.inversion}
    stated = [f"{name} {1000 * time:.4g}" for name, time in times.items() if time]
    return " ".join([*stated, "ms"]) if stated else ""


def _motions(job: VolumeJob) -> list[str]:
    """How far each scan lay from the reference, beyond what their headers say."""
    centre, matrices = job.reference.centre, [np.array(own.transform) for own in job.placements]
    shifts = [np.linalg.norm(moved(matrix, centre) - centre) for matrix in matrices]
    poses = [{"degrees": degrees(own), "shift": s} for own, s in zip(matrices, shifts, strict=True)]
    return [wording.motion(pose, "mm") if any(pose.values()) else "" for pose in poses]
