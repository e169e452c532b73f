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
from sparsr._core.products import aligned_zeros, multiply
from sparsr._core.short_products import error_bound, multiply_short
from sparsr._core.simd import LANES, best_tag, load, padded, prefetch, splat, store, tagged
from sparsr._core.types import Array
from sparsr.coding.dictionary import MOST_ATOMS, Dictionary
from sparsr.coding.passes import GROUP, VECTORS

TILE = 24  # signals correlated at once: whole tiles of either product, which stay in the cache
AHEAD = 16 * LANES  # entries of a row that are fetched early: requests for many more are dropped
_FLOAT32_SLACK = 2e-7
_PLACE_BITS = MOST_ATOMS // VECTORS - 1  # of a score, which give way to its place in the peaks
_CHECK_COST = 40  # an exact check takes as long as 16 bits save on this many atoms


class Screen(NamedTuple):
    """The unit atoms, laid out for either product, and one thread's scratch.

    A pursuit scores the atoms a group at a time, and gives each lane's best to `note_peak`. So each
    place among the `peaks` stands for four atoms, and one that is too low rules them all out.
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
            peaks=aligned_zeros(padded(width // VECTORS, GROUP)),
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
def tag(peak: Any, group: int) -> Any:
    """A group's peak with its place among the `peaks`, for `favourite` to find in the maximum."""
    return tagged(peak, group // VECTORS, _PLACE_BITS)


@inlined
def favourite(screen: Screen, tops: Any, correlations: Array, slack: float, divisors: Array) -> int:
    """The atom with about the best score, given the lanewise maximum of the `tag`s.

    Its peak is lowered to that of the other atoms, so a `shortlist` of its rivals is mostly empty.
    """
    place = best_tag(tops, _PLACE_BITS)
    atom, top, second = np.uintp(0), np.float32(0), np.float32(0)
    for at in _atoms_at(place):
        score = _bound_one(correlations[at], slack) / divisors[at]
        atom = at if score > top else atom
        top, second = max(top, score), max(second, min(top, score))
    screen.peaks[np.uintp(place)] = second
    return min(int(np.intp(atom)), screen.atoms - 1)  # where all scores tie, it may be padding


@inlined
def shortlist(
    screen: Screen, correlations: Array, slack: float, divisors: Any, floor: float, out: Array
) -> int:
    """Write the atoms whose scores reach `floor` to `out`, which has a place to spare. Count them.

    An atom's score is the `bound` of its correlation, over its divisor unless those are None.
    """
    count, floors = 0, splat(floor)
    for first in range(0, len(screen.peaks), GROUP):
        places = 0
        for at in range(0, GROUP, LANES):
            places |= at_least(load(screen.peaks, first + at), floors) << at
        while places:
            for atom in _atoms_at(first + lowest_bit(places)):
                least = floor if divisors is None else floor * divisors[atom]
                out[np.uintp(count)] = atom
                count += (_bound_one(correlations[atom], slack) >= least) & (atom < screen.atoms)
            places &= places - 1
    return count


@inlined
def _atoms_at(place: int) -> tuple:
    """The atoms whose best score stands at a place among the `peaks`."""
    at = place // LANES * GROUP + place % LANES
    return np.uintp(at), np.uintp(at + LANES), np.uintp(at + 2 * LANES), np.uintp(at + 3 * LANES)


@inlined
def _bound_one(correlation: float, slack: float) -> Any:
    """`bound`, for one atom."""
    size = abs(correlation) + np.float32(slack)
    return size * size


@inlined
def fetch_row(matrix: Array, atom: int) -> None:
    """Ask for the start of an atom's row ahead of its use, as it is seldom in a near cache."""
    for at in range(0, min(matrix.shape[1], AHEAD), LANES):
        prefetch(matrix, atom * matrix.shape[1] + at)
