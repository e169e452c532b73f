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
from sparsr._core.simd import LANES, greatest, load, splat, store
from sparsr._core.types import Array
from sparsr.coding.cholesky import least_correlation, least_pivot, solve_stably
from sparsr.coding.dictionary import Supports
from sparsr.coding.passes import GROUP, VECTORS, dot, subtract_group, subtract_rows
from sparsr.coding.screening import Screen, bound, correlate, fetch_row, note_peak, shortlist

SPARE_ROWS = 3  # of scratch, before those of the v_t


class _Work(NamedTuple):
    """The unit atoms and Q, and the state of one signal's pursuit.

    `whole` is q before the first step and `outside` is q after it, both less the least pivot.
    An atom inside the span then has a negative score, and needs no test of its own.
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
    candidates: Array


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
        np.arange(len(atoms)).astype(np.uint32),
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
    top, slack, wasted = 0.0, 0.0, 0
    for i in range(len(unit)):
        signal, support, divisors = unit[i], found.atoms[i], work.whole
        if screen is None:
            for j in range(len(work.atoms)):
                correlations[j] = dot(signal, work.atoms[j])
        else:
            correlations, slack = correlate(screen, unit, i, slack, wasted)
            top = _begin(screen, correlations, slack)
        count, error = int(np.intp(0)), 1.0  # a literal 0 would compile the callees twice
        while error > tols[i]:
            scores = correlations, slack, divisors, top
            atom, correlation, checked = _choose(screen, scores, signal, count, work)
            wasted += checked - 1
            if atom < 0 or not _accept(atom, correlation, count, work):
                break
            support[count] = atom
            error -= work.z[count] ** 2
            t, count = count, count + 1
            if count == len(support) or error <= tols[i]:
                break
            if screen is None:
                _advance_plainly(atom, t, correlations, divisors, work)
            elif optimised:
                top = _advance(screen, atom, t, correlations, slack, divisors, work)
            else:
                top = _advance(screen, atom, t, correlations, slack, None, work)
            divisors = work.outside if optimised else work.whole
        code = found.values[i]
        found.counts[i] = solve_stably(
            work.factor, count, work.z, signal, work.atoms, support, code
        )


@inlined
def _choose(
    screen: Screen | None,
    scores: tuple[Array, float, Array, float],
    signal: Array,
    count: int,
    work: _Work,
) -> tuple[int, float, int]:
    """The best atom or -1, its exact correlation, and how many atoms had to be checked.

    The screen's scores are upper bounds, so an atom that is not shortlisted cannot beat one whose
    exact score reaches the floor. If none does, the floor comes down to the best of them.
    """
    correlations, slack, divisors, top = scores
    chosen, its_correlation, best, checked = -1, 0.0, least_correlation(work.gram) ** 2, 0
    floor = max(max(0.9999 * math.sqrt(top) - 4 * slack, 0) ** 2, best)
    while True:
        length = len(work.atoms)
        if screen is not None:
            length = shortlist(screen, correlations, slack, divisors, floor, work.candidates)
        for index in range(length):
            atom = work.candidates[index]
            energy = divisors[atom] + least_pivot(work.gram)
            beaten = (abs(correlations[atom]) + slack) ** 2 < best * energy
            if beaten or divisors[atom] <= 0 or atom == chosen:
                continue
            correlation = np.float64(dot(signal, work.atoms[atom]))
            if checked == 0 and count + 1 < len(work.z):  # most often, the first is the only one
                fetch_row(work.gram, atom)
            checked += 1
            for t in range(count):
                correlation -= work.z[t] * work.basis[t, atom]
            score = correlation**2 / energy
            if score > best or (score == best and atom < chosen):
                chosen, its_correlation, best = atom, correlation, score
        if best >= floor:
            return chosen, its_correlation, checked
        floor = best


@inlined
def _accept(atom: int, correlation: float, t: int, work: _Work) -> bool:
    """Fill row t of the Cholesky factor, and z_t. Return whether the atom is outside the span."""
    energy = 1.0
    for u in range(t):
        work.factor[t, u] = work.weights[u] = work.basis[u, atom]
        energy -= work.factor[t, u] ** 2
    work.factor[t, t] = 1 / math.sqrt(energy)
    work.z[t] = correlation * work.factor[t, t]
    return energy >= least_pivot(work.gram)


@inlined
def _begin(screen: Screen, correlations: Array, slack: float) -> float:
    """Score the atoms for the first step. Return the top score."""
    tops = splat(0.0)
    for group in range(0, screen.width, GROUP):
        sizes = abs(load(correlations, group))
        for vector in range(1, VECTORS):
            sizes = max(sizes, abs(load(correlations, group + vector * LANES)))
        tops = max(tops, note_peak(screen, group, bound(sizes, slack)))
    return greatest(tops)


@inlined
def _advance(
    screen: Screen, atom: int, t: int, correlations: Array, slack: float, before: Any, work: _Work
) -> float:
    """Find v_t, update c, and score the atoms, all in one pass. Return the top score.

    OOMP also updates q, from its values `before`. OMP passes None.
    """
    products, basis = work.gram[atom], work.basis
    tops, step, scale = splat(0.0), splat(work.z[t]), splat(work.factor[t, t])
    for group in range(0, screen.width, GROUP):
        at, peak = group, splat(0.0)
        for unscaled in subtract_group(products, basis, work.steps, work.weights, t, group):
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
        tops = max(tops, note_peak(screen, group, bound(peak, slack) if before is None else peak))
    return greatest(tops)


@inlined
def _advance_plainly(atom: int, t: int, correlations: Array, before: Array, work: _Work) -> None:
    """`_advance` in float64, with no scores."""
    along = work.basis[t]
    subtract_rows(along, work.gram[atom], work.basis, work.steps, work.weights, t)
    for j in range(len(along)):
        along[j] *= work.factor[t, t]
        correlations[j] -= work.z[t] * along[j]
        work.outside[j] = before[j] - along[j] ** 2
