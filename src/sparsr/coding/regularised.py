"""The kernel of regularised OMP (Needell and Vershynin, 2009)."""

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import multiply
from sparsr._core.types import Array
from sparsr.coding.cholesky import extend, forward, solve_stably
from sparsr.coding.dictionary import TILE_SIGNALS, Supports
from sparsr.coding.orthogonal import LEAST_CORRELATION
from sparsr.coding.passes import argmax, subtract_rows


@kernel
def pursue_regularised(
    unit: Array,
    tols: Array,
    columns: Array,
    gram: Array,
    sparsity: int,
    prune: bool,
    scratch: Array,
    found: Supports,
) -> None:
    """Add groups of atoms until there are `2 * sparsity`, or the squared errors fall to `tols`."""
    counts, supports, values = found
    capacity = supports.shape[1]
    factor, z = np.empty((capacity, capacity)), np.empty(capacity)
    candidates, sizes = np.empty(sparsity, np.int32), np.empty(sparsity)
    scores = scratch[TILE_SIGNALS]
    for i in range(len(unit)):
        if i % TILE_SIGNALS == 0:
            multiply(unit[i:], columns, scratch, min(TILE_SIGNALS, len(unit) - i))
        correlations, support, code = scratch[i % TILE_SIGNALS], supports[i], values[i]
        count, error = int(np.intp(0)), 1.0  # a literal 0 would compile the callees twice
        for _ in range(sparsity):
            if error <= tols[i] or count >= min(2 * sparsity, capacity):
                break
            subtract_rows(scores, correlations, gram, support, code, count)
            listed = _identify(scores, support, count, candidates, sizes)
            first, last = comparable_run(sizes, listed)
            before = count
            for atom in candidates[first:last]:
                if count < capacity:
                    support[count] = atom
                    if extend(factor, count, gram, support, 0.0):
                        forward(factor, count, np.float64(correlations[atom]), z)
                        count += 1
            count = solve_stably(factor, count, z, unit[i], columns, support, code)
            if count <= before:
                break
            for row in range(before, count):
                error -= z[row] ** 2
        if prune and count > sparsity:
            _keep_largest(support, code, count, sparsity)
            count = sparsity
            for row in range(count):
                extend(factor, row, gram, support, 0.0)
                forward(factor, row, np.float64(correlations[support[row]]), z)
            count = solve_stably(factor, count, z, unit[i], columns, support, code)
        counts[i] = count


@subkernel
def _identify(scores: Array, support: Array, count: int, candidates: Array, sizes: Array) -> int:
    """List the unused atoms with the largest |correlation|, in falling order. Return how many."""
    for j in range(len(scores)):
        scores[j] = abs(scores[j])
    for j in range(count):
        scores[support[j]] = 0
    for found in range(len(candidates)):
        atom = argmax(scores)
        if scores[atom] <= LEAST_CORRELATION:
            return found
        candidates[found], sizes[found] = atom, scores[atom]
        scores[atom] = 0
    return len(candidates)


@subkernel
def comparable_run(sizes: Array, count: int) -> tuple[int, int]:
    """ROMP's regularisation: the run of sorted `sizes` within a factor of two with most energy."""
    best, most, end, energy = (0, 0), 0.0, 0, 0.0
    for start in range(count):
        while end < count and 2 * sizes[end] >= sizes[start]:
            energy += sizes[end] ** 2
            end += 1
        if energy > most:
            best, most = (start, end), energy
        energy -= sizes[start] ** 2
    return best


@subkernel
def _keep_largest(support: Array, code: Array, count: int, kept: int) -> None:
    """Move the atoms of the `kept` largest coefficients to the front."""
    for front in range(kept):
        best = front
        for j in range(front + 1, count):
            if abs(code[j]) > abs(code[best]):
                best = j
        support[front], support[best] = support[best], support[front]
        code[best] = code[front]
