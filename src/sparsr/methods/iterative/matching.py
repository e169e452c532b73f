"""Finding, for each patch, the most similar patches around it.

The patches of a grid overlap in square *cells*, and a patch's distance to a candidate is the sum
of its cells'. Each cell's distances are kept while its neighbours need them, so that patches of
6x6 at a stride of 3 take a quarter of the work. Candidates are taken in *blocks* of 8x8.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.lanes import HALF, at_least, lesser, load_halves, lowest_bit, tally_above
from sparsr._core.products import aligned_empty, aligned_zeros, store_rows
from sparsr._core.simd import LANES, load, padded, splat, splat_at, store
from sparsr._core.types import Array
from sparsr.geometry.patches import Patches

WIDEST_WINDOW = 64  # a candidate's index then takes 12 of its distance's 23 bits of mantissa
_TAG = WIDEST_WINDOW**2 - 1
_BLOCK = HALF * HALF
_STRIP = 16  # cells across the strips in which patches are taken, so that those kept stay cached
_LEAST_DISTANCE = 1e-7  # keeps exact matches apart from each other, once they are scaled
_BARRED = 1e30  # the distance of the patch itself, and of a block's candidates outside the window


class _Window(NamedTuple):
    """For each candidate, block by block: its flat displacement, and the scale of its distance.

    Flat regions would make all candidates tie, so `skewed` scales differ in their last bits.
    """

    shifts: Array
    skewed: Array
    unskew: Array


class _Cells(NamedTuple):
    """The cells of a patch, and the distances that are kept for recent ones."""

    samples: Array  # flat offsets within a cell
    offsets: Array  # of the cells within a patch
    slots: Array  # for each patch and each of its cells, a row of `energies`
    owners: Array  # the corner of the cell that each row now holds
    energies: Array


def displacements(window: int) -> Array:
    """The rows and columns, of shape (2, window, window), by which candidates lie from a patch."""
    return np.indices((window, window)) - window // 2


def find_matches(
    canvas: Array, patches: Patches, count: int, scales: Array, keys: Array | None = None
) -> tuple[Array, Array]:
    """The flat corners of each patch's `count` nearest others, and their distances, nearest first.

    The distance is (|x_i - x_j|^2 + (key_i - key_j)^2) times the scale of the displacement.
    `scales` is laid out as `displacements` is, and `keys`, read at the corners, as the canvas.
    There must be half a window and 8 more samples of canvas around every patch.
    """
    window = _window(scales, canvas.shape[1])
    order, cells = _cells(patches, len(window.shifts))
    found = np.empty((len(patches), count), np.intp)
    distances = np.empty(found.shape, np.float32)
    # With twice as many minima as matches, few other candidates are as near as the last of them.
    minima = aligned_empty(min(padded(2 * count, _BLOCK), len(window.shifts)))
    scratch = aligned_zeros(3, len(window.shifts))
    _match(canvas, keys, patches.corners, order, window, cells, minima, scratch, found, distances)
    return found, distances


def _window(scales: Array, width: int) -> _Window:
    side, blocks = len(scales), padded(len(scales), HALF) // HALF
    whole = np.full((blocks * HALF,) * 2, np.inf)
    whole[:side, :side], whole[side // 2, side // 2] = scales, np.inf
    rows, columns = np.indices(whole.shape) - side // 2
    shifts, scales = (
        table.reshape(blocks, HALF, blocks, HALF).swapaxes(1, 2).ravel()
        for table in (rows * width + columns, whole)
    )
    skew = 1 + np.arange(len(scales)) * 2.0**-23
    skewed = aligned_empty(len(scales))
    skewed[:] = scales * skew
    return _Window(shifts, skewed, (1 / skew).astype(np.float32))


def _cells(patches: Patches, candidates: int) -> tuple[Array, _Cells]:
    """The order in which to take the patches, and the largest cells that they share."""
    side, width = patches.size[0], patches.shape[1]
    rows, columns = np.divmod(patches.corners, width)
    size = math.gcd(side, *np.gcd.reduce([rows - rows[0], columns - columns[0]], axis=1))
    size = side if size == 1 else size  # single samples are quicker to compare than to look up
    across, rows, columns = side // size, rows // size, columns // size
    down, right = np.indices((across, across)).reshape(2, -1)
    length = _STRIP + across - 1
    slots = ((np.arange(across)[:, None] + down) % across * length + right)[rows % across]
    slots += (columns % _STRIP)[:, None]
    return np.lexsort((patches.corners, columns // _STRIP)), _Cells(
        np.add.outer(np.arange(size) * width, np.arange(size)).ravel(),
        (down * width + right) * size,
        slots,
        np.full(across * length, -1),
        aligned_empty(across * length, candidates),
    )


@kernel
def _match(
    canvas: Array,
    keys: Array | None,
    corners: Array,
    order: Array,
    window: _Window,
    cells: _Cells,
    minima: Array,
    scratch: Array,
    found: Array,
    distances: Array,
) -> None:
    scores, listed, ranks = scratch[0], scratch[1], scratch[2]
    masks = np.empty(2 * WIDEST_WINDOW**2 // _BLOCK, np.int64)  # each block's bits, and its start
    for i in order:
        _score(canvas, keys, corners[i], window, cells, cells.slots[i], scores, minima)
        limit = _nth_least(minima, found.shape[1], ranks)
        length = _list_within(scores, limit, masks, listed)
        _rank(listed, length, ranks)
        tagged, places = listed.view(np.int32), ranks.view(np.uint32)
        for j in range(length):
            index, place = np.uintp(tagged[j] & _TAG), places[j]
            if place < found.shape[1]:
                found[i, place] = corners[i] + window.shifts[index]
                distances[i, place] = scores[index] * window.unskew[index]


@subkernel
def _score(
    canvas: Array,
    keys: Array | None,
    corner: int,
    window: _Window,
    cells: _Cells,
    slots: Array,
    scores: Array,
    minima: Array,
) -> None:
    """Write each candidate's distance to `scores`, and fold those lanewise into `minima`."""
    energies, width = cells.energies, canvas.shape[1]
    for cell in range(len(slots)):
        slot, first = slots[cell], corner + cells.offsets[cell]
        if cells.owners[slot] != first:
            cells.owners[slot] = first
            _compare_cell(canvas, first, cells.samples, window.shifts, energies[slot])
    minima[:], fold = _BARRED, 0
    for block in range(0, len(scores), _BLOCK):
        a = b = c = d = splat(_LEAST_DISTANCE)
        for slot in slots:
            at = slot * len(scores) + block
            a, b = a + load(energies, at), b + load(energies, at + LANES)
            c, d = c + load(energies, at + 2 * LANES), d + load(energies, at + 3 * LANES)
        at = block
        for energy in (a, b, c, d):
            if keys is not None:
                gap = _lines(keys, corner + window.shifts[at], width) - splat_at(keys, corner)
                energy += gap * gap
            score = lesser(energy * load(window.skewed, at), splat(_BARRED))
            store(scores, at, score)
            store(minima, fold, lesser(score, load(minima, fold)))
            at, fold = at + LANES, fold + LANES
        fold = 0 if fold == len(minima) else fold


@inlined
def _compare_cell(canvas: Array, corner: int, samples: Array, shifts: Array, out: Array) -> None:
    """The squared distances from one cell to the cells that lie `shifts` from it."""
    width = canvas.shape[1]
    for block in range(0, len(out), _BLOCK):
        a = b = c = d = splat(0.0)
        for sample in samples:
            own, at = splat_at(canvas, corner + sample), corner + shifts[block] + sample
            a += _squared(_lines(canvas, at, width) - own)
            b += _squared(_lines(canvas, at + 2 * width, width) - own)
            c += _squared(_lines(canvas, at + 4 * width, width) - own)
            d += _squared(_lines(canvas, at + 6 * width, width) - own)
        store_rows(out, block, LANES, (a, b, c, d))


@inlined
def _lines(image: Array, at: int, width: int) -> Any:
    return load_halves(image, at, at + width)


@inlined
def _squared(gap: Any) -> Any:
    return gap * gap


@subkernel
def _rank(values: Array, length: int, ranks: Array) -> None:
    """For each of the first positive `values`, how many are less, as integers in `ranks`' bits."""
    for at in range(0, length, _BLOCK):
        a = b = c = d = splat(0.0)
        for j in range(length):
            other = splat_at(values, j)
            a = tally_above(a, load(values, at), other)
            b = tally_above(b, load(values, at + LANES), other)
            c = tally_above(c, load(values, at + 2 * LANES), other)
            d = tally_above(d, load(values, at + 3 * LANES), other)
        store_rows(ranks, at, LANES, (a, b, c, d))


@subkernel
def _nth_least(values: Array, n: int, scratch: Array) -> np.float32:
    _rank(values, len(values), scratch)
    bits, ranks, found = values.view(np.int32), scratch.view(np.int32), np.int32(0)
    for j in range(len(values)):
        found = max(found, bits[j] if ranks[j] < n else np.int32(0))
    return np.int32(found).view(np.float32)


@subkernel
def _list_within(scores: Array, limit: np.float32, masks: Array, listed: Array) -> int:
    """List the scores up to `limit`, each with its index in its low bits, and count them.

    Which blocks hold any cannot be foreseen, so neither loop branches on it.
    """
    blocks, length = 0, 0
    for block in range(0, len(scores), _BLOCK):
        bits = 0
        for at in range(0, _BLOCK, LANES):
            bits |= at_least(splat(limit), load(scores, block + at)) << at
        masks[np.uintp(2 * blocks)], masks[np.uintp(2 * blocks + 1)] = bits, block
        blocks += bits != 0
    given, tagged = scores.view(np.int32), listed.view(np.int32)
    block, taken = 0, 0
    while block < blocks:
        bits = masks[np.uintp(2 * block)] & ~taken
        index = masks[np.uintp(2 * block + 1)] + lowest_bit(bits)
        tagged[np.uintp(length)] = given[np.uintp(index)] & ~_TAG | index
        more = bits & bits - 1 != 0
        taken = (bits ^ bits - 1) * more
        block, length = block + 1 - more, length + 1
    return length
