"""The inner loops that take a cell from its key to its leaf, and from its features to its code.

Keys and features come in blocks (blocks, axes, 32): a cell's *place* is its block and its column.
"""

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.products import multiply
from sparsr._core.simd import LANES, add_products, best_tag, load, splat, splat_at, square_root, store, tagged, tagged_alike
from sparsr._core.types import Array
from sparsr.methods.cascade.windows import BLOCK

RANK = 2 * LANES  # the length of a code
FLIPS = 4  # of the last two axes, under which a parent is scored at once
MOST_BRANCHES = 1024  # an index takes the low bits of a score
_TAG_MASK = MOST_BRANCHES - 1


@subkernel
def _start(blocks: Array, place: int) -> int:
    """The flat offset of the first value at a place."""
    return np.intp(place) // BLOCK * blocks.shape[1] * BLOCK + np.intp(place) % BLOCK


@kernel
def squash(keys: Array, contrast: float) -> None:
    """`k / (|k| + contrast)` for each key, in place."""
    for place in range(0, len(keys) * BLOCK, LANES):
        start, squares = _start(keys, place), splat(0.0)
        end = start + keys.shape[1] * BLOCK
        for at in range(start, end, BLOCK):
            squares += load(keys, at) * load(keys, at)
        gain = splat(1.0) / (square_root(squares) + splat(contrast))
        for at in range(start, end, BLOCK):
            store(keys, at, load(keys, at) * gain)


@kernel
def choose_parents(
    keys: Array, axes: Array, ends: Array, parts: Array, bonus: Array, nodes: Array, scratch: Array
) -> None:
    """For every place, the node of greatest `|key @ atom| + bonus`. See `tree._Parents`."""
    groups = parts.shape[1]
    scores, sorted_key = scratch[: FLIPS * groups], scratch[FLIPS * groups :]
    best = np.empty(BLOCK, np.float32)
    tags = best.view(np.int32)
    for block in range(len(keys)):
        for row, axis in enumerate(axes):
            for lane in range(0, BLOCK, LANES):
                at = (block * keys.shape[1] + axis) * BLOCK + lane
                store(sorted_key, row * BLOCK + lane, load(keys, at))
        for part in range(FLIPS):
            own = sorted_key[ends[part] : ends[part + 1]]
            multiply(parts[part], own, scores[part * groups :], groups)
        for lane in range(0, BLOCK, LANES):
            store(best, lane, _best_flip(scores, groups, bonus, lane))
        for lane in range(BLOCK):  # a score that overflowed has lost its tag
            nodes[block, lane] = min(~tags[lane] & _TAG_MASK, bonus.size - 1)


@inlined
def _best_flip(scores: Array, groups: int, bonus: Array, lane: int) -> Array:
    """The greatest merit in each lane, tagged, from the scores of the four parts."""
    turns, _, parents = bonus.shape
    best, step = splat(0.0), groups * BLOCK
    for turn in range(turns):
        for parent in range(parents):
            at, node = (turn * parents + parent) * BLOCK + lane, turn * FLIPS * parents + parent
            a, b = load(scores, at), load(scores, at + step)
            a, b, c, d = hadamard(a, b, load(scores, at + 2 * step), load(scores, at + 3 * step))
            a, b = _merit(a, bonus, node), _merit(b, bonus, node + parents)
            c, d = _merit(c, bonus, node + 2 * parents), _merit(d, bonus, node + 3 * parents)
            best = max(best, max(max(a, b), max(c, d)))
    return best


@subkernel
def _merit(score: Array, bonus: Array, node: int) -> Array:
    return tagged_alike(abs(score) + splat_at(bonus, node), node, _TAG_MASK)


@subkernel
def hadamard(a: Array, b: Array, c: Array, d: Array) -> tuple:
    """The four sums a +- b +- c +- d whose last sign is the product of the other two."""
    a, b, c, d = a + b, a - b, c + d, c - d
    return a + c, b + d, a - c, b - d


@kernel
def choose_children(
    keys: Array, places: Array, atoms: Array, bonus: Array, branches: int, nodes: Array
) -> None:
    """Move each node to the child j of greatest `|key @ atoms[node, :, j]| + bonus[node, j]`."""
    depth, width = atoms.shape[1:]
    for i in range(len(places)):
        start, node, best = _start(keys, places[i]), nodes[i], splat(0.0)
        for column in range(0, width, LANES):
            even = odd = splat(0.0)
            for k in range(0, depth, 2):
                at = (node * depth + k) * width + column
                even = add_products(even, keys, start + k * BLOCK, atoms, at)
                odd = add_products(odd, keys, start + (k + 1) * BLOCK, atoms, at + width)
            merit = abs(even + odd) + load(bonus, node * width + column)
            best = max(best, tagged(merit, column, _TAG_MASK))
        nodes[i] = node * branches + min(best_tag(best, _TAG_MASK), branches - 1)


@inlined
def _row_times(left: Array, start: int, step: int, matrices: Array, first: int) -> tuple:
    """32 entries of a row times one of the matrices, in four chains of sums. The depth is even."""
    depth, width = matrices.shape[1:]
    low = high = next_low = next_high = splat(0.0)
    for k in range(0, depth, 2):
        source, at = start + k * step, first + k * width
        low = add_products(low, left, source, matrices, at)
        high = add_products(high, left, source, matrices, at + LANES)
        next_low = add_products(next_low, left, source + step, matrices, at + width)
        next_high = add_products(next_high, left, source + step, matrices, at + width + LANES)
    return low + next_low, high + next_high


@kernel
def regress(
    features: Array, places: Array, leaves: Array, maps: Array, scales: Array, codes: Array
) -> None:
    """`codes[i] = scales[leaf] * features @ maps[leaf]`, for the i-th of the places and leaves."""
    for i, leaf in enumerate(leaves):
        matrix, scale = leaf * maps.shape[1] * RANK, splat(scales[leaf])
        low, high = _row_times(features, _start(features, places[i]), BLOCK, maps, matrix)
        store(codes, i * RANK, scale * low)
        store(codes, i * RANK + LANES, scale * high)


@kernel
def regress_in_order(features: Array, leaves: Array, order: Array, maps: Array, out: Array) -> None:
    """`out[i] = features[i] @ maps[leaves[i]]`. Going leaf by leaf keeps float32 maps in cache."""
    depth, width = maps.shape[1:]
    for i in order:
        start, matrix = i * features.shape[1], leaves[i] * depth * width
        for column in range(0, width, 2 * LANES):
            low, high = _row_times(features, start, 1, maps, matrix + column)
            store(out, i * width + column, low)
            store(out, i * width + column + LANES, high)
