"""Projecting every cell's patch, in any orientation, at the cost of a fraction of one product.

Any patch is a sum of eight parts, each even or odd along each of three axes. A flip only changes
the signs of the parts, and a part is known from one corner of the patch. A principal axis of
symmetric data lies in one part, or two. So each axis is applied once, to an eighth of the upright
patch, for sixteen cells at a time; orienting the patch then only permutes and negates the results.
"""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sparsr._core.jit import inlined, kernel
from sparsr._core.products import (
    TILE_ROWS,
    TILE_WIDTH,
    aligned_empty,
    aligned_zeros,
    store_rows,
    tile,
)
from sparsr._core.simd import LANES, load, padded, prefetch, splat, splat_at, store, store_columns
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.kernels import hadamard
from sparsr.methods.cascade.windows import BLOCK, OrientedPatches, transpositions

_PARTS = 8
_NEGLIGIBLE = 1e-3  # a part this small, or a difference between two, is rounding error


class Terms(NamedTuple):
    """How responses add up to the coefficients in a basis. Axis a has the terms up to `ends[a]`.

    A term is the response to `filters[term]`, times `weights[term]`, times a sign that depends on
    the orientation o, `signs[o, kinds[term]]`. That is 0 if the term serves another transposition.
    """

    ends: Array
    filters: Array
    weights: Array
    kinds: Array
    signs: Array

    @classmethod
    def of(cls, filters: Array, weights: Array, signs: Array) -> Terms:
        """From `_distinct`'s (8, transpositions, axes), and the signs of `_corners`."""
        axes, parts, turns = np.nonzero(weights.transpose(2, 0, 1))
        used, kinds = np.unique(turns * _PARTS + parts, return_inverse=True)
        table = np.einsum("tfp,tu->tfup", signs, np.eye(len(signs)))
        return cls(
            np.cumsum(np.bincount(axes, minlength=weights.shape[2])).astype(np.uint32),
            filters[parts, turns, axes].astype(np.uint32),
            weights[parts, turns, axes].astype(np.float32),
            kinds.astype(np.uint32),
            table.reshape(-1, len(signs) * _PARTS)[:, used].astype(np.float32, "C"),
        )

    def in_blocks(self, responses: Array) -> Array:
        """The coefficients (blocks, axes, 32) of upright patches."""
        blocks = aligned_empty(len(responses), len(self.ends), BLOCK)
        _to_blocks(responses, self, blocks)
        return blocks

    def write(
        self, responses: Array, places: Array, orientations: Array, rows: Array, column: int
    ) -> None:
        """Put the coefficients at the `places`, in their orientations, in their rows from `column`.

        Zeros follow them, up to a multiple of four. The places ascend, and other rows of their
        blocks are overwritten too.
        """
        sums = aligned_zeros(padded(len(self.ends), 4), BLOCK)
        _to_rows(responses, self, places, orientations, sums, rows, column)


@dataclass(frozen=True, eq=False)
class Projection:
    """Multiplies patches of `shape` by a basis, in their orientations, and by another upright.

    Attributes:
        filters: (count, corner size). The distinct parts of the bases' axes, in groups.
        parts: (count / 4,). The parity of each group, with a bit for each odd axis.
    """

    shape: Shape
    filters: Array
    parts: Array
    oriented: Terms
    upright: Terms

    @classmethod
    def of(cls, oriented: Array, upright: Array, shape: Shape, factors: Shape) -> Projection:
        """From two bases (patch size, axes), for patches with the symmetries of `factors`."""
        corners, signs = _corners(np.hstack([oriented, upright]), shape, factors)
        count = oriented.shape[1]
        corners[:, 1:, count:] = 0  # an upright patch is never transposed
        filters, parts, rows, weights = _distinct(corners)
        first, second = np.s_[..., :count], np.s_[:, :1, count:]
        terms = Terms.of(rows[first], weights[first], signs)
        return cls(shape, filters, parts, terms, Terms.of(rows[second], weights[second], signs[:1]))

    def respond(self, patches: OrientedPatches, runs: slice) -> Array:
        """Every filter's responses (blocks, filters, 32) to some runs of cells."""
        starts = patches.run_starts[runs]
        responses = aligned_empty(math.ceil(len(starts) * LANES / BLOCK), len(self.filters), BLOCK)
        scratch = aligned_empty(2 ** len(self.shape), self.filters.shape[1], TILE_WIDTH)
        offsets = patches.offsets[0][_mirror_images(self.shape)]
        _respond(patches.flat, starts, offsets, self.filters, self.parts, scratch, responses)
        return responses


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
    # A sample on a mirror is read more than once.
    copies = (images == images[:, :1])[:, : 2 ** len(shape)].sum(axis=1)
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
        rows[part][present] = TILE_ROWS * len(parts) + indices
        weights[part][present] = lengths[part][present] * cosines[np.arange(len(twins)), twins]
        filters.append(np.pad(units[kept], [(0, -len(kept) % TILE_ROWS), (0, 0)]))
        parts += [part] * (len(filters[-1]) // TILE_ROWS)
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
    """`out[b, j]` is filter j on its part of the patches in the runs 2 b and 2 b + 1."""
    size = filters.shape[1]
    for block in range(len(out)):
        for column in range(0, BLOCK, TILE_WIDTH):
            for lane in range(0, TILE_WIDTH, LANES):
                run = min((block * BLOCK + column + lane) // LANES, len(runs) - 1)
                _split(source, runs[run], offsets, scratch, lane)
            for group, part in enumerate(parts):
                tap, row = group * TILE_ROWS * size, block * len(filters) + group * TILE_ROWS
                taps = tap, tap + size, tap + 2 * size, tap + 3 * size
                sums = tile(filters, taps, scratch, part * size * TILE_WIDTH)
                store_rows(out, row * BLOCK + column, BLOCK, sums)


@inlined
def _split(source: Array, start: int, offsets: Array, parts: Array, lane: int) -> None:
    """The parts of sixteen patches, by a Walsh-Hadamard transform of the mirror images."""
    step = parts.shape[1] * TILE_WIDTH
    for k in range(len(offsets)):
        at = k * TILE_WIDTH + lane
        a, b, c, d = _split_plane(source, start, offsets[k, :4])
        if len(parts) == _PARTS:  # a picture has only the first four
            e, f, g, h = _split_plane(source, start, offsets[k, 4:])
            store_rows(parts, at + 4 * step, step, (a - e, b - f, c - g, d - h))
            a, b, c, d = a + e, b + f, c + g, d + h
        store_rows(parts, at, step, (a, b, c, d))


@inlined
def _split_plane(source: Array, start: int, offsets: Array) -> tuple:
    a, b = load(source, start + offsets[0]), load(source, start + offsets[1])
    c, d = load(source, start + offsets[2]), load(source, start + offsets[3])
    for image in range(4):  # a patch has more rows than the processor follows by itself
        prefetch(source, start + offsets[image] + BLOCK)
    return hadamard(a, b, c, d)


@kernel
def _to_blocks(responses: Array, terms: Terms, blocks: Array) -> None:
    signs = np.empty((terms.signs.shape[1], BLOCK), np.float32)
    for lane in range(BLOCK):
        _look_up(terms.signs, 0, lane, signs)
    for block in range(len(responses)):
        _sum_terms(responses[block], terms, signs, blocks[block])


@kernel
def _to_rows(
    responses: Array,
    terms: Terms,
    places: Array,
    orientations: Array,
    sums: Array,
    rows: Array,
    column: int,
) -> None:
    signs, width, i = np.zeros((terms.signs.shape[1], BLOCK), np.float32), rows.shape[1], 0
    while i < len(places):
        block = places[i] // BLOCK
        while i < len(places) and places[i] // BLOCK == block:
            _look_up(terms.signs, orientations[i], places[i] % BLOCK, signs)
            i += 1
        _sum_terms(responses[block], terms, signs, sums)
        for lane in range(0, BLOCK, LANES):
            for axis in range(0, len(sums), 4):
                at = axis * BLOCK + lane
                a, b = load(sums, at), load(sums, at + BLOCK)
                c, d = load(sums, at + 2 * BLOCK), load(sums, at + 3 * BLOCK)
                target = (block * BLOCK + lane) * width + column + axis
                store_columns(rows, target, width, (a, b, c, d))


@inlined
def _look_up(table: Array, orientation: int, lane: int, signs: Array) -> None:
    for kind in range(len(signs)):
        signs[kind, lane] = table[np.uintp(orientation), kind]


@inlined
def _sum_terms(responses: Array, terms: Terms, signs: Array, out: Array) -> None:
    """One block's coefficients, from the sign of each kind of term at each of its places."""
    term = np.uint32(0)
    for axis, end in enumerate(terms.ends):
        low = high = splat(0.0)
        while term < end:
            at, sign = terms.filters[term] * BLOCK, terms.kinds[term] * BLOCK
            weight = splat_at(terms.weights, term)
            low += weight * load(signs, sign) * load(responses, at)
            high += weight * load(signs, sign + LANES) * load(responses, at + LANES)
            term += np.uint32(1)
        store(out, axis * BLOCK, low)
        store(out, axis * BLOCK + LANES, high)
