"""Checking and normalising the arrays that callers pass to the solvers."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sparsr._core.errors import SparsrError
from sparsr._core.jit import kernel
from sparsr._core.products import TILE_ROWS
from sparsr._core.simd import padded
from sparsr._core.types import Array

_SAFE_EXPONENT = 20  # fourth powers of numbers within 2^20 of 1 fit in float32


def as_rows(rows: ArrayLike, name: str) -> Array:
    """`rows` as a matrix of float32, or of float64 if float32 would lose digits."""
    try:
        matrix = np.asarray(rows)
    except ValueError as error:
        raise SparsrError(f"{name} must be rows of equal length") from error
    if matrix.dtype.kind not in "biuf" or np.ma.is_masked(rows):
        raise SparsrError(f"{name} must be a dense array of real numbers, with none masked")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise SparsrError(f"{name} must have shape (count, dimension), not {matrix.shape}")
    return np.require(matrix, "f4" if np.can_cast(matrix.dtype, "f4") else "f8", ["C", "W", "A"])


def safe_scale(rows: Array, name: str = "signals") -> float:
    """1, or for huge or tiny rows a power of two near their peak. NaN and infinity are refused."""
    peak = max(float(rows.max(initial=0)), -float(rows.min(initial=0)))
    if not math.isfinite(peak):
        raise SparsrError(f"{name} hold NaN or infinity")
    exponent = math.frexp(peak)[1] - 1
    return 1.0 if abs(exponent) < _SAFE_EXPONENT else math.ldexp(1, exponent)


def unit_rows(rows: Array, name: str = "signals") -> tuple[Array, Array]:
    """Each row over its length, and the float64 lengths. A zero row stays zero.

    Zero rows follow the result in memory, as `products.multiply` reads whole tiles of rows.
    """
    unit = np.zeros((padded(len(rows), TILE_ROWS), rows.shape[1]), rows.dtype)[: len(rows)]
    lengths = np.empty(len(rows))
    if not _normalise(rows, unit, lengths):
        raise SparsrError(f"{name} hold NaN or infinity, or are too long for float64")
    return unit, lengths


def unit_as(unit: Array, dtype: DTypeLike) -> Array:
    """The result of `unit_rows` in either precision: of unit length there, and padded alike."""
    return unit if unit.dtype == dtype else unit_rows(unit.astype(dtype))[0]


@kernel
def _normalise(rows: Array, unit: Array, lengths: Array) -> bool:
    for i in range(len(rows)):
        row, out = rows[i], unit[i]
        energy = 0.0
        for j in range(len(row)):
            energy += np.float64(row[j]) ** 2
        if 1e-280 < energy < 1e280:
            length = math.sqrt(energy)
            for j in range(len(row)):
                out[j] = row[j] / length
        else:  # the squares may have overflowed or underflowed
            length = 0.0
            for j in range(len(row)):
                length = math.hypot(length, row[j])
            if not length < math.inf:
                return False
            if length > 0:
                fraction, exponent = math.frexp(length)
                for j in range(len(row)):
                    out[j] = math.ldexp(np.float64(row[j]), -exponent) / fraction
        lengths[i] = length
    return True
