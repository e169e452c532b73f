"""Which stacks take part: each is placed and matched to the first, or is left out with a reason."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.registration import NO_OVERLAP, register
from sparsr.fusion.deformation import deformed, find_deformation
from sparsr.fusion.matching import Comparison, Match
from sparsr.fusion.scene import Scene, View
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.rigid import centre_of, degrees, moved
from sparsr.image import Image
from sparsr.pipeline.plan import Plan

OTHER_ANATOMY = "it shows other anatomy than the first stack, or its slices moved too much"
_APART = "it does not overlap the first stack, or shows too little of it"
_FEWEST_CELLS = 100  # fewer can be matched by chance
# Shares of the overlap in disagreement. Rigid simulations have about 0.01, a real knee 0.08, and a
# prostate over 0.3.
_SLIGHT, _SEVERE = 0.04, 0.25
_LEAST_AT_STATED_POSE = 0.5  # a correlation; real stacks that were registered reached 0.57


@dataclass(eq=False)
class Member:
    """An input, and what is found about it.

    Attributes:
        transform: From the first stack's world to its own.
        deformation: The farthest that any part of it was moved, beyond its rigid poses.
        is_doubtful: As a whole it matches the first stack no better than another person would.
    """

    name: str
    plan: Plan
    stack: Stack
    transform: Array = field(default_factory=lambda: np.eye(4))
    is_doubtful: bool = False
    match: Match | None = None
    similarity: float | None = None
    deformation: float = 0.0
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
        self.stack = replace(self.stack, least_cell=first.grid.spacing.max())
        if moves:
            self.transform = found.transform
            self.stack = self.stack.placed(np.linalg.inv(found.transform))
        self.compare(view)
        if self.similarity is None:
            self.left_out = _APART
        elif not moves and self.similarity < _LEAST_AT_STATED_POSE:
            self.left_out = "it has moved since the first stack, and motion is none"

    def compare(self, first: View) -> None:
        seen = Comparison.of(self.stack, first)
        if seen.shared.sum() >= _FEWEST_CELLS:
            self.similarity = seen.correlation()
            self.match = Match.of(seen, is_calibrated=self.stack.is_calibrated)
            self.stack = self.match.shaded(self.stack)

    def yield_to(self, first: View, *, deforms: bool) -> None:
        """Take the first stack's shape and broad contrast, and lose trust where it disagrees."""
        if deforms and self.disagreement > _SLIGHT:
            self._deform(first)
        if self.match:
            self.stack = self.match.yielding(self.stack)

    @property
    def disagreement(self) -> float:
        return self.match.disagreement if self.match else 0.0

    def _deform(self, first: View) -> None:
        """Deforming interpolates across the slices, so it must halve a moderate disagreement."""
        shifts = find_deformation(Comparison.of(self.stack, first))
        tried = replace(self, stack=deformed(self.stack, shifts))
        tried.compare(first)
        if tried.disagreement < self.disagreement / (1 if self.disagreement > _SEVERE else 2):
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
            "pose": self.transform.tolist(),
            "degrees": degrees(self.transform),
            "shift": float(np.linalg.norm(moved(self.transform, centre) - centre)),
            "similarity": self.similarity,
            "gain": stack.gain,
            "noise": facts["noise"] * stack.gain,
            "residual": None if self.residual is None else self.residual * data_range,
            "disagreement": self.disagreement,
            "deformation": self.deformation,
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
