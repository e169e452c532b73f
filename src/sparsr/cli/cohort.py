"""What `upscale`, `fuse` and `exam` print as their jobs end, and after the last."""

import json
from collections import Counter
from functools import partial
from pathlib import Path

from sparsr.batch.costs import START_SECONDS
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.summary import complete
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
    teller: Teller | None = None,
) -> bool:
    """Run the batch, tell the user, and return whether every job succeeded."""
    with showing_progress():
        if as_json:
            summary = complete(batch, task, scheduler)
        else:
            _say_passed_over(batch.passed_over, None if task.dry_run else _MOST_LISTED)
            tell = partial((teller or Teller()).tell, is_alone=len(batch.jobs) == 1)
            summary = complete(batch, task, scheduler, tell)
    if not as_json:
        _say_totals(list(summary.outcomes.values()))
    for complaint in summary.complaints:
        warn(f"sparsr: {complaint}")
    if as_json:
        print(json.dumps(summary.document(), indent=2))
    elif summary.report:
        say(f"Report: {summary.report}")
    return not summary.errors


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
        news = [fact for fact in assumed if fact not in self._last or fact[0] == "Note"]
        say_table(news + wording.warnings(outcome.record), indent=2)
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
