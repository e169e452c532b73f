"""Finding, for each patch, the most similar patches around it."""

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import aligned_zeros
from sparsr._core.simd import LANES, best_tag, load, padded, splat, splat_at, store, tagged
from sparsr._core.types import Array
from sparsr.geometry.patches import Patches

WIDEST_WINDOW = 64  # a candidate's index then takes 12 of its score's 23 bits of mantissa
_TAG = WIDEST_WINDOW**2 - 1
_ROWS = 8  # of candidates that `_energies` scores at once
_LEAST_DISTANCE = 1e-7  # keeps the score of an exact match finite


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
    window, width = len(scales), canvas.shape[1]
    gains = aligned_zeros(padded(window, _ROWS), padded(window))
    gains[:window, :window] = 1 / scales
    gains[window // 2, window // 2] = 0
    found = np.empty((len(patches), count), np.intp)
    distances = np.empty(found.shape, np.float32)
    firsts = patches.corners - window // 2 * (width + 1)
    scratch = aligned_zeros(*gains.shape), aligned_zeros(gains.size // _ROWS)
    images = (canvas, canvas, False) if keys is None else (canvas, keys, True)
    _match(*images, patches.size[0], patches.corners, firsts, gains, *scratch, found, distances)
    return found, distances


@kernel
def _match(
    canvas: Array,
    keys: Array,
    keyed: bool,
    side: int,
    corners: Array,
    firsts: Array,
    gains: Array,
    scores: Array,
    bests: Array,
    found: Array,
    distances: Array,
) -> None:
    """Score every candidate by its inverse distance, then take the best, one at a time.

    `bests` holds the tagged column maxima of each block, so only one block is searched again.
    """
    width, (rows, columns) = canvas.shape[1], gains.shape
    for i in range(len(corners)):
        key = splat_at(keys, corners[i])
        for top in range(0, rows, _ROWS):
            for left in range(0, columns, LANES):
                at, index = firsts[i] + top * width + left, top * columns + left
                for energy in _energies(canvas, side, corners[i], at):
                    gap = load(keys, at) - key if keyed else splat(0.0)
                    score = load(gains, index) / (energy + gap * gap + splat(_LEAST_DISTANCE))
                    store(scores, index, score)
                    at, index = at + width, index + columns
                _rank_block(scores, top, left, bests)
        for rank in range(found.shape[1]):
            best = splat(0.0)
            for block in range(0, len(bests), LANES):
                best = max(best, load(bests, block))
            row, column = divmod(min(best_tag(best, _TAG), scores.size - 1), columns)
            found[i, rank] = firsts[i] + row * width + column
            distances[i, rank] = np.float32(1) / scores[row, column]
            scores[row, column] = 0
            _rank_block(scores, row - row % _ROWS, column - column % LANES, bests)


@subkernel
def _rank_block(scores: Array, top: int, left: int, bests: Array) -> None:
    columns = scores.shape[1]
    best = splat(0.0)
    for row in range(_ROWS):
        index = (top + row) * columns + left
        best = max(best, tagged(load(scores, index), index, _TAG))
    store(bests, top // _ROWS * columns + left, best)


@subkernel
def _energies(canvas: Array, side: int, corner: int, first: int) -> tuple:
    """Squared distances to 8 rows of 16 candidates. A loaded line is reused by all 8 rows."""
    width = canvas.shape[1]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
    for column in range(side):
        at = first + column
        r0, r1, r2 = load(canvas, at), load(canvas, at + width), load(canvas, at + 2 * width)
        r3, r4 = load(canvas, at + 3 * width), load(canvas, at + 4 * width)
        r5, r6 = load(canvas, at + 5 * width), load(canvas, at + 6 * width)
        for row in range(side):
            r7 = load(canvas, at + (row + 7) * width)
            own = splat_at(canvas, corner + row * width + column)
            d0, d1, d2, d3 = r0 - own, r1 - own, r2 - own, r3 - own
            d4, d5, d6, d7 = r4 - own, r5 - own, r6 - own, r7 - own
            s0, s1, s2, s3 = s0 + d0 * d0, s1 + d1 * d1, s2 + d2 * d2, s3 + d3 * d3
            s4, s5, s6, s7 = s4 + d4 * d4, s5 + d5 * d5, s6 + d6 * d6, s7 + d7 * d7
            r0, r1, r2, r3, r4, r5, r6 = r1, r2, r3, r4, r5, r6, r7
    return s0, s1, s2, s3, s4, s5, s6, s7
