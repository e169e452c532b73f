"""Registering each slice to the mean of its two neighbours, on a few points of smoothed slices.

A pose is a log gain, shifts along the rows' and the columns' axes, and an angle. Poses come as
(packets, 4), and slice k has pose k mod packets.
"""

import math
from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array

_CELL = 2.0  # mm; with the coarse level's cells twice that, a shift of 4 mm is within reach
_POINTS = 1200  # in a slice; the scatter comes from anatomy, so more would hardly lessen it


def against_neighbours(poses: Array) -> Array:
    """Each packet's pose less the mean of its neighbours' poses."""
    return poses - (np.roll(poses, 1, axis=0) + np.roll(poses, -1, axis=0)) / 2


@dataclass(frozen=True)
class Level:
    """Smoothed slices, and where they are compared. Lengths are in the spacing's unit."""

    cells: Array  # (rows, columns, slices), NaN where data is missing or masked
    cell: Array  # (2,), its size
    origin: Array  # (2,), the first cell's position from the centre
    points: Array  # (points, 2), from the centre
    centre: Array  # (2,), from the first pixel


def pyramid(slices: Array, spacing: Array) -> list[Level]:
    """The coarse and the fine level, or none if too little of the slices holds anything."""
    sides = np.array(slices.shape[1:])
    # A small field of view, such as a mouse's, still gets some 50 cells a side.
    steps = np.clip(np.rint(_CELL / spacing), np.ceil(sides / 128), np.maximum(sides // 48, 1))
    binned = cell_sums(slices, *steps.astype(int))
    sample = np.abs(binned[:, ::3, ::3])
    sample = sample[np.isfinite(sample) & (sample > 0)]
    if not len(sample):
        return []
    binned = np.clip(binned / np.quantile(sample, 0.99), -2, 2)  # tames hot voxels
    binned[binned == 0] = np.nan
    cell = steps * spacing
    fine = _blur(binned)
    # A coarse level needs room for its own blur; small slices make do with the fine one.
    step = 2 if min(fine.shape[1:]) >= 32 else 1
    coarse = _blur(cell_sums(fine, step, step)) if step > 1 else fine
    if (places := _places_with_detail(fine)) is None:
        return []
    origin = cell + (cell - spacing) / 2
    points = origin + places * cell
    centre = points.mean(axis=0)
    return [
        Level(np.moveaxis(x, 0, 2).copy(), size, start - centre, points - centre, centre)
        for x, size, start in (
            (coarse, cell * step, origin + 2.5 * cell * (step - 1)),
            (fine, cell, origin),
        )
    ]


def _places_with_detail(slices: Array) -> Array | None:
    """(points, 2), in cells, or None if too few cells have any."""
    some = slices[::2]
    slopes = np.abs(np.diff(some, axis=1)[..., 1:]) + np.abs(np.diff(some, axis=2)[:, 1:])
    detail = np.fmax(slopes, 0).sum(axis=0)
    corners = np.argwhere(detail > detail.mean() / 2)
    if len(corners) < 64:
        return None
    corners = corners[:: math.ceil(len(corners) / _POINTS)]
    # Interpolation smooths noise most at a cell's middle, and would pull the fit there if the
    # points were not spread evenly within their cells.
    places: Array = corners + np.outer(np.arange(len(corners)), [0.7549, 0.5698]) % 1
    return places


def cell_sums(slices: Array, height: int, width: int) -> Array:
    """(..., rows, columns), summed over each whole cell of so many pixels."""
    rows, columns = slices.shape[-2] // height * height, slices.shape[-1] // width * width
    strips = [slices[..., i:rows:height, :] for i in range(height)]
    tall = sum(strips[1:], strips[0])
    return sum((tall[..., i:columns:width] for i in range(1, width)), tall[..., :columns:width])


def _blur(slices: Array) -> Array:
    """Binomial, less the rim. NaN spreads, which keeps the edge of a mask out of the fit."""
    tall = slices[:, :-2] + 2 * slices[:, 1:-1] + slices[:, 2:]
    return (tall[..., :-2] + 2 * tall[..., 1:-1] + tall[..., 2:]) / 16


def _sample(level: Level, poses: Array) -> Array:
    """(3, slices, points): values and both slopes, bilinear, with the packets' poses undone."""
    result = np.empty((3, level.cells.shape[2], len(level.points)), np.float32)
    last = np.array(level.cells.shape[:2]) - 1
    for packet, pose in enumerate(poses):
        moved = level.points + pose[1:3] + pose[3] * level.points[:, ::-1] * [-1, 1]
        at = (moved - level.origin) / level.cell
        whole = np.clip(at, 0, last - 1).astype(np.intp)
        down, across = np.where((at < 0) | (at > last), np.nan, at - whole).T.astype(np.float32)
        cells, (rows, columns) = level.cells[..., packet :: len(poses)], whole.T
        a, b, c, d = (cells[rows + i, columns + j].T for i, j in np.ndindex(2, 2))
        top, bottom = a + across * (b - a), c + across * (d - c)
        own = result[:, packet :: len(poses)]
        own[0] = top + down * (bottom - top)
        own[1] = (bottom - top) / float(level.cell[0])
        own[2] = (b - a + down * (d - c - b + a)) / float(level.cell[1])
        own *= math.exp(-np.clip(pose[0], -1, 1))
    return result


def register(level: Level, poses: Array) -> tuple[Array, Array]:
    """One robust Gauss-Newton step from `poses`, for each inner slice against its neighbours.

    Gives (slices - 2, 4) fits of log gain, shifts and angle, and the precision of each.
    """
    sampled = _sample(level, poses)
    own, around = sampled[:, 1:-1], (sampled[:, :-2] + sampled[:, 2:]) / 2
    residual = own[0] - around[0]
    known = np.isfinite(residual)
    residual[~known] = 0
    value, down, across = np.where(known, (own + around) / 2, 0)
    rows, columns = level.points.T.astype(np.float32)
    jacobian = np.stack([value, -down, -across, down * columns - across * rows], axis=1)
    # Air would make the scale that of the noise, so the residuals count by their brightness.
    scale = np.abs(residual * value).sum() / (np.abs(value).sum() + 1e-9) / 2 + 1e-5
    left = residual
    for _ in range(3):
        weighted = jacobian / (1 + np.square(left / scale))[:, None]  # Cauchy's weights
        hessian = (weighted @ jacobian.swapaxes(1, 2)).astype(float)
        ridge = np.diag(1e-3 * hessian.mean(axis=0).diagonal() + 1e-9)
        inverse = np.linalg.inv(hessian + ridge)
        step = (inverse @ (weighted @ residual[..., None])).swapaxes(1, 2)
        left = residual - (step.astype(np.float32) @ jacobian)[:, 0]
    applied = against_neighbours(poses)[np.arange(1, len(step) + 1) % len(poses)]
    return applied + step[:, 0], 1 / inverse.diagonal(axis1=1, axis2=2)


def repeats(level: Level, poses: Array) -> bool:
    """Whether a farther slice is as like a slice as its neighbour is, once the poses are undone.

    Anatomy differs more with distance. Stripes and checkerboards do not.
    """
    values = _sample(level, poses)[0, :, ::3]
    lags = range(1, min(len(values) // 2, 16) + 1)
    gaps = [np.abs(values[lag:] - values[:-lag]) for lag in lags]
    means = [np.nansum(gap) / max(np.isfinite(gap).sum(), 1) for gap in gaps]
    return bool(min(means[1:]) <= 1.1 * means[0] + 1e-4)
