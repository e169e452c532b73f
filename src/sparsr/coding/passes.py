"""The inner loops of solvers and updates: each has a plain form, and a SIMD one for float32.

`subtract_rows` and `argmax` need float32 rows to be as wide as `Dictionary.columns`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from sparsr._core.jit import subkernel
from sparsr._core.simd import LANES, greatest, load, position, splat, store, total
from sparsr._core.types import Array


def _in_float32[Function: Callable[..., Any]](
    vectorised: Callable[..., Any],
) -> Callable[[Function], Function]:
    """Compile the decorated function, or `vectorised` instead if the first argument is float32."""

    def register(general: Function) -> Function:
        quick, plain = subkernel(vectorised), subkernel(general)

        def choose(*arguments: Any) -> Any:
            chosen = quick if arguments[0].dtype == types.float32 else plain
            return lambda *arguments: chosen(*arguments)

        options: Any = {"_nrt": False}
        overload(general, jit_options=options, strict=False)(choose)
        return general

    return register


def _subtract_vectors(
    out: Array, start: Array, gram: Array, support: Array, values: Array, count: int
) -> None:
    width = len(out)
    for at in range(0, width, 2 * LANES):
        low, high = load(start, at), load(start, at + LANES)
        for i in range(np.uint64(count)):
            value, row = splat(values[i]), support[i] * width + at
            low -= value * load(gram, row)
            high -= value * load(gram, row + LANES)
        store(out, at, low)
        store(out, at + LANES, high)


@_in_float32(_subtract_vectors)
def subtract_rows(
    out: Array, start: Array, gram: Array, support: Array, values: Array, count: int
) -> None:
    """`out = start - values[:count] @ gram[support[:count]]`: a residual's correlations."""
    for j in range(len(out)):
        out[j] = start[j]
    for i in range(count):
        value, row = values[i], gram[support[i]]
        for j in range(len(out)):
            out[j] -= value * row[j]


def _argmax_vectors(scores: Array) -> int:
    low, high = load(scores, 0), load(scores, LANES)
    for at in range(2 * LANES, len(scores), 2 * LANES):
        low, high = max(low, load(scores, at)), max(high, load(scores, at + LANES))
    return position(scores, greatest(max(low, high)))


@_in_float32(_argmax_vectors)
def argmax(scores: Array) -> int:
    """The first index of the greatest score."""
    best, top = 0, scores[0]
    for j in range(len(scores)):
        if scores[j] > top:
            best, top = j, scores[j]
    return best


def _dot_vectors(left: Array, right: Array) -> float:
    sums, whole = splat(0.0), len(left) - len(left) % LANES
    for at in range(0, whole, LANES):
        sums += load(left, at) * load(right, at)
    product = total(sums)
    for j in range(len(left) % LANES):
        product += left[np.uintp(whole + j)] * right[np.uintp(whole + j)]
    return product


@_in_float32(_dot_vectors)
def dot(left: Array, right: Array) -> float:
    """The inner product, in the arrays' own precision."""
    product = 0.0
    for j in range(len(left)):
        product += left[j] * right[j]
    return product


def _add_vectors(row: Array, weight: float, other: Array) -> None:
    whole = len(row) - len(row) % LANES
    for at in range(0, whole, LANES):
        store(row, at, load(row, at) + splat(weight) * load(other, at))
    for j in range(len(row) % LANES):
        row[np.uintp(whole + j)] += weight * other[np.uintp(whole + j)]


@_in_float32(_add_vectors)
def add_multiple(row: Array, weight: float, other: Array) -> None:
    """`row += weight * other`."""
    for j in range(len(row)):
        row[j] += weight * other[j]
