"""Moving one stage's maps down a noisy gradient: Adam, on features that are whitened leaf by leaf.

A leaf's cells resemble one another, so its features are strongly correlated, and a plain gradient
would move the map along a few directions only.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
lazy from scipy.linalg import block_diag

from sparsr._core.jit import kernel
from sparsr._core.products import aligned_zeros
from sparsr._core.types import Array
from sparsr.methods.cascade.gradients import Differentiable, MapGradient
from sparsr.methods.cascade.regression import Moments
from sparsr.methods.cascade.rounding import rounded_maps
from sparsr.methods.cascade.stage import Coder, Stage

_PRIOR_SAMPLES = 100  # of its parent's, which keep a rare leaf's covariance invertible
_GRAIN = 0.003  # of the data range: features fainter than such noise are not amplified to match
# Siblings also move together, by this share, and so learn from all their cells what they share.
_FAMILY_SHARE = 0.5
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.01  # how fast Adam's two running averages forget


class _WhitenedAdam:
    """Steps for maps (nodes, features, rank), in the principal axes of each node's features."""

    def __init__(self, covariances: Array, gains: Array | float, rank: int) -> None:
        variances, axes = np.linalg.eigh(covariances)
        self.to_axes = np.ascontiguousarray(axes.transpose(0, 2, 1), np.float32)
        self.from_axes = (axes * (gains / np.sqrt(variances))[:, None, :]).astype(np.float32)
        self.means, self.squares = np.zeros((2, variances.size * rank), np.float32)
        self.steps = 0

    def step(self, gradient: Array, rate: float) -> Array:
        self.steps += 1
        along_axes, square_rate = self.to_axes @ gradient, max(_SQUARE_RATE, 1 / self.steps)
        _normalise(along_axes.ravel(), self.means, self.squares, square_rate, rate)
        return self.from_axes @ along_axes


@kernel
def _normalise(
    values: Array, means: Array, squares: Array, square_rate: float, rate: float
) -> None:
    """Replace each value by `rate` times its running mean over its running root mean square."""
    for i in range(len(values)):
        means[i] += np.float32(_MEAN_RATE) * (values[i] - means[i])
        squares[i] += np.float32(square_rate) * (values[i] * values[i] - squares[i])
        values[i] = np.float32(rate) * means[i] / np.sqrt(squares[i] + np.float32(1e-24))


class Descent:
    """One stage on its way down. `moments` are those of its features."""

    def __init__(self, stage: Differentiable, moments: Moments) -> None:
        self.stage, rank = stage, stage.maps.shape[2]
        parents, self.covariances = moments.covariances(_PRIOR_SAMPLES)
        grain, counts = _grain(stage.coder), moments.counts + _PRIOR_SAMPLES
        self.families = _WhitenedAdam(parents + grain, _FAMILY_SHARE, rank)
        # A rare leaf's gradient is mostly zeros, which shorten its steps. This makes up for some.
        gains = (counts.mean() / counts[:, None]) ** 0.25
        self.leaves = _WhitenedAdam(self.covariances + grain, gains, rank)

    def step(self, gradients: Iterable[MapGradient], rate: float) -> None:
        """Each whitened weight moves by up to about `rate`, a share of the data range."""
        maps, sums = self.stage.maps, aligned_zeros(*self.stage.maps.shape)
        for gradient in gradients:
            gradient.add_to(sums)
        by_family = (*self.stage.coder.tree.children.shape[:2], *maps.shape[1:])
        moves = self.leaves.step(sums, rate).reshape(by_family)
        moves += self.families.step(sums.reshape(by_family).sum(axis=1), rate)[:, None]
        self.stage = replace(self.stage, maps=np.subtract(maps, moves.reshape(maps.shape), sums))

    def finished(self) -> Stage:
        maps, scales = rounded_maps(self.stage.maps, self.covariances)
        return Stage(self.stage.coder, maps, scales, self.stage.atoms)


def _grain(coder: Coder) -> Array:
    """The covariance that white noise in every view would give the features."""
    return _GRAIN**2 * block_diag(*(basis.T @ basis for basis in coder.bases)).astype(float)
