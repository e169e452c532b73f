"""The prior of `hcsr` and `csr`: codes are sparse, and near the codes of similar patches.

In its cluster's basis a patch has the code z, and the weighted mean of its matches has the code m.
Each coefficient a of the new code minimises

    (a - z)^2 / 2 + threshold |a| + pull (a - m)^2 / 2      for `hcsr`,
    (a - z)^2 / 2 + threshold |a| + pull |a - m|            for `csr`.

The first is the graph term of HCSR's Eq. 11 with the matches held still. A coefficient that the
matches agree on is pulled hard, and one that is small in all of them has a high threshold.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import TILE_COLUMNS, TILE_ROWS, aligned_zeros, multiply, widened
from sparsr._core.simd import LANES, load, padded, splat, splat_at, store
from sparsr._core.threads import parallel_map, parallel_stream, spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import CHUNK, Patches
from sparsr.methods.iterative import clustering
from sparsr.methods.iterative.clustering import Clusters, oriented
from sparsr.methods.iterative.loop import Denoiser
from sparsr.methods.iterative.matching import displacements, find_matches
from sparsr.methods.iterative.parameters import MatchingParameters

_BATCH = 16  # patches of one cluster that share a matrix product
_SAME_PHASE = 3.0  # the handicap of a match that lies whole cells away
_TAPER = 0.12  # the share of the matches' range of distances over which weights fall to zero
_LENIENCE = 0.7  # where even the best match is poor, no single one may dominate
_TIE = 0.01  # distances within this share of each other are as good as equal
_LEAST_SPREAD = 0.0018  # this and the next bound the pulls and the thresholds
_LEAST_SIZE = 0.02


class Band(NamedTuple):
    """A run of the grid in order of cluster, with a row for each patch, itself its last match."""

    labels: Array
    matches: Array
    weights: Array
    pulls: Array
    thresholds: Array


@dataclass(frozen=True, eq=False)
class Collaboration:
    """`absolute` chooses the second objective. See `MatchingParameters` for the rest."""

    clusters: Clusters
    bases: Array
    given: MatchingParameters
    factors: Shape
    absolute: bool
    period: int = 1

    @property
    def side(self) -> int:
        return self.given.patch_size

    @property
    def reach(self) -> int:
        return max(self.given.window // 2, clustering.REACH)

    @property
    def bytes_per_patch(self) -> int:
        return 12 * (self.given.matches + 1) + 8 * self._transforms[0].shape[2] + 48

    def oriented(self, orientation: int) -> "Collaboration":
        return replace(
            self,
            clusters=self.clusters.oriented(orientation),
            bases=oriented(self.bases, orientation),
        )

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
        """The patches in order of cluster, and what a round holds fixed for them."""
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
        """To codes and back. A few weakest atoms are left out if that saves a whole tile."""
        size = self.side**2
        spare = size % TILE_COLUMNS
        kept = self.bases[:, : size - spare] if spare <= 4 else self.bases
        return widened(kept.mT), widened(kept)

    @cached_property
    def _handicaps(self) -> Array:
        """A match whole cells away was sampled alike, so it shares the patch's aliasing."""
        rows, columns = displacements(self.given.window)
        return np.where((rows % self.factors[0]) | (columns % self.factors[1]), 1, _SAME_PHASE)

    def _match(self, canvas: Array, patches: Patches) -> tuple[Array, Array]:
        """Each patch's matches and then itself, which weighs as much as the best of them.

        Weights taper to zero at the first candidate left out. Otherwise rounding error could swap
        it for the last one kept, and tiles would drift apart over the rounds.
        """
        count = self.given.matches + 1
        found, distances = find_matches(canvas, patches, count, self._handicaps)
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
        forward = self._transforms[0]
        spreads, sizes = (aligned_zeros(len(graph[0]), forward.shape[2]) for _ in range(2))
        _moments(
            canvas,
            self.side,
            *graph,
            forward,
            *self._scratch(self.given.matches + 1),
            spreads,
            sizes,
        )
        spreads += _LEAST_SPREAD**2
        pulls = self.given.coupling * variance / (np.sqrt(spreads) if self.absolute else spreads)
        thresholds = self.given.penalty * variance / (np.sqrt(sizes) + _LEAST_SIZE)
        pulls[:, 0] = thresholds[:, 0] = 0  # the data fix a patch's mean
        return pulls, thresholds

    def _scratch(self, count: int) -> tuple[Array, Array]:
        """Rows of samples, with room for `_blend` to overrun them, and rows of codes."""
        count = padded(count, TILE_ROWS)
        width = padded(self.side * (self.side + 1) + LANES, TILE_COLUMNS)
        return aligned_zeros(count, width), aligned_zeros(count, self._transforms[0].shape[2])


@subkernel
def _cut(canvas: Array, corner: int, side: int, rows: Array, row: int) -> None:
    """Each line of the patch overwrites what the vector before it carried in excess."""
    for line in range(side):
        store(
            rows, row * rows.shape[1] + line * side, load(canvas, corner + line * canvas.shape[1])
        )


@subkernel
def _blend(canvas: Array, corners: Array, weights: Array, side: int, rows: Array, row: int) -> None:
    """`_cut` for a weighted sum of patches, three lines at a time."""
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
    spreads: Array,
    sizes: Array,
) -> None:
    """Each coefficient's weighted variance, and mean square, over a patch's matches."""
    count, atoms = matches.shape[1], codes.shape[1]
    for i in range(len(labels)):
        for j in range(count):
            _cut(canvas, matches[i, j], side, rows, j)
        multiply(rows, forward[labels[i]], codes, count)
        for k in range(0, atoms, LANES):
            mean = spread = splat(0.0)
            for j in range(count):
                mean += splat_at(weights, i * count + j) * load(codes, j * atoms + k)
            for j in range(count):
                gap = load(codes, j * atoms + k) - mean
                spread += splat_at(weights, i * count + j) * gap * gap
            store(spreads, i * atoms + k, spread)
            store(sizes, i * atoms + k, spread + mean * mean)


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
            _cut(canvas, band.matches[start + i, -1], side, rows, i)
            _blend(canvas, band.matches[start + i], band.weights[start + i], side, rows, count + i)
        multiply(rows, forward[labels[start]], codes, 2 * count)
        for k in range(0, count * atoms, LANES):
            z, m, at = load(codes, k), load(codes, count * atoms + k), start * atoms + k
            pull, limit = load(band.pulls, at), load(band.thresholds, at)
            store(codes, k, _two_kinks(z, m, pull, limit) if absolute else _soft(z, m, pull, limit))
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
def _two_kinks(z: Any, m: Any, pull: Any, threshold: Any) -> Any:
    """The best point between 0 and m, kept as near to z as both slopes together allow."""
    zero, net, both = splat(0.0), threshold - pull, threshold + pull
    between = min(max(z - net, zero), max(m, zero)) + max(min(z + net, zero), min(m, zero))
    return min(max(between, z - both), z + both)
