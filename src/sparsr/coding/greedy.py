"""Greedy pursuits: make |x - c A| small with few atoms.

Signals (n, d) and atoms (m, d) are rows, of any lengths, and the codes (n, m) are sparse. Atoms
are chosen in float32. If either input is float64, the coefficients are then fitted in float64.
A code ends early where further atoms are too nearly dependent for float32 to tell apart.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount, check_count
from sparsr._core.products import aligned_zeros
from sparsr._core.types import Array
from sparsr.coding.dictionary import Dictionary, Supports, code_in_blocks, single
from sparsr.coding.orthogonal import SPARE_ROWS, pursue
from sparsr.coding.refit import refit
from sparsr.coding.regularised import pursue_regularised

_BLOCK = 2048  # signals in one task: tols that the Python around each call costs little


def omp(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    sparsity: int,
    *,
    tol: float | None = None,
    threads: int | None = None,
) -> csr_array:
    """Batch-OMP: each step takes the atom most correlated with the residual, and refits.

    A code is complete at `sparsity` atoms, or once its squared error is at most `tol`.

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

    A code is complete at `sparsity` atoms, or once its squared error is at most `tol`.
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
    """
    return _code(partial(_regularised, bool(prune)), signals, atoms, sparsity, tol, threads)


def _orthogonal(
    optimised: bool, unit: Array, tols: Array, dictionary: Dictionary, sparsity: int
) -> Supports:
    found = Supports.empty(len(unit), min(sparsity, unit.shape[1]))
    scratch = aligned_zeros(SPARE_ROWS + sparsity, dictionary.gram.shape[1])
    pursue(unit, tols, dictionary.columns, dictionary.gram, optimised, scratch, found)
    return found


def _regularised(
    prune: bool, unit: Array, tols: Array, dictionary: Dictionary, sparsity: int
) -> Supports:
    found = Supports.empty(len(unit), min(3 * sparsity - 1, *dictionary.atoms.shape))
    scratch = aligned_zeros(SPARE_ROWS, dictionary.gram.shape[1])
    pursue_regularised(
        unit, tols, dictionary.columns, dictionary.gram, sparsity, prune, scratch, found
    )
    return found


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
        found = choose(single(unit), tols, dictionary, min(int(sparsity), len(dictionary)))
        if unit.dtype == np.float64:
            starts = np.arange(len(unit)) * found.atoms.shape[1]
            pattern = starts, found.counts, found.atoms.ravel(), found.values.ravel()
            refit(unit, dictionary.precise_unit, dictionary.precise_gram, 0.0, *pattern)
        return found

    return code_in_blocks(signals, atoms, solve, _BLOCK, threads)
