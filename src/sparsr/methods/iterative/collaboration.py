"""The prior of `hcsr` and `csr`: codes are sparse, and near the codes of similar patches.

In its cluster's basis a patch has the code z, and the weighted mean of its matches has the code m.
Each coefficient a of the new code minimises

    (a - z)^2 / 2 + threshold |a| + pull (a - m)^2 / 2      for `hcsr`,
    (a - z)^2 / 2 + threshold |a| + pull |a - m|            for `csr`.

The first is the graph term of HCSR's Eq. 11 with the matches held fixed. `pull` falls with
the coefficient's variance over the matches, and `threshold` with its mean square.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import TILE_COLUMNS, TILE_ROWS, aligned_zeros, multiply, widened
from sparsr._core.simd import LANES, load, padded, splat, splat_at, store
from sparsr._core.threads import parallel_map, parallel_stream, spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import CHUNK, Patches
from sparsr.methods.iterative.loop import Denoiser, Prior
from sparsr.methods.iterative.matching import displacements, find_matches
from sparsr.methods.iterative.parameters import MatchingParameters

_BATCH = 16  # patches of one cluster that share a matrix product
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

        def denoise(canvas: Array) -> Array:
            parts = parallel_stream(lambda job: (job[0], self.shrink(canvas, job[1])), bands)
            return patches.assemble(parts)

        return denoise

    def band(
        self, canvas: Array, patches: Patches, labels: Array, variance: float
    ) -> tuple[Patches, Band]:
        """The patches sorted by cluster, with the matches and weights that last for a round."""
        matches, weights = self._match(canvas, patches)
        order = np.argsort(labels, kind="stable")
        graph = labels[order], matches[order], weights[order]
        return patches[order], Band(*graph, *self._strengths(canvas, graph, variance))

    def shrink(self, canvas: Array, band: Band) -> Array:
        """The band's patches, rebuilt from their new codes."""
        out = np.empty((len(band.labels), self.side**2), np.float32)
        scratch = self._scratch(2 * _BATCH)
        _shrink_band(canvas, self.side, band, *self._transforms, self.absolute, *scratch, out)
        return out

    @cached_property
    def _transforms(self) -> tuple[Array, Array]:
        """Analysis and synthesis matrices. Up to four weak atoms are dropped to save a tile."""
        size = self.side**2
        spare = size % TILE_COLUMNS
        kept = self.atoms[:, : size - spare] if spare <= 4 else self.atoms
        return widened(kept.mT), widened(kept)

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
        best, last = distances[:, :2].min(axis=1, keepdims=True), distances[:, -1:]
        scale = (self.side * self.given.similarity) ** 2 + _LENIENCE * best
        taper = np.clip((last - distances) / (_TAPER * (last - best) + _TIE * last), 0, 1)
        exponents = np.maximum((best - distances) / scale, -20)  # denormal numbers are slow
        weights = taper * np.exp(exponents)
        found[:, -1], weights[:, -1] = patches.corners, 1
        weights /= weights.sum(axis=1, keepdims=True)
        return found, weights

    def _strengths(
        self, canvas: Array, graph: tuple[Array, Array, Array], variance: float
    ) -> tuple[Array, Array]:
        """The pull and the threshold of each coefficient of each patch."""
        forward, scratch = self._transforms[0], self._scratch(self.given.matches + 1)
        variances, energies = (aligned_zeros(len(graph[0]), forward.shape[2]) for _ in range(2))
        _moments(canvas, self.side, *graph, forward, *scratch, variances, energies)
        variances += _LEAST_DEVIATION**2
        spreads = np.sqrt(variances) if self.absolute else variances
        pulls = self.given.coupling * variance / spreads
        thresholds = self.given.penalty * variance / (np.sqrt(energies) + _LEAST_RMS)
        pulls[:, 0] = thresholds[:, 0] = 0  # a patch's mean is left to data consistency
        return pulls, thresholds

    def _scratch(self, count: int) -> tuple[Array, Array]:
        """Rows of samples, with room for `_extract_mean` to overrun them, and rows of codes."""
        count = padded(count, TILE_ROWS)
        width = padded(self.side * (self.side + 1) + LANES, TILE_COLUMNS)
        return aligned_zeros(count, width), aligned_zeros(count, self._transforms[0].shape[2])


@subkernel
def _extract(canvas: Array, corner: int, side: int, rows: Array, row: int) -> None:
    """Copy a patch to `rows[row]`, a vector to a line; each overwrites the last one's excess."""
    for line in range(side):
        store(
            rows, row * rows.shape[1] + line * side, load(canvas, corner + line * canvas.shape[1])
        )


@subkernel
def _extract_mean(
    canvas: Array, corners: Array, weights: Array, side: int, rows: Array, row: int
) -> None:
    """`_extract` for a weighted mean of patches, three lines at a time."""
    width = canvas.shape[1]
    for line in range(0, side, 3):
        first = second = third = splat(0.0)
        for j in range(len(corners)):
            weight, at = splat_at(weights, j), corners[j] + line * width
            first += weight * load(canvas, at)
            second += weight * load(canvas, at + width)
            third += weight * load(canvas, at + 2 * width)
        at = row * rows.shape[1] + line * side
        store(rows, at, first)
        store(rows, at + side, second)
        store(rows, at + 2 * side, third)


@kernel
def _moments(
    canvas: Array,
    side: int,
    labels: Array,
    matches: Array,
    weights: Array,
    forward: Array,
    rows: Array,
    codes: Array,
    variances: Array,
    energies: Array,
) -> None:
    """Each coefficient's weighted variance, and mean square, over a patch's matches."""
    count, atoms = matches.shape[1], codes.shape[1]
    for i in range(len(labels)):
        for j in range(count):
            _extract(canvas, matches[i, j], side, rows, j)
        multiply(rows, forward[labels[i]], codes, count)
        for k in range(0, atoms, LANES):
            mean = variance = splat(0.0)
            for j in range(count):
                mean += splat_at(weights, i * count + j) * load(codes, j * atoms + k)
            for j in range(count):
                gap = load(codes, j * atoms + k) - mean
                variance += splat_at(weights, i * count + j) * gap * gap
            store(variances, i * atoms + k, variance)
            store(energies, i * atoms + k, variance + mean * mean)


@kernel
def _shrink_band(
    canvas: Array,
    side: int,
    band: Band,
    forward: Array,
    inverse: Array,
    absolute: bool,
    rows: Array,
    codes: Array,
    out: Array,
) -> None:
    labels, atoms, start = band.labels, codes.shape[1], np.intp(0)
    while start < len(labels):
        count: Any = np.intp(0)  # a literal 0 would compile the subkernels twice
        while count < min(_BATCH, len(labels) - start) and labels[start + count] == labels[start]:
            count += 1
        for i in range(count):
            _extract(canvas, band.matches[start + i, -1], side, rows, i)
            _extract_mean(
                canvas, band.matches[start + i], band.weights[start + i], side, rows, count + i
            )
        multiply(rows, forward[labels[start]], codes, 2 * count)
        for k in range(0, count * atoms, LANES):
            z, m, at = load(codes, k), load(codes, count * atoms + k), start * atoms + k
            pull, limit = load(band.pulls, at), load(band.thresholds, at)
            new = _double_soft(z, m, pull, limit) if absolute else _soft(z, m, pull, limit)
            store(codes, k, new)
        multiply(codes, inverse[labels[start]], rows, count)
        for i in range(count):
            for k in range(out.shape[1]):
                out[start + i, k] = rows[i, k]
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
