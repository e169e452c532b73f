"""Projecting every cell's patch, in any orientation, at the cost of a fraction of one product.

Any patch is a sum of eight parts, each even or odd along each of three axes. A flip only changes
the signs of the parts, and a part is known from one corner of the patch. A principal axis of
symmetric data lies in one part, or two. So each axis is applied once, to an eighth of the upright
patch, for sixteen cells at a time; orienting the patch then only permutes and negates the results.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import aligned_empty
from sparsr._core.simd import LANES, load, padded, splat, splat_at, store
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.windows import OrientedPatches, transpositions

_PARTS = 8
_GROUP = 4  # filters at a time, on two runs of cells: eight sums keep the multipliers busy
_NEGLIGIBLE = 1e-3  # a part this small, or a difference between two, is rounding error


@dataclass(frozen=True, eq=False)
class Projection:
    """Multiplies patches of `shape`, in their orientations, by each of some bases.

    Attributes:
        filters: (count, corner size). The distinct parts of the bases' axes, in groups.
        parts: (count / 4,). The parity of each group, with a bit for each odd axis.
        terms: For each basis, which responses make up its axes (terms, orientations, axes), and
            with what weights.
    """

    shape: Shape
    filters: Array
    parts: Array
    terms: tuple[tuple[Array, Array], ...]

    @classmethod
    def of(cls, bases: Sequence[Array], shape: Shape, factors: Shape) -> Projection:
        """From bases (patch size, axes), for patches with the symmetries of `factors`."""
        corners, signs = _corners(np.hstack(bases), shape, factors)
        filters, parts, rows, weights = _distinct(corners)
        # As (parts, orientations, axes), with each axis's largest parts first.
        rows = np.repeat(rows, signs.shape[1], axis=1)
        weights = np.einsum("pta,tfp->ptfa", weights, signs).reshape(rows.shape)
        order, ends = np.argsort(-np.abs(weights), axis=0), np.cumsum([b.shape[1] for b in bases])
        rows, weights = (np.take_along_axis(x, order, 0) for x in (rows, weights))
        terms = []
        for own in map(slice, [0, *ends], ends, strict=False):
            used = np.s_[: np.count_nonzero(weights[..., own], axis=0).max(initial=1), :, own]
            terms.append((rows[used].astype(np.uint32, "C"), weights[used].astype(np.float32, "C")))
        return cls(shape, filters, parts, tuple(terms))

    def respond(self, patches: OrientedPatches, which: slice) -> tuple[Array, Array]:
        """Every filter's responses (filters, places) to some cells, and each cell's place."""
        runs, places = patches.runs(which)
        # Rows an odd number of cache lines apart do not evict one another.
        responses = aligned_empty(len(self.filters), (padded(len(runs), 2) + 1) * LANES)
        scratch = aligned_empty(_PARTS, self.filters.shape[1], 2 * LANES)
        offsets = patches.offsets[0][_mirror_images(self.shape)]
        _respond(patches.flat, runs, offsets, self.filters, self.parts, scratch, responses)
        return responses, places

    def write(
        self, basis: int, responses: tuple[Array, Array], orientations: Array, out: Array, at: int
    ) -> None:
        """Put the cells' coefficients in one of the bases into `out`, from column `at` on."""
        _combine(*responses, orientations, *self.terms[basis], out, at)


@lru_cache(maxsize=64)
def _mirror_images(shape: Shape) -> Array:
    """(corner size, 8): the flat index of each sample of a patch's corner, under every flip."""
    indices = np.arange(np.prod(shape)).reshape((1,) * (3 - len(shape)) + shape)
    corner = tuple(slice((n + 1) // 2) for n in indices.shape)
    flips = itertools.product((1, -1), repeat=3)
    return np.stack([indices[::a, ::b, ::c][corner].ravel() for a, b, c in flips], axis=1)


def _corners(basis: Array, shape: Shape, factors: Shape) -> tuple[Array, Array]:
    """The axes' parts (8, transpositions, axes, corner size), for the upright patch.

    Also the signs (transpositions, flips, 8) that each flip of the transposed patch gives them.
    """
    images, bits = _mirror_images(shape), np.array(list(np.ndindex(2, 2, 2)))
    hadamard = (-1.0) ** (bits @ bits.T)
    copies = (images == images[:, :1]).sum(axis=1)  # a sample on a mirror is read more than once
    patches, first = basis.reshape(*shape, -1), 3 - len(shape)
    corners, signs = [], []
    for order in transpositions(factors):
        upright = patches.transpose(*np.argsort(order), -1).reshape(len(basis), -1)
        corners.append(np.einsum("pf,cfa->pac", hadamard / _PARTS, upright[images]) / copies)
        flips = bits[: 2 ** len(shape), first:][:, np.argsort(order)]
        signs.append((-1.0) ** (flips @ bits[:, first:].T))
    return np.stack(corners, axis=1), np.array(signs)


def _distinct(corners: Array) -> tuple[Array, Array, Array, Array]:
    """The filters and their groups' parts; and for each of `corners`, its filter and its weight."""
    lengths = np.linalg.norm(corners, axis=3)
    lengths *= lengths > _NEGLIGIBLE * lengths.max(axis=0)
    rows, weights = np.zeros(lengths.shape, int), np.zeros(lengths.shape)
    filters: list[Array] = [np.empty((0, corners.shape[3]))]
    parts: list[int] = []
    for part, present in enumerate(lengths > 0):
        if not present.any():
            continue
        units = corners[part][present] / lengths[part][present, None]
        cosines = units @ units.T
        twins = np.argmax(np.abs(cosines) > 1 - _NEGLIGIBLE**2, axis=1)
        kept, indices = np.unique(twins, return_inverse=True)
        rows[part][present] = _GROUP * len(parts) + indices
        weights[part][present] = lengths[part][present] * cosines[np.arange(len(twins)), twins]
        filters.append(np.pad(units[kept], [(0, -len(kept) % _GROUP), (0, 0)]))
        parts += [part] * (len(filters[-1]) // _GROUP)
    return np.vstack(filters).astype(np.float32), np.array(parts), rows, weights


@kernel
def _respond(
    source: Array,
    runs: Array,
    offsets: Array,
    filters: Array,
    parts: Array,
    scratch: Array,
    out: Array,
) -> None:
    """`out[j, 16 r : 16 r + 16]` is filter j on its part of the patches from `runs[r]` on."""
    size, width = filters.shape[1], out.shape[1]
    for run in range(0, len(runs), 2):
        _split(source, runs[run], offsets, scratch, 0)
        _split(source, runs[min(run + 1, len(runs) - 1)], offsets, scratch, LANES)
        for group in range(len(parts)):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            for k in range(size):
                at, tap = (parts[group] * size + k) * 2 * LANES, group * _GROUP * size + k
                low, high = load(scratch, at), load(scratch, at + LANES)
                a, b = splat_at(filters, tap), splat_at(filters, tap + size)
                c, d = splat_at(filters, tap + 2 * size), splat_at(filters, tap + 3 * size)
                a0, a1, b0, b1 = a0 + a * low, a1 + a * high, b0 + b * low, b1 + b * high
                c0, c1, d0, d1 = c0 + c * low, c1 + c * high, d0 + d * low, d1 + d * high
            at = group * _GROUP * width + run * LANES
            for low, high in ((a0, a1), (b0, b1), (c0, c1), (d0, d1)):
                store(out, at, low)
                store(out, at + LANES, high)
                at += width


@subkernel
def _split(source: Array, start: int, offsets: Array, parts: Array, lane: int) -> None:
    """The eight parts of sixteen patches, by a Walsh-Hadamard transform of the mirror images."""
    step = parts.shape[1] * 2 * LANES
    for k in range(len(offsets)):
        a, b = load(source, start + offsets[k, 0]), load(source, start + offsets[k, 1])
        c, d = load(source, start + offsets[k, 2]), load(source, start + offsets[k, 3])
        e, f = load(source, start + offsets[k, 4]), load(source, start + offsets[k, 5])
        g, h = load(source, start + offsets[k, 6]), load(source, start + offsets[k, 7])
        a, b, c, d, e, f, g, h = a + b, a - b, c + d, c - d, e + f, e - f, g + h, g - h
        a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
        at = k * 2 * LANES + lane
        for part in (a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h):
            store(parts, at, part)
            at += step


@kernel
def _combine(
    responses: Array,
    places: Array,
    orientations: Array,
    rows: Array,
    weights: Array,
    out: Array,
    column: int,
) -> None:
    """`out[i, column + a] = sum_t weights[t, o, a] responses[rows[t, o, a], places[i]]`."""
    flat, offsets = responses.ravel(), rows * np.uint32(responses.shape[1])
    for i in range(len(places)):
        cell, o, row = flat[places[i] :], orientations[i], out[i, column:]
        for axis in range(rows.shape[2]):
            row[axis] = weights[0, o, axis] * cell[offsets[0, o, axis]]
        for term in range(1, len(rows)):
            for axis in range(rows.shape[2]):
                row[axis] += weights[term, o, axis] * cell[offsets[term, o, axis]]
