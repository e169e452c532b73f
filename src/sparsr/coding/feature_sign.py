"""The lasso, by feature-sign search (Lee, Battle, Raina and Ng, 2007).

The search minimises s'Qs/2 - b's + sum_j limit_j |s_j|, where Q is a Gram matrix plus a
diagonal, and b is `linear`. It guesses the signs, takes their Newton step, and corrects them.
Held to s >= 0, it never steps past a zero, and is then Lawson and Hanson's active-set method.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount
from sparsr._core.jit import kernel, subkernel
from sparsr._core.types import Array
from sparsr.coding.cholesky import backward, extend, forward
from sparsr.coding.dictionary import Dictionary, Supports, code_in_blocks
from sparsr.coding.passes import argmax, subtract_rows

type Workspace = tuple[Array, Array, Array]

_BLOCK = 256  # signals in one task; their correlations with every atom are held at once
_STEPS_PER_ATOM = 50  # the search is finite, but rounding error could make it cycle
_LEAST_FLOAT32_PENALTY = 2e-3  # at unit lengths; less admits supports too ill-conditioned for it
_VECTORS = 4  # rows that `_search` keeps below the Cholesky factor, in the same array


def lasso(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    penalty: float,
    *,
    positive: bool = False,
    threads: int | None = None,
) -> csr_array:
    """The codes c that minimise `|x - c A|^2 / 2 + penalty |c|_1`, by feature-sign search.

    Args:
        signals: Rows of shape (n, d).
        atoms: Rows of shape (m, d), of any lengths, or a `Dictionary` of them.
        penalty: The weight of sparsity, at least 0.
        positive: Whether to allow only codes with no negative entry.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The sparse codes (n, m): float32 if both inputs fit it, and float64 otherwise.

    >>> lasso([[3.0, 0.5, -2.0]], np.eye(3), 1.0).toarray().round(6).tolist()
    [[2.0, 0.0, -1.0]]
    """
    check_amount(penalty, "penalty")

    def solve(unit: Array, lengths: Array, dictionary: Dictionary) -> Supports:
        weakest = _LEAST_FLOAT32_PENALTY * float(lengths.max()) * float(dictionary.lengths.max())
        if unit.dtype == np.float32 and float(penalty) >= weakest:
            gram, linear = dictionary.gram, dictionary.correlations(unit)
            width = dictionary.columns.shape[1]
        else:
            gram, linear = dictionary.precise_gram, unit @ dictionary.precise_unit.T
            width = len(dictionary)
        found = Supports.empty(len(unit), min(len(dictionary), 2 * unit.shape[1]))
        with np.errstate(over="ignore", under="ignore"):
            penalties = float(penalty) / dictionary.lengths
        _search_all(gram, linear, width, penalties, lengths, bool(positive), found)
        return found

    return code_in_blocks(signals, atoms, solve, _BLOCK, threads)


def workspace(atoms: int) -> Workspace:
    """The scratch that `feature_sign` needs. Each thread must have its own."""
    return np.empty(atoms, np.int32), np.empty((4, atoms)), np.empty((atoms + _VECTORS, atoms))


@subkernel
def feature_sign(
    gram: Array, diagonal: Array, linear: Array, penalty: float, code: Array, scratch: Workspace
) -> None:
    """Minimise s'(gram + diag(diagonal))s - 2 linear's + penalty |s|_1, in place from `code`.

    The arrays are contiguous float64, of shapes (m, m) and (m,); `scratch` is `workspace(m)`.
    """
    support, per_atom, factor = scratch
    limits, values = per_atom[2], per_atom[3]
    count, scale = int(np.intp(0)), 0.0  # a literal 0 would compile the search twice
    for j in range(len(code)):
        limits[j] = penalty / 2
        scale = max(scale, abs(linear[j]))
        if code[j] != 0:
            support[count], values[count], code[j] = j, code[j], 0
            count += 1
    problem = gram, diagonal, linear, limits, np.bool_(False)
    for i in range(_search(problem, 1e-11 * scale, support, values, count, per_atom, factor)):
        code[support[i]] = values[i]


@kernel
def _search_all(
    gram: Array,
    linear: Array,
    width: int,
    penalties: Array,
    lengths: Array,
    positive: bool,
    found: Supports,
) -> None:
    """The lasso for each row of `linear`. A unit signal's penalties are divided by its length.

    `width` columns of `gram` and `linear` are in use: the atoms, and any zeros that pad them.
    """
    counts, supports, values = found
    capacity = supports.shape[1]
    per_atom, factor = np.zeros((3, width), gram.dtype), np.empty((capacity + _VECTORS, capacity))
    limits, diagonal = per_atom[2], np.zeros(width)
    tolerance = 2e-6 if gram.itemsize == 4 else 1e-11
    for i in range(len(linear)):
        if lengths[i] > 0:
            shrink = min(1 / lengths[i], 1e308)
            for j in range(len(penalties)):
                limits[j] = penalties[j] * shrink
            problem, start = (gram, diagonal, linear[i], limits, positive), int(np.intp(0))
            counts[i] = _search(problem, tolerance, supports[i], values[i], start, per_atom, factor)


@subkernel
def _search(
    problem: tuple[Array, Array, Array, Array, bool | np.bool_],
    tolerance: float,
    support: Array,
    values: Array,
    count: int,
    per_atom: Array,
    factor: Array,
) -> int:
    """Improve the `count` nonzero `values` on `support` to the optimum; return the new count."""
    gram, diagonal, linear, limits, positive = problem
    correlations, excess = per_atom[0], per_atom[1]
    signs, z, target, weights = factor[-1], factor[-2], factor[-3], factor[-4]
    for i in range(count):
        signs[i] = math.copysign(1.0, values[i])
    factored, signs_agree = 0, count == 0
    for taken in range(_STEPS_PER_ATOM * len(support)):
        if signs_agree:  # optimal on this support: add the atom that most exceeds its limit
            subtract_rows(correlations, linear, gram, support, values, count)
            for j in range(len(correlations)):
                excess[j] = (correlations[j] if positive else abs(correlations[j])) - limits[j]
            for i in range(count):
                excess[support[i]] = 0
            atom = argmax(excess)
            if excess[atom] <= tolerance or count == len(support):
                break
            support[count], values[count] = atom, 0
            signs[count] = math.copysign(1.0, correlations[atom])
            count += 1
        independent = True
        for row in range(factored, count):
            atom = support[row]
            weights[row] = limits[atom]
            independent &= extend(factor, row, gram, support, diagonal[atom])
            forward(factor, row, linear[atom] - weights[row] * signs[row], z)
        if taken == 0 and count > 1 and not independent:  # a singular warm start: begin from zero
            count, signs_agree = 0, True
            continue
        backward(factor, count, z, target)
        signs_agree = True
        for i in range(count):
            signs_agree &= target[i] * signs[i] > 0
        if signs_agree:
            for i in range(count):
                values[i] = target[i]
            factored = count
            if not independent:  # the new atom is in the span of the others, and replaced none
                break
        elif positive:
            if values[count - 1] == 0 and target[count - 1] <= 0:  # only rounding let this atom in
                return count - 1
            step = 1.0
            for i in range(count):
                step = min(step, _crossing(values[i], target[i]))
            count, factored = _move(support, values, target, signs, count, step)
        else:
            step = _best_step(factor, values, target, signs, weights, count)
            count, factored = _move(support, values, target, signs, count, step)
    return count


@subkernel
def _best_step(
    factor: Array, values: Array, target: Array, signs: Array, weights: Array, count: int
) -> float:
    """The line search toward `target`: the best of the full step and each zero crossing."""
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
    """The step length at which a coefficient crosses zero; over 1 if it does not."""
    return value / (value - target) if value != 0 and value * target <= 0 else 2.0


@subkernel
def _move(
    support: Array, values: Array, target: Array, signs: Array, count: int, step: float
) -> tuple[int, int]:
    """Take the step and drop the zeros. Return the count, and the factor's rows still valid."""
    kept, unchanged = 0, 0
    for i in range(count):
        value = values[i] + step * (target[i] - values[i])
        if abs(value) > 1e-13 * abs(values[i]):
            if unchanged == i and value * signs[i] > 0:
                unchanged += 1
            support[kept], values[kept], signs[kept] = support[i], value, math.copysign(1.0, value)
            kept += 1
    return kept, unchanged
