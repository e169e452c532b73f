"""Least squares on a support that grows by groups of atoms, eight of which are factored at once.

The support's Gram matrix is R'D⁻¹R, with R upper triangular and D its diagonal. That is Cholesky's
factorisation without the roots, which each pivot would have to wait for. Row i of R is

    R[i] = Q[i] - sum_u (R[u, i] / D[u]) R[u],    for u < i,

and the atoms' products with the signal are eliminated alike, as one more column y.
"""

from typing import NamedTuple

import numpy as np

from sparsr._core.doubles import DOUBLES, less_multiple, load_doubles, store_doubles
from sparsr._core.jit import inlined, scalar
from sparsr._core.types import Array
from sparsr.coding.cholesky import least_pivot


class Factors(NamedTuple):
    """One signal's least squares. `backward(upper.T, count, y, code)` solves it."""

    upper: Array  # R, with 1 / D on its diagonal, and a block of spare columns
    reciprocals: Array  # 1 / D
    y: Array
    errors: Array  # the squared error of a unit signal on its first 0, 1, 2... atoms

    @classmethod
    def empty(cls, capacity: int) -> Factors:
        upper = np.empty((capacity, capacity + DOUBLES))
        return cls(upper, np.empty(capacity), np.empty(capacity), np.ones(capacity + 1))


@inlined
def admit(
    factors: Factors, gram: Array, products: Array, support: Array, count: int, end: int
) -> int:
    """Extend the factors from `count` atoms of `support` to `end`, and return the new count.

    An atom that depends on those before it is taken out of `support`. `products[atom]` is the
    atom's product with the signal.
    """
    while count < end:
        first, last = count, min(count + DOUBLES, end)
        _gather(factors.upper, gram, support, first, last)
        count = _eliminate(factors, least_pivot(gram), products, support, first, last)
        for i in range(np.uintp(first), np.uintp(count)):
            factors.upper[i, i] = factors.reciprocals[i]
        if count < last:
            end -= 1
            for i in range(count, end):
                support[i] = support[i + 1]
    return count


@scalar
def _gather(upper: Array, gram: Array, support: Array, first: int, last: int) -> None:
    """Copy Q's columns from `first` to `last`, repeating the last one to fill a block."""
    for lane in range(DOUBLES):
        column, atom = np.uintp(first + lane), np.uintp(support[min(first + lane, last - 1)])
        for i in range(np.uintp(last)):
            upper[i, column] = gram[np.uintp(support[i]), atom]


@scalar
def _eliminate(
    factors: Factors, least: float, products: Array, support: Array, first: int, last: int
) -> int:
    """Turn those columns into R's. Return `last`, or the first whose pivot is not over `least`."""
    upper, reciprocals, y, errors = factors
    width = upper.shape[1]
    for row in range(last):
        i = np.uintp(row)
        block, right = load_doubles(upper, row * width + first), products[np.uintp(support[i])]
        for u in range(i):
            multiple = upper[u, i] * reciprocals[u]
            block = less_multiple(block, multiple, load_doubles(upper, np.intp(u) * width + first))
            right -= multiple * y[u]
        store_doubles(upper, row * width + first, block)
        if row >= first:
            if upper[i, i] <= least:
                return row
            reciprocals[i], y[i] = 1 / upper[i, i], right
            errors[row + 1] = errors[i] - right * right * reciprocals[i]
    return last
