"""How far stacks contradict one another, beyond their noise.

Real stacks lie a little apart, and differ in filtering and contrast. Detail that is fainter than
that is in one stack only, so no other can say where it lies across that one's slices. It becomes a
streak as long as a slice is thick, and the streaks of three planes weave a cross-hatch. So the
mismatch counts as noise, and the stages keep only the detail that stands out from it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsr.fusion.blend import blend
from sparsr.fusion.refinement import Evidence
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.rigid import moved
from sparsr.physics.problem import ROUGH_ERROR

_SAMPLE_SLICES = 12  # the side of the cube in which it is measured
_STEPS = 3  # of data consistency; what real stacks leave unexplained hardly falls after the first
_CROWDED = 4  # a power of the number of stacks, which draws that cube to where most overlap


def find_mismatch(stacks: Sequence[Stack], grid: Grid) -> float:
    """It is measured in one sample of `grid`, so that all tiles are treated alike."""
    apart = max(stack.grid.spacing.max() for stack in stacks)
    coarse = grid.at_spacing(apart)
    crowding = sum(stack.trust_on(coarse) for stack in stacks) ** _CROWDED + 1e-9
    centre = [np.average(at, weights=crowding) for at in np.indices(coarse.shape)]
    index = moved(np.linalg.solve(grid.affine, coarse.affine), np.array([centre]))
    sample = grid.part(grid.window_around(index, _SAMPLE_SLICES / 2 * apart))
    return _unexplained(stacks, sample)


def _unexplained(stacks: Sequence[Stack], grid: Grid) -> float:
    """The root of the stacks' mean of |y - Ax|^2 - noise^2, or 0, for an x that is fitted to all.

    The blend would not do as x. It misses much that the stacks agree on, most of all after motion.
    """
    observations = list(filter(None, (stack.observation(grid) for stack in stacks)))
    evidence, fitted = Evidence(observations), blend(stacks, grid)[0]
    for _ in range(_STEPS if observations else 0):
        fitted += evidence.correction(fitted, ROUGH_ERROR)
    inner = np.zeros(grid.shape, np.float32)
    inner[1:-1, 1:-1, 1:-1] = 1
    excesses = []
    for seen in observations:
        weights = seen.trust * (seen.operator.forward(inner) > 0.98)  # slices wholly in the grid
        if weights.any():
            excesses.append(np.average(seen.residual(fitted) ** 2, None, weights) - seen.noise**2)
    return math.sqrt(max(np.mean(excesses), 0)) if excesses else 0.0


def allowing(mismatch: float, stacks: Sequence[Stack]) -> list[Stack]:
    """The stacks with the mismatch added to their noise."""
    return [replace(stack, noise=math.hypot(stack.noise, mismatch)) for stack in stacks]
