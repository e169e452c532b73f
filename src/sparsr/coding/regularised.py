"""The kernel of regularised OMP (Needell and Vershynin, 2009)."""

import math
from typing import NamedTuple

import numpy as np

from sparsr._core.jit import inlined, kernel, scalar, subkernel
from sparsr._core.lanes import at_least, count_bits, nth_greatest
from sparsr._core.simd import LANES, greatest, load, splat, store
from sparsr._core.types import Array
from sparsr.coding.cholesky import least_correlation, solve_stably
from sparsr.coding.dictionary import MOST_ATOMS, Supports
from sparsr.coding.elimination import Factors, admit
from sparsr.coding.passes import GROUP, dot, subtract_group
from sparsr.coding.screening import Screen, bound, correlate, fetch_row, note_peak, shortlist

_BISECTIONS = 10
_ATOM_BITS = MOST_ATOMS - 1  # of a `_key`


class _Work(NamedTuple):
    """The unit atoms and their Gram matrix, and the state of one signal's pursuit."""

    atoms: Array
    gram: Array
    correlations: Array  # of every atom with the residual, roughly
    candidates: Array
    products: Array  # of each candidate with the signal
    leaders: Array  # the atoms most correlated with the residual, in falling order
    sizes: Array  # of those correlations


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
    factors: Factors,
    found: Supports,
) -> None:
    """Add groups of atoms until there are `2 * sparsity`, or the squared errors fall to `tols`.

    `scratch` is a row like those of `gram`.
    """
    candidates, sizes = np.arange(len(atoms) + 1).astype(np.uint32), np.empty(sparsity)
    products, leaders = np.empty(len(atoms)), np.empty(sparsity, np.int64)
    work = _Work(atoms, gram, scratch, candidates, products, leaders, sizes)
    _pursue_each(unit, tols, screen, prune, work, factors, found)


@subkernel
def _pursue_each(
    unit: Array,
    tols: Array,
    screen: Screen | None,
    prune: bool,
    work: _Work,
    factors: Factors,
    found: Supports,
) -> None:
    sparsity, slack, wasted = len(work.leaders), 0.0, 0
    system = factors.upper.T, factors.y, factors.errors
    for i in range(len(unit)):
        signal, support, code = unit[i], found.atoms[i], found.values[i]
        if screen is not None:
            rough, slack = correlate(screen, unit, i, slack, wasted)
        count = int(np.intp(0))  # a literal 0 would compile the callees twice
        for _ in range(sparsity):
            if factors.errors[count] <= tols[i] or count >= min(2 * sparsity, len(support)):
                break
            length, bar = len(work.atoms), 0.0
            if screen is not None:
                length, bar = _screen_atoms(screen, rough, slack, support, code, count, work)
            listed, below = _identify(length, bar, signal, support, code, count, work)
            wasted += below
            before, run = count, comparable_run(work.sizes, listed)
            count = _add_run(run, support, count, work, factors)
            count = solve_stably(system, count, signal, work.atoms, support, code)
            if count <= before:
                break
        if prune and count > sparsity:
            unchanged = _keep_largest(support, code, count, sparsity)
            count = admit(factors, work.gram, work.products, support, unchanged, sparsity)
            count = solve_stably(system, count, signal, work.atoms, support, code)
        found.counts[i] = count


@inlined
def _screen_atoms(
    screen: Screen, rough: Array, slack: float, support: Array, code: Array, count: int, work: _Work
) -> tuple[int, float]:
    """Make candidates of the atoms that may be leaders, and count them.

    Also returns the correlation that a candidate would need if there were no slack.
    """
    tops, correlations = splat(0.0), work.correlations if count else rough
    for group in range(0, screen.width, GROUP):
        at, sizes = group, splat(0.0)
        for correlation in subtract_group(rough, work.gram, support, code, count, group):
            if count:  # in the first round, nothing was subtracted
                store(correlations, at, correlation)
            at, sizes = at + LANES, max(sizes, abs(correlation))
        tops = max(tops, note_peak(screen, group, bound(sizes, slack)))
    # Each lane's top belongs to another atom, so the n-th leader is no worse than the n-th top.
    # The same holds for the peaks, which are more, and give a closer bound when n is large.
    n = len(work.leaders)
    nth = nth_greatest(tops, n) if 2 * n <= LANES else _reached_by(screen.peaks, n, greatest(tops))
    bar = max(math.sqrt(nth) - slack, least_correlation(work.gram))
    floor = max(bar - slack, least_correlation(work.gram)) ** 2
    return shortlist(screen, correlations, slack, None, floor, work.candidates), bar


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


@scalar
def _identify(
    length: int, bar: float, signal: Array, support: Array, code: Array, count: int, work: _Work
) -> tuple[int, int]:
    """Find the leaders among the first `length` candidates, exactly.

    They are kept as `_key`s until all are in order. Returns how many leaders there are,
    and how many candidates fall below `bar`.
    """
    leaders, listed, below, least = work.leaders, 0, 0, _key(least_correlation(work.gram), 0)
    leaders[:] = least
    for index in range(length):
        fetch_row(work.atoms, work.candidates[index])
    for index in range(length):
        atom = work.candidates[index]
        correlation = work.products[atom] = np.float64(dot(signal, work.atoms[atom]))
        for j in range(np.uintp(count)):
            correlation -= code[j] * work.gram[np.uintp(support[j]), atom]
        key = _key(abs(correlation), atom)
        listed, below = listed + int(key > least), below + int(abs(correlation) < bar)
        if index < 2 * len(leaders) or key > leaders[-1]:  # early on, this test is unpredictable
            for place in range(len(leaders)):
                leaders[place], key = max(leaders[place], key), min(leaders[place], key)
    for place in range(len(leaders)):
        work.sizes[place], leaders[place] = _size_and_atom(leaders[place])
    return min(listed, len(leaders)), below


@inlined
def _key(size: float, atom: int) -> int:
    """The bits of a size, the last of which give way to the atom. Earlier atoms win ties.

    Keys are sorted by `max` and `min` alone, where a branch would often be mispredicted.
    """
    return (int(np.float64(size).view(np.int64)) | _ATOM_BITS) - atom


@inlined
def _size_and_atom(key: int) -> tuple[float, int]:
    return np.int64(key & ~_ATOM_BITS).view(np.float64), ~key & _ATOM_BITS


@inlined
def _add_run(
    run: tuple[int, int], support: Array, count: int, work: _Work, factors: Factors
) -> int:
    """Add a run of the leaders to the support, but for dependent ones. Return the new count."""
    place, stop = run
    if count + stop - place < 2 * len(work.leaders):  # another round will need their rows
        for j in range(place, stop):
            fetch_row(work.gram, work.leaders[j])
    while place < stop and count < len(support):
        taken = min(stop - place, len(support) - count)
        for j in range(taken):
            support[count + j] = work.leaders[place + j]
        count = admit(factors, work.gram, work.products, support, count, count + taken)
        place += taken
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
def _keep_largest(support: Array, code: Array, count: int, kept: int) -> int:
    """Keep the atoms of the `kept` largest coefficients, in order. Return how many did not move."""
    taken, unchanged = 0, 0
    for i in range(count):
        key, larger = _key(abs(code[i]), i), 0
        for j in range(count):
            larger += _key(abs(code[j]), j) > key
        support[np.uintp(taken)] = support[i]
        taken += larger < kept
        unchanged += taken == i + 1
    return unchanged
