"""Bringing a stack to the first one's intensities, and trusting it only where the two agree.

Stacks are compared in cells as wide as the slices are apart, since both resolve that much.
"""

from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array
from sparsr.fusion.scene import View
from sparsr.fusion.stack import LEAST_NOISE, Stack, regridded
from sparsr.physics.banded import blurred

_SHADING_CELLS = 3.0  # coils shade over centimetres
_MOST_SHADING = 3.0
_OFFSET_CELLS = 1.2
_FAINT = 1e-3  # where so little of the weight lies nearby, a field falls back to neutral
_EDGE_ERROR = 0.15  # of the step from one cell to the next, which a restoration may get wrong
_TOLERATED = 4.0  # deviations, at which a cell is trusted by half
_TAPER_CELLS = 2.0
_ALL = range(3)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A stack's cells as it measured them, and as a view of other stacks predicts them."""

    measured: Array
    predicted: Array
    shared: Array

    @classmethod
    def of(cls, stack: Stack, view: View) -> "Comparison":
        predicted, known = view.predict(stack)
        weights = stack.trust * known
        shared, *sums = (
            regridded(weights * x, stack.cells.shape) for x in (1, stack.data, predicted)
        )
        measured, predicted = (own / np.maximum(shared, 0.25) for own in sums)
        return cls(measured, predicted, np.where(shared > 0.25, np.minimum(shared, 1), 0))

    def correlation(self) -> float:
        """Of their detail, which shading does not change but another contrast or anatomy does."""
        a, b = (x - _local_mean(x, self.shared, 2) for x in (self.measured, self.predicted))
        ab, aa, bb = (np.sum(self.shared * x, dtype=float) for x in (a * b, a * a, b * b))
        return float(ab / np.sqrt(aa * bb + 1e-30))

    def shading(self, trust: Array) -> tuple[float, Array]:
        """The gain, and the smooth field that includes it, which take measured to predicted."""
        weights = trust * self.shared * np.sqrt(np.abs(self.measured * self.predicted))
        ours, theirs = weights * np.abs(self.measured), weights * np.abs(self.predicted)
        gain = float((theirs.sum() + 1e-30) / (ours.sum() + 1e-30))
        field = np.full_like(ours, gain)
        for _ in range(2):  # one mean alone flattens a slope at the edge of the anatomy
            field += _local_mean(theirs / (ours + 1e-30) - field, ours, _SHADING_CELLS)
        return gain, np.clip(field, gain / _MOST_SHADING, gain * _MOST_SHADING)

    def agreement(self, field: Array) -> Array:
        """From 1 to 0, as the difference that shading leaves passes what is usual in tissue."""
        difference = np.abs(self.measured * field - self.predicted) * (self.shared > 0)
        level = np.abs(self.predicted[self.shared > 0])
        usual = 1.48 * np.median(difference[self.shared > 0][level >= level.mean() / 2])
        padded = np.pad(self.predicted, 1, "edge")
        steps = np.square(np.gradient(padded)).sum(axis=0)[1:-1, 1:-1, 1:-1]
        allowed = max(usual, LEAST_NOISE) ** 2 + _EDGE_ERROR**2 * blurred(steps, 0.7, _ALL)
        excess = np.minimum(difference**2 / (_TOLERATED**2 * allowed), 30) ** 2
        # Spread a little, as the rim of a disagreement is fainter than its middle.
        return 1 / (1 + blurred(excess, 0.5, _ALL))


def matched(stack: Stack, seen: Comparison) -> tuple[Stack, Array]:
    """The stack with the first one's gain, shading and broad contrast, and its cells' agreement.

    Values that are calibrated, as a CT's are, have no gain or shading.
    """
    trust = field = np.ones_like(seen.shared)
    gain = 1.0
    for _ in range(3):
        if not stack.is_calibrated:
            gain, field = seen.shading(trust)
        trust = seen.agreement(field)
    offset = _local_mean(seen.predicted - field * seen.measured, trust * seen.shared, _OFFSET_CELLS)
    data, restored = (
        x * regridded(field, x.shape) + regridded(offset, x.shape)
        for x in (stack.data, stack.restored)
    )
    noise = max(stack.noise * gain, LEAST_NOISE)
    return replace(stack, data=data, restored=restored, noise=noise, gain=stack.gain * gain), trust


def tapered(stack: Stack) -> Stack:
    """Trusted less and less toward its ends, so that no seam shows there."""
    trust, grid = stack.trust, stack.grid
    for at, length, step in zip(
        np.indices(grid.shape, sparse=True), grid.shape, grid.spacing, strict=True
    ):
        depth = (np.minimum(at, length - 1 - at) + 0.5) * step / grid.spacing.max()
        trust = trust * np.sin(np.pi / 2 * np.minimum(depth / _TAPER_CELLS, 1), dtype="f4") ** 2
    return replace(stack, trust=trust)


def _local_mean(values: Array, weights: Array, cells: float) -> Array:
    """A weighted Gaussian mean, which fades to 0 far from any weight."""
    faint = _FAINT * weights.max() + 1e-30
    return blurred(weights * values, cells, _ALL) / (blurred(weights, cells, _ALL) + faint)
