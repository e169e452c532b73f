"""Screening: rough correlations rule out most atoms, and exact ones decide among the rest.

A pursuit's main cost is to correlate each signal with every atom. In 16-bit integers that takes
half as long, and errs by less than a known `slack`. The few atoms that come within that of the
best are then correlated again in float32, so the choice is the one that float32 would have made.

In float64 a pursuit has None for its screen, and every atom is a candidate.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsr._core import short_products
from sparsr._core.jit import inlined
from sparsr._core.lanes import at_least, lowest_bit
from sparsr._core.products import aligned_empty, multiply
from sparsr._core.short_products import error_bound, multiply_short
from sparsr._core.simd import LANES, load, padded, prefetch, splat, store
from sparsr._core.types import Array
from sparsr.coding.dictionary import Dictionary
from sparsr.coding.passes import GROUP, VECTORS

TILE = 24  # signals correlated at once: whole tiles of either product, which stay in the cache
_FLOAT32_SLACK = 2e-7
_CHECK_COST = 40  # an exact check takes as long as 16 bits save on this many atoms


class Screen(NamedTuple):
    """The unit atoms, laid out for either product, and one thread's scratch.

    A pursuit scores the atoms a group at a time, and gives each group's best to `note_peak`.
    """

    atoms: int
    width: int
    columns: Array
    panels: Array
    short: bool
    rounded: Array
    correlations: Array
    peaks: Array

    @classmethod
    def of(cls, dictionary: Dictionary) -> Screen:
        dimension, width = dictionary.columns.shape
        return cls(
            len(dictionary),
            width,
            dictionary.columns,
            dictionary.panels,
            short=short_products.WORTHWHILE,
            rounded=np.zeros((TILE, padded(dimension, 2)), np.int16),
            correlations=dictionary.blank_rows(TILE),
            peaks=aligned_empty(width // VECTORS),
        )


@inlined
def correlate(
    screen: Screen, unit: Array, i: int, slack: float, wasted: int
) -> tuple[Array, float]:
    """Signal i's rough correlations, and their slack. Call it for each signal, with the last slack.

    `wasted` counts the exact checks that the earlier signals lost. Where atoms are nearly parallel
    or residuals are tiny, those cost more than 16 bits save, and float32 takes over.
    """
    if i % TILE == 0:
        rows, slack = min(TILE, len(unit) - i), _FLOAT32_SLACK
        if screen.short and wasted * _CHECK_COST <= i * screen.width:
            multiply_short(unit[i:], screen.panels, screen.rounded, screen.correlations, rows)
            slack += error_bound(unit.shape[1])
        else:
            multiply(unit[i:], screen.columns, screen.correlations, rows)
    return screen.correlations[i % TILE], slack


@inlined
def bound(correlations: Any, slack: float) -> Any:
    """The most that the squares of a vector of rough correlations can truly be."""
    sizes = abs(correlations) + splat(slack)
    return sizes * sizes


@inlined
def note_peak(screen: Screen, group: int, peak: Any) -> Any:
    """Record the lanewise maximum of the scores from atom `group` on, and return it."""
    store(screen.peaks, group // VECTORS, peak)
    return peak


@inlined
def shortlist(
    screen: Screen, correlations: Array, slack: float, divisors: Any, floor: float, out: Array
) -> int:
    """Write the atoms whose scores reach `floor` to `out`, in order, and count them.

    An atom's score is the `bound` of its correlation, over its divisor unless those are None.
    """
    count, floors = 0, splat(floor)
    for group in range(0, screen.width, GROUP):
        if at_least(load(screen.peaks, group // VECTORS), floors):
            bits = 0
            for vector in range(VECTORS):
                at = group + vector * LANES
                least = floors if divisors is None else floors * load(divisors, at)
                bits |= at_least(bound(load(correlations, at), slack), least) << vector * LANES
            while bits and group + lowest_bit(bits) < screen.atoms:
                out[np.uintp(count)] = group + lowest_bit(bits)
                count, bits = count + 1, bits & bits - 1
    return count


@inlined
def fetch_row(matrix: Array, atom: int) -> None:
    """Ask for an atom's row ahead of its use, as it is seldom in a near cache."""
    for at in range(0, matrix.shape[1], LANES):
        prefetch(matrix, atom * matrix.shape[1] + at)
