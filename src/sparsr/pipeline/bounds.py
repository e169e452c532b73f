"""Projection onto bounds: clipping a result without changing what it measures as.

Scans and micrographs are solved for as a whole, here. Pictures go through `clipping.py`.
"""

import math

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.estimate.data_range import subsample
from sparsr.physics import Operator
from sparsr.pipeline.levels import Levels

_MOST_MOMENTUM = 0.7  # more oscillates where no image within the bounds agrees
_NEGLIGIBLE = 2e-4  # 74 dB down: blocks that stop at different rounds must still match
_AT_A_BOUND = 0.01  # of the data range: overshoot clips what lies this near
_SELDOM = 0.01  # clipping so small a share of the samples costs little agreement
_ROUNDS = {"fast": 0, "balanced": 8, "best": 12}
_CHEAP, _MOST_ROUNDS = 2**20, 40  # so many pixels times rounds take a few milliseconds


def projected(fine: Array, operator: Operator, lowest: float, highest: float, rounds: int) -> Array:
    """Nearly the nearest image within the bounds whose measurement is that of `fine`.

    It is clip(x + A'u), with u found by accelerated ascent on the dual problem.
    """
    target = operator.forward(fine)
    result = np.clip(fine, lowest, highest)
    dual = ahead = np.zeros_like(target)
    for step in range(rounds):
        residual = target - operator.forward(result)
        if np.mean(np.square(residual)) < _NEGLIGIBLE**2:
            break
        # Clipped samples do not follow a step, so cells that hold them take a longer one.
        free = np.clip(operator.forward((result > lowest) & (result < highest)), 0.5, 1)
        previous, dual = dual, ahead + operator.solve(residual) / free
        ahead = dual + min((step + 1) / (step + 3), _MOST_MOMENTUM) * (dual - previous)
        result = operator.adjoint(ahead)
        result += fine
        np.clip(result, lowest, highest, out=result)
    return result


def projection_rounds(sample: Array, levels: Levels, quality: str, output_shape: Shape) -> int:
    """A large image gets none, unless enough of it lies at its bounds for clipping to matter."""
    values, margin = subsample(sample), _AT_A_BOUND * levels.data_range
    at_a_bound = (values < levels.lowest + margin) | (values > levels.highest - margin)
    needed = _ROUNDS[quality] if at_a_bound.sum() > _SELDOM * values.size else 0
    return max(needed, min(_CHEAP // math.prod(output_shape), _MOST_ROUNDS))
