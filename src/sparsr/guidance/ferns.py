"""A linear regression whose weights depend on the context, as a sum of boosted ferns.

A fern asks a few yes-or-no questions of a sample's context z, and the answers pick one row w from
its dictionary of weights. With the sample's features f, the prediction is

    sum over ferns t of  w_t[leaf_t(z)] . f

The questions are drawn at random. Searching for good ones gains nothing that more ferns do not, and
lets a small change in the input change the result everywhere.
"""

from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.simd import LANES, load, store
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array

_QUESTIONS = 5  # to a fern
_QUANTILES = np.linspace(0.04, 0.96, 24)
_RIDGE = 600  # samples' worth of evidence that a leaf has nothing to add
_RATE = 0.35  # each fern takes only this share of its own fit, so that many overlap
_PIECE = 2**15  # samples that one thread sums at a time
_BATCH = 64  # samples whose weights stay in the fastest cache


@dataclass(frozen=True, eq=False)
class Ferns:
    """Question q of fern t is whether context `asked[t, q]` is above `thresholds[t, q]`.

    Attributes:
        weights: (ferns, leaves, features), where the features are a multiple of `LANES`.
    """

    asked: Array
    thresholds: Array
    weights: Array

    @classmethod
    def fit(
        cls, features: Array, context: Array, target: Array, count: int, rng: np.random.Generator
    ) -> Ferns:
        """`count` ferns, for float32 `features` (k, n), `context` (c, n) and `target` (n,).

        The first has one leaf, and so is a plain regression. Each of the rest fits what is left.
        """
        asked, thresholds = _questions(context, target, count, rng)
        rows, left = np.ascontiguousarray(features.T), target.copy()
        moments = (features @ rows).astype(float) / len(rows)
        moments += np.eye(len(moments)) * (1e-4 * moments.diagonal().mean() + 1e-20)
        weights = np.empty((count, 2**_QUESTIONS, len(features)), np.float32)
        for fern in range(count):
            leaves = _leaves(context, asked[fern], thresholds[fern], 0, len(rows))
            weights[fern] = _solved(rows, left, leaves, _RIDGE * moments) * (_RATE if fern else 1)
            _subtract(rows, weights[fern], leaves, left)
        return cls(asked, thresholds, weights)

    def predict(self, features: Array, context: Array) -> Array:
        """(n,), from float32 `features` (k, n) and `context` (c, n)."""
        return _predicted(features, context, self.asked, self.thresholds, self.weights)


def _questions(
    context: Array, target: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Thresholds are quantiles of the context, in which a sample counts by its target's size."""
    step = max(len(target) // 30_000, 1)
    sizes = np.abs(target[::step]) + 1e-20
    cuts = np.quantile(context[:, ::step], _QUANTILES, 1, method="inverted_cdf", weights=sizes)
    asked = rng.integers(len(context), size=(count, _QUESTIONS))
    thresholds = cuts[rng.integers(len(cuts), size=asked.shape), asked]
    thresholds[0] = np.inf
    return asked, thresholds


def _solved(rows: Array, target: Array, leaves: Array, ridge: Array) -> Array:
    """(leaves, k): each leaf's ridge regression."""

    def sums(piece: slice) -> Array:
        order = np.argsort(leaves[piece], kind="stable")
        bounds = np.searchsorted(leaves[piece][order], range(1, 2**_QUESTIONS))
        parts = (np.split(own[piece].take(order, 0), bounds) for own in (rows, target))
        return np.array([np.vstack([f.T @ f, t @ f]) for f, t in zip(*parts, strict=True)], float)

    total = np.sum(parallel_map(sums, spans(len(rows), _PIECE)), axis=0)
    return np.linalg.solve(total[:, :-1] + ridge, total[:, -1, :, None])[..., 0].astype(np.float32)


@kernel
def _leaves(context: Array, asked: Array, thresholds: Array, start: int, stop: int) -> Array:
    leaves = np.zeros(stop - start, np.uint8)
    for question in range(len(asked)):
        values, threshold = context[asked[question], start:stop], thresholds[question]
        for n in range(len(leaves)):
            leaves[n] = 2 * leaves[n] + (values[n] > threshold)
    return leaves


@kernel
def _subtract(rows: Array, weights: Array, leaves: Array, target: Array) -> None:
    for n, leaf in enumerate(leaves):
        total = np.float32(0)
        for k in range(rows.shape[1]):
            total += rows[n, k] * weights[leaf, k]
        target[n] -= total


@kernel
def _predicted(
    features: Array, context: Array, asked: Array, thresholds: Array, weights: Array
) -> Array:
    """A sample's rows are summed first, so that all the ferns cost one dot product."""
    (count, samples), out = features.shape, np.zeros(features.shape[1], np.float32)
    summed = np.empty((_BATCH, count), np.float32)
    for start in range(0, samples, _BATCH):
        stop, summed[:] = min(start + _BATCH, samples), 0
        for fern, rows in enumerate(weights):
            for n, leaf in enumerate(_leaves(context, asked[fern], thresholds[fern], start, stop)):
                for k in range(0, count, LANES):
                    at = n * count + k
                    store(summed, at, load(summed, at) + load(rows, leaf * count + k))
        for k in range(count):
            for n in range(stop - start):
                out[start + n] += summed[n, k] * features[k, start + n]
    return out
