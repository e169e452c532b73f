"""Surveying many exams, here or on a cluster, and keeping each survey for the next run."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from sparsr import __version__
from sparsr._core.errors import describe_error
from sparsr._core.files import atomic_path
from sparsr._core.keeping import keeping
from sparsr._core.progress import track
from sparsr._core.threads import using_threads
from sparsr.batch.receipts import digest, receipt_path
from sparsr.exams.scans import Scan
from sparsr.exams.studies import Exam
from sparsr.exams.survey import Placement, survey
lazy from sparsr.batch.cluster import KILLED, spread

MOST_SCANS = 100  # scans that match no other are all tried against one another


@dataclass(frozen=True)
class Survey:
    """By each scan's place in the exam: the digest of its files, and its placement or problem."""

    digests: list[str]
    placements: dict[int, Placement | str]

    @classmethod
    def failed(cls, exam: Exam, problem: str) -> Survey:
        return cls([], dict.fromkeys(range(len(exam.scans)), problem))


@dataclass(frozen=True)
class Surveyor:
    """`folder` is the run's output folder. A `dry_run` writes nothing there."""

    folder: Path
    dry_run: bool
    threads: int | None

    def __call__(self, exam: Exam) -> Survey:
        """No exam, however bad, raises: it must not stop the rest."""
        if len(exam.scans) > MOST_SCANS:
            many = f"it is one of {len(exam.scans)} scans that nothing sorts into studies"
            return Survey.failed(exam, f"{many}; give each a folder, of at most {MOST_SCANS}")
        try:
            with using_threads(self.threads), keeping():
                return self._remembered(
                    exam.scans, receipt_path(self.folder / exam.folder / "exam")
                )
        except Exception as error:
            return Survey.failed(exam, describe_error(error))

    def _remembered(self, scans: Sequence[Scan], path: Path) -> Survey:
        digests = [digest(*sorted(scan.files)) for scan in scans]
        request = json.dumps([__version__, digests, [scan.name for scan in scans]])
        key = hashlib.sha256(request.encode()).hexdigest()
        with suppress(OSError, ValueError, TypeError, KeyError):
            kept = json.loads(path.read_bytes())[key]
            return Survey(digests, {int(index): Placement(**own) for index, own in kept.items()})
        found = survey(scans)
        placed = {index: asdict(own) for index, own in found.items() if isinstance(own, Placement)}
        # A problem may pass, as when a disc was away, so only a whole survey is kept.
        if len(placed) == len(scans) and not self.dry_run:
            with atomic_path(path) as partial:
                partial.write_text(json.dumps({key: placed}))
        return Survey(digests, found)


def surveys_of(exams: Sequence[Exam], surveyor: Surveyor, scheduler: str | None) -> list[Survey]:
    if scheduler is None or surveyor.dry_run:
        return [surveyor(exam) for exam in track(exams, "Registering exams")]
    remote = Surveyor(surveyor.folder.absolute(), False, surveyor.threads or 1)
    sent = [Exam(exam.folder, tuple(scan.absolute() for scan in exam.scans)) for exam in exams]
    with closing(spread(remote, sent, scheduler)) as ended:
        found = dict(track(ended, "Registering exams", len(exams)))
    return [found[index] or Survey.failed(exam, KILLED) for index, exam in enumerate(exams)]
