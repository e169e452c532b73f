"""Greedy pursuits: make |x - c A| small with few atoms.

Signals (n, d) and atoms (m, d) are rows, of any lengths, and the codes (n, m) are sparse. Atoms
are chosen in float32, which ends a code early where they are too nearly dependent to tell apart.
If either input is float64, or most atoms are nearly parallel, the coefficients are then fitted in
float64, and any signal for which float32 was too coarse is coded again.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount, check_count
from sparsr._core.types import Array
from sparsr.coding.dictionary import Dictionary, Supports, code_in_blocks
from sparsr.coding.elimination import Factors
from sparsr.coding.inputs import unit_as
from sparsr.coding.orthogonal import SPARE_ROWS, pursue
from sparsr.coding.refit import refit
from sparsr.coding.regularised import pursue_regularised
from sparsr.coding.screening import Screen

_BLOCK = 2048  # signals in one task: so many that the Python around each call costs little
# A load waits for a recent store that is a multiple of 4 KB away, so rows of scratch are offset.
_STAGGER = 128
# Float32 starts to mistake the best atom below this pivot, or this squared error of a unit signal.
_SMALL_PIVOT, _SMALL_ERROR = 1e-3, 1e-8
_NO_ERROR = 1e-14  # float64 cannot tell less from zero


def omp(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    sparsity: int,
    *,
    tol: float | None = None,
    threads: int | None = None,
) -> csr_array:
    """Batch-OMP: each step takes the atom most correlated with the residual, and refits.

    Args:
        signals: Rows of shape (n, d).
        atoms: Rows of shape (m, d), of any lengths, or a `Dictionary` of them.
        sparsity: The most atoms in a code.
        tol: A code is also complete once its squared error is at most this.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The sparse codes (n, m): float32 if both inputs fit it, and float64 otherwise.

    >>> omp([[3.0, 0.5, -2.0]], np.eye(3), 2).toarray().round(6).tolist()
    [[3.0, 0.0, -2.0]]
    """
    return _code(partial(_orthogonal, False), signals, atoms, sparsity, tol, threads)


def oomp(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    sparsity: int,
    *,
    tol: float | None = None,
    threads: int | None = None,
) -> csr_array:
    """Optimised OMP: each step takes the atom that leaves the least error after the refit.

    Args:
        signals: Rows of shape (n, d).
        atoms: Rows of shape (m, d), of any lengths, or a `Dictionary` of them.
        sparsity: The most atoms in a code.
        tol: A code is also complete once its squared error is at most this.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The sparse codes (n, m): float32 if both inputs fit it, and float64 otherwise.
    """
    return _code(partial(_orthogonal, True), signals, atoms, sparsity, tol, threads)


def romp(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    sparsity: int,
    *,
    tol: float | None = None,
    prune: bool = True,
    threads: int | None = None,
) -> csr_array:
    """Regularised OMP: each round takes a group of atoms whose correlations are comparable.

    The rounds end at `2 * sparsity` atoms, or once the squared error is at most `tol`. The
    `sparsity` largest coefficients are then kept and refitted, which can raise the error past
    `tol`. Without `prune` all are kept: up to `3 * sparsity - 1`.

    Args:
        signals: Rows of shape (n, d).
        atoms: Rows of shape (m, d), of any lengths, or a `Dictionary` of them.
        sparsity: The most atoms in a round's group, and in a pruned code.
        tol: The squared error at which the rounds end early.
        prune: Whether to keep only `sparsity` atoms.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The sparse codes (n, m): float32 if both inputs fit it, and float64 otherwise.
    """
    return _code(partial(_regularised, bool(prune)), signals, atoms, sparsity, tol, threads)


def _orthogonal(
    optimised: bool, unit: Array, tols: Array, dictionary: Dictionary, sparsity: int
) -> Supports:
    found = Supports.empty(len(unit), min(sparsity, unit.shape[1]))
    atoms, gram, screen, scratch = _prepared(dictionary, unit, SPARE_ROWS + found.atoms.shape[1])
    pursue(unit, tols, atoms, gram, screen, optimised, scratch, found)
    return found


def _regularised(
    prune: bool, unit: Array, tols: Array, dictionary: Dictionary, sparsity: int
) -> Supports:
    found = Supports.empty(len(unit), min(3 * sparsity - 1, *dictionary.atoms.shape))
    atoms, gram, screen, scratch = _prepared(dictionary, unit, 1)
    factors = Factors.empty(found.atoms.shape[1])
    pursue_regularised(unit, tols, atoms, gram, screen, sparsity, prune, scratch[0], factors, found)
    return found


def _prepared(
    dictionary: Dictionary, unit: Array, rows: int
) -> tuple[Array, Array, Screen | None, Array]:
    """The unit atoms, their Gram matrix, a screen and rows of scratch, in the signals' type."""
    if unit.dtype == np.float32:
        scratch = dictionary.blank_rows(rows, _STAGGER)
        return dictionary.unit, dictionary.gram, Screen.of(dictionary), scratch
    return dictionary.precise_unit, dictionary.precise_gram, None, np.empty((rows, len(dictionary)))


def _code(
    choose: Callable[[Array, Array, Dictionary, int], Supports],
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    sparsity: int,
    tol: float | None,
    threads: int | None,
) -> csr_array:
    check_count(sparsity, "sparsity")
    if tol is not None:
        check_amount(tol, "tol")

    def solve(unit: Array, lengths: Array, dictionary: Dictionary) -> Supports:
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            tols = float(tol) / lengths / lengths if tol else np.full(len(unit), -np.inf)
        tols[lengths == 0] = np.inf
        most = min(int(sparsity), len(dictionary))
        found = choose(unit_as(unit, np.float32), tols, dictionary, most)
        if unit.dtype == np.float64 or dictionary.nearly_parallel:
            unit = unit_as(unit, np.float64)
            again = _refit_and_doubt(unit, tols, dictionary, min(most, unit.shape[1]), found)
            if again.any():
                precise = choose(unit[again], tols[again], dictionary, most)
                for whole, part in zip(found, precise, strict=True):
                    whole[again] = part
        return found

    return code_in_blocks(signals, atoms, solve, _BLOCK, threads)


def _refit_and_doubt(
    unit: Array, tols: Array, dictionary: Dictionary, sparsity: int, found: Supports
) -> Array:
    """Fit the coefficients in float64. Return which signals float32 was too coarse to code.

    Their codes ended early, have nearly dependent atoms, or leave a residual that it cannot see.
    """
    starts = np.arange(len(unit)) * found.atoms.shape[1]
    pattern = starts, found.counts, found.atoms.ravel(), found.values.ravel()
    errors, pivots = refit(unit, dictionary.precise_unit, dictionary.precise_gram, 0.0, *pattern)
    early = (found.counts < sparsity) & (errors > tols)
    return (errors > _NO_ERROR) & (early | (pivots < _SMALL_PIVOT) | (errors < _SMALL_ERROR))
