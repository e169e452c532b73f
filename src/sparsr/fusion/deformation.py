"""The smooth deformation that is left between two stacks once they are registered rigidly.

Organs shift between acquisitions, and each direction of readout distorts in its own way. A
millimetre of that turns the detail of one stack into ghosts beside the other's.
"""

from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.fusion.matching import Comparison, local_mean
from sparsr.fusion.scene import View
from sparsr.fusion.stack import Stack
from sparsr.geometry.warping import regridded, warped
from sparsr.physics.banded import blurred

_WINDOW = 1.3  # cells; at 2, a planted bend of 3 mm still left ghosts
_SMOOTHING = 0.7  # cells, so that the anatomy does not fold
_ROUNDS, _STEPS = 3, 6
_VOXELS_PER_CELL = 3  # in the copy of a stack that the rounds warp
_FAINT_EDGE = 0.01  # of the data range, from cell to cell; fainter ones move nothing
_OUTLIER = 0.08  # of the data range; a larger difference is less likely a shift than a change
_FARTHEST = 1.5  # cells, which is as far as a gradient can point
_ALL = range(3)


def find_deformation(stack: Stack, view: View) -> Array:
    """u (3, *cells), in cells, for which the stack at x + u is nearest to the view at x.

    One fit falls short where edges are faint or far apart, so each round fits what is left.
    """
    cell, fine = stack.cells.spacing.min(), stack.grid.divided(stack.restored.shape)
    coarse = fine.at_spacing(np.maximum(fine.spacing, cell / _VOXELS_PER_CELL))
    small = replace(stack.shrunk(cell / 2), restored=regridded(stack.restored, coarse.shape))
    shifts = np.zeros((3, *small.cells.shape), np.float32)
    for done in range(_ROUNDS):
        seen = Comparison.of(deformed(small, shifts) if done else small, view)
        further = _fitted(seen)
        left = 1 - replace(seen, measured=warped(seen.measured, further)).correlation()
        shifts = _without_jitter(shifts + further, left)
    return shifts


def _without_jitter(shifts: Array, variance: float) -> Array:
    """Small shifts are the fit's own error, and would part fine detail that was in line.

    In cells squared, that error's `variance` is about the share that the fit leaves unexplained.
    """
    squares = np.square(shifts).sum(axis=0)
    return shifts * squares / (squares + np.float32(max(variance, 1e-6)))


def _fitted(seen: Comparison) -> Array:
    """u for which measured(x + u) is nearest to predicted(x).

    It is Lucas and Kanade's: each cell's u is fitted to a Gaussian window around it.
    """
    shifts = np.zeros((3, *seen.shared.shape), np.float32)
    # Beside a cell that is not shared, a gradient would show the edge of the overlap.
    inner = seen.shared * (blurred(seen.shared > 0, 0.6, _ALL) > 0.95)
    for _ in range(_STEPS):
        moved = warped(seen.measured, shifts)
        difference = seen.predicted - moved
        difference -= local_mean(difference, inner, _WINDOW)
        slopes = np.array(np.gradient((seen.predicted + moved) / 2))
        weighted = slopes * (inner / (1 + np.square(difference / _OUTLIER)))
        wanted = difference + (slopes * shifts).sum(axis=0)
        normal = blurred(
            weighted[:, None] * slopes, _WINDOW, (2, 3, 4)
        ).T + _FAINT_EDGE**2 * np.eye(3)
        found = np.linalg.solve(normal, blurred(weighted * wanted, _WINDOW, (1, 2, 3)).T[..., None])
        shifts = blurred(np.clip(found[..., 0].T, -_FARTHEST, _FARTHEST), _SMOOTHING, (1, 2, 3))
    return shifts


def deformed(stack: Stack, shifts: Array) -> Stack:
    """As if acquired from the deformed anatomy: y + A(warp(r) - r), for its restoration r."""
    restored = warped(stack.restored, shifts)
    change = np.nan_to_num(restored - stack.restored, copy=False)
    data = stack.data + stack.operator(stack.grid.divided(change.shape)).forward(change)
    return replace(stack, data=data, restored=restored)
