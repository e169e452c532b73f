"""Laying a model's axes on an input's. `wanted` is the factor that each input axis needs."""

from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Shape


def placements(wanted: Sequence[float], dimensions: int) -> list[tuple[int, ...]]:
    """The axes on which a method of so many dimensions runs, the most enlarged first.

    A 2-D method serves one thick axis in both planes that hold it.

    >>> placements((1, 1, 4), 2)
    [(2, 0), (2, 1)]
    """
    order = tuple(sorted(range(len(wanted)), key=lambda axis: -wanted[axis]))
    if dimensions == len(order):
        return [order]
    if dimensions != 2 or wanted[order[2]] > 1:
        return []
    return [order[:2]] if wanted[order[1]] > 1 else [order[:2], order[::2]]


def laid(wanted: Sequence[float], factors: Shape) -> list[tuple[int, ...]]:
    """The placements, each ordered so that the model's largest factor meets the largest wanted.

    >>> laid((1, 5.5, 1), (1, 1, 6))
    [(0, 2, 1)]
    """
    found = placements(wanted, len(factors))
    if len(set(factors)) == 1:
        return [tuple(sorted(axes)) for axes in found]
    ranks = np.argsort(np.argsort(np.negative(factors), kind="stable"))
    return [tuple(axes[rank] for rank in ranks) for axes in found]


def working_factors(wanted: Sequence[float], factors: Shape) -> Shape | None:
    """A model's factors on the input's axes, or None if it enlarges other axes than are wanted.

    >>> working_factors((2.5, 1, 2.5), (3, 3))
    (3, 1, 3)
    """
    for axes in laid(wanted, factors):
        found = dict(zip(axes, factors, strict=True))
        working = tuple(found.get(axis, 1) for axis in range(len(wanted)))
        if all((has > 1) == (want > 1) for has, want in zip(working, wanted, strict=True)):
            return working
    return None
