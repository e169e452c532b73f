"""A linear regression whose weights depend on the context, as a sum of boosted ferns.

A fern asks a few yes-or-no questions of a sample's context z, and the answers pick one row w from
its dictionary of weights. With the sample's features f, the prediction is

    sum over ferns t of  w_t[leaf_t(z)] . f

The questions are drawn at random. Searching for good ones gains nothing that more ferns do not, and
lets a small change in the input change the result everywhere.
"""

from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import inlined, kernel
from sparsr._core.products import aligned_empty, aligned_zeros, widened
from sparsr._core.simd import LANES, load, splat, splat_at, store, total
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array

FEATURES = 2 * LANES  # at most; a row of weights then stays in registers
_QUESTIONS = 5  # to a fern
_LEAVES = 2**_QUESTIONS
_QUANTILES = np.linspace(0.04, 0.96, 24)
_RIDGE = 240  # samples' worth of evidence that a leaf has nothing to add
_RATE = 0.25  # each fern takes only this share of its own fit, so that many overlap
_PIECE = 2**15  # samples that one thread sums at a time
_BATCH = 2**10  # samples whose features stay in the cache


@dataclass(frozen=True, eq=False)
class Ferns:
    """Question q of fern t is whether context `asked[t, q]` is above `thresholds[t, q]`.

    Attributes:
        weights: (ferns, leaves, `FEATURES`).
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
        rows, left = widened(features.T, FEATURES), target.copy()
        moments = (rows.T @ rows).astype(float) / len(rows)
        moments += np.eye(FEATURES) * (1e-4 * moments.diagonal().mean() + 1e-20)
        weights = aligned_empty(count, _LEAVES, FEATURES)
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
    step = max(len(target) // 10_000, 1)
    sizes = np.abs(target[::step]) + 1e-20
    cuts = np.quantile(context[:, ::step], _QUANTILES, 1, method="inverted_cdf", weights=sizes)
    asked = rng.integers(len(context), size=(count, _QUESTIONS))
    thresholds = cuts[rng.integers(len(cuts), size=asked.shape), asked]
    thresholds[0] = np.inf
    return asked, thresholds


def _solved(rows: Array, target: Array, leaves: Array, ridge: Array) -> Array:
    """(leaves, `FEATURES`): each leaf's ridge regression."""

    def sums(piece: slice) -> Array:
        out = aligned_zeros(_LEAVES, FEATURES + 1, FEATURES)
        _add_normal_equations(rows[piece], target[piece], leaves[piece], out)
        return out

    summed = np.sum(parallel_map(sums, spans(len(rows), _PIECE)), axis=0, dtype=float)
    summed[:, LANES:-1, :LANES] = summed[:, :LANES, LANES:].mT
    return np.linalg.solve(summed[:, :-1] + ridge, summed[:, -1, :, None])[..., 0]


@kernel
def _add_normal_equations(rows: Array, target: Array, leaves: Array, out: Array) -> None:
    """Add [F t]' F to `out[leaf]`, for that leaf's rows F and targets t.

    The lower left quarter of F' F is left out, as it mirrors the upper right one.
    """
    members, counts = np.empty((_LEAVES, _BATCH), np.intp), np.empty(_LEAVES, np.intp)
    for start in range(0, len(rows), _BATCH):
        counts[:] = 0
        for n in range(start, min(start + _BATCH, len(rows))):
            leaf = leaves[n]
            members[leaf, counts[leaf]] = n * FEATURES
            counts[leaf] += 1
            for k in range(0, FEATURES, LANES):
                at = (leaf * (FEATURES + 1) + FEATURES) * FEATURES + k
                store(out, at, load(out, at) + splat_at(target, n) * load(rows, n * FEATURES + k))
        for leaf in range(_LEAVES):
            own, sums = members[leaf, : counts[leaf]], out[leaf]
            for column in range(0, FEATURES, LANES):
                for row in range(0, column + LANES, 4):
                    _add_tile(rows, own, row, column, sums)


@inlined
def _add_tile(rows: Array, members: Array, row: int, column: int, out: Array) -> None:
    """Four rows of F' F, one vector wide, for the samples at the flat offsets in `members`."""
    a = b = c = d = splat(0.0)
    for member in members:
        values = load(rows, member + column)
        a += splat_at(rows, member + row) * values
        b += splat_at(rows, member + row + 1) * values
        c += splat_at(rows, member + row + 2) * values
        d += splat_at(rows, member + row + 3) * values
    for step, sums in enumerate((a, b, c, d)):
        at = (row + step) * FEATURES + column
        store(out, at, load(out, at) + sums)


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
        own, theirs = n * FEATURES, leaf * FEATURES
        low = load(rows, own) * load(weights, theirs)
        target[n] -= total(low + load(rows, own + LANES) * load(weights, theirs + LANES))


@kernel
def _predicted(
    features: Array, context: Array, asked: Array, thresholds: Array, weights: Array
) -> Array:
    """A sample's rows are summed first, so that all the ferns cost one dot product."""
    out, batch = np.zeros(features.shape[1], np.float32), _BATCH // 4
    leaves = np.empty((len(weights), batch), np.uint8)
    summed = np.empty((batch, FEATURES), np.float32)
    for start in range(0, len(out), batch):
        count = min(batch, len(out) - start)
        for fern in range(len(weights)):
            found = _leaves(context, asked[fern], thresholds[fern], start, start + count)
            for n in range(count):
                leaves[fern, n] = found[n]
        for n in range(count):
            low = high = splat(0.0)
            for fern in range(len(weights)):
                at = (fern * _LEAVES + leaves[fern, n]) * FEATURES
                low += load(weights, at)
                high += load(weights, at + LANES)
            store(summed, n * FEATURES, low)
            store(summed, n * FEATURES + LANES, high)
        results = out[start:]
        for k in range(len(features)):
            values = features[k, start:]
            for n in range(count):
                results[n] += summed[n, k] * values[n]
    return out
