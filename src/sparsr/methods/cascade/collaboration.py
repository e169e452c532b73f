"""The collaboration: what the places that resemble a cell say about it.

Similar structures fall on the coarse grid at different phases, so each has lost other detail.

The image is cut into boxes, and each lane of a vector works on a box of its own. A shift then moves
by whole vectors, so no load straddles two cache lines.
"""

import itertools
import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import aligned_empty, aligned_zeros
from sparsr._core.simd import LANES, load, splat, splat_at, store
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import flat_indices

_LONGEST = {2: 32, 3: 10}  # by dimension: the most cells along a side of a box
_TILE = 4  # shifts whose sums stay in registers
_GROUP = 6 * _TILE  # shifts in one pass over the boxes, which read the same few cache lines
_LEAST_DISTANCE = 1e-3**2  # mean squared differences below this count as equally good


class _Search(NamedTuple):
    """Flat offsets into the canvas of sixteen boxes. A slab is one cell thick on the first axis.

    Attributes:
        cells: (slabs, cells of a slab). Each cell's first sample, with a rim of one cell all round.
        phases: From there, each sample of a cell.
        shifts: Those within reach, filled up to whole tiles. `live` is 0 for the filling, else 1.
        inner: The cells of a slab that are not in the rim, as indices.
        neighbours: From such an index, those of the cell and its neighbours in the slab. They
            are a tuple, so that the loop over them is unrolled.
        weights: Each neighbour's, in the mean squared difference over `_LEAST_DISTANCE`.
    """

    cells: Array
    phases: Array
    shifts: Array
    live: Array
    inner: Array
    neighbours: tuple[int, ...]
    weights: Array


def nonlocal_detail(estimate: Array, cell: Shape, reach: Shape) -> Array:
    """sum_o w_o x(. + o) / sum_o w_o - x, over the shifts o within `reach`.

    Each cell has its own weights, w_o = D_o^-4, where D_o is the mean squared difference over the
    cell and its neighbours. A power has no bandwidth to choose, and favours the few best matches.
    """
    counts = _box(tuple(math.ceil(n / s) for n, s in zip(estimate.shape, cell, strict=True)))
    sides, margins = np.multiply(counts, cell).tolist(), np.add(cell, reach).tolist()
    axes = list(zip(estimate.shape, sides, margins, strict=True))
    beyond = [(m, m + -n % side) for n, side, m in axes]  # the margins, and the rest of a last box
    mirrored = np.pad(np.ascontiguousarray(estimate), beyond, "symmetric")
    shape = tuple(side + 2 * m for _, side, m in axes)
    search, detail = _search(counts, cell, reach), np.empty_like(mirrored)
    # Where each box starts with its margins, where its rows lie from there, and its own rows.
    starts = flat_indices([np.arange(0, n, side) for n, side, _ in axes], mirrored.shape)
    rows = flat_indices([*map(np.arange, shape[:-1]), np.zeros(1, int)], mirrored.shape)
    inner = flat_indices([m + np.arange(side) for _, side, m in axes[:-1]], shape[:-1])

    def restore(boxes: slice) -> None:
        canvas, sums = aligned_zeros(2, len(rows), shape[-1], LANES)
        _to_lanes(mirrored.ravel(), starts[boxes], rows, canvas)
        distances = aligned_empty(3, search.cells.shape[1], _GROUP * LANES)
        totals = aligned_zeros(*search.cells.shape, LANES)
        _gather_matches(canvas.ravel(), search, distances, totals, sums.ravel())
        _from_lanes(sums, inner, margins[-1], starts[boxes], rows, detail.ravel())

    parallel_map(restore, spans(len(starts), LANES))
    return detail[tuple(slice(m, m + n) for n, _, m in axes)]


def _box(counts: Shape) -> Shape:
    """The cells of a box, such that little goes on rims and on lanes that have no box."""
    (length, *others), longest = counts, _LONGEST[len(counts)]
    cuts = [math.ceil(n / longest) for n in others]

    def work(height: int) -> int:
        return math.ceil(math.ceil(length / height) * math.prod(cuts) / LANES) * (height + 2)

    widths = (math.ceil(n / cut) for n, cut in zip(others, cuts, strict=True))
    return min(range(1, longest + 1), key=work), *widths


@lru_cache(maxsize=16)
def _search(counts: Shape, cell: Shape, reach: Shape) -> _Search:
    rimmed = tuple(n + 2 for n in counts)
    shape = tuple((np.multiply(rimmed, cell) + np.multiply(2, reach)).tolist())
    corners = [r + s * np.arange(n) for n, s, r in zip(rimmed, cell, reach, strict=True)]
    shifts = np.array(list(itertools.product(*(range(-r, r + 1) for r in reach))))
    radii = np.linalg.norm(shifts / (np.array(reach) + 0.5), axis=1)
    shifts = shifts[(radii > 0) & (radii <= 1)] @ np.cumprod((1, *shape[:0:-1]))[::-1]
    filling = (0, -len(shifts) % _TILE)
    neighbours = flat_indices([np.arange(3)] * len(counts[1:]), rimmed[1:])
    weights = reduce(np.multiply.outer, [np.array([1.0, 2.0, 1.0])] * len(counts[1:])).ravel()
    return _Search(
        LANES * flat_indices(corners, shape).reshape(rimmed[0], -1),
        LANES * flat_indices([np.arange(s) for s in cell], shape),
        LANES * np.pad(shifts, filling),
        np.pad(np.ones(len(shifts), np.float32), filling),
        flat_indices([np.arange(1, n + 1) for n in counts[1:]], rimmed[1:]),
        tuple((neighbours - neighbours[-1] // 2).tolist()),
        (weights / (4 * weights.sum() * math.prod(cell) * _LEAST_DISTANCE)).astype(np.float32),
    )


@kernel
def _to_lanes(image: Array, starts: Array, rows: Array, canvas: Array) -> None:
    """Copy the boxes at `starts` in the flat image, whose `rows` lie so far from there."""
    for row in range(len(rows)):
        for lane in range(len(starts)):
            line = image[starts[lane] + rows[row] :]
            for column in range(canvas.shape[1]):
                canvas[row, column, lane] = line[column]


@kernel
def _from_lanes(
    canvas: Array, inner: Array, margin: int, starts: Array, rows: Array, image: Array
) -> None:
    """Copy back the `inner` rows, without a `margin` at either end."""
    for row in inner:
        for lane in range(len(starts)):
            line, own = image[starts[lane] + rows[row] + margin :], canvas[row, margin:]
            for column in range(len(own) - margin):
                line[column] = own[column, lane]


@kernel
def _gather_matches(
    canvas: Array, search: _Search, distances: Array, totals: Array, sums: Array
) -> None:
    """Leave the detail in `sums`, which like `totals` begin as zeros.

    `distances` is scratch for the last two slabs, and for their blend with the one before them.
    """
    for first in range(0, len(search.shifts), _GROUP):
        shifts, live = search.shifts[first : first + _GROUP], search.live[first : first + _GROUP]
        for slab in range(len(search.cells)):
            _compare(canvas, search.cells[slab], search.phases, shifts, distances, slab % 2)
            if slab >= 2:
                _accumulate(canvas, search, slab - 1, shifts, live, distances[2], totals, sums)
    for slab in range(1, len(search.cells) - 1):
        for index in search.inner:
            share = splat(1.0) / load(totals[slab], index * LANES)
            for phase in search.phases:
                at = search.cells[slab, index] + phase
                store(sums, at, share * load(sums, at) - load(canvas, at))


@subkernel
def _compare(
    canvas: Array, cells: Array, phases: Array, shifts: Array, distances: Array, turn: int
) -> None:
    """Each cell's sum of squared differences under each shift, for one slab.

    They replace those of the slab before last, once the three are blended as 1 : 2 : 1.
    """
    older, newer, blend = distances[turn], distances[1 - turn], distances[2]
    for index, cell in enumerate(cells):
        for tile in range(0, len(shifts), _TILE):
            a = b = c = d = splat(0.0)
            p, q, r, s = shifts[tile], shifts[tile + 1], shifts[tile + 2], shifts[tile + 3]
            for phase in phases:
                at = cell + phase
                own = load(canvas, at)
                a += _square(own - load(canvas, at + p))
                b += _square(own - load(canvas, at + q))
                c += _square(own - load(canvas, at + r))
                d += _square(own - load(canvas, at + s))
            at = (index * _GROUP + tile) * LANES
            _blend(older, newer, blend, at, a)
            _blend(older, newer, blend, at + LANES, b)
            _blend(older, newer, blend, at + 2 * LANES, c)
            _blend(older, newer, blend, at + 3 * LANES, d)


@subkernel
def _square(gap: Array) -> Array:
    return gap * gap


@subkernel
def _blend(older: Array, newer: Array, blend: Array, at: int, newest: Array) -> None:
    store(blend, at, load(older, at) + splat(2.0) * load(newer, at) + newest)
    store(older, at, newest)


@subkernel
def _accumulate(
    canvas: Array,
    search: _Search,
    slab: int,
    shifts: Array,
    live: Array,
    distances: Array,
    totals: Array,
    sums: Array,
) -> None:
    """Add each shift's weighted samples to a slab's `sums`, and its weight to its `totals`."""
    for index in search.inner:
        cell, total = search.cells[slab, index], (slab * totals.shape[1] + index) * LANES
        for tile in range(0, len(shifts), _TILE):
            a = b = c = d = splat(1.0)  # the least distance
            for k, neighbour in enumerate(search.neighbours):
                at = ((index + neighbour) * _GROUP + tile) * LANES
                weight = splat_at(search.weights, k)
                a += weight * load(distances, at)
                b += weight * load(distances, at + LANES)
                c += weight * load(distances, at + 2 * LANES)
                d += weight * load(distances, at + 3 * LANES)
            a, b = _weight(a, live, tile), _weight(b, live, tile + 1)
            c, d = _weight(c, live, tile + 2), _weight(d, live, tile + 3)
            store(totals, total, load(totals, total) + a + b + c + d)
            p, q, r, s = shifts[tile], shifts[tile + 1], shifts[tile + 2], shifts[tile + 3]
            for phase in search.phases:
                at = cell + phase
                found = load(sums, at) + a * load(canvas, at + p) + b * load(canvas, at + q)
                store(sums, at, found + c * load(canvas, at + r) + d * load(canvas, at + s))


@subkernel
def _weight(distance: Array, live: Array, shift: int) -> Array:
    root = splat_at(live, shift) / min(distance, splat(1e8))  # bounded, lest all weights underflow
    return _square(_square(root))
