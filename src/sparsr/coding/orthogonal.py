"""The kernel of Batch-OMP and OOMP, which differ only in the score of an atom.

Step t orthogonalises the chosen atom k against the earlier ones, on the Gram matrix Q alone:

    v_t = (Q[k] - sum_u v_u[k] v_u) / sqrt(q[k]),    c -= v_t c[k] / sqrt(q[k]),    q -= v_t^2

c holds each atom's correlation with the residual, and q its energy outside the chosen span.
The v_u[k] are row t of the Cholesky factor. OMP takes the greatest c^2, and OOMP c^2 / q.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.simd import LANES, load, prefetch, splat, store
from sparsr._core.types import Array
from sparsr.coding.cholesky import least_correlation, least_pivot, solve_stably
from sparsr.coding.dictionary import Supports
from sparsr.coding.passes import GROUP, VECTORS, dot, subtract_group, subtract_rows
from sparsr.coding.screening import (
    AHEAD,
    Screen,
    bound,
    correlate,
    favourite,
    fetch_row,
    note_peak,
    shortlist,
    tag,
)

SPARE_ROWS = 3  # of scratch, before those of the v_t


class _Work(NamedTuple):
    """The unit atoms and Q, and the state of one signal's pursuit.

    `whole` is q before the first step and `outside` is q after it, both less the least pivot.
    An atom inside the span then has a negative score, and a pass needs no test for it.
    """

    atoms: Array
    gram: Array
    whole: Array
    outside: Array
    basis: Array  # the v_t
    steps: Array  # 0, 1, 2...
    weights: Array  # the v_u[k]
    factor: Array
    z: Array
    errors: Array  # the squared errors on 0, 1, 2... atoms
    candidates: Array


class _Choice(NamedTuple):
    """An atom, or -1 for none, with its exact correlation and score."""

    atom: int
    correlation: float
    score: float


@kernel
def pursue(
    unit: Array,
    tols: Array,
    atoms: Array,
    gram: Array,
    screen: Screen | None,
    optimised: bool,
    scratch: Array,
    found: Supports,
) -> None:
    """Code unit signals until the supports are full or the squared errors fall to `tols`.

    `scratch` has rows like those of `gram`: `SPARE_ROWS`, and one for each atom of a support.
    """
    sparsity = found.atoms.shape[1]
    scratch[0] = 1 - least_pivot(gram)
    work = _Work(
        atoms,
        gram,
        scratch[0],
        scratch[1],
        scratch[SPARE_ROWS:],
        np.arange(sparsity),
        np.empty(sparsity, gram.dtype),
        np.empty((sparsity, sparsity)),
        np.empty(sparsity),
        np.ones(sparsity + 1),
        np.arange(len(atoms) + 1).astype(np.uint32),
    )
    _pursue_each(unit, tols, screen, optimised, scratch[2], work, found)


@subkernel
def _pursue_each(
    unit: Array,
    tols: Array,
    screen: Screen | None,
    optimised: bool,
    correlations: Array,
    work: _Work,
    found: Supports,
) -> None:
    tops, slack, wasted = splat(0.0), 0.0, 0
    for i in range(len(unit)):
        signal, support, divisors = unit[i], found.atoms[i], work.whole
        if screen is None:
            for j in range(len(work.atoms)):
                correlations[j] = dot(signal, work.atoms[j])
        else:
            correlations, slack = correlate(screen, unit, i, slack, wasted)
            tops = _begin(screen, correlations, slack)
        count = int(np.intp(0))  # a literal 0 would compile the callees twice
        while work.errors[count] > tols[i]:
            scores = correlations, slack, divisors, tops
            best, rivals = _choose(screen, scores, signal, count, work)
            wasted += rivals
            if best.atom < 0 or not _accept(best, count, work):
                break
            support[count] = best.atom
            t, count = count, count + 1
            if count == len(support) or work.errors[count] <= tols[i]:
                break
            if screen is None:
                _advance_plainly(best.atom, t, correlations, divisors, work)
            elif optimised:
                tops = _advance(screen, best.atom, t, correlations, slack, divisors, work)
            else:
                tops = _advance(screen, best.atom, t, correlations, slack, None, work)
            divisors = work.outside if optimised else work.whole
        system = work.factor, work.z, work.errors
        found.counts[i] = solve_stably(system, count, signal, work.atoms, support, found.values[i])


@inlined
def _choose(
    screen: Screen | None,
    scores: tuple[Array, float, Array, Any],
    signal: Array,
    t: int,
    work: _Work,
) -> tuple[_Choice, int]:
    """The best atom for step t, and how many rivals of the screen's favourite had to be checked.

    The screen's scores are upper bounds, so only an atom whose score there reaches the favourite's
    exact one can beat it.
    """
    correlations, slack, divisors, tops = scores
    best = _Choice(-1, 0.0, least_correlation(work.gram) ** 2)
    length, rivals = len(work.atoms), 0
    if screen is not None:
        atom = favourite(screen, tops, correlations, slack, divisors)
        best = _better(best, atom, signal, t, divisors, work)
        if t + 1 < len(work.z):
            fetch_row(work.gram, atom)
        length = shortlist(screen, correlations, slack, divisors, best.score, work.candidates)
    for index in range(length):
        atom = work.candidates[index]
        energy = divisors[atom] + least_pivot(work.gram)
        hopeful = (abs(correlations[atom]) + slack) ** 2 >= best.score * energy
        if hopeful and divisors[atom] > 0 and atom != best.atom:
            best, rivals = _better(best, atom, signal, t, divisors, work), rivals + 1
    return best, rivals


@inlined
def _better(
    best: _Choice, atom: int, signal: Array, t: int, divisors: Array, work: _Work
) -> _Choice:
    """`best`, or `atom` if its exact score is greater. A tie goes to the earlier atom."""
    k = np.uintp(atom)
    if divisors[k] <= 0:
        return best
    correlation = np.float64(dot(signal, work.atoms[k]))
    for u in range(np.uintp(t)):
        correlation -= work.z[u] * work.basis[u, k]
    score = correlation**2 / (divisors[k] + least_pivot(work.gram))
    if score > best.score or (score == best.score and atom < best.atom):
        return _Choice(int(np.intp(atom)), correlation, score)
    return best


@inlined
def _accept(choice: _Choice, t: int, work: _Work) -> bool:
    """Fill row t of the Cholesky factor, and z_t. Return whether the atom is outside the span."""
    energy = 1.0
    for u in range(t):
        work.factor[t, u] = work.weights[u] = work.basis[u, np.uintp(choice.atom)]
        energy -= work.factor[t, u] ** 2
    work.factor[t, t] = 1 / math.sqrt(energy)
    work.z[t] = choice.correlation * work.factor[t, t]
    work.errors[t + 1] = work.errors[t] - work.z[t] ** 2
    return energy >= least_pivot(work.gram)


@inlined
def _begin(screen: Screen, correlations: Array, slack: float) -> Any:
    """Score the atoms for the first step. Return the top scores, for `favourite`."""
    tops = tag(splat(0.0), 0)
    for group in range(0, screen.width, GROUP):
        sizes = abs(load(correlations, group))
        for vector in range(1, VECTORS):
            sizes = max(sizes, abs(load(correlations, group + vector * LANES)))
        tops = max(tops, tag(note_peak(screen, group, bound(sizes, slack)), group))
    return tops


@inlined
def _advance(
    screen: Screen, atom: int, t: int, correlations: Array, slack: float, before: Any, work: _Work
) -> Any:
    """Find v_t, update c, and score the atoms, all in one pass. Return what `_begin` does.

    OOMP also updates q, from its values `before`. OMP passes None.
    """
    products, basis = work.gram[atom], work.basis
    tops, step, scale = tag(splat(0.0), 0), splat(work.z[t]), splat(work.factor[t, t])
    for group in range(0, screen.width, GROUP):
        at, peak = group, splat(0.0)
        for unscaled in subtract_group(products, basis, work.steps, work.weights, t, group):
            prefetch(products, at + AHEAD)
            along = unscaled * scale
            correlation = load(correlations, at) - step * along
            store(basis, t * basis.shape[1] + at, along)
            store(correlations, at, correlation)
            if before is None:
                peak = max(peak, abs(correlation))
            else:
                energy = load(before, at) - along * along
                store(work.outside, at, energy)
                peak = max(peak, bound(correlation, slack) / energy)
            at += LANES
        peak = note_peak(screen, group, bound(peak, slack) if before is None else peak)
        tops = max(tops, tag(peak, group))
    return tops


@inlined
def _advance_plainly(atom: int, t: int, correlations: Array, before: Array, work: _Work) -> None:
    """`_advance` in float64, with no scores."""
    along = work.basis[t]
    subtract_rows(along, work.gram[atom], work.basis, work.steps, work.weights, t)
    for j in range(len(along)):
        along[j] *= work.factor[t, t]
        correlations[j] -= work.z[t] * along[j]
        work.outside[j] = before[j] - along[j] ** 2
