"""The inner loops that take a cell from its key to its leaf, and from its features to its code.

Cells lie at *places*, which fill whole vectors. Keys come in blocks (blocks, axes, 32), with a
column for each place, and features have a row for each.
"""

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.products import TILE_ROWS, TILE_WIDTH, store_rows, tile
from sparsr._core.simd import (
    LANES,
    add_products,
    best_tag,
    load,
    scaled,
    splat,
    splat_at,
    square_root,
    store,
    tagged,
    tagged_alike,
)
from sparsr._core.types import Array
from sparsr.methods.cascade.windows import BLOCK

RANK = 2 * LANES  # the length of a code
FLIPS = 4  # of the last two axes, under which a parent is scored at once
MOST_BRANCHES = 1024  # an index takes the low bits of a score
_TAG_MASK = MOST_BRANCHES - 1


@subkernel
def _start(blocks: Array, place: int) -> int:
    """The flat offset of the first value at a place."""
    return place // BLOCK * blocks.shape[1] * BLOCK + place % BLOCK


@kernel
def squash(keys: Array, contrast: float, places: Array, shortest: float) -> Array:
    """`k / (|k| + contrast)` for each key, in place.

    Returns the indices of the `places` at which |k| was not below `shortest`.
    """
    lengths = np.empty(len(keys) * BLOCK, np.float32)
    for place in range(0, len(keys) * BLOCK, LANES):
        start, squares = _start(keys, place), splat(0.0)
        end = start + keys.shape[1] * BLOCK
        for at in range(start, end, BLOCK):
            squares += load(keys, at) * load(keys, at)
        length = square_root(squares)
        store(lengths, place, length)
        gain = splat(1.0) / (length + splat(contrast))
        for at in range(start, end, BLOCK):
            store(keys, at, load(keys, at) * gain)
    chosen, count = np.empty(len(places), np.intp), 0
    for i in range(len(places)):
        chosen[count] = i
        count += not lengths[places[i]] < shortest
    return chosen[:count]


@kernel
def choose_parents(
    keys: Array,
    places: Array,
    offsets: Array,
    counts: Array,
    parts: Array,
    bonus: Array,
    nodes: Array,
    scores: Array,
) -> None:
    """For each of the places, the node of greatest `|key @ atom| + bonus`. See `tree._Parents`.

    `scores` is scratch (parts, parents, 16).
    """
    merits = np.empty(LANES, np.float32)
    tags, scored = merits.view(np.int32), -1
    for i, place in enumerate(places):
        run = place // LANES
        if run != scored:
            start, best, scored = _start(keys, run * LANES), splat(0.0), run
            for turn in range(len(parts)):
                for part in range(FLIPS):
                    own = offsets[turn, part, : counts[turn, part]]
                    _score(keys, start, own, parts[turn, part], scores[part])
                best = max(best, _best_flip(scores, bonus, turn))
            store(merits, 0, best)
        # A score that overflowed has lost its tag.
        nodes[i] = min(~tags[place % LANES] & _TAG_MASK, bonus.size - 1)


@inlined
def _score(keys: Array, start: int, offsets: Array, atoms: Array, scores: Array) -> None:
    """Sixteen keys' entries at `offsets`, times one part of every parent (entries, parents)."""
    width = atoms.shape[1]
    for parent in range(0, width, TILE_ROWS):
        a = b = c = d = splat(0.0)
        for k in range(len(offsets)):
            at, entry = k * width + parent, start + offsets[k]
            a = add_products(a, atoms, at, keys, entry)
            b = add_products(b, atoms, at + 1, keys, entry)
            c = add_products(c, atoms, at + 2, keys, entry)
            d = add_products(d, atoms, at + 3, keys, entry)
        store_rows(scores, parent * LANES, LANES, (a, b, c, d))


@inlined
def _best_flip(scores: Array, bonus: Array, turn: int) -> Array:
    """The greatest merit in each lane, tagged with its node, from the scores of the four parts."""
    best, step, parents = splat(0.0), scores.shape[1] * LANES, bonus.shape[2]
    for parent in range(parents):
        at, node = parent * LANES, turn * FLIPS * parents + parent
        a, b = load(scores, at), load(scores, at + step)
        a, b, c, d = hadamard(a, b, load(scores, at + 2 * step), load(scores, at + 3 * step))
        a, b = _merit(a, bonus, node), _merit(b, bonus, node + parents)
        c, d = _merit(c, bonus, node + 2 * parents), _merit(d, bonus, node + 3 * parents)
        best = max(max(max(max(best, a), b), c), d)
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


@subkernel
def group(labels: Array, order: Array, bounds: Array) -> None:
    """A counting sort: `order[bounds[j] : bounds[j + 1]]` become the indices whose label is j."""
    bounds[:] = 0
    for label in labels:
        bounds[label] += 1
    for label in range(1, len(bounds)):
        bounds[label] += bounds[label - 1]
    for index in range(len(labels) - 1, -1, -1):
        bounds[labels[index]] -= 1
        order[bounds[labels[index]]] = index


@kernel
def regress(
    features: Array, places: Array, leaves: Array, maps: Array, scales: Array, out: Array
) -> None:
    """`out[i] = scales[leaf] * features[places[i]] @ maps[leaf]`, with `leaf = leaves[i]`.

    It goes leaf by leaf, so that four cells share each load of a map, and its conversion from int8.
    """
    order, bounds = np.empty(len(leaves), np.intp), np.empty(len(maps) + 1, np.intp)
    group(leaves, order, bounds)
    (depth, width), step = maps.shape[1:], features.shape[1]
    for leaf in range(len(maps)):
        last, scale = bounds[leaf + 1] - 1, scales[leaf]
        for i in range(bounds[leaf], last + 1, TILE_ROWS):
            a, b = order[i], order[min(i + 1, last)]  # a leaf's last cell fills its last tile
            c, d = order[min(i + 2, last)], order[min(i + 3, last)]
            starts = places[a] * step, places[b] * step, places[c] * step, places[d] * step
            for column in range(0, width, TILE_WIDTH):
                sums = tile(features, starts, maps, leaf * depth * width + column)
                store(out, a * width + column, scaled(sums[0], scale))
                store(out, b * width + column, scaled(sums[1], scale))
                store(out, c * width + column, scaled(sums[2], scale))
                store(out, d * width + column, scaled(sums[3], scale))
