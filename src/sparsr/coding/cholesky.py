"""The Cholesky factor L of a support's Gram matrix, grown one atom at a time.

The factor is float64, and its diagonal holds reciprocals, so that solving needs no division.
"""

import math

import numpy as np

from sparsr._core.jit import subkernel
from sparsr._core.types import Array

_MODEST_ENERGY = 25.0  # of a unit signal's code; rounding cannot spoil one below it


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


@subkernel
def solve_soundly(
    factor: Array,
    count: int,
    halfway: Array,
    signal: Array,
    columns: Array,
    support: Array,
    code: Array,
) -> int:
    """`backward` for a unit signal, on the longest start of the support that rounding leaves sound.

    Atoms can be nearly dependent as a set although each had a fair pivot. The coefficients are
    then large, and the true error exceeds what the factor promised. Returns the count kept.
    """
    while True:
        backward(factor, count, halfway, code)
        energy, promised = 0.0, 1.0
        for i in range(count):
            energy += code[i] ** 2
        if energy < _MODEST_ENERGY:
            return count
        for i in range(count - 1):
            promised -= halfway[i] ** 2
        error = 0.0
        for j in range(len(signal)):
            residual = np.float64(signal[j])
            for i in range(count):
                residual -= code[i] * columns[j, support[i]]
            error += residual * residual
        if error <= promised + 1e-6:
            return count
        count -= 1
