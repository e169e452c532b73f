"""A picture's strongest edges, which are where its blur shows."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsr._core.types import Array

REACH = 5  # slopes on either side of an edge's steepest
FEWEST_EDGES = 64
_MOST_EDGES = 1024
_MOST_SAMPLES = 2**15  # along rows, and as many along columns, however large the picture
_FAINTEST = 6 / 255  # gentler slopes are mostly noise


def strong_edges(plane: Array) -> Array:
    """(edges, 11): the differences between neighbours across each edge, over the one in the middle.

    That one is the steepest, and the steeper of its two neighbours follows it. The edges come from
    rows and columns all over the normalised plane, and are sorted with the most isolated first.
    """
    step = math.ceil(plane.size / _MOST_SAMPLES)
    edges = np.concatenate([_along(lines[step // 2 :: step]) for lines in (plane, plane.T)])
    strongest = np.argsort(-np.abs(edges[:, REACH]), kind="stable")
    strongest = strongest[: max(len(edges) * 2 // 3, FEWEST_EDGES)]
    edges = edges[strongest[:: len(strongest) // _MOST_EDGES + 1]]
    edges = edges[np.isfinite(edges).all(axis=1)]
    edges /= edges[:, [REACH]]
    edges = np.where(edges[:, [REACH - 1]] > edges[:, [REACH + 1]], edges[:, ::-1], edges)
    clutter = np.square(edges[:, :3]).sum(axis=1) + np.square(edges[:, -3:]).sum(axis=1)
    return edges[np.argsort(clutter, kind="stable")]


def _along(lines: Array) -> Array:
    """The slopes around each peak of steepness that is at least twice the usual slope."""
    slopes = np.diff(np.ascontiguousarray(lines), axis=1)
    if slopes.shape[1] <= 2 * REACH or not len(slopes):
        return np.empty((0, 2 * REACH + 1), np.float32)
    steepness = np.fmax(np.abs(slopes), 0)  # which leaves no NaN
    before, own, after = (steepness[:, REACH + at : at - REACH] for at in (-1, 0, 1))
    is_peak = (own >= before) & (own > after) & (own >= max(2 * steepness.mean(), _FAINTEST))
    places = np.divmod(np.flatnonzero(is_peak), own.shape[1])
    return sliding_window_view(slopes, 2 * REACH + 1, axis=1)[places]
