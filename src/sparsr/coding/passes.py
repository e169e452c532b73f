"""The inner loops of solvers and updates: each has a plain form, and a SIMD one for float32.

In float32, `dot` takes rows of any length, `argmax` needs whole groups, and the rest whole vectors.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from sparsr._core.jit import inlined, subkernel
from sparsr._core.simd import LANES, greatest, load, position, splat, store, total
from sparsr._core.types import Array

VECTORS = 4  # that a pass over the atoms takes at once
GROUP = VECTORS * LANES
_ZEROS_THEN_ONES = np.repeat(np.array([0, 1], np.float32), LANES)


def _in_float32[Function: Callable[..., Any]](
    vectorised: Callable[..., Any],
) -> Callable[[Function], Function]:
    """Compile the decorated function, or `vectorised` instead if the first argument is float32."""

    def register(general: Function) -> Function:
        quick, plain = inlined(vectorised), inlined(general)

        def choose(*arguments: Any) -> Any:
            chosen = quick if arguments[0].dtype == types.float32 else plain
            return lambda *arguments: chosen(*arguments)

        options: Any = {"_nrt": False, "forceinline": True}
        overload(general, jit_options=options, strict=False)(choose)
        return general

    return register


@inlined
def subtract_group(
    start: Array, matrix: Array, rows: Array, weights: Array, count: int, at: int
) -> tuple:
    """The four vectors of `start - weights[:count] @ matrix[rows[:count]]`, from column `at`."""
    a, b = load(start, at), load(start, at + LANES)
    c, d = load(start, at + 2 * LANES), load(start, at + 3 * LANES)
    for i in range(np.uint64(count)):
        weight, row = splat(weights[i]), rows[i] * matrix.shape[1] + at
        a, b = a - weight * load(matrix, row), b - weight * load(matrix, row + LANES)
        c -= weight * load(matrix, row + 2 * LANES)
        d -= weight * load(matrix, row + 3 * LANES)
    return a, b, c, d


def _subtract_vectors(
    out: Array, start: Array, gram: Array, support: Array, values: Array, count: int
) -> None:
    whole = len(out) - len(out) % GROUP
    for group in range(0, whole, GROUP):
        at = group
        for vector in subtract_group(start, gram, support, values, count, group):
            store(out, at, vector)
            at += LANES
    for at in range(whole, len(out), LANES):
        vector = load(start, at)
        for i in range(np.uint64(count)):
            vector -= splat(values[i]) * load(gram, support[i] * gram.shape[1] + at)
        store(out, at, vector)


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
    last = len(left) - LANES
    if last < 0:
        return _dot_plainly(left, right)
    # The last vector overlaps the one before it, so the lanes that they share are masked.
    sums = (
        load(left, last) * load(right, last) * load(_ZEROS_THEN_ONES, (len(left) - 1) % LANES + 1)
    )
    for at in range(0, last, LANES):
        sums += load(left, at) * load(right, at)
    return total(sums)


@subkernel
def _dot_plainly(left: Array, right: Array) -> float:
    product = left.dtype.type(0)
    for j in range(len(left)):
        product += left[j] * right[j]
    return product


@_in_float32(_dot_vectors)
def dot(left: Array, right: Array) -> float:
    """The inner product, in the arrays' own precision."""
    return _dot_plainly(left, right)


def _exchange_vectors(row: Array, gained: float, first: Array, lost: float, second: Array) -> None:
    for at in range(0, len(row), LANES):
        change = splat(gained) * load(first, at) - splat(lost) * load(second, at)
        store(row, at, load(row, at) + change)


@_in_float32(_exchange_vectors)
def exchange(row: Array, gained: float, first: Array, lost: float, second: Array) -> None:
    """`row += gained * first - lost * second`."""
    for j in range(len(row)):
        row[j] += gained * first[j] - lost * second[j]
