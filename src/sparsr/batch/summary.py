"""A whole run, from its batch to its report and to what `--json` says of it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sparsr.batch.jobs import Batch, Job
from sparsr.batch.reporting import with_report, write_report
from sparsr.batch.running import run
from sparsr.batch.task import Outcome, Task
from sparsr.pipeline.doubts import left_out


@dataclass(frozen=True)
class Summary:
    """How each job ended, the reason for each file left out, and the report if there is one."""

    outcomes: dict[Job, Outcome]
    passed_over: dict[Path, str]
    report: Path | None

    @property
    def errors(self) -> list[str]:
        return [outcome.error for outcome in self.outcomes.values() if outcome.error]

    @property
    def complaints(self) -> list[str]:
        """The errors, and then the stacks that a fusion has left out."""
        stacks = [own for one in self.outcomes.values() for own in one.record.get("stacks", ())]
        return self.errors + left_out(stacks)

    def document(self) -> dict[str, Any]:
        results = [
            {
                **job.summary(),
                "status": outcome.status,
                "error": outcome.error,
                "seconds": round(outcome.seconds, 3),
                "memory": outcome.memory,
                **outcome.record,
            }
            for job, outcome in self.outcomes.items()
        ]
        return {
            "results": results,
            "passed_over": {str(path): reason for path, reason in self.passed_over.items()},
            "report": self.report and str(self.report),
        }


def complete(
    batch: Batch,
    task: Task,
    scheduler: str | None,
    tell: Callable[[Job, Outcome], None] = lambda job, outcome: None,
) -> Summary:
    """Run the jobs, and `tell` of each as it ends. One with nothing to restore is passed over."""
    task = with_report(task, batch)
    outcomes, passed_over = dict.fromkeys(batch.jobs, Outcome("waiting")), dict(batch.passed_over)
    with closing(run(batch, task, scheduler)) as ended:
        for job, outcome in ended:
            outcomes[job] = outcome
            if outcome.status == "passed over":
                passed_over[Path(str(job.source))] = str(outcomes.pop(job).error)
            tell(job, outcome)
    batch = replace(batch, passed_over=passed_over)
    has_report = task.report is not None and write_report(batch, outcomes)
    return Summary(outcomes, passed_over, batch.report if has_report else None)
