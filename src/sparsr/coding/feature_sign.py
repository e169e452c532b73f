"""The lasso, by feature-sign search (Lee, Battle, Raina and Ng, 2007).

The search minimises s'As/2 - b's + sum_j limit_j |s_j|, where A is a Gram matrix plus a
diagonal. It guesses the signs, solves the linear system that they give, and corrects them.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount
from sparsr._core.jit import kernel, subkernel
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.coding.cholesky import backward, extend, forward
from sparsr.coding.dictionary import Dictionary, Supports, checked_problem, code_in_blocks
from sparsr.coding.passes import argmax, subtract_rows

_BLOCK = 256
_STEPS_PER_ATOM = 50  # only rounding error could make the search cycle
_LEAST_SINGLE_LIMIT = 2e-3  # weaker penalties admit supports too ill-conditioned for float32
_SMALL_ROWS = 4  # of scratch, after the factor


def lasso(
    signals: ArrayLike, atoms: ArrayLike | Dictionary, penalty: float, *, threads: int | None = None
) -> csr_array:
    """The codes c, of shape (n, m), that minimise |x - c A|^2 / 2 + penalty |c|_1.

    Signals (n, d) and atoms (m, d) are rows, of any lengths.

    >>> lasso([[3.0, 0.5, -2.0]], np.eye(3), 1.0).toarray().round(6).tolist()
    [[2.0, 0.0, -1.0]]
    """
    check_amount(penalty, "penalty")

    def solve(unit: Array, lengths: Array) -> Supports:
        weakest = _LEAST_SINGLE_LIMIT * float(lengths.max()) * float(dictionary.lengths.max())
        if unit.dtype == np.float32 and float(penalty) >= weakest:
            gram, linear = dictionary.gram, dictionary.correlations(unit)
        else:
            gram, linear = dictionary.precise_gram, unit @ dictionary.precise_unit.T
        found = Supports.empty(len(unit), min(len(dictionary), 2 * unit.shape[1]))
        with np.errstate(over="ignore", under="ignore"):
            penalties = float(penalty) / dictionary.lengths
        _search_all(gram, linear, penalties, lengths, *found)
        return found

    with using_threads(threads):
        rows, dictionary = checked_problem(signals, atoms)
        return code_in_blocks(rows, dictionary, solve, _BLOCK)


def workspace(atoms: int) -> tuple[Array, Array, Array]:
    """The scratch that `feature_sign` needs. Each thread must have its own."""
    return np.empty(atoms, np.int32), np.empty((4, atoms)), np.empty((atoms + _SMALL_ROWS, atoms))


@subkernel
def feature_sign(
    gram: Array,
    diagonal: Array,
    linear: Array,
    penalty: float,
    code: Array,
    scratch: tuple[Array, Array, Array],
) -> None:
    """Minimise s'(gram + diag(diagonal))s - 2 linear's + penalty |s|_1, from and into `code`.

    The arrays are contiguous float64, of shapes (m, m) and (m,); `scratch` is `workspace(m)`.
    """
    support, wide, small = scratch
    limits, values = wide[2], wide[3]
    count, scale = int(np.intp(0)), 0.0  # a literal 0 would compile the search twice
    for j in range(len(code)):
        limits[j] = penalty / 2
        scale = max(scale, abs(linear[j]))
        if code[j] != 0:
            support[count], values[count], code[j] = j, code[j], 0
            count += 1
    problem = gram, diagonal, linear, limits
    for i in range(_search(problem, 1e-11 * scale, support, values, count, wide, small)):
        code[support[i]] = values[i]


@kernel
def _search_all(
    gram: Array,
    linear: Array,
    penalties: Array,
    lengths: Array,
    counts: Array,
    supports: Array,
    values: Array,
) -> None:
    capacity, width = supports.shape[1], gram.shape[1]
    wide, small = np.zeros((3, width), gram.dtype), np.empty((capacity + _SMALL_ROWS, capacity))
    limits, diagonal = wide[2], np.zeros(width)
    tolerance = 2e-6 if gram.itemsize == 4 else 1e-11
    for i in range(len(linear)):
        if lengths[i] > 0:
            shrink = min(1 / lengths[i], 1e308)
            for j in range(len(penalties)):
                limits[j] = penalties[j] * shrink
            problem, start = (gram, diagonal, linear[i], limits), int(np.intp(0))
            counts[i] = _search(problem, tolerance, supports[i], values[i], start, wide, small)


@subkernel
def _search(
    problem: tuple[Array, Array, Array, Array],
    tolerance: float,
    support: Array,
    values: Array,
    count: int,
    wide: Array,
    small: Array,
) -> int:
    """Improve the `count` nonzero `values` on `support` to the optimum; return the new count."""
    gram, diagonal, linear, limits = problem
    slopes, excess = wide[0], wide[1]
    factor, signs, halfway, target, weights = small, small[-1], small[-2], small[-3], small[-4]
    for i in range(count):
        signs[i] = math.copysign(1.0, values[i])
    factored, settled = 0, count == 0
    for taken in range(_STEPS_PER_ATOM * len(support)):
        if settled:
            subtract_rows(slopes, linear, gram, support, values, count)
            for j in range(len(slopes)):
                excess[j] = abs(slopes[j]) - limits[j]
            for i in range(count):
                excess[support[i]] = 0
            atom = argmax(excess)
            if excess[atom] <= tolerance or count == len(support):
                break
            support[count], values[count] = atom, 0
            signs[count] = math.copysign(1.0, slopes[atom])
            count += 1
        independent = True
        for row in range(factored, count):
            atom = support[row]
            weights[row] = limits[atom]
            independent &= extend(factor, row, gram, support, diagonal[atom])
            forward(factor, row, linear[atom] - weights[row] * signs[row], halfway)
        if taken == 0 and count > 1 and not independent:  # such a warm start has no Newton step
            count, settled = 0, True
            continue
        backward(factor, count, halfway, target)
        settled = True
        for i in range(count):
            settled &= target[i] * signs[i] > 0
        if settled:
            for i in range(count):
                values[i] = target[i]
            factored = count
            if not independent:  # the worst slope was too slight to displace any atom
                break
        else:
            step = _best_step(factor, values, target, signs, weights, count)
            count, factored = _move(support, values, target, signs, count, step)
    return count


@subkernel
def _best_step(
    factor: Array, values: Array, target: Array, signs: Array, weights: Array, count: int
) -> float:
    """Of the whole way to `target` and the shares at which an entry is zero, the best."""
    curvature = 0.0
    for i in range(count):
        along = (target[i] - values[i]) / factor[i, i]
        for j in range(i + 1, count):
            along += factor[j, i] * (target[j] - values[j])
        curvature += along * along
    best, least = 1.0, math.inf
    for candidate in range(count + 1):
        step = 1.0 if candidate == count else _crossing(values[candidate], target[candidate])
        if step <= 1:
            change = (step / 2 - 1) * step * curvature
            for i in range(count):
                value = values[i] + step * (target[i] - values[i])
                change += weights[i] * (abs(value) - signs[i] * value)
            if change < least:
                best, least = step, change
    return best


@subkernel
def _crossing(value: float, target: float) -> float:
    """The share of the way at which an entry reaches zero; over 1 if it does not."""
    return value / (value - target) if value != 0 and value * target <= 0 else 2.0


@subkernel
def _move(
    support: Array, values: Array, target: Array, signs: Array, count: int, step: float
) -> tuple[int, int]:
    """Take the step and drop the zeros. Return the count, and how many rows stand unchanged."""
    kept, unchanged = 0, 0
    for i in range(count):
        value = values[i] + step * (target[i] - values[i])
        if abs(value) > 1e-13 * abs(values[i]):
            if unchanged == i and value * signs[i] > 0:
                unchanged += 1
            support[kept], values[kept], signs[kept] = support[i], value, math.copysign(1.0, value)
            kept += 1
    return kept, unchanged
