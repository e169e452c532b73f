"""Bringing a stack to the first one's intensities, and trusting it only where the two agree.

Stacks are compared in cells as wide as the slices are apart, since both resolve that much.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array
from sparsr.fusion.scene import View
from sparsr.fusion.stack import LEAST_NOISE, Grid, Stack
from sparsr.geometry.warping import regridded
from sparsr.physics.banded import blurred

# Gaussian deviations, in cells.
_SHADING_CELLS = 3.0  # coils shade over centimetres
_OFFSET_CELLS = 1.2  # the narrowest in which noise and aliasing average out
_BROAD_CELLS = 6.0  # a difference as wide as this is one of contrast, and not of anatomy
_SPREAD_CELLS = 0.7  # the rim of a disagreement is fainter than its middle

_MOST_SHADING = 3.0  # beyond this, a ratio is one of noise
_FAINT = 1e-3  # where so little of the weight lies nearby, a field falls back to neutral
_EDGE_ERROR = 0.05  # of the step from one cell to the next, which a restoration may get wrong
# Of the data range: the difference at which a cell is trusted by half. A rule that grew with the
# usual difference let a filling bladder show through.
_TOLERATED = 0.06
_TAPER_CELLS = 2.0
_ALL = range(3)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A stack's cells as it measured them, and as a view of other stacks predicts them."""

    measured: Array
    predicted: Array
    shared: Array

    @classmethod
    def of(cls, stack: Stack, view: View) -> Comparison:
        predicted, known = view.predict(stack)
        weights = stack.trust * known
        shared, *sums = (
            regridded(weights * x, stack.cells.shape) for x in (1, stack.data, predicted)
        )
        measured, predicted = (own / np.maximum(shared, 0.25) for own in sums)
        return cls(measured, predicted, np.where(shared > 0.25, np.minimum(shared, 1), 0))

    def correlation(self) -> float:
        """Of their detail, which shading does not change but another contrast or anatomy does."""
        a, b = (x - local_mean(x, self.shared, 2) for x in (self.measured, self.predicted))
        ab, aa, bb = (np.sum(self.shared * x, dtype=float) for x in (a * b, a * a, b * b))
        return float(ab / np.sqrt(aa * bb + 1e-30))

    def shading(self, trust: Array) -> tuple[float, Array]:
        """The gain, and the smooth field that includes it, which take measured to predicted."""
        weights = trust * self.shared * np.sqrt(np.abs(self.measured * self.predicted))
        ours, theirs = weights * np.abs(self.measured), weights * np.abs(self.predicted)
        gain = float((theirs.sum() + 1e-30) / (ours.sum() + 1e-30))
        field = np.full_like(ours, gain)
        for _ in range(2):  # one mean alone flattens a slope at the edge of the anatomy
            field += local_mean(theirs / (ours + 1e-30) - field, ours, _SHADING_CELLS)
        return gain, np.clip(field, gain / _MOST_SHADING, gain * _MOST_SHADING)

    def agreement(self, field: Array) -> Array:
        """From 1 to 0, as the difference that is left passes what restoring explains."""
        difference = self.difference(field)
        difference -= local_mean(difference, self.shared, _BROAD_CELLS)
        steps = np.square(np.gradient(np.pad(self.predicted, 1, "edge"))).sum(axis=0)
        explained = LEAST_NOISE**2 + _EDGE_ERROR**2 * steps[1:-1, 1:-1, 1:-1]
        excess = blurred(difference**2 * (self.shared > 0) - explained, _SPREAD_CELLS, _ALL)
        return 1 / (1 + np.clip(excess / _TOLERATED**2, 0, 1e4) ** 1.5)

    def difference(self, field: Array) -> Array:
        return self.predicted - field * self.measured


@dataclass(frozen=True, eq=False)
class Match:
    """In each cell, the first stack shows `shading` y + `offset`, as far as they have `agreement`.

    `gain` is the shading's mean. The offset is what differs in broad contrast, as it does with
    another echo time. `disagreement` is the share of the overlap that is not trusted.
    """

    gain: float
    shading: Array
    offset: Array
    agreement: Array
    disagreement: float

    @classmethod
    def of(cls, seen: Comparison, *, is_calibrated: bool) -> Match:
        """Values that are calibrated, as a CT's are, have no gain or shading."""
        gain, trust = 1.0, np.ones_like(seen.shared)
        field = trust
        for _ in range(3):
            if not is_calibrated:
                gain, field = seen.shading(trust)
            trust = seen.agreement(field)
        rest = seen.difference(field)
        offset = local_mean(rest, trust * seen.shared, _OFFSET_CELLS)
        return cls(gain, field, offset, trust, float(np.average(1 - trust, weights=seen.shared)))

    def shaded(self, stack: Stack) -> Stack:
        """With the gain and shading alone, which hold even while its slices are out of place."""
        data, restored = (
            x * regridded(self.shading, x.shape) for x in (stack.data, stack.restored)
        )
        noise = max(stack.noise * self.gain, LEAST_NOISE)
        return replace(
            stack, data=data, restored=restored, noise=noise, gain=stack.gain * self.gain
        )

    def relenting(self, cells: Grid, earlier: Sequence[Stack]) -> Match:
        """With no trust lost where the earlier stacks fade out, or their rim would be a seam."""
        authority = np.max([tapered(own).trust_on(cells) for own in earlier], axis=0)
        return replace(self, agreement=1 - (1 - self.agreement) * authority)

    def yielding(self, shaded: Stack) -> Stack:
        """With the first stack's broad contrast too, and no trust where that one disagrees."""
        data, restored = (
            x + regridded(self.offset, x.shape) for x in (shaded.data, shaded.restored)
        )
        trust = shaded.trust * np.clip(regridded(self.agreement, data.shape), 0, 1)
        return replace(shaded, data=data, restored=restored, trust=trust)


def tapered(stack: Stack) -> Stack:
    """Trusted less and less toward its ends, so that no seam shows there."""
    trust, grid = stack.trust, stack.grid
    for at, length, step in zip(
        np.indices(grid.shape, sparse=True), grid.shape, grid.spacing, strict=True
    ):
        depth = (np.minimum(at, length - 1 - at) + 0.5) * step / grid.spacing.max()
        trust = trust * np.sin(np.pi / 2 * np.minimum(depth / _TAPER_CELLS, 1), dtype="f4") ** 2
    return replace(stack, trust=trust)


def local_mean(values: Array, weights: Array, cells: float) -> Array:
    """A weighted Gaussian mean, which fades to 0 far from any weight."""
    faint = _FAINT * weights.max() + 1e-30
    return blurred(weights * values, cells, _ALL) / (blurred(weights, cells, _ALL) + faint)
