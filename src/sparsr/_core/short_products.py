"""Products of unit vectors in 16-bit integers, which x86 takes at twice the rate of float32.

Two neighbouring entries share one 32-bit lane, and one instruction multiplies both and adds them.
Arrays of such pairs are typed as float32, so that `simd` can move them about.
"""

import math
import platform
from typing import Any

import numpy as np
from llvmlite import ir

from sparsr._core.jit import subkernel
from sparsr._core.products import aligned_zeros
from sparsr._core.simd import (
    _FLOATS,
    _INTEGERS,
    LANES,
    _lanes,
    _vector,
    intrinsic,
    load,
    padded,
    splat,
    splat_at,
    store,
)
from sparsr._core.types import Array

# Arm has no such instruction, and needs more of its own than it does for float32.
WORTHWHILE = platform.machine().lower() in ("x86_64", "amd64")
TILE_ROWS = 6  # their sums take 12 of AVX2's 16 registers
_ONE = 32767


@subkernel
def error_bound(dimension: int) -> float:
    """The most by which a product errs: rounding moves each vector by up to sqrt(d) / 2 steps."""
    moved = math.sqrt(dimension) / 2 / _ONE
    return moved * (2 + moved)


def panels(columns: Array) -> Array:
    """Unit `columns` (d, n) as the pairs (n / LANES, d / 2, LANES) that `multiply_short` takes."""
    pairs = aligned_zeros(columns.shape[1] // LANES, padded(len(columns), 2) // 2, LANES)
    halves = pairs.view(np.int16).reshape(*pairs.shape, 2)
    rounded = np.rint(columns * _ONE).reshape(len(columns), -1, LANES).swapaxes(0, 1)
    halves[..., 0], halves[:, : len(columns) // 2, :, 1] = rounded[:, ::2], rounded[:, 1::2]
    return pairs


@subkernel
def multiply_short(left: Array, right: Array, rounded: Array, out: Array, rows: int) -> None:
    """`out[:rows, :n] = left[:rows] @ columns` within `error_bound`, for `right = panels(columns)`.

    The rows of `left` are at most 1 long. `rounded` is int16 scratch, d wide or d + 1 if d is odd.
    It and `out` have room for `rows` rounded up to `TILE_ROWS`.
    """
    for row in range(rows):
        for k in range(left.shape[1]):
            rounded[row, k] = np.int32(np.rint(left[row, k] * np.float32(_ONE)))
    pairs, depth = rounded.view(np.float32), right.shape[1]
    for panel in range(len(right)):
        for row in range(0, rows, TILE_ROWS):
            a = b = c = d = e = f = splat(0.0)
            for k in range(depth):
                column, at = load(right, (panel * depth + k) * LANES), row * depth + k
                a = _add_products(a, column, splat_at(pairs, at))
                b = _add_products(b, column, splat_at(pairs, at + depth))
                c = _add_products(c, column, splat_at(pairs, at + 2 * depth))
                d = _add_products(d, column, splat_at(pairs, at + 3 * depth))
                e = _add_products(e, column, splat_at(pairs, at + 4 * depth))
                f = _add_products(f, column, splat_at(pairs, at + 5 * depth))
            at = row * out.shape[1] + panel * LANES
            for sums in (a, b, c, d, e, f):
                store(out, at, _to_floats(sums) * splat(1 / _ONE**2))
                at += out.shape[1]


@intrinsic
def _add_products(typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """In each lane, the int32 `sums` plus the inner product of two pairs. LLVM makes it pmaddwd."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        short, long = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        products = builder.mul(
            *(builder.sext(builder.bitcast(pairs, short), long) for pairs in arguments[1:])
        )
        even, odd = (_lanes(builder, products, products, range(i, 2 * LANES, 2)) for i in (0, 1))
        total = builder.add(builder.bitcast(arguments[0], _INTEGERS), builder.add(even, odd))
        return builder.bitcast(total, _FLOATS)

    return _vector(_vector, _vector, _vector), generate


@intrinsic
def _to_floats(typing: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(builder.bitcast(arguments[0], _INTEGERS), _FLOATS)

    return _vector(_vector), generate
