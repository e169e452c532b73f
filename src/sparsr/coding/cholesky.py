"""The Cholesky factor L of a support's Gram matrix, grown one atom at a time.

L L'x = b is solved as L z = b, which gains one entry with each atom, and then L'x = z. The factor
is float64, and its diagonal holds reciprocals, so that solving needs no division. Indices are
unsigned where Numba would otherwise test each one for counting from the end.
"""

import math
from typing import Any

import numpy as np

from sparsr._core.jit import inlined, scalar, subkernel
from sparsr._core.types import Array
from sparsr.coding.passes import dot

_LONG = 16  # terms in a sum that is worth vectorising
_SAFE_ENERGY = 25.0  # |x|^2 amplifies the Gram matrix's rounding; up to this, to about 1e-6


@subkernel
def least_pivot(gram: Array) -> float:
    """The relative pivot below which rounding cannot tell an atom from a dependent one."""
    return 1e-5 if gram.itemsize == 4 else 1e-12


@subkernel
def least_correlation(gram: Array) -> float:
    """The correlation with a unit signal's residual below which it is rounding error."""
    return 1e-6 if gram.itemsize == 4 else 1e-11


@scalar
def extend(factor: Array, row: int, gram: Array, support: Array, ridge: float) -> bool:
    """Fill `factor[row]` for atom `support[row]`, with `ridge` added to its diagonal entry.

    Returns whether it is independent of the atoms before it. If not, its pivot is raised to
    the least that is safe, so the factor can be used all the same.
    """
    atom, new = np.uintp(support[row]), factor[row]
    pivot = gram[atom, atom] + ridge
    least = least_pivot(gram) * pivot + 1e-300
    for i in range(np.uintp(row)):
        entry = np.float64(gram[np.uintp(support[i]), atom])
        entry = _less_product(entry, factor[i], new, i) * factor[i, i]
        new[i] = entry
        pivot -= entry * entry
    new[row] = 1 / math.sqrt(max(pivot, least))
    return pivot > least


@scalar
def forward(factor: Array, row: int, right: float, z: Array) -> None:
    """Forward substitution: fill `z[row]` in L z = b, where `right` is `b[row]`."""
    z[row] = _less_product(right, factor[row], z, np.uintp(row)) * factor[row, row]


@scalar
def _less_product(value: float, left: Array, right: Array, length: Any) -> float:
    """`value - left[:length] @ right[:length]`. Only long sums repay their vectorising."""
    if length >= _LONG:
        return value - dot(left[:length], right[:length])
    for j in range(length):
        value -= left[j] * right[j]
    return value


@scalar
def backward(factor: Array, count: int, z: Array, solution: Array) -> None:
    """Back substitution: solve L'x = z."""
    for row in range(count - 1, -1, -1):
        i = np.uintp(row)
        value = z[i]
        for j in range(count - 1, row, -1):
            value -= factor[np.uintp(j), i] * solution[np.uintp(j)]
        solution[i] = value * factor[i, i]


@inlined
def solve_stably(
    system: tuple[Array, Array, Array],
    count: int,
    signal: Array,
    atoms: Array,
    support: Array,
    code: Array,
) -> int:
    """`backward` for a unit signal, dropping the last atoms while they are ill-conditioned.

    Atoms can be nearly dependent as a set although no single pivot is small. The coefficients are
    then large, and the residual exceeds that predicted for one atom fewer. Returns the count kept.

    `system` is the factor, z, and the squared errors predicted for 0, 1, 2... atoms.
    """
    factor, z, errors = system
    while True:
        backward(factor, count, z, code)
        energy = 0.0
        for i in range(count):
            energy += code[i] ** 2
        if energy < _SAFE_ENERGY:
            return count
        error = 0.0
        for j in range(len(signal)):
            residual = np.float64(signal[j])
            for i in range(count):
                residual -= code[i] * atoms[support[i], j]
            error += residual * residual
        if error <= errors[count - 1] + 1e-6:
            return count
        count -= 1
