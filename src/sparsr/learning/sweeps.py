"""Dictionary updates that take the atoms in turn: K-SVD and block-coordinate descent.

For an atom a, g holds its coefficients in the signals that use it, and E their residuals with
g a added back. Each update lowers |E - g a|^2, and so |X - C A|^2. It takes signals X (n, d),
atoms A (m, d) and codes C (n, m), and returns new atoms and codes with the same support.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import aligned_zeros
from sparsr._core.simd import padded
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.coding.passes import add_multiple, dot
from sparsr.learning.factorisation import Factorisation

_MOST_POWER_STEPS = 1000  # reached only if the two leading singular values nearly tie


def ksvd(
    signals: ArrayLike, atoms: ArrayLike, codes: csr_array, *, exact: bool = True
) -> tuple[Array, csr_array]:
    """K-SVD (Aharon, Elad and Bruckstein, 2006): g a becomes E's leading singular triple.

    The triple comes from power iteration. Unless `exact`, there is one step of it, which is the
    approximate K-SVD of Rubinstein, Zibulevsky and Elad (2008).
    """
    return _update(signals, atoms, codes, _MOST_POWER_STEPS if exact else 1)


def block_descent(
    signals: ArrayLike, atoms: ArrayLike, codes: csr_array, *, positive: bool = False
) -> tuple[Array, csr_array]:
    """Block-coordinate descent: the best atom of length at most 1 for g. The codes stay fixed.

    With `positive`, it is the best with no negative entry. One that would be zero is left alone.
    """
    return _update(signals, atoms, codes, 0, bool(positive))


def _update(
    signals: ArrayLike, atoms: ArrayLike, codes: csr_array, power_steps: int, positive: bool = False
) -> tuple[Array, csr_array]:
    with using_threads(None):
        state = Factorisation.checked(signals, atoms, codes)
        by_atom = state.codes.tocsc()
        tolerance = 1e-10 if state.atoms.dtype == np.float32 else 1e-20
        users = by_atom.indptr, by_atom.indices, by_atom.data
        residuals, wide = state.residuals(_aligned_like(state.signals)), _aligned_like(state.atoms)
        dimension, direction = state.atoms.shape[1], _aligned_like(state.atoms[:1]).ravel()
        wide[:, :dimension] = state.atoms
        _sweep(residuals, wide, direction, *users, power_steps, positive, tolerance)
        state.atoms[:] = wide[:, :dimension]
    if power_steps:
        state.codes.data = by_atom.tocsr().data
    return state.result()


def _aligned_like(rows: Array) -> Array:
    """Zero rows, widened to whole cache lines, on which the sweep runs twice as fast."""
    return aligned_zeros(len(rows), padded(rows.shape[1] * rows.itemsize // 4)).view(rows.dtype)


@kernel
def _sweep(
    residuals: Array,
    atoms: Array,
    direction: Array,
    starts: Array,
    all_users: Array,
    values: Array,
    power_steps: int,
    positive: bool,
    tolerance: float,
) -> None:
    """Update each atom in turn. With no `power_steps`, that is block-coordinate descent."""
    for index in range(len(atoms)):
        atom, entries = atoms[index], slice(starts[index], starts[index + 1])
        users, weights = all_users[entries], values[entries]
        for i in range(len(users)):
            add_multiple(residuals[users[i]], weights[i], atom)
        for i in range(len(users)):  # g'E; a separate loop does not stall on the stores above
            add_multiple(direction, weights[i], residuals[users[i]])
        for j in range(len(direction) if positive else 0):
            direction[j] = max(direction[j], 0)
        _set_atom(atom, direction, 0.0 if power_steps else np.float64(dot(weights, weights)))
        for _ in range(power_steps - 1):
            for user in users:
                add_multiple(direction, dot(residuals[user], atom), residuals[user])
            if _set_atom(atom, direction, 0.0) < tolerance:
                break
        for i in range(len(users) if power_steps else 0):
            weights[i] = dot(residuals[users[i]], atom)
        for i in range(len(users)):
            add_multiple(residuals[users[i]], -weights[i], atom)


@subkernel
def _set_atom(atom: Array, direction: Array, least: float) -> float:
    """Set `atom = d / max(|d|, least)` and clear d, the `direction`. Return the squared change."""
    energy, change = 0.0, 0.0
    for j in range(len(direction)):
        energy += np.float64(direction[j]) ** 2
    if energy > 0:
        length = max(math.sqrt(energy), least)
        for j in range(len(direction)):
            change += (direction[j] / length - atom[j]) ** 2
            atom[j], direction[j] = direction[j] / length, 0
    return change
