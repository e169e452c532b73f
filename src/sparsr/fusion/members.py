"""Which stacks take part: each is matched to earlier ones, or is left out with a reason."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.registration import MIRRORED, NO_OVERLAP, register
from sparsr.fusion.deformation import deformed, find_deformation
from sparsr.fusion.matching import Comparison, Match
from sparsr.fusion.motion import cross
from sparsr.fusion.scene import Scene, View
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.rigid import centre_of, degrees, shift_of
from sparsr.image import Image
from sparsr.pipeline.plan import Plan

_OUTSIDE = "too little of it lies in the result, which extent all would widen"
# Restorations match less distinctly than stacks as acquired, which `register` judges by. Pairs of
# one person reached at least 0.19, and other anatomy at most 0.08.
_LEAST_DISTINCTNESS = 0.13
_FEWEST_CELLS = 100  # fewer can be matched by chance
# A share of the overlap in disagreement. Rigid simulations have about 0.01, a real knee 0.08, and a
# prostate over 0.3.
_SLIGHT = 0.04
_LEFT_BY_DEFORMING = 0.7  # of 1 - similarity: a knee kept 0.8, and a prostate 0.4
_LEAST_AT_STATED_POSE = 0.5  # a correlation; real stacks that were registered reached 0.57


@dataclass(eq=False)
class Member:
    """An input, and what is found about it.

    Attributes:
        number: Its place among the inputs, from 1.
        anchor: The member that it was registered to.
        transform: From the first stack's world to its own.
        deformation: The farthest that any part of it was moved, beyond its rigid poses.
        is_doubtful: As a whole it matches its anchor no better than another person would.
    """

    name: str
    number: int
    plan: Plan
    stack: Stack
    anchor: Member | None = None
    transform: Array = field(default_factory=lambda: np.eye(4))
    is_doubtful: bool = False
    match: Match | None = None
    similarity: float | None = None
    deformation: float = 0.0
    left_out: str | None = None
    rejected: tuple[int, ...] = ()
    residual: float | None = None

    def __post_init__(self) -> None:
        self._stated_motions = self.stack.motions

    @property
    def title(self) -> str:
        """For reasons, which go into sidecars and so name no file."""
        return "the first stack" if self.number == 1 else f"stack {self.number}"

    def stated_overlap(self, other: Member) -> float:
        """The share of the smaller field of view that both show, by their headers."""
        ours, theirs = (Grid(own.plan.image.affine, own.plan.image.shape) for own in (self, other))
        return max(ours.share_in(theirs), theirs.share_in(ours))

    def place(
        self, anchor: Member, earlier: Sequence[Member], mask: Image | None, *, moves: bool
    ) -> None:
        """Take the first stack's frame by way of the anchor, or find why that cannot be done.

        A stack that may not move is registered all the same, as that shows what it is of.
        """
        if twins := [own for own in earlier if np.array_equal(self.stack.data, own.stack.data)]:
            self.left_out = f"it is a copy of {twins[0].title}"
            return
        fixed, moving = _restored(anchor.stack), _restored(self.stack)
        found = register(fixed, moving, mask=mask, start=anchor.transform)
        self.anchor, self.is_doubtful = anchor, found.distinctness < _LEAST_DISTINCTNESS
        if found.failure == NO_OVERLAP or (self.is_doubtful and not self.stated_overlap(anchor)):
            self.left_out = f"it does not overlap {anchor.title}, or shows too little of it"
        elif found.failure == MIRRORED:
            self.left_out = f"it is a mirror image of {anchor.title}: a header swaps left and right"
        elif not found.same_contrast:
            what = "another contrast or other anatomy" if self.is_doubtful else "another contrast"
            self.left_out = f"it shows {what} than {anchor.title}"
        if self.left_out:
            return
        self.stack = replace(self.stack, least_cell=anchor.stack.cells.spacing.max())
        if moves:
            self.transform = found.transform
            self.stack = self.stack.placed(np.linalg.inv(found.transform))

    def join(self, earlier: View, *, moves: bool) -> None:
        """Take the gain and shading of the stacks before it, or find why that cannot be done."""
        self.compare(earlier)
        if self.similarity is None and self.is_doubtful:
            self.leave_as_a_stranger()
        elif self.similarity is None:
            self.left_out = _OUTSIDE
        elif not moves and self.similarity < _LEAST_AT_STATED_POSE:
            self.left_out = "it has moved since the first stack, and motion is none"

    def leave_as_a_stranger(self) -> None:
        assert self.anchor
        self.left_out = (
            f"it shows other anatomy than {self.anchor.title}, or its slices moved too much"
        )

    def compare(self, earlier: View) -> None:
        seen = Comparison.of(self.stack, earlier)
        if seen.shared.sum() >= _FEWEST_CELLS:
            self.similarity = seen.correlation()
            self.match = Match.of(seen, is_calibrated=self.stack.is_calibrated)
            self.stack = self.match.shaded(self.stack)

    def yield_to(self, earlier: View, ending: Sequence[Stack], *, moves: bool) -> None:
        """Take the earlier stacks' shape and broad contrast, and lose trust where they disagree.

        `ending` are those stacks, if the result reaches past their ends.
        """
        assert self.anchor
        is_even = self.plan.image.uneven_slices is None  # or its cells are not where they seem
        may_deform = moves and is_even and cross([self.anchor.stack, self.stack])
        if may_deform and self.disagreement > _SLIGHT:
            self._deform(earlier)
        if self.match and ending:
            self.match = self.match.relenting(self.stack.cells, ending)
        if self.match:
            self.stack = self.match.yielding(self.stack)

    @property
    def disagreement(self) -> float:
        return self.match.disagreement if self.match else 0.0

    def _deform(self, earlier: View) -> None:
        """Deforming interpolates across the slices, so it must make the two clearly more alike."""
        shifts = find_deformation(self.stack, earlier)
        tried = replace(self, stack=deformed(self.stack, shifts))
        tried.compare(earlier)
        if 1 - (tried.similarity or 0) < _LEFT_BY_DEFORMING * (1 - (self.similarity or 0)):
            self.stack, self.match, self.similarity = tried.stack, tried.match, tried.similarity
            lengths = np.linalg.norm(shifts.T * self.stack.cells.spacing, axis=-1)
            self.deformation = float(lengths.max())

    def check(self, fused: Array, grid: Grid, scene: Scene) -> None:
        """Find the RMS of y - Ax over the pixels that are trusted."""
        if seen := scene.restrict(self.stack).observation(grid):
            residual = seen.residual(fused)[seen.operator.inside() & (seen.trust > 0.5)]
            residual = residual[np.isfinite(residual)]
            self.residual = float(np.sqrt(np.mean(residual**2))) if residual.size else None

    def record(self, data_range: float, centre: Array) -> dict[str, Any]:
        """Noise and residual are in the result's units. The shift is that of the point `centre`."""
        stack, facts = self.stack, self.plan.channels[0].facts
        return stack_record(self.name, facts, len(stack.data)) | {
            "registered_to": self.anchor and self.anchor.number,
            "pose": self.transform.tolist(),
            "degrees": degrees(self.transform),
            "shift": shift_of(self.transform, centre),
            "similarity": self.similarity,
            "gain": stack.gain,
            "guided": stack.is_guided,
            "noise": facts["noise"] * stack.gain,
            "residual": None if self.residual is None else self.residual * data_range,
            "disagreement": self.disagreement,
            "deformation": self.deformation,
            "slice_shifts": _slice_shifts(stack, self._stated_motions).round(3).tolist(),
            "rejected_slices": list(self.rejected),
            "left_out": self.left_out,
        }


def stack_record(name: str, facts: dict[str, Any], slices: int) -> dict[str, Any]:
    """The entry of a stack that stayed as it was, from the facts of its own restoration."""
    return {
        "name": name,
        "registered_to": None,
        "pose": np.eye(4).tolist(),
        "degrees": 0.0,
        "shift": 0.0,
        "similarity": None,
        "gain": 1.0,
        "guided": bool(facts.get("guide") and facts["guide"]["used"]),
        "residual": facts.get("agreement_rms"),
        "disagreement": 0.0,
        "deformation": 0.0,
        "slices": slices,
        "slice_shifts": [0.0] * slices,
        "rejected_slices": [],
        "left_out": None,
    } | {key: facts[key] for key in ("noise", "model", "blur", "blur_reason")}


def _restored(stack: Stack) -> Image:
    return Image(stack.restored, "ZYX", stack.grid.divided(stack.restored.shape).affine)


def _slice_shifts(stack: Stack, stated: Array) -> Array:
    """How far the middle of each slice lay from its stated place."""
    middles = np.tile([*centre_of(np.eye(4), stack.data.shape), 1], (len(stack.data), 1))
    middles[:, 0] = np.arange(len(middles))
    changes = np.einsum("kij,kj->ki", stack.motions - stated, middles)
    return np.linalg.norm(changes @ stack.affine.T, axis=1)
