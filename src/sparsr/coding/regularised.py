"""The kernel of regularised OMP (Needell and Vershynin, 2009)."""

import math
from typing import NamedTuple

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.lanes import at_least, count_bits, nth_greatest
from sparsr._core.simd import LANES, greatest, load, splat, store
from sparsr._core.types import Array
from sparsr.coding.cholesky import extend, forward, least_correlation, solve_stably
from sparsr.coding.dictionary import Supports
from sparsr.coding.passes import GROUP, dot, subtract_group
from sparsr.coding.screening import Screen, bound, correlate, fetch_row, note_peak, shortlist

_BISECTIONS = 10


class _Work(NamedTuple):
    """The unit atoms and their Gram matrix, and the state of one signal's pursuit."""

    atoms: Array
    gram: Array
    correlations: Array  # of every atom with the residual, roughly
    candidates: Array
    leaders: Array  # the atoms most correlated with the residual, in falling order
    sizes: Array  # of those correlations
    products: Array  # of the leaders with the signal
    admitted: Array  # the same products, for the atoms of the support
    factor: Array
    z: Array


@kernel
def pursue_regularised(
    unit: Array,
    tols: Array,
    atoms: Array,
    gram: Array,
    screen: Screen | None,
    sparsity: int,
    prune: bool,
    scratch: Array,
    found: Supports,
) -> None:
    """Add groups of atoms until there are `2 * sparsity`, or the squared errors fall to `tols`.

    `scratch` is a row like those of `gram`.
    """
    capacity = found.atoms.shape[1]
    work = _Work(
        atoms,
        gram,
        scratch,
        np.arange(len(atoms)).astype(np.uint32),
        np.empty(sparsity, np.int32),
        np.empty(sparsity),
        np.empty(sparsity),
        np.empty(capacity),
        np.empty((capacity, capacity)),
        np.empty(capacity),
    )
    _pursue_each(unit, tols, screen, prune, work, found)


@subkernel
def _pursue_each(
    unit: Array, tols: Array, screen: Screen | None, prune: bool, work: _Work, found: Supports
) -> None:
    sparsity, slack, wasted = len(work.leaders), 0.0, 0
    for i in range(len(unit)):
        signal, support, code = unit[i], found.atoms[i], found.values[i]
        if screen is not None:
            rough, slack = correlate(screen, unit, i, slack, wasted)
        count, error = int(np.intp(0)), 1.0  # a literal 0 would compile the callees twice
        for _ in range(sparsity):
            if error <= tols[i] or count >= min(2 * sparsity, len(support)):
                break
            length, bar = len(work.atoms), 0.0
            if screen is not None:
                length, bar = _screen_atoms(screen, rough, slack, support, code, count, work)
            listed, below = _identify(length, bar, signal, support, code, count, work)
            wasted += below
            before, count = count, _admit(comparable_run(work.sizes, listed), support, count, work)
            count = solve_stably(work.factor, count, work.z, signal, work.atoms, support, code)
            if count <= before:
                break
            for row in range(before, count):
                error -= work.z[row] ** 2
        if prune and count > sparsity:
            _keep_largest(support, code, count, sparsity, work)
            count = solve_stably(work.factor, sparsity, work.z, signal, work.atoms, support, code)
        found.counts[i] = count


@inlined
def _screen_atoms(
    screen: Screen, rough: Array, slack: float, support: Array, code: Array, count: int, work: _Work
) -> tuple[int, float]:
    """Make candidates of the atoms that may be leaders, and count them.

    Also returns the correlation that a candidate would need if there were no slack.
    """
    tops = splat(0.0)
    for group in range(0, screen.width, GROUP):
        at, sizes = group, splat(0.0)
        for correlation in subtract_group(rough, work.gram, support, code, count, group):
            store(work.correlations, at, correlation)
            at, sizes = at + LANES, max(sizes, abs(correlation))
        tops = max(tops, note_peak(screen, group, bound(sizes, slack)))
    # Each lane's top belongs to another atom, so the n-th leader is no worse than the n-th top.
    # The same holds for the peaks, which are more, and give a closer bound when n is large.
    n = len(work.leaders)
    nth = nth_greatest(tops, n) if 2 * n <= LANES else _reached_by(screen.peaks, n, greatest(tops))
    bar = max(math.sqrt(nth) - slack, least_correlation(work.gram))
    floor = max(bar - slack, least_correlation(work.gram)) ** 2
    return shortlist(screen, work.correlations, slack, None, floor, work.candidates), bar


@subkernel
def _reached_by(values: Array, n: int, top: float) -> float:
    """Nearly the greatest number that `n` of the `values` reach, or 0, by bisection from `top`."""
    low, high = 0.0, top
    for _ in range(_BISECTIONS):
        middle, count = (low + high) / 2, 0
        for at in range(0, len(values), LANES):
            count += count_bits(at_least(load(values, at), splat(middle)))
        low, high = (middle, high) if count >= n else (low, middle)
    return low


@inlined
def _identify(
    length: int, bar: float, signal: Array, support: Array, code: Array, count: int, work: _Work
) -> tuple[int, int]:
    """Find the leaders among the first `length` candidates, exactly.

    Returns how many leaders there are, and how many candidates fall below `bar`.
    """
    leaders, sizes, products = work.leaders, work.sizes, work.products
    listed, below, least = 0, 0, least_correlation(work.gram)
    for index in range(length):
        fetch_row(work.atoms, work.candidates[index])
    for index in range(length):
        atom = work.candidates[index]
        product = np.float64(dot(signal, work.atoms[atom]))
        correlation = product
        for j in range(count):
            correlation -= code[j] * work.gram[np.uintp(support[j]), atom]
        size = abs(correlation)
        below += int(size < bar)
        if size > least:
            listed = min(listed + 1, len(sizes))
            place = listed - 1
            while place > 0 and sizes[place - 1] < size:
                leaders[place], sizes[place] = leaders[place - 1], sizes[place - 1]
                products[place] = products[place - 1]
                place -= 1
            leaders[place], sizes[place], products[place] = atom, size, product
            if listed == len(sizes):
                least = sizes[-1]
    return listed, below


@inlined
def _admit(run: tuple[int, int], support: Array, count: int, work: _Work) -> int:
    """Add a run of the leaders to the support, but for dependent ones. Return the new count."""
    another_round = count + run[1] - run[0] < 2 * len(work.leaders)
    for place in range(run[0], run[1]):
        if count < len(support):
            support[count], work.admitted[count] = work.leaders[place], work.products[place]
            if another_round:
                fetch_row(work.gram, support[count])
            if extend(work.factor, count, work.gram, support, 0.0):
                forward(work.factor, count, work.admitted[count], work.z)
                count += 1
    return count


@inlined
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


@inlined
def _keep_largest(support: Array, code: Array, count: int, kept: int, work: _Work) -> None:
    """Keep the atoms of the `kept` largest coefficients, in order, and factor them anew.

    Rows of the factor before the first atom that goes are still right.
    """
    taken, unchanged = 0, 0
    for i in range(count):
        size, larger = abs(code[i]), 0
        for j in range(count):
            larger += (abs(code[j]) > size) | ((abs(code[j]) == size) & (j < i))
        place = np.uintp(taken)
        support[place], work.admitted[place] = support[i], work.admitted[i]
        taken += larger < kept
        unchanged += taken == i + 1
    for row in range(unchanged, kept):
        extend(work.factor, row, work.gram, support, 0.0)
        forward(work.factor, row, work.admitted[row], work.z)
