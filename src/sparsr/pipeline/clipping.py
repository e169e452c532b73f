"""Clipping a picture: what is cut off is handed to the pixels nearby that have room for it.

This is the projection of `bounds.py`, solved one input pixel at a time. It works only where
something is clipped, so every picture can afford it, at any size and quality.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.lanes import at_least
from sparsr._core.simd import LANES, load, padded, splat, store, total
from sparsr._core.types import Array
from sparsr.physics import Axis, Separable
from sparsr.physics.axis import ANTIALIAS, sampling
from sparsr.pipeline.bounds import projected

_TOLERANCE = np.float32(0.5 / 255)  # an 8-bit input is known no better
_NOTICEABLE = np.float32(2 / 255)  # a smaller overshoot is far less once it is blurred
_LARGE = np.float32(0.06)  # such an overshoot is shared among more neighbours
_SWEEPS = 16
_UNBOUNDED = np.float32(-np.inf), np.float32(np.inf)
_LEAST_FREE = np.float32(0.3)  # of a step's full effect; it keeps steps short where most is clipped
_WIDEST = 4  # input pixels; under a profile of a greater radius, all are better solved for at once
_ROUNDS_IF_WIDE = 12
_RUN = 64  # pixels that are checked at once

type Band = tuple[Array, Array]  # a `Banded` matrix's starts and weights
type Window = tuple[int, Array, Array]  # its corner, and its weights down and along
type Bounds = tuple[np.float32, np.float32]


def handed_over(fine: Array, operator: Separable, lowest: float, highest: float) -> Array:
    """The plane, perhaps overwritten, changed so that it measures as before once it is clipped."""
    if any(axis.profile.radius(axis.factor) > _WIDEST * axis.factor for axis in operator.axes):
        return projected(fine, operator, lowest, highest, _ROUNDS_IF_WIDE)
    fine = np.require(fine, np.float32, ["C", "W"])
    bounds = np.float32(lowest), np.float32(highest)
    pending = np.zeros(operator.coarse_shape, bool)
    rows, columns = map(cells, operator.axes)
    if not _mark_overshoot(fine, bounds, rows, columns, pending):
        return fine
    down, along = _band(operator.axes[0], 1), _band(operator.axes[1], LANES)
    width, lacking = fine.shape[1], along[1].shape[1] - fine.shape[1]
    fine = np.pad(fine, ((0, 0), (0, lacking))) if lacking > 0 else fine
    _hand_over(fine, bounds, down, along, pending)
    return fine[:, :width]


def cells(axis: Axis) -> Array:
    """The input pixel that each output pixel lies in."""
    return np.clip(np.floor(axis.fine_positions() + 0.5), 0, axis.coarse - 1).astype(np.intp)


@lru_cache(maxsize=32)
def _band(axis: Axis, multiple: int) -> Band:
    """The axis's matrix, with zeros that fill each row's weights up to a `multiple`."""
    matrix = sampling(replace(axis, profile=ANTIALIAS) if axis.is_identity else axis)
    count, taps = matrix.weights.shape
    weights = np.zeros((count, padded(taps, multiple)), np.float32)
    starts = np.minimum(matrix.starts, max(axis.fine - weights.shape[1], 0))
    np.put_along_axis(
        weights, (matrix.starts - starts)[:, None] + np.arange(taps), matrix.weights, 1
    )
    return starts, weights


@kernel
def _mark_overshoot(fine: Array, bounds: Bounds, rows: Array, columns: Array, out: Array) -> bool:
    """Mark the input pixels that hold an overshoot, and their neighbours. True if there are any."""
    low, high, found = bounds[0] - _NOTICEABLE, bounds[1] + _NOTICEABLE, False
    for i in range(len(fine)):
        for start in range(0, fine.shape[1], _RUN):
            if _is_within(fine[i], start, low, high):
                continue
            run = fine[i, start : start + _RUN]
            for j in range(len(run)):
                overshoot = max(low - run[j], run[j] - high)
                if overshoot > 0:
                    _mark(out, rows[i], columns[start + j], 2 if overshoot > _LARGE else 1)
                    found = True
    return found


@inlined
def _is_within(line: Array, start: int, low: np.float32, high: np.float32) -> bool:
    """Whether there is a whole run from `start` on, and it keeps within the bounds."""
    if start + _RUN > len(line):
        return False
    least = most = load(line, start)
    for at in range(LANES, _RUN, LANES):
        least, most = min(least, load(line, start + at)), max(most, load(line, start + at))
    return at_least(least, splat(low)) & at_least(splat(high), most) == 2**LANES - 1


@subkernel
def _mark(marked: Array, row: int, column: int, reach: int) -> None:
    for i in range(max(row - reach, 0), min(row + reach + 1, marked.shape[0])):
        for j in range(max(column - reach, 0), min(column + reach + 1, marked.shape[1])):
            marked[i, j] = True


@kernel
def _hand_over(fine: Array, bounds: Bounds, down: Band, along: Band, marked: Array) -> None:
    """Add to `fine` the A'u with which A clip(fine + A'u) is A fine: Gauss-Seidel on u.

    u is zero but at the marked pixels. One is looked at again only once a neighbour has moved.
    """
    places = np.flatnonzero(marked)
    wanted = np.empty(len(places), np.float32)
    for sweep in range(-1, _SWEEPS):
        for index, place in enumerate(places):
            m, n = divmod(place, marked.shape[1])
            if not marked[m, n]:
                continue
            window = (down[0][m] * fine.shape[1] + along[0][n], down[1][m], along[1][n])
            if sweep < 0:
                # Undoing a soft lens can ask for a pixel that nothing within the bounds gives.
                value, _ = _measured(fine, window, _UNBOUNDED)
                wanted[index] = min(max(value, bounds[0]), bounds[1])
                continue
            marked[m, n] = False
            value, slope = _measured(fine, window, bounds)
            if abs(wanted[index] - value) > _TOLERANCE:
                _add(fine, window, (wanted[index] - value) / slope)
                _mark(marked, m, n, 1)


@subkernel
def _measured(fine: Array, window: Window, bounds: Bounds) -> Bounds:
    """One input pixel's value, of the clipped plane, and how fast that follows its own u."""
    corner, down, along = window
    one, huge = splat(np.float32(1)), splat(np.float32(1e9))
    value = clipped = whole = splat(np.float32(0))
    for i in range(len(down)):
        for j in range(0, len(along), LANES):
            weight = splat(down[i]) * load(along, j)
            given = load(fine, corner + i * fine.shape[1] + j)
            kept = min(max(given, splat(bounds[0])), splat(bounds[1]))
            value += weight * kept
            clipped += weight * weight * min(abs(given - kept) * huge, one)
            whole += weight * weight
    return total(value), max(total(whole - clipped), _LEAST_FREE * total(whole))


@subkernel
def _add(fine: Array, window: Window, step: np.float32) -> None:
    corner, down, along = window
    for i in range(len(down)):
        for j in range(0, len(along), LANES):
            at = corner + i * fine.shape[1] + j
            store(fine, at, load(fine, at) + splat(step * down[i]) * load(along, j))
