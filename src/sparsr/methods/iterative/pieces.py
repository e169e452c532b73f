"""Moving patches between a canvas and rows, in *pieces* of eight samples: two to a vector.

A piece overruns the end of a patch's line. In a row, the next piece overwrites the excess, and
what is added back to a canvas has zeros there. Pieces go six at a time, so the last few may lie
wholly below the patch.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.jit import inlined
from sparsr._core.lanes import HALF, load_halves, store_halves
from sparsr._core.products import TILE_WIDTH, aligned_zeros
from sparsr._core.simd import load, padded, splat, splat_at
from sparsr._core.types import Array

_AT_ONCE = 6


class Pieces(NamedTuple):
    """Where each piece of a patch starts: from its corner in a canvas, and in its row."""

    in_canvas: Array
    in_row: Array

    @classmethod
    @lru_cache(16)
    def of(cls, side: int, width: int) -> Pieces:
        lines, across = np.divmod(np.arange(_count(side)), padded(side, HALF) // HALF)
        return cls(lines * width + across * HALF, lines * side + across * HALF)


def _count(side: int) -> int:
    return padded(side * padded(side, HALF) // HALF, _AT_ONCE)


def in_pieces(patches: Array, side: int) -> Array:
    """Flat patches (..., side^2) as `add_patch` takes them: piece after piece, in whole tiles."""
    rows = aligned_zeros(*patches.shape[:-1], padded(_count(side) * HALF, TILE_WIDTH))
    lines, columns = np.divmod(np.arange(side**2), side)
    rows[..., lines * padded(side, HALF) + columns] = patches
    return rows


@inlined
def extract(canvas: Array, corner: int, pieces: Pieces, rows: Array, row: int) -> None:
    """Copy a patch to the start of `rows[row]`."""
    for first in range(0, len(pieces.in_row), _AT_ONCE):
        for piece in range(0, _AT_ONCE, 2):
            vector = _read(canvas, corner, pieces, first + piece)
            _write(vector, pieces, first + piece, rows, row)


@inlined
def extract_mean(
    canvas: Array, corners: Array, weights: Array, i: int, pieces: Pieces, rows: Array, row: int
) -> None:
    """`extract` for the mean of the patches at `corners[i]`, under `weights[i]`."""
    count = corners.shape[1]
    for first in range(0, len(pieces.in_row), _AT_ONCE):
        a = b = c = splat(0.0)
        for j in range(count):
            weight, corner = splat_at(weights, i * count + j), corners[np.uintp(i), j]
            a += weight * _read(canvas, corner, pieces, first)
            b += weight * _read(canvas, corner, pieces, first + 2)
            c += weight * _read(canvas, corner, pieces, first + 4)
        _write(a, pieces, first, rows, row)
        _write(b, pieces, first + 2, rows, row)
        _write(c, pieces, first + 4, rows, row)


@inlined
def add_patch(rows: Array, row: int, pieces: Pieces, canvas: Array, corner: int) -> None:
    """Add the patch that `rows[row]` holds `in_pieces` to the canvas."""
    for piece in range(0, len(pieces.in_row), 2):
        total = _read(canvas, corner, pieces, piece) + load(
            rows, row * rows.shape[1] + piece * HALF
        )
        first, second = _pair(pieces.in_canvas, piece)
        store_halves(canvas, corner + first, corner + second, total)


@inlined
def _pair(starts: Array, piece: int) -> tuple[int, int]:
    return starts[np.uintp(piece)], starts[np.uintp(piece + 1)]


@inlined
def _read(canvas: Array, corner: int, pieces: Pieces, piece: int) -> Any:
    first, second = _pair(pieces.in_canvas, piece)
    return load_halves(canvas, corner + first, corner + second)


@inlined
def _write(vector: Any, pieces: Pieces, piece: int, rows: Array, row: int) -> None:
    first, second = _pair(pieces.in_row, piece)
    store_halves(rows, row * rows.shape[1] + first, row * rows.shape[1] + second, vector)
