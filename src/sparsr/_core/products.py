"""Small matrix products inside kernels, where a call to BLAS costs more than it saves."""

import math

import numpy as np

from sparsr._core.jit import inlined, subkernel
from sparsr._core.simd import LANES, VECTOR_REGISTERS, add_products, padded, store, zero_sums
from sparsr._core.types import Array

# In a tile of the product each load feeds several sums, which must all stay in registers. The tile
# is 4 x 2 vectors with AVX-512, and 4 x 1 where those would fill every register.
TILE_ROWS = 4
TILE_COLUMNS = 2 * LANES  # of the widest tile: arrays are padded alike on every processor
TILE_WIDTH = TILE_COLUMNS if VECTOR_REGISTERS > 2 * TILE_ROWS else LANES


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


def widened(matrix: Array, multiple: int = TILE_COLUMNS) -> Array:
    """An aligned float32 copy, its last axis filled with zeros to a `multiple`."""
    wide = aligned_zeros(*matrix.shape[:-1], padded(matrix.shape[-1], multiple))
    wide[..., : matrix.shape[-1]] = matrix
    return wide


@inlined
def tile(left: Array, starts: tuple, right: Array, first: int) -> tuple:
    """Four rows of `left` times `TILE_WIDTH` columns of a matrix, as four vectors of sums.

    The rows begin at the flat offsets in `starts`. The matrix has the last two axes of `right`, and
    its columns begin at the flat offset `first`.
    """
    depth, width = right.shape[-2:]
    a = b = c = d = zero_sums(TILE_WIDTH)
    for k in range(depth):
        at = first + k * width
        a = add_products(a, left, starts[0] + k, right, at)
        b = add_products(b, left, starts[1] + k, right, at)
        c = add_products(c, left, starts[2] + k, right, at)
        d = add_products(d, left, starts[3] + k, right, at)
    return a, b, c, d


@inlined
def store_rows(out: Array, at: int, step: int, rows: tuple) -> None:
    """Write four vectors, `step` apart, from the flat offset `at` on."""
    store(out, at, rows[0])
    store(out, at + step, rows[1])
    store(out, at + 2 * step, rows[2])
    store(out, at + 3 * step, rows[3])


@subkernel
def multiply(left: Array, right: Array, out: Array, rows: int) -> None:
    """`out[:rows, :n] = left[:rows, :k] @ right`, for `right` of shape (k, n).

    All are C-contiguous float32. n is a multiple of `TILE_WIDTH`, and `left` and `out` have
    room for `rows` rounded up to `TILE_ROWS`.
    """
    step = left.shape[1]
    for column in range(0, right.shape[1], TILE_WIDTH):
        for row in range(0, rows, TILE_ROWS):
            at = row * step
            sums = tile(left, (at, at + step, at + 2 * step, at + 3 * step), right, column)
            store_rows(out, row * out.shape[1] + column, out.shape[1], sums)
