"""SimCO (Dai, Xu and Wang, 2012): many atoms and all their coefficients improve at once."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.threads import parallel_map, spans, using_threads
from sparsr._core.types import Array
from sparsr.coding.inputs import unit_rows
from sparsr.coding.refit import refit
from sparsr.learning.factorisation import BLOCK, Factorisation

_GOLDEN = (math.sqrt(5) - 1) / 2
_FIRST_ANGLE = 0.1  # in radians; the line search grows or shrinks its bracket from here
_LEAST_ANGLE = 1e-7  # float32 cannot resolve a smaller rotation
_REFINEMENTS = 3  # of the bracket; each refits every code, and the next iteration moves on anyway


def simco(
    signals: ArrayLike,
    atoms: ArrayLike,
    codes: csr_array,
    *,
    mu: float = 0.05,
    subset: ArrayLike | None = None,
    iterations: int = 1,
) -> tuple[Array, csr_array]:
    """Lower `f(A) = min over C of |X - C A|^2 + mu |C|^2` by SimCO, with the support of C fixed.

    Each iteration moves the atoms down the gradient along geodesics of the unit sphere, with a
    golden-section line search. The atoms that move come back of unit length.

    Args:
        signals: The rows X, of shape (n, d).
        atoms: The rows A, of shape (m, d).
        codes: The sparse codes C, of shape (n, m).
        mu: The ridge. 0 is primitive SimCO, and more is regularised SimCO.
        subset: The indices of the atoms that change, with their coefficients. By default, all.
        iterations: How many steps down the gradient are taken.

    Returns:
        New atoms and codes, of the same shapes. The codes use the same atoms as before.
    """
    check_amount(mu, "mu")
    check_count(iterations, "iterations")
    with using_threads(None):
        whole = Factorisation.checked(signals, atoms, codes)
        free = _chosen(subset, len(whole.atoms))
        if free.any():
            part = whole if free.all() else _restricted(whole, free)
            part.atoms[:] = unit_rows(part.atoms, "atoms")[0]
            for _ in range(iterations):
                _descend(part, float(mu))
            whole.atoms[free] = part.atoms
            whole.codes.data[free[whole.codes.indices]] = part.codes.data
    return whole.result()


def _chosen(subset: ArrayLike | None, count: int) -> Array:
    free = np.full(count, subset is None)
    if subset is not None and np.size(subset):
        try:
            free[np.asarray(subset)] = True
        except IndexError as error:
            raise SparsrError(f"subset must hold indices of the {count} atoms") from error
    return free


def _restricted(whole: Factorisation, free: Array) -> Factorisation:
    """The problem on the `free` atoms alone, with the others' contribution subtracted."""
    rest = replace(whole, atoms=whole.atoms * ~free[:, None]).residuals()
    return replace(whole, signals=rest.copy(), atoms=whole.atoms[free], codes=whole.codes[:, free])


def _descend(state: Factorisation, mu: float) -> None:
    """One iteration, in place."""
    start = state.atoms.copy()
    objective = _fit(state, mu)
    downhill = state.codes.T @ state.residuals()
    downhill -= start * np.sum(downhill * start, axis=1, keepdims=True)
    directions, slopes = unit_rows(downhill)
    if not slopes.any():
        return
    speeds = (slopes / slopes.mean())[:, None]

    def rotate(angle: float) -> float:
        rotated = start * np.cos(speeds * angle) + directions * np.sin(speeds * angle)
        state.atoms[:] = unit_rows(rotated)[0]
        return _fit(state, mu)

    rotate(_line_search(rotate, objective))


def _fit(state: Factorisation, mu: float) -> float:
    """Give the codes their best values for the atoms, and return f."""
    atoms, codes = state.atoms, state.codes
    gram = atoms @ atoms.T
    starts, counts = codes.indptr[:-1], np.diff(codes.indptr)

    def fit(span: slice) -> float:
        pattern = starts[span], counts[span], codes.indices, codes.data
        return float(refit(state.signals[span], atoms, gram, mu, *pattern)[0].sum())

    return sum(parallel_map(fit, spans(len(counts), BLOCK)))


def _line_search(function: Callable[[float], float], at_zero: float) -> float:
    """An angle near a minimum of `function`, or 0 if none is better."""
    value = cache(function)
    low, middle, high = 0.0, _FIRST_ANGLE, _FIRST_ANGLE / (1 - _GOLDEN)
    while value(middle) >= at_zero:
        middle, high = middle * (1 - _GOLDEN), middle
        if middle < _LEAST_ANGLE:
            return 0.0
    while high < math.pi and value(high) < value(middle):
        low, middle, high = middle, high, high + (high - middle) / _GOLDEN
    for _ in range(_REFINEMENTS):
        far, near = (high, low) if high - middle > middle - low else (low, high)
        probe = middle + (1 - _GOLDEN) * (far - middle)
        if value(probe) < value(middle):
            near, middle = middle, probe
        else:
            far = probe
        low, high = sorted((near, far))
    return middle
