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
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.coding.inputs import unit_rows
from sparsr.coding.passes import dot, exchange, subtract_rows
from sparsr.learning.factorisation import Factorisation, padded_rows

# The most power steps, whether atoms stay positive, and a change so small that it ends the steps.
type _Rule = tuple[int, bool, float]

_MOST_POWER_STEPS = 1000  # reached only if the two leading singular values nearly tie


def ksvd(
    signals: ArrayLike, atoms: ArrayLike, codes: csr_array, *, exact: bool = True
) -> tuple[Array, csr_array]:
    """Lower `|X - C A|^2` by K-SVD (Aharon, Elad and Bruckstein, 2006).

    Each atom in turn, with its coefficients, becomes the best rank-one fit to what the other atoms
    leave of the signals that use it. The fit comes from power iteration.

    Args:
        signals: The rows X, of shape (n, d).
        atoms: The rows A, of shape (m, d).
        codes: The sparse codes C, of shape (n, m).
        exact: Whether to iterate to convergence. One step is the approximate K-SVD of Rubinstein,
            Zibulevsky and Elad (2008).

    Returns:
        New unit atoms and codes, of the same shapes. The codes use the same atoms as before.
    """
    return _update(signals, atoms, codes, _MOST_POWER_STEPS if exact else 1)


def block_descent(
    signals: ArrayLike, atoms: ArrayLike, codes: csr_array, *, positive: bool = False
) -> tuple[Array, csr_array]:
    """Lower `|X - C A|^2` with the codes fixed: each atom in turn becomes the best of length <= 1.

    Args:
        signals: The rows X, of shape (n, d).
        atoms: The rows A, of shape (m, d).
        codes: The sparse codes C, of shape (n, m).
        positive: Whether to allow only atoms with no negative entry. One that would then be zero
            is left alone.

    Returns:
        The new atoms (m, d), and the codes.
    """
    return _update(signals, atoms, codes, 0, bool(positive))


def _update(
    signals: ArrayLike, atoms: ArrayLike, codes: csr_array, power_steps: int, positive: bool = False
) -> tuple[Array, csr_array]:
    with using_threads(None):
        state = Factorisation.checked(signals, atoms, codes)
        if power_steps:
            _move_lengths_to_codes(state)
        by_atom = state.codes.tocsc()
        tolerance = 1e-10 if state.atoms.dtype == np.float32 else 1e-20
        users = by_atom.indptr, by_atom.indices, by_atom.data
        wide = padded_rows(state.atoms)
        rule = power_steps, positive, tolerance
        _sweep(state.padded_residuals(), wide, *users, rule)
        state.atoms[:] = wide[:, : state.atoms.shape[1]]
    if power_steps:
        state.codes.data = by_atom.tocsr().data
    return state.result()


def _move_lengths_to_codes(state: Factorisation) -> None:
    """Give the atoms unit lengths, in place. The codes of very short ones cannot be squared."""
    state.atoms[:], lengths = unit_rows(state.atoms, "atoms")
    state.codes.data *= np.where(lengths > 0, lengths, 1)[state.codes.indices]


@kernel
def _sweep(
    residuals: Array, atoms: Array, starts: Array, users: Array, values: Array, rule: _Rule
) -> None:
    scratch = np.empty_like(atoms[0]), np.empty_like(atoms[0]), np.empty_like(residuals[:, 0])
    for index in range(len(atoms)):
        entries = slice(starts[index], starts[index + 1])
        _update_atom(residuals, atoms[index], users[entries], values[entries], rule, scratch)


@subkernel
def _update_atom(
    residuals: Array, atom: Array, users: Array, weights: Array, rule: _Rule, scratch: tuple
) -> None:
    """Replace a, g and the residuals R in place. E = R + g a is never formed, to save passes."""
    power_steps, positive, tolerance = rule
    old, direction, fitted = scratch[0], scratch[1], scratch[2][: len(users)]
    for j in range(len(atom)):
        old[j] = atom[j]
    for i in range(len(users)):
        fitted[i] = weights[i]
    for _ in range(max(power_steps, 1)):
        overlap = dot(fitted, weights)
        for j in range(len(atom)):
            direction[j] = -overlap * old[j]
        subtract_rows(direction, direction, residuals, users, fitted, len(users))
        for j in range(len(atom)):  # now it is fitted'E
            direction[j] = max(-direction[j], 0) if positive else -direction[j]
        change = _set_atom(atom, direction, 0.0 if power_steps else overlap)
        if power_steps:
            cosine = dot(old, atom)
            for i in range(len(users)):
                fitted[i] = dot(residuals[users[i]], atom) + weights[i] * cosine
        if change < tolerance:
            break
    for i in range(len(users)):
        exchange(residuals[users[i]], weights[i], old, fitted[i], atom)
        weights[i] = fitted[i]


@subkernel
def _set_atom(atom: Array, direction: Array, least: float) -> float:
    """Set `atom = d / max(|d|, least)`, for the `direction` d. Return the squared change."""
    energy, change = 0.0, 0.0
    for j in range(len(direction)):
        energy += np.float64(direction[j]) ** 2
    if energy > 0:
        length = max(math.sqrt(energy), least)
        for j in range(len(direction)):
            change += (direction[j] / length - atom[j]) ** 2
            atom[j] = direction[j] / length
    return change
