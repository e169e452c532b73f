"""The Cholesky factor L of a support's Gram matrix, grown one atom at a time.

The factor is float64, and its diagonal holds reciprocals, so that solving needs no division.
"""

import math

import numpy as np

from sparsr._core.jit import subkernel
from sparsr._core.types import Array


@subkernel
def least_pivot(gram: Array) -> float:
    """The share of an atom's energy outside a span that the Gram matrix's rounding can hide."""
    return 1e-5 if gram.itemsize == 4 else 1e-12


@subkernel
def extend(factor: Array, row: int, gram: Array, support: Array, ridge: float) -> bool:
    """Fill `factor[row]` for atom `support[row]`, with `ridge` added to its diagonal entry.

    Returns whether it is independent of the atoms before it. If not, its pivot is raised to
    the least that is safe, so the factor can be used all the same.
    """
    atom = support[row]
    pivot = gram[atom, atom] + ridge
    least = least_pivot(gram) * pivot + 1e-300
    for i in range(row):
        entry = np.float64(gram[support[i], atom])
        for j in range(i):
            entry -= factor[i, j] * factor[row, j]
        entry *= factor[i, i]
        factor[row, i] = entry
        pivot -= entry * entry
    factor[row, row] = 1 / math.sqrt(max(pivot, least))
    return pivot > least


@subkernel
def forward(factor: Array, row: int, right: float, halfway: Array) -> None:
    """Fill `halfway[row]`, the next entry of z in L z = b, given b's entry `right`."""
    for j in range(row):
        right -= factor[row, j] * halfway[j]
    halfway[row] = right * factor[row, row]


@subkernel
def backward(factor: Array, count: int, halfway: Array, solution: Array) -> None:
    """Solve L'x = z."""
    for i in range(count - 1, -1, -1):
        value = halfway[i]
        for j in range(count - 1, i, -1):
            value -= factor[j, i] * solution[j]
        solution[i] = value * factor[i, i]
