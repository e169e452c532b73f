"""Putting back small, faint things that the stages took for noise."""

from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.physics import Observation, Separable
from sparsr.physics.banded import smoothed
from sparsr.physics.problem import ROUGH_ERROR

# The least that leaves planted spheres of 2 mm the contrast that a B-spline leaves them.
_ALWAYS = 0.3
_DOUBTFUL_SCORE = 1.2
_SMOOTHED_NOISE = 0.375  # what a 3x3 binomial mean leaves of white noise


def guarded(seen: Observation[Separable], estimate: Array) -> Array:
    """x + A'(AA')^-1 g (y - Ax): data consistency, whole where the residual is more than noise.

    Least squares shrinks a faint spot toward its surroundings, and a lesion is such a spot. With z
    the residual's local mean in standard errors, g = a + (1 - a) z^4 / (z^4 + t^4).
    """
    residual = seen.residual(estimate)
    in_plane = np.argsort(seen.operator.factors, kind="stable")[:2].tolist()
    scores = smoothed(residual, 1, in_plane) / (_DOUBTFUL_SCORE * _SMOOTHED_NOISE * seen.noise)
    residual *= 1 - (1 - _ALWAYS) / (1 + np.square(np.square(np.clip(scores, -100, 100))))
    return replace(seen, data=seen.operator.forward(estimate) + residual).make_consistent(
        estimate, ROUGH_ERROR
    )
