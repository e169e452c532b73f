"""The cascade's inner loops. Patches are flat offsets, so they serve any dimension."""

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import TILE_COLUMNS, TILE_ROWS, multiply
from sparsr._core.simd import LANES, best_tag, load, splat, splat_at, store, tagged, total
from sparsr._core.types import Array

BATCH = 16  # patches in flight, few enough to stay in the first-level cache
MOST_BRANCHES = 1024  # an index takes the low bits of a score
_TAG_MASK = MOST_BRANCHES - 1


@kernel
def spread(
    codes: Array,
    basis: Array,
    starts: Array,
    offsets: Array,
    orientations: Array,
    rows: Array,
    out: Array,
) -> None:
    """`out[starts[i] + offsets[orientations[i]]] += codes[i] @ basis`. `rows` is scratch."""
    for first in range(0, len(starts), BATCH):
        count = min(BATCH, len(starts) - first)
        multiply(codes[first:], basis, rows, count)
        for i in range(count):
            start, orientation = starts[first + i], orientations[first + i]
            for j in range(offsets.shape[1]):
                out[start + offsets[orientation, j]] += rows[i, j]


@kernel
def squash(keys: Array, contrast: float) -> None:
    """`k / (|k| + contrast)` for each row, in place."""
    width = keys.shape[1]
    for start in range(0, keys.size, width):
        squares = splat(0.0)
        for at in range(start, start + width, LANES):
            squares += load(keys, at) * load(keys, at)
        gain = splat(1 / (np.sqrt(total(squares)) + np.float32(contrast)))
        for at in range(start, start + width, LANES):
            store(keys, at, load(keys, at) * gain)


@subkernel
def _tile(rows: Array, row: int, matrices: Array, matrix: int, column: int) -> tuple:
    """32 entries of `rows[row] @ matrices[matrix]`, in four chains of sums. The depth is even."""
    depth, width = matrices.shape[1:]
    low = high = next_low = next_high = splat(0.0)
    at, source = matrix * depth * width + column, row * rows.shape[1]
    for k in range(0, depth, 2):
        first, second = splat_at(rows, source + k), splat_at(rows, source + k + 1)
        low += first * load(matrices, at)
        high += first * load(matrices, at + LANES)
        next_low += second * load(matrices, at + width)
        next_high += second * load(matrices, at + width + LANES)
        at += 2 * width
    return low + next_low, high + next_high


@subkernel
def _best(scores: Array, row: int, bonus: Array, node: int, branches: int) -> int:
    """The j of greatest `|scores[row, j]| + bonus[node, j]`."""
    width, best = scores.shape[1], splat(0.0)
    for column in range(0, width, LANES):
        merit = abs(load(scores, row * width + column)) + load(bonus, node * width + column)
        best = max(best, tagged(merit, column, _TAG_MASK))
    return min(best_tag(best, _TAG_MASK), branches - 1)


@kernel
def descend(
    keys: Array, atoms: Array, bonus: Array, branches: int, scores: Array, nodes: Array
) -> None:
    """Move each node to the child j of greatest `|key @ atoms[node, :, j]| + bonus[node, j]`.

    `scores` is scratch for a batch.
    """
    width = atoms.shape[2]
    for first in range(0, len(nodes), BATCH):
        count = min(BATCH, len(nodes) - first)
        tiled = count - count % TILE_ROWS if len(atoms) == 1 else 0  # these share their atoms
        multiply(keys[first:], atoms[0], scores, tiled)
        for i in range(tiled, count):
            for column in range(0, width, TILE_COLUMNS):
                low, high = _tile(keys, first + i, atoms, nodes[first + i], column)
                store(scores, i * width + column, low)
                store(scores, i * width + column + LANES, high)
        for i in range(count):
            node = nodes[first + i]
            nodes[first + i] = node * branches + _best(scores, i, bonus, node, branches)


@kernel
def regress(features: Array, leaves: Array, maps: Array, scales: Array, out: Array) -> None:
    """`out[i] = scales[leaf] * features[i] @ maps[leaf]`, with `leaf = leaves[i]`."""
    width = maps.shape[2]
    for i in range(len(leaves)):
        scale = splat(scales[leaves[i]])
        for column in range(0, width, TILE_COLUMNS):
            low, high = _tile(features, i, maps, leaves[i], column)
            store(out, i * width + column, scale * low)
            store(out, i * width + column + LANES, scale * high)


@kernel
def regress_in_order(features: Array, leaves: Array, order: Array, maps: Array, out: Array) -> None:
    """`out[i] = features[i] @ maps[leaves[i]]`. Going leaf by leaf keeps float32 maps in cache."""
    width = maps.shape[2]
    for i in order:
        for column in range(0, width, TILE_COLUMNS):
            low, high = _tile(features, i, maps, leaves[i], column)
            store(out, i * width + column, low)
            store(out, i * width + column + LANES, high)
