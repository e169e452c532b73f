"""Which stacks take part: each is placed and matched to the first, or is left out with a reason."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.registration import NO_OVERLAP, register
from sparsr.fusion.matching import Comparison, matched
from sparsr.fusion.scene import View
from sparsr.fusion.stack import Grid, Stack, regridded
from sparsr.geometry.rigid import centre_of, degrees, moved
from sparsr.image import Image
from sparsr.pipeline.plan import Plan

OTHER_ANATOMY = "it shows other anatomy than the first stack, or its slices moved too much"
_APART = "it does not overlap the first stack, or shows too little of it"
_FEWEST_CELLS = 100
_LEAST_AT_STATED_POSE = 0.5  # a correlation; real stacks that were registered reached 0.57


@dataclass(eq=False)
class Member:
    """An input, and what is found about it.

    Attributes:
        transform: From the first stack's world to its own.
        is_doubtful: As a whole it matches the first stack no better than another person would.
        agreement: With the first stack, from 0 to 1, in each of its cells.
    """

    name: str
    plan: Plan
    stack: Stack
    transform: Array = field(default_factory=lambda: np.eye(4))
    is_doubtful: bool = False
    agreement: Array = field(default_factory=lambda: np.ones((1, 1, 1), np.float32))
    similarity: float | None = None
    left_out: str | None = None
    rejected: tuple[int, ...] = ()
    residual: float | None = None

    def join(self, first: Stack, view: View, mask: Image | None, *, moves: bool) -> None:
        """Take the first stack's frame, gain and shading, or find why that cannot be done.

        A stack that may not move is registered all the same, as that shows what it is of.
        """
        if np.array_equal(self.stack.data, first.data):
            self.left_out = "it is a copy of the first stack"
            return
        found = register(_restored(first), _restored(self.stack), mask=mask)
        self.is_doubtful = found.failure is not None
        if found.failure == NO_OVERLAP:
            self.left_out = _APART
        elif not found.same_contrast:
            what = "another contrast" + " or other anatomy" * self.is_doubtful
            self.left_out = f"it shows {what} than the first stack"
        if self.left_out:
            return
        if moves:
            self.transform = found.transform
            self.stack = self.stack.placed(np.linalg.inv(found.transform))
        self.match(view)
        if self.similarity is None:
            self.left_out = _APART
        elif not moves and self.similarity < _LEAST_AT_STATED_POSE:
            self.left_out = "it has moved since the first stack, and motion is none"

    def match(self, first: View) -> None:
        seen = Comparison.of(self.stack, first)
        if seen.shared.sum() >= _FEWEST_CELLS:
            self.similarity = seen.correlation()
            self.stack, self.agreement = matched(self.stack, seen)

    def yield_to_first(self) -> None:
        """Lose trust wherever the first stack disagrees."""
        trust = np.clip(regridded(self.agreement, self.stack.data.shape), 0, 1)
        self.stack = replace(self.stack, trust=self.stack.trust * trust)

    def check(self, fused: Array, grid: Grid) -> None:
        """Find the RMS of y - Ax over the pixels that are trusted."""
        if seen := self.stack.observation(grid):
            residual = seen.residual(fused)[seen.operator.inside() & (seen.trust > 0.5)]
            residual = residual[np.isfinite(residual)]
            self.residual = float(np.sqrt(np.mean(residual**2))) if residual.size else None

    def record(self, data_range: float, centre: Array) -> dict[str, Any]:
        """Noise and residual are in the result's units. The shift is that of the point `centre`."""
        stack, facts = self.stack, self.plan.channels[0].facts
        return stack_record(self.name, facts, len(stack.data)) | {
            "pose": self.transform.tolist(),
            "degrees": degrees(self.transform),
            "shift": float(np.linalg.norm(moved(self.transform, centre) - centre)),
            "similarity": self.similarity,
            "gain": stack.gain,
            "noise": facts["noise"] * stack.gain,
            "residual": None if self.residual is None else self.residual * data_range,
            "disagreement": float(np.mean(self.agreement < 0.5)),
            "slice_shifts": _slice_shifts(stack).round(3).tolist(),
            "rejected_slices": list(self.rejected),
            "left_out": self.left_out,
        }


def stack_record(name: str, facts: dict[str, Any], slices: int) -> dict[str, Any]:
    """The entry of a stack that stayed as it was, from the facts of its own restoration."""
    return {
        "name": name,
        "pose": np.eye(4).tolist(),
        "degrees": 0.0,
        "shift": 0.0,
        "similarity": None,
        "gain": 1.0,
        "residual": facts.get("agreement_rms"),
        "disagreement": 0.0,
        "slices": slices,
        "slice_shifts": [0.0] * slices,
        "rejected_slices": [],
        "left_out": None,
    } | {key: facts[key] for key in ("noise", "model", "blur", "blur_reason")}


def _restored(stack: Stack) -> Image:
    return Image(stack.restored, "ZYX", stack.grid.divided(stack.restored.shape).affine)


def _slice_shifts(stack: Stack) -> Array:
    """How far the middle of each slice lay from its place in the stack."""
    middles = np.tile([*centre_of(np.eye(4), stack.data.shape), 1], (len(stack.data), 1))
    middles[:, 0] = np.arange(len(middles))
    changes = np.einsum("kij,kj->ki", stack.motions, middles) - middles
    return np.linalg.norm(changes @ stack.affine.T, axis=1)
