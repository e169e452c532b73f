"""A fusion from its inputs to its result: the order of the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparsr._core.progress import track
from sparsr._core.types import Array
from sparsr.fusion.assembly import assembled
from sparsr.fusion.guiding import check_guide, guide_stacks
from sparsr.fusion.links import links
from sparsr.fusion.matching import tapered
from sparsr.fusion.members import Member
from sparsr.fusion.mismatch import allowing, find_mismatch
from sparsr.fusion.motion import SliceMotion, cross
from sparsr.fusion.planning import held_bytes, plan_stack, working_grid
from sparsr.fusion.refinement import USUAL_DENOISING
from sparsr.fusion.scene import Scene, View
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.resampling import corners
from sparsr.geometry.rigid import centre_of
from sparsr.geometry.warping import regridded
from sparsr.image import Image
from sparsr.pipeline.cost import working_bytes
from sparsr.pipeline.options import Options
from sparsr.pipeline.plan import Plan

_LEAST_AFTER_MOTION = 0.8  # a correlation: two people reached 0.66, and one restless person 0.9
_WORSE_THAN_THE_BEST = 3  # in 1 - correlation; a restless fetus's stacks differed by 1.8


class Fusion:
    """Making one restores each stack alone. Then `align` places them, and `run` fuses them.

    Attributes:
        members: In the order given.
        grid: Where the result is computed: the target's field of view, in nearly cubic voxels.
        data_range: The first stack's, of which all values are shares.
        motion: What was corrected: `none`, `stacks` or `slices`.
        mismatch: How far the stacks contradict one another beyond their noise, once they are fused.
        coverage: The share of the result that any stack shows, likewise.
        guidance: The record's entry for the guide, if one was followed.
    """

    def __init__(
        self, named: Sequence[tuple[str, Image]], target: Grid, mask: Image | None, options: Options
    ) -> None:
        self.mask, self.guide, self.limit = mask, options.guide, options.memory_limit
        self.motion, self.mismatch, self.coverage = "none", 0.0, 0.0
        self.guidance: dict[str, Any] | None = None
        self.notes: list[str] = []
        own_grid = replace(options, spacing=None, like=None, align=False, keep_tilt=True)
        self.options = replace(own_grid, self_check=False, guide=None)
        if options.denoise is None:
            self.options = replace(self.options, denoise=USUAL_DENOISING)
        names, self.images = zip(*named, strict=True)
        self.aim_at(target)
        plans = self._plans()
        if self.guide is not None:
            check_guide(self.guide, plans)
        self.data_range = float(plans[0].channels[0].facts["white"])
        stacks = [Stack.of(plan, self.data_range) for plan in track(plans, "Restoring stacks")]
        self.members = [
            Member(name, number, plan, stack)
            for number, (name, plan, stack) in enumerate(zip(names, plans, stacks, strict=True), 1)
        ]
        self.still, self._placed = self.members[0].stack, self.members[:1]
        self.scene = Scene.of(self.still, mask)

    @property
    def used(self) -> list[Member]:
        """In the order in which they were placed. Each yields to those before it."""
        return [member for member in self._placed if not member.left_out]

    def aim_at(self, target: Grid) -> None:
        """Set the result's grid, if it fits in memory."""
        self.target, self.grid = target, working_grid(self.images, target)
        held = held_bytes(self._plans(), self.grid, target)
        self.memory = working_bytes(self.limit, *held)
        if self.limit:  # about half of all that is held is there by the time a stack is restored
            self.options = replace(self.options, max_memory=self.limit - held[1] // 2)

    def align(self, motion: str, *, everywhere: bool = False) -> None:
        """Bring each stack to the first one's frame and intensities, or leave it out.

        They are matched as far as the target reaches, or `everywhere`.
        """
        moves = motion != "none"
        self._place(moves=moves)
        grids = [member.stack.grid for member in self.used]
        self.scene = self.scene.reaching(grids, None if everywhere else self.target)
        first = self.scene.view(self.still)
        for member, view in self._in_turn(first):
            member.join(view, moves=moves)
        self.motion = "stacks" if moves else "none"
        if motion in ("auto", "slices") and (found := self._slice_motion(motion == "slices")):
            first = self._correct(found)
        else:
            for member in self.used:
                if member.is_doubtful:
                    member.leave_as_a_stranger()
        for member, view in self._in_turn(first):
            before = self.used[: self.used.index(member)] if self.scene.is_wide else []
            member.yield_to(view, [own.stack for own in before], moves=moves)

    def run(self) -> Array:
        """The volume on the target, with NaN where no stack reaches."""
        if self.guide is not None:  # only now, so that none is guided twice, or then left out
            self.guidance = guide_stacks(self.guide, self.used, self.options)
        first, *others = (member.stack for member in self.used)
        ends = corners(np.linalg.solve(first.affine, self.grid.affine), self.grid.shape)
        ends_in_view = ends.min() < -1 or (ends > first.data.shape).any()
        stacks = [tapered(first) if ends_in_view else first, *map(tapered, others)]
        self.mismatch = find_mismatch(list(map(self.scene.restrict, stacks)), self.grid)
        fused = assembled(allowing(self.mismatch, stacks), self.grid, self.options, self.memory)
        for member in self.used:
            member.check(fused, self.grid, self.scene)
        fused = self.scene.confine(fused, self.grid, self.still)
        known = np.isfinite(fused)
        self.coverage = np.count_nonzero(known) / known.size
        if self.grid.shape == self.target.shape:
            return fused
        share, fused = (regridded(x, self.target.shape) for x in (known, np.where(known, fused, 0)))
        return fused / np.where(share > 0.5, share, np.float32(np.nan))

    def records(self) -> list[dict[str, Any]]:
        centre = centre_of(*self.still.grid)
        return [member.record(self.data_range, centre) for member in self.members]

    def _plans(self) -> list[Plan]:
        return [plan_stack(image, self.grid.spacing.min(), self.options) for image in self.images]

    def _place(self, *, moves: bool) -> None:
        """A mask marks a part of the first stack, so then all are registered to that one."""
        first, *others = self.members
        pairs = links(self.members) if self.mask is None else ((own, first) for own in others)
        for member, anchor in track(pairs, "Registering stacks", len(others)):
            member.place(anchor, self._placed, self.mask, moves=moves)
            self._placed.append(member)

    def _in_turn(self, view: View) -> Iterator[tuple[Member, View]]:
        """Each member but the first, with a view of those before it as they have become."""
        others = self.used[1:]
        for member in others:
            yield member, view
            if self.scene.is_wide and not (member.left_out or member is others[-1]):
                view = view.extended(member.stack)

    def _slice_motion(self, is_asked: bool) -> SliceMotion | None:
        """The slices' poses, if they help. A doubtful stack stays only if they make it match."""
        while len(used := self.used) > 1:
            if not cross(stacks := [member.stack for member in used]):
                if is_asked:
                    self.notes.append("slices were not registered, as the stacks are parallel")
                break
            motion = SliceMotion(stacks, self.scene)
            doubtful = [index for index, member in enumerate(used) if member.is_doubtful]
            if not (is_asked or doubtful or motion.is_promising()):
                break
            helps = motion.estimate()
            strangers = _strangers(motion, doubtful)
            if not strangers:
                return motion if helps or is_asked or doubtful else None
            for index in strangers:
                used[index].leave_as_a_stranger()
        return None

    def _correct(self, motion: SliceMotion) -> View:
        """Move the slices, and match the stacks again. Return the new view of the first."""
        stacks = list(track(motion.corrected(self.options), "Restoring again", len(self.used)))
        for member, stack, own in zip(self.used, stacks, motion.moving, strict=True):
            member.stack, member.rejected = stack, tuple(np.flatnonzero(~own.kept).tolist())
        self.motion, first = "slices", self.scene.view(stacks[0])
        for member, view in self._in_turn(first):
            member.compare(view)
        return first


def _strangers(motion: SliceMotion, doubtful: list[int]) -> list[int]:
    """Free slices fit another person passably too, but far less well than the best stack fits."""
    found = [motion.correlation(index) for index in motion.indices] if doubtful else [1.0]
    least = max(_LEAST_AFTER_MOTION, 1 - _WORSE_THAN_THE_BEST * (1 - max(found)))
    return [index for index in doubtful if found[index] < least]
