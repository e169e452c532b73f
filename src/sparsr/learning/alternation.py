"""Dictionary learning: code the signals, update the atoms, and repeat."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_choice, check_count
from sparsr._core.errors import SparsrError, TooLittleData
from sparsr._core.progress import track
from sparsr._core.threads import parallel_map, spans, using_threads
from sparsr._core.types import Array
from sparsr.coding import lasso, omp, oomp, romp
from sparsr.coding.inputs import as_rows, safe_scale, unit_rows
from sparsr.learning import schedule
from sparsr.learning.factorisation import Factorisation
from sparsr.learning.geodesic import simco
from sparsr.learning.sweeps import block_descent, ksvd

type Coder = Callable[[Array, Array, Any], csr_array]
type Update = Callable[[Array, Array, csr_array], tuple[Array, csr_array]]

CODERS: dict[str, Coder] = {"omp": omp, "oomp": oomp, "romp": romp, "lasso": lasso}
UPDATES: dict[str, Update] = {
    "ksvd": ksvd,
    "approximate-ksvd": partial(ksvd, exact=False),
    "simco": simco,
    "primitive-simco": partial(simco, mu=0.0),
    "block": block_descent,
}

# Energy finds more of a planted dictionary than the usual count of the signals that use an atom.
_LEAST_ENERGY = 0.25  # an atom is idle below this share of the median atom's coefficient energy
_MOST_COHERENCE = 0.99  # atoms within 8 degrees of each other are duplicates


def learn_dictionary(
    signals: ArrayLike,
    n_atoms: int,
    sparsity: float,
    *,
    coder: str | Coder = "oomp",
    update: str | Update = "approximate-ksvd",
    rounds: int = 16,
    batch: int | None = None,
    init: ArrayLike | None = None,
    callback: Callable[[int, Array, float], object] | None = None,
    rng: int | np.random.Generator | None = 0,
    threads: int | None = None,
) -> Array:
    """Unit atoms A, of shape (n_atoms, d), on which the signals X (n, d) have sparse codes.

    Each round codes a batch of the signals, and updates the atoms. Between rounds, atoms that are
    hardly used or nearly duplicate another are replaced by the signals with the largest residuals.

    Args:
        signals: Rows of shape (n, d).
        n_atoms: How many atoms to learn.
        sparsity: The coder's third argument: the most atoms in a code, or the lasso's penalty.
        coder: `"omp"`, `"oomp"`, `"romp"`, `"lasso"`, or a function
            `(signals, atoms, sparsity) -> codes`.
        update: `"ksvd"`, `"approximate-ksvd"`, `"simco"`, `"primitive-simco"`, `"block"`, or a
            function `(signals, atoms, codes) -> (atoms, codes)`.
        rounds: How many rounds there are.
        batch: How many signals each round draws. With `init` the default is all of them. With
            neither, a quicker schedule is used: batches grow from a tenth of the signals, but at
            least six an atom, to all; the named greedy coders begin at 30% of `sparsity`; and the
            named updates overshoot by 70% in every round but the last.
        init: The atoms (n_atoms, d) to start from, in place of random signals.
        callback: Called after each round with its number, the atoms and its batch's RMS error.
        rng: A seed or a `numpy.random.Generator`.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The atoms: float32 if the signals fit it, and float64 otherwise.

    >>> signals = np.random.default_rng(0).normal(size=(200, 8))
    >>> learn_dictionary(signals, 16, 2, coder="romp", update="simco").shape
    (16, 8)
    """
    code, improve = _choose(coder, CODERS, "coder"), _choose(update, UPDATES, "update")
    check_count(n_atoms, "n_atoms")
    check_count(rounds, "rounds", 0)
    if batch is not None:
        check_count(batch, "batch")
    rows, generator = as_rows(signals, "signals"), np.random.default_rng(rng)
    safe_scale(rows)  # refuses NaN and infinity, which the batches might miss
    sizes = [min(batch or len(rows), len(rows))] * rounds
    sparsities, overshoot = [sparsity] * rounds, 0.0
    if batch is None and init is None:
        sizes = schedule.growing_batches(len(rows), n_atoms, rounds)
        if coder in ("omp", "oomp", "romp"):
            sparsities = [*schedule.growing_sparsities(sparsity, rounds)]
        overshoot = 0.0 if callable(update) else schedule.OVERSHOOT
    with using_threads(threads):
        atoms = _first_atoms(rows, n_atoms, init, generator)
        batches = track(schedule.batches(rows, sizes, generator), "Learning a dictionary", rounds)
        for number, (part, most) in enumerate(zip(batches, sparsities, strict=True), 1):
            state = Factorisation.checked(part, *improve(part, atoms, code(part, atoms, most)))
            residuals = state.residuals()
            errors = np.einsum("ij,ij->i", residuals, residuals)
            before, atoms = atoms, unit_rows(state.atoms)[0]
            if callback:
                callback(number, atoms.copy(), state.scale * (errors.sum() / part.size) ** 0.5)
            if number < rounds:
                if overshoot:
                    atoms = unit_rows(atoms + overshoot * (atoms - before))[0]
                _replace_atoms(atoms, state, errors)
    return atoms


def _choose(choice: Any, known: Mapping[str, Any], name: str) -> Any:
    if callable(choice):
        return choice
    check_choice(choice, name, known)
    return known[choice]


def _first_atoms(
    signals: Array, count: int, init: ArrayLike | None, rng: np.random.Generator
) -> Array:
    usable = np.flatnonzero(signals.any(axis=1))
    if len(usable) < (count if init is None else 1):
        raise TooLittleData(f"{len(usable)} nonzero signals are too few to learn {count} atoms")
    if init is None:
        return _whitened(unit_rows(signals[rng.choice(usable, count, replace=False)])[0])
    atoms, lengths = unit_rows(as_rows(init, "init"), "the atoms of init")
    if atoms.shape != (count, signals.shape[1]):
        raise SparsrError(f"init must have shape {(count, signals.shape[1])}, not {atoms.shape}")
    atoms[lengths == 0] = unit_rows(signals[rng.choice(usable, np.sum(lengths == 0))])[0]
    return atoms.astype(signals.dtype)


def _whitened(atoms: Array) -> Array:
    """Nearly whiten the atoms. Raw signals are so alike that learning stalls near them.

    Full whitening has the power -0.5. Less, and the floor, keep the weakest directions weak.
    """
    left, values, right = np.linalg.svd(atoms, full_matrices=False)
    energies = values**2
    return unit_rows(left * (values * (energies + 0.01 * energies.mean()) ** -0.4) @ right)[0]


def _replace_atoms(atoms: Array, state: Factorisation, errors: Array) -> None:
    """Replace idle and duplicate atoms, in place, by the signals with the largest `errors`."""
    energies = np.bincount(state.codes.indices, state.codes.data**2, len(atoms))
    idle = energies <= _LEAST_ENERGY * np.median(energies)
    used = atoms * ~idle[:, None]

    def duplicated(span: slice) -> Array:
        coherence = np.abs(atoms[span] @ used[: span.stop].T)
        coherence[:, span] = np.tril(coherence[:, span], -1)
        return coherence.max(axis=1) > _MOST_COHERENCE

    idle |= np.concatenate(parallel_map(duplicated, spans(len(atoms), 256)))
    if stale := np.flatnonzero(idle).tolist():
        worst = np.argsort(errors)[::-1][: len(stale)]
        worst = worst[errors[worst] > 0]
        atoms[stale[: len(worst)]] = unit_rows(state.signals[worst])[0]
