"""What `upscale` and `fuse` print as their jobs end, and after the last."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsr.batch.costs import START_SECONDS
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.reporting import with_report, write_report
from sparsr.batch.running import run
from sparsr.batch.task import Outcome, Task
from sparsr.cli.progress import showing_progress
from sparsr.cli.terminal import say, say_table, warn
from sparsr.report import wording

_MOST_LISTED = 10  # more files passed over would push the results off the screen
_STATUSES = {
    "done": "done",
    "planned": "to do",
    "skipped": "done already",
    "failed": "failed",
    "waiting": "not started",
}


def carry_out(
    batch: Batch,
    task: Task,
    scheduler: str | None,
    *,
    as_json: bool,
    teller: "Teller | None" = None,
) -> bool:
    """Run the batch, tell the user, and return whether every job succeeded."""
    task = with_report(task, batch)
    if not as_json:
        _say_passed_over(batch.passed_over, None if task.dry_run else _MOST_LISTED)
    batch, outcomes = _outcomes(batch, task, scheduler, None if as_json else teller or Teller())
    if not as_json:
        _say_totals(list(outcomes.values()))
    errors = [outcome.error for outcome in outcomes.values() if outcome.error]
    for error in errors:
        warn(f"sparsr: {error}")
    for stack in (own for outcome in outcomes.values() for own in outcome.record.get("stacks", ())):
        if stack["left_out"]:
            warn(f"sparsr: {stack['name']} was left out: {stack['left_out']}")
    has_report = task.report is not None and write_report(batch, outcomes)
    if as_json:
        print(json.dumps(_document(batch, outcomes, has_report), indent=2))
    elif has_report:
        say(f"Report: {batch.report}")
    return not errors


def _outcomes(
    batch: Batch, task: Task, scheduler: str | None, teller: "Teller | None"
) -> tuple[Batch, dict[Job, Outcome]]:
    """Run the jobs. Those with nothing to restore join the files that the batch passed over."""
    outcomes, passed_over = dict.fromkeys(batch.jobs, Outcome("waiting")), dict(batch.passed_over)
    with showing_progress(), closing(run(batch, task, scheduler)) as ended:
        for job, outcome in ended:
            outcomes[job] = outcome
            if outcome.status == "passed over":
                passed_over[Path(str(job.source))] = str(outcomes.pop(job).error)
            if teller:
                teller.tell(job, outcome, is_alone=len(batch.jobs) == 1)
    return replace(batch, passed_over=passed_over), outcomes


class Teller:
    """Prints each outcome. In a cohort it leaves out assumptions that the last image shared."""

    def __init__(self) -> None:
        self._last: list[tuple[str, str]] = []

    def tell(self, job: Job, outcome: Outcome, *, is_alone: bool) -> None:
        if outcome.status == "passed over":
            _say_passed_over({Path(str(job.source)): str(outcome.error)}, None)
            return
        if outcome.status == "failed" and not is_alone:
            say(f"{job.source}  (failed)")
        if outcome.status == "failed" or (outcome.status == "skipped" and not is_alone):
            return
        stacks = outcome.record.get("stacks", ())
        source = f"{len(stacks)} stacks" if len(stacks) > 1 else job.source
        line = f"{source} -> {job.output}  ({cost_in_words(outcome, is_alone)})"
        assumed, measured = wording.assumed(outcome.record), wording.measured(outcome.record)
        if is_alone:
            say(line)
            say_table([*assumed, *measured], indent=2)
            if len(stacks) > 1:
                say()
                say_table(wording.stack_table(outcome.record), indent=2)
            return
        say(f"{line}  {wording.brief(outcome.record)}".rstrip())
        say_table([f for f in assumed if f not in self._last or f[0] == "Note"], indent=2)
        self._last = assumed


def cost_in_words(outcome: Outcome, is_alone: bool) -> str:
    if outcome.status == "skipped":
        return _STATUSES["skipped"]
    if outcome.memory is None:
        return wording.duration(outcome.seconds)
    seconds = outcome.seconds + START_SECONDS * is_alone
    return f"about {wording.duration(seconds)} and {wording.size(outcome.memory)}"


def _say_passed_over(reasons: dict[Path, str], most: int | None) -> None:
    listed = list(reasons.items())[:most]
    for path, reason in listed:
        say(f"Passed over {path}: {reason}")
    if len(reasons) > len(listed):
        say(f"Passed over {len(reasons) - len(listed)} more; --dry-run lists them all")


def _say_totals(outcomes: list[Outcome]) -> None:
    if len(outcomes) <= 1:
        return
    counts = Counter[str](outcome.status for outcome in outcomes)
    parts = [f"{counts[status]} {words}" for status, words in _STATUSES.items() if status in counts]
    line = f"{len(outcomes)} images: {', '.join(parts)}."
    if "planned" in counts:
        seconds = wording.duration(START_SECONDS + sum(outcome.seconds for outcome in outcomes))
        memory = wording.size(max(outcome.memory or 0 for outcome in outcomes))
        line += f" About {seconds} on this machine, and {memory} of memory at the peak."
    say(line)


def _document(batch: Batch, outcomes: dict[Job, Outcome], has_report: bool) -> dict[str, Any]:
    results = [
        {
            **job.summary(),
            "status": outcome.status,
            "error": outcome.error,
            "seconds": round(outcome.seconds, 3),
            "memory": outcome.memory,
            **outcome.record,
        }
        for job, outcome in outcomes.items()
    ]
    return {
        "results": results,
        "passed_over": {str(path): reason for path, reason in batch.passed_over.items()},
        "report": str(batch.report) if has_report else None,
    }
