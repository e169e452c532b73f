"""A sharp scan of another contrast, as a guide to the restorations that are blended."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.types import Array
from sparsr.fusion.members import Member
from sparsr.fusion.stack import Stack
from sparsr.image import Image
from sparsr.pipeline.guide.step import Guided
from sparsr.pipeline.options import Options
from sparsr.pipeline.plan import Plan
from sparsr.pipeline.step import find

# Each stack learns from the guide anew, which is slow. In three planes, guiding one gave 0.7 dB,
# two 1.05, and all three 1.1.
_ENOUGH = 2
_SAME_PLACE = 0.5  # an overlap


def check_guide(guide: Image, plans: Sequence[Plan]) -> None:
    """Raise, from the headers alone, if the guide can serve none of the stacks."""
    refusals = [_refusal(guide, plan) for plan in plans]
    if all(refusals):
        raise SparsrError(refusals[0])


def guide_stacks(guide: Image, members: Sequence[Member], options: Options) -> dict[str, Any]:
    """Guide enough of the members to serve every place, and return the record's entry."""
    chosen: list[Member] = []
    for member in members:
        served = sum(member.stated_overlap(own) > _SAME_PLACE for own in chosen) >= _ENOUGH
        if not (served or _refusal(guide, member.plan)):
            chosen.append(member)
    if not chosen:
        nothing = dict.fromkeys(("gain_db", "coverage", "transform"))
        return {"used": False, "reason": _refusal(guide, members[0].plan), **nothing}
    entries = []
    for member in track(chosen, "Guiding stacks"):
        with reporting_to(unheard):
            member.stack, entry = _guided(member.stack, replace(options, guide=guide))
        entries.append(entry)
    return max(entries, key=lambda entry: entry["used"])


def _refusal(guide: Image, plan: Plan) -> str | None:
    try:
        Plan(plan.image, replace(plan.options, guide=guide))
    except SparsrError as error:
        return str(error)
    return None


def _guided(stack: Stack, options: Options) -> tuple[Stack, dict[str, Any]]:
    """Its restoration gains what the guide adds to one of its slices, had they held still."""
    data = _held_still(stack)
    plan = stack.plan_for(data, options)
    entry = plan.channels[0].facts["guide"]
    if not entry["used"]:
        return stack, entry
    added = find(plan.channels[0].step, Guided).added(plan.grid)
    added[plan.grid.nearest(~np.isfinite(data)) | (stack.restored == 0)] = 0  # holes, and masks
    return replace(stack, restored=stack.restored + added, is_guided=True), entry


def _held_still(stack: Stack) -> Array:
    """By way of its restoration. They are the slices as acquired, unless those moved."""
    grid, known = stack.grid.divided(stack.restored.shape), np.isfinite(stack.restored)
    data = stack.held_still(np.where(known, stack.restored, 0), grid)
    return np.where(stack.even.operator(grid).forward(known) > 0.5, data, np.float32(np.nan))
