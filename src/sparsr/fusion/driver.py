"""A fusion from its inputs to its result: the order of the steps, and the grid they work on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparsr._core.progress import track
from sparsr._core.types import Array
from sparsr.fusion.assembly import assembled
from sparsr.fusion.matching import tapered
from sparsr.fusion.members import OTHER_ANATOMY, Member
from sparsr.fusion.motion import SliceMotion, cross
from sparsr.fusion.refinement import USUAL_DENOISING
from sparsr.fusion.scene import Scene, View
from sparsr.fusion.stack import Grid, Stack, regridded
from sparsr.geometry.axes import slice_axis
from sparsr.geometry.resampling import corners
from sparsr.geometry.rigid import centre_of
from sparsr.image import Image
from sparsr.pipeline.cost import working_bytes
from sparsr.pipeline.options import Options
from sparsr.pipeline.plan import Plan

_ALIKE = 1.25  # spacings within this ratio serve as one, since the models saw anatomy so stretched
_LEAST_AFTER_MOTION = 0.8  # a correlation: two people reached 0.66, and one restless person 0.9
_WORSE_THAN_THE_BEST = 3  # in 1 - correlation; a restless fetus's stacks differed by 1.8
_COPIES = 5  # of the largest volume: the result, and the most that any one step makes


class Fusion:
    """Making one restores each stack alone. Then `align` places them, and `run` fuses them.

    Attributes:
        grid: Where the result is computed: the target's field of view, in nearly cubic voxels.
        data_range: The first stack's, of which all values are shares.
        motion: What was corrected: `none`, `stacks` or `slices`.
    """

    def __init__(
        self, named: Sequence[tuple[str, Image]], target: Grid, mask: Image | None, options: Options
    ) -> None:
        self.target, self.mask, self.motion = target, mask, "none"
        self.notes: list[str] = []
        self.options = replace(options, spacing=None, like=None, align=False, keep_tilt=True)
        if options.denoise is None:
            self.options = replace(self.options, denoise=USUAL_DENOISING)
        names, images = zip(*named, strict=True)
        self.grid = _working_grid(images, target)
        plans = self._plans(images)
        held, limit = _held_bytes(plans, self.grid, target), options.memory_limit
        self.memory = working_bytes(limit, *held)
        if limit:  # about half of all that is held is there by the time a stack is restored
            self.options = replace(self.options, max_memory=limit - held[1] // 2)
            plans = self._plans(images)
        self.data_range = float(plans[0].channels[0].facts["white"])
        stacks = [Stack.of(plan, self.data_range) for plan in track(plans, "Restoring stacks")]
        self.members = list(map(Member, names, plans, stacks))
        self.still = self.members[0].stack
        self.scene = Scene.of(self.still, mask)

    @property
    def used(self) -> list[Member]:
        return [member for member in self.members if not member.left_out]

    def align(self, motion: str) -> None:
        """Bring each stack to the first one's frame and intensities, or leave it out."""
        view, moves = self.scene.view(self.still), motion != "none"
        for member in track(self.members[1:], "Registering stacks"):
            member.join(self.still, view, self.mask, moves=moves)
        self.motion = "stacks" if moves else "none"
        if motion in ("auto", "slices") and (found := self._slice_motion(motion == "slices")):
            view = self._correct(found)
        else:
            for member in self.used:
                member.left_out = OTHER_ANATOMY if member.is_doubtful else None
        for member in self.used[1:]:
            member.yield_to(view, deforms=moves and cross([self.still, member.stack]))

    def run(self) -> Array:
        """The volume on the target, with NaN where no stack reaches."""
        first, *others = (member.stack for member in self.used)
        ends = corners(np.linalg.solve(first.affine, self.grid.affine), self.grid.shape)
        ends_in_view = ends.min() < -1 or (ends > first.data.shape).any()
        stacks = [tapered(first) if ends_in_view else first, *map(tapered, others)]
        fused = assembled(stacks, self.grid, self.options, self.memory)
        for member in self.used:
            member.check(fused, self.grid, self.scene)
        fused = self.scene.confine(fused, self.grid, self.still)
        if self.grid.shape == self.target.shape:
            return fused
        known = np.isfinite(fused)
        share, fused = (regridded(x, self.target.shape) for x in (known, np.where(known, fused, 0)))
        return fused / np.where(share > 0.5, share, np.float32(np.nan))

    def records(self) -> list[dict[str, Any]]:
        centre = centre_of(*self.still.grid)
        return [member.record(self.data_range, centre) for member in self.members]

    def _plans(self, images: Sequence[Image]) -> list[Plan]:
        return [_plan(image, self.grid.spacing.min(), self.options) for image in images]

    def _slice_motion(self, is_asked: bool) -> SliceMotion | None:
        """The slices' poses, if they help. A doubtful stack stays only if they make it match."""
        while len(used := self.used) > 1:
            if not cross(stacks := [member.stack for member in used]):
                self.notes += ["slices were not registered, as the stacks are parallel"] * is_asked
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
                used[index].left_out = OTHER_ANATOMY
        return None

    def _correct(self, motion: SliceMotion) -> View:
        """Move the slices, and match the stacks again. Return the new view of the first."""
        stacks = list(track(motion.corrected(self.options), "Restoring again", len(self.used)))
        for member, stack, own in zip(self.used, stacks, motion.moving, strict=True):
            member.stack, member.rejected = stack, tuple(np.flatnonzero(~own.kept).tolist())
        self.motion, view = "slices", self.scene.view(stacks[0])
        for member in self.used[1:]:
            member.compare(view)
        return view


def _strangers(motion: SliceMotion, doubtful: list[int]) -> list[int]:
    """Free slices fit another person passably too, but far less well than the best stack fits."""
    found = [motion.correlation(index) for index in motion.indices] if doubtful else [1.0]
    least = max(_LEAST_AFTER_MOTION, 1 - _WORSE_THAN_THE_BEST * (1 - max(found)))
    return [index for index in doubtful if found[index] < least]


def _near(spacings: Array, wanted: float) -> Array:
    """The spacing wanted along each axis, but where the one it has will do."""
    return np.where(np.abs(np.log(spacings / wanted)) < math.log(_ALIKE), spacings, wanted)


def _working_grid(images: Sequence[Image], target: Grid) -> Grid:
    """No finer than the finest pixels, and with at least two voxels to a slice."""
    finest = min(min(image.spacing) for image in images)
    coarsest = max(finest, min(max(image.spacing) for image in images) / 2)
    return target.at_spacing(_near(target.spacing, np.clip(target.spacing.min(), finest, coarsest)))


def _plan(image: Image, spacing: float, options: Options) -> Plan:
    """To restore a stack over exactly its own field of view, no finer than is needed."""
    own, across = Grid(image.affine, image.shape), slice_axis(image)
    wanted = own.at_spacing(_near(own.spacing, max(own.spacing.min(), spacing)))
    scale = np.divide(wanted.shape, own.shape)
    scale[across] = max(scale[across], 1)
    return Plan(image, replace(options, scale=scale.tolist(), denoise=None))


def _held_bytes(plans: Sequence[Plan], grid: Grid, target: Grid) -> tuple[int, int]:
    """What is never cut into tiles: the slices, and the restorations and the result."""
    slices = sum(8 * plan.image.pixels.size for plan in plans)
    restored = [4 * math.prod(plan.shape) for plan in plans]
    largest = max(*restored, 4 * math.prod(grid.shape), 4 * math.prod(target.shape))
    return slices, sum(restored) + _COPIES * largest
