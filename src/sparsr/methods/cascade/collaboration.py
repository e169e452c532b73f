"""The collaboration: what the places that resemble a cell say about it.

Similar structures fall on the coarse grid at different phases, so each has lost other detail.
"""

import itertools
import math
from functools import lru_cache, reduce

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import aligned_zeros
from sparsr._core.simd import LANES, load, padded, splat, splat_at, store
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array, Shape

_STRIP = 2048  # cells at a time, so that their sums stay in cache
_GROUP = 8  # shifts at a time, which read the same few cache lines
_LEAST_DISTANCE = 1e-3**2  # mean squared differences below this count as equally good


def nonlocal_detail(estimate: Array, cell: Shape, reach: Shape) -> Array:
    """sum_o w_o x(. + o) / sum_o w_o - x, over the shifts o within `reach`.

    Each cell has its own weights, w_o = D_o^-4, where D_o is the mean squared difference over the
    cell and its neighbours. A power has no bandwidth to choose, and favours the few best matches.
    """
    margins = [math.ceil(r / s) + 1 for r, s in zip(reach, cell, strict=True)]
    sides = list(zip(estimate.shape, cell, margins, strict=True))
    canvas = np.pad(estimate, [(m * s, m * s + -n % s) for n, s, m in sides], "symmetric")
    counts = tuple(n // s for n, s in zip(canvas.shape, cell, strict=True))

    # With a plane for each position in the cell, one vector spans sixteen cells.
    size = math.prod(counts)
    planes, detail = aligned_zeros(2, math.prod(cell), padded(size) + 2 * LANES)
    _by_phase(planes, cell, counts)[...] = _interleaved(canvas, cell, counts)
    shifts, neighbours, weights = _tables(cell, reach, counts, planes.shape[1])
    first = int(np.ravel_multi_index(margins, counts))
    border = int(neighbours[-1]) // 2

    def restore(span: slice) -> None:
        start, length = first + span.start, span.stop - span.start
        scratch = aligned_zeros(_GROUP, padded(padded(length) + 2 * border))
        sums = aligned_zeros(len(planes) + 1, padded(length))
        _gather_matches(planes, start, shifts, neighbours, weights, scratch, sums)
        means = sums[:-1, :length] / sums[-1, :length]
        detail[:, start : start + length] = means - planes[:, start : start + length]

    parallel_map(restore, spans(size - 2 * first, max(_STRIP, padded(8 * border))))
    _interleaved(canvas, cell, counts)[...] = _by_phase(detail, cell, counts)
    return canvas[tuple(slice(m * s, m * s + n) for n, s, m in sides)]


def _by_phase(planes: Array, cell: Shape, counts: Shape) -> Array:
    return planes[:, : math.prod(counts)].reshape(*cell, *counts)


def _interleaved(image: Array, cell: Shape, counts: Shape) -> Array:
    """A view of the image with the axes (*position in the cell, *cell)."""
    split = image.reshape(*itertools.chain(*zip(counts, cell, strict=True)))
    return split.transpose(*range(1, split.ndim, 2), *range(0, split.ndim, 2))


@lru_cache(maxsize=16)
def _tables(cell: Shape, reach: Shape, counts: Shape, plane: int) -> tuple[Array, Array, Array]:
    """Where each shift takes each phase (shifts, phases), and a cell's neighbours with weights."""
    strides = np.cumprod((1, *counts[:0:-1]))[::-1]
    shifts = np.array(list(itertools.product(*(range(-r, r + 1) for r in reach))))
    radii = np.linalg.norm(shifts / (np.array(reach) + 0.5), axis=1)
    moved = shifts[(radii > 0) & (radii <= 1), None] + np.array(list(np.ndindex(cell)))
    phases = np.ravel_multi_index(tuple(np.moveaxis(moved, -1, 0)), cell, mode="wrap")
    neighbours = np.array(list(np.ndindex((3,) * len(cell)))) @ strides
    weights = reduce(np.multiply.outer, [np.array([1.0, 2.0, 1.0])] * len(cell)).ravel()
    weights /= weights.sum() * math.prod(cell) * _LEAST_DISTANCE
    return phases * plane + moved // cell @ strides, neighbours, weights.astype(np.float32)


@kernel
def _gather_matches(
    planes: Array,
    start: int,
    shifts: Array,
    neighbours: Array,
    weights: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """Add each shift's weighted samples to `sums[:-1]`, and its weight to `sums[-1]`."""
    for first in range(0, len(shifts), len(scratch)):
        group = shifts[first : first + len(scratch)]
        _compare(planes, start - neighbours[-1] // 2, group, scratch)
        _weigh(scratch, len(group), neighbours, weights, sums.shape[1])
        _accumulate(planes, start, group, scratch, sums)


@subkernel
def _compare(planes: Array, start: int, shifts: Array, distances: Array) -> None:
    """Each cell's sum of squared differences under each shift."""
    phases, plane = planes.shape
    for at in range(0, distances.shape[1], LANES):
        for shift in range(len(shifts)):
            cell, squares = start + at, splat(0.0)
            for phase in range(phases):
                gap = load(planes, phase * plane + cell) - load(planes, shifts[shift, phase] + cell)
                squares += gap * gap
            store(distances, shift * distances.shape[1] + at, squares)


@subkernel
def _weigh(distances: Array, count: int, neighbours: Array, weights: Array, length: int) -> None:
    """Turn distances into weights in place: a cell's lands where its first neighbour was."""
    for shift in range(count):
        row = shift * distances.shape[1]
        for at in range(row, row + length, LANES):
            distance = splat(1.0)
            for k in range(len(neighbours)):
                distance += splat_at(weights, k) * load(distances, at + neighbours[k])
            root = splat(1.0) / min(distance, splat(1e8))  # bounded, lest all weights underflow
            store(distances, at, root * root * root * root)


@subkernel
def _accumulate(planes: Array, start: int, shifts: Array, weights: Array, sums: Array) -> None:
    phases, length, row = len(planes), sums.shape[1], weights.shape[1]
    for at in range(0, length, LANES):
        for phase in range(phases):
            total = load(sums, phase * length + at)
            for shift in range(len(shifts)):
                total += load(weights, shift * row + at) * load(
                    planes, shifts[shift, phase] + start + at
                )
            store(sums, phase * length + at, total)
        total = load(sums, phases * length + at)
        for shift in range(len(shifts)):
            total += load(weights, shift * row + at)
        store(sums, phases * length + at, total)
