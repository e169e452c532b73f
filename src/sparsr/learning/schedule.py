"""How much work each round of dictionary learning does.

Early rounds only move the atoms roughly into place, so few signals and short codes serve them.
The constants were chosen on patches of photographs and scans, and on planted dictionaries.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsr._core.checks import check_count
from sparsr._core.types import Array

# An update holds the supports fixed, so it stops short of where the atom is heading.
OVERSHOOT = 0.7
_FIRST_SHARE, _FIRST_PER_ATOM = 0.1, 6  # of the signals, in the first batch
_FIRST_SPARSITY = 0.3  # as a share of the last
_FULL_SPARSITY_AT = 0.8  # of the rounds


def growing_batches(signals: int, atoms: int, rounds: int) -> list[int]:
    """Batch sizes that grow slowly at first, and end at all the signals."""
    first = min(max(_FIRST_SHARE * signals, _FIRST_PER_ATOM * atoms), signals)
    return [round(first ** (1 - share**2) * signals ** (share**2)) for share in _progress(rounds)]


def growing_sparsities(sparsity: Any, rounds: int) -> list[int]:
    """The most atoms in a code, round by round. Codes of one atom would only cluster signals."""
    check_count(sparsity, "sparsity")
    shares = np.interp(_progress(rounds), (0, _FULL_SPARSITY_AT), (_FIRST_SPARSITY, 1))
    return [max(round(share * sparsity), min(sparsity, 2)) for share in shares.tolist()]


def _progress(rounds: int) -> list[float]:
    """From 0 in the first round to 1 in the last, or only, one."""
    return np.linspace(1, 0, rounds)[::-1].tolist()


def batches(signals: Array, sizes: list[int], rng: np.random.Generator) -> Iterator[Array]:
    """Batches drawn without replacement, reshuffling when too few signals are left."""
    waiting = np.empty(0, int)
    for size in sizes:
        if len(waiting) < size:
            waiting = rng.permutation(len(signals))
        chosen, waiting = waiting[:size], waiting[size:]
        yield signals if size == len(signals) else signals[np.sort(chosen)]
