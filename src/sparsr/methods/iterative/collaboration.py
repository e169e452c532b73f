"""The prior of `hcsr` and `csr`: codes are sparse, and near the codes of similar patches.

In its cluster's basis a patch has the code z, and the weighted mean of its matches has the code m.
Each coefficient a of the new code minimises

    (a - z)^2 / 2 + threshold |a| + pull (a - m)^2 / 2      for `hcsr`,
    (a - z)^2 / 2 + threshold |a| + pull |a - m|            for `csr`.

The first is the graph term of HCSR's Eq. 11 with the matches held fixed. `pull` falls with
the coefficient's variance over the matches, and `threshold` with its mean square.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import (
    TILE_COLUMNS,
    TILE_ROWS,
    aligned_empty,
    aligned_zeros,
    multiply,
    widened,
)
from sparsr._core.simd import LANES, load, padded, splat, splat_at, square_root, store
from sparsr._core.threads import parallel_map, parallel_stream, spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import CHUNK, Patches
from sparsr.methods.iterative.loop import Denoiser, Prior
from sparsr.methods.iterative.matching import displacements, find_matches
from sparsr.methods.iterative.parameters import MatchingParameters
from sparsr.methods.iterative.pieces import Pieces, add_patch, extract, extract_mean, in_pieces

_BATCH = 16  # patches of one cluster that share a matrix product
_SPARE_LINES = 6  # below a patch, to which its last pieces may add zeros
# The rest are tuned. `_match` gives the formula of the weights.
_SAME_PHASE = 3.0  # multiplies the distance of a match whose aliasing is the patch's own
_TAPER = 0.12  # the share of the matches' range of distances over which weights fall to zero
_LENIENCE = 0.7  # widens the weights by the best distance, so that no one poor match dominates
_TIE = 0.01  # the least width of the taper, as a share of the distance, for when all matches tie
_LEAST_DEVIATION = 0.0018  # bounds the pull on a coefficient on which all the matches agree
_LEAST_RMS = 0.02  # bounds the threshold of a coefficient that is zero in all the matches


class Band(NamedTuple):
    """A chunk of patches sorted by cluster, one to a row. A patch's last match is itself."""

    labels: Array
    matches: Array
    weights: Array
    pulls: Array
    thresholds: Array
    lines: tuple[int, int]  # of the canvas, between which the patches are added


@dataclass(frozen=True, eq=False)
class Collaboration(Prior):
    """`absolute` chooses the second objective. See `MatchingParameters` for the rest."""

    given: MatchingParameters
    factors: Shape
    absolute: bool

    @property
    def side(self) -> int:
        return self.given.patch_size

    @property
    def reach(self) -> int:
        return max(self.given.window // 2, super().reach)

    @property
    def bytes_per_patch(self) -> int:
        return 12 * (self.given.matches + 1) + 8 * self._transforms[0].shape[2] + 48

    def fit(self, canvas: Array, patches: Patches, variance: float) -> Denoiser:
        labels = self.clusters.assign(canvas, patches)
        bands = parallel_map(
            lambda span: self.band(canvas, patches[span], labels[span], variance),
            spans(len(patches), CHUNK),
        )

        shares = 1 / np.maximum(patches.coverage(), 1)

        def denoise(canvas: Array) -> Array:
            sums = np.zeros_like(canvas)
            for rows, part in parallel_stream(partial(self.shrink, canvas), bands):
                sums[rows] += part
            sums *= shares
            return sums

        return denoise

    def band(self, canvas: Array, patches: Patches, labels: Array, variance: float) -> Band:
        """The patches sorted by cluster, with the matches and weights that last for a round."""
        matches, weights = self._match(canvas, patches)
        order = np.argsort(labels, kind="stable")
        graph = labels[order], matches.take(order, axis=0), weights.take(order, axis=0)
        top, last = (int(end(patches.corners)) // canvas.shape[1] for end in (np.min, np.max))
        lines = top, last + self.side + _SPARE_LINES
        return Band(*graph, *self._strengths(canvas, graph, variance), lines)

    def shrink(self, canvas: Array, band: Band) -> tuple[slice, Array]:
        """The rows of the canvas that the band covers, and the sum of its rebuilt patches there."""
        width, (top, bottom) = canvas.shape[1], band.lines
        sums = np.zeros((bottom - top, width), np.float32)
        pieces, scratch = Pieces.of(self.side, width), self._scratch(2 * _BATCH)
        _shrink_band(
            canvas, pieces, band, *self._transforms, self.absolute, *scratch, top * width, sums
        )
        return slice(top, bottom), sums

    @cached_property
    def _transforms(self) -> tuple[Array, Array]:
        """Analysis and synthesis matrices. Up to four weak atoms are dropped to save a tile."""
        size = self.side**2
        spare = size % TILE_COLUMNS
        kept = self.atoms[:, : size - spare] if spare <= 4 else self.atoms
        return widened(kept.mT), in_pieces(kept, self.side)

    @cached_property
    def _distance_scales(self) -> Array:
        """A match whole cells away was sampled alike, so it shares the patch's aliasing."""
        rows, columns = displacements(self.given.window)
        return np.where((rows % self.factors[0]) | (columns % self.factors[1]), 1, _SAME_PHASE)

    def _match(self, canvas: Array, patches: Patches) -> tuple[Array, Array]:
        """Each patch's matches and then itself, which weighs as much as the best of them.

        A squared distance d has the weight exp(-(d - best) / scale), tapered to zero at the first
        candidate left out. Otherwise rounding error could swap that for the last one kept, and
        tiles would drift apart over the rounds.
        """
        count = self.given.matches + 1
        found, distances = find_matches(canvas, patches, count, self._distance_scales)
        nearest = np.ascontiguousarray(distances.T)  # NumPy is slow along short rows
        best, last = nearest[:2].min(axis=0), nearest[-1]
        scale = (self.side * self.given.similarity) ** 2 + _LENIENCE * best
        taper = np.clip((last - nearest) / (_TAPER * (last - best) + _TIE * last), 0, 1)
        exponents = np.maximum((best - nearest) / scale, -20)  # denormal numbers are slow
        weights = taper * np.exp(exponents)
        found[:, -1], weights[-1] = patches.corners, 1
        return found, (weights / weights.sum(axis=0)).T

    def _strengths(
        self, canvas: Array, graph: tuple[Array, Array, Array], variance: float
    ) -> tuple[Array, Array]:
        """The pull and the threshold of each coefficient of each patch."""
        forward, scratch = self._transforms[0], self._scratch(self.given.matches + 1)
        pulls, thresholds = (aligned_empty(len(graph[0]), forward.shape[2]) for _ in range(2))
        gains = self.given.coupling * variance, self.given.penalty * variance
        pieces = Pieces.of(self.side, canvas.shape[1])
        _weigh(canvas, pieces, graph, forward, gains, self.absolute, *scratch, pulls, thresholds)
        pulls[:, 0] = thresholds[:, 0] = 0  # a patch's mean is left to data consistency
        return pulls, thresholds

    def _scratch(self, count: int) -> tuple[Array, Array]:
        """Rows of samples, with room for whole pieces, and rows of codes."""
        count, (forward, inverse) = padded(count, TILE_ROWS), self._transforms
        return aligned_zeros(count, inverse.shape[2]), aligned_zeros(count, forward.shape[2])


@kernel
def _weigh(
    canvas: Array,
    pieces: Pieces,
    graph: tuple[Array, Array, Array],
    forward: Array,
    gains: tuple[float, float],
    absolute: bool,
    rows: Array,
    codes: Array,
    pulls: Array,
    thresholds: Array,
) -> None:
    """Divide the two gains by each coefficient's spread, and its RMS, over a patch's matches."""
    labels, matches, weights = graph
    count, atoms = matches.shape[1], codes.shape[1]
    for i in range(len(labels)):
        for j in range(count):
            extract(canvas, matches[i, j], pieces, rows, j)
        multiply(rows, forward[labels[i]], codes, count)
        for k in range(0, atoms, LANES):
            # Moments about the patch's own code take one pass, and lose no digits.
            own, shift, square = load(codes, (count - 1) * atoms + k), splat(0.0), splat(0.0)
            for j in range(count - 1):
                gap = load(codes, j * atoms + k) - own
                weighted = splat_at(weights, i * count + j) * gap
                shift, square = shift + weighted, square + weighted * gap
            variance, mean = max(square - shift * shift, splat(0.0)), own + shift
            spread = variance + splat(_LEAST_DEVIATION**2)
            size = square_root(variance + mean * mean) + splat(_LEAST_RMS)
            spread = square_root(spread) if absolute else spread
            store(pulls, i * atoms + k, splat(gains[0]) / spread)
            store(thresholds, i * atoms + k, splat(gains[1]) / size)


@kernel
def _shrink_band(
    canvas: Array,
    pieces: Pieces,
    band: Band,
    forward: Array,
    inverse: Array,
    absolute: bool,
    rows: Array,
    codes: Array,
    origin: int,
    sums: Array,
) -> None:
    """Add the rebuilt patches to `sums`, which starts at the canvas's flat index `origin`."""
    labels, atoms, start = band.labels, codes.shape[1], int(np.intp(0))
    while start < len(labels):
        count: Any = np.intp(0)  # a literal 0 would compile the subkernels twice
        while count < min(_BATCH, len(labels) - start) and labels[start + count] == labels[start]:
            count += 1
        for i in range(count):
            extract(canvas, band.matches[start + i, -1], pieces, rows, i)
            extract_mean(canvas, band.matches, band.weights, start + i, pieces, rows, count + i)
        multiply(rows, forward[labels[start]], codes, 2 * count)
        for k in range(0, count * atoms, LANES):
            z, m, at = load(codes, k), load(codes, count * atoms + k), start * atoms + k
            pull, limit = load(band.pulls, at), load(band.thresholds, at)
            new = _double_soft(z, m, pull, limit) if absolute else _soft(z, m, pull, limit)
            store(codes, k, new)
        multiply(codes, inverse[labels[start]], rows, count)
        for i in range(count):
            add_patch(rows, i, pieces, sums, band.matches[start + i, -1] - origin)
        start += count


@subkernel
def _soft(z: Any, m: Any, pull: Any, threshold: Any) -> Any:
    """soft(z + pull m, threshold) / (1 + pull)."""
    drawn = z + pull * m
    return (drawn - min(max(drawn, splat(0.0) - threshold), threshold)) / (splat(1.0) + pull)


@subkernel
def _double_soft(z: Any, m: Any, pull: Any, threshold: Any) -> Any:
    """Minimise `csr`'s objective: between its kinks at 0 and m, then clipped to z +- both."""
    zero, net, both = splat(0.0), threshold - pull, threshold + pull
    between = min(max(z - net, zero), max(m, zero)) + max(min(z + net, zero), min(m, zero))
    return min(max(between, z - both), z + both)
