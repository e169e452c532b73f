"""Small matrix products inside kernels, where a call to BLAS costs more than it saves."""

import math

import numpy as np

from sparsr._core.jit import subkernel
from sparsr._core.simd import LANES, load, padded, splat, splat_at, store
from sparsr._core.types import Array

# A tile of the product is 4 x 2 vectors, so each load feeds several sums that stay in registers.
TILE_ROWS = 4
TILE_COLUMNS = 2 * LANES


def aligned_empty(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + LANES, np.float32)
    skip = -spare.__array_interface__["data"][0] % (4 * LANES) // 4
    return spare[skip : skip + size].reshape(shape)


def aligned_zeros(*shape: int) -> Array:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


def widened(matrix: Array) -> Array:
    """An aligned float32 copy, its last axis filled with zeros to a multiple of `TILE_COLUMNS`."""
    wide = aligned_zeros(*matrix.shape[:-1], padded(matrix.shape[-1], TILE_COLUMNS))
    wide[..., : matrix.shape[-1]] = matrix
    return wide


@subkernel
def multiply(left: Array, right: Array, out: Array, rows: int) -> None:
    """`out[:rows, :n] = left[:rows, :k] @ right`, for `right` of shape (k, n).

    All are C-contiguous float32. n is a multiple of `TILE_COLUMNS`, and `left` and `out` have
    room for `rows` rounded up to `TILE_ROWS`.
    """
    depth, columns = right.shape
    step, out_step = left.shape[1], out.shape[1]
    for column in range(0, columns, TILE_COLUMNS):
        for row in range(0, rows, TILE_ROWS):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            for k in range(depth):
                low = load(right, k * columns + column)
                high = load(right, k * columns + column + LANES)
                at = row * step + k
                a, b = splat_at(left, at), splat_at(left, at + step)
                c, d = splat_at(left, at + 2 * step), splat_at(left, at + 3 * step)
                a0, a1, b0, b1 = a0 + a * low, a1 + a * high, b0 + b * low, b1 + b * high
                c0, c1, d0, d1 = c0 + c * low, c1 + c * high, d0 + d * low, d1 + d * high
            at = row * out_step + column
            for low, high in ((a0, a1), (b0, b1), (c0, c1), (d0, d1)):
                store(out, at, low)
                store(out, at + LANES, high)
                at += out_step
