"""Putting back small, faint things that the stages took for noise."""

import numpy as np

from sparsr._core.types import Array
from sparsr.acquisition.band import smoothed
from sparsr.methods.base import Setting
from sparsr.methods.cascade.layout import State

# The least that leaves planted spheres of 2 mm the contrast that a B-spline leaves them.
_ALWAYS = 0.3
_DOUBTFUL_SCORE = 1.2
_SMOOTHED_NOISE = 0.375  # what a 3x3 binomial mean leaves of white noise


def guarded(state: State, setting: Setting) -> Array:
    """x + A'(AA')^-1 g (y - Ax): a data step that is whole where the misfit is more than noise.

    Least squares shrinks a faint spot toward its surroundings, and a lesion is such a spot. With z
    the misfit's local mean in standard errors, g = a + (1 - a) z^4 / (z^4 + t^4).
    """
    misfit = state.coarse - state.acquisition.forward(state.estimate)
    in_plane = np.argsort(setting.factors, kind="stable")[:2].tolist()
    scores = smoothed(misfit, 1, in_plane) / (_DOUBTFUL_SCORE * _SMOOTHED_NOISE * setting.noise)
    misfit *= 1 - (1 - _ALWAYS) / (1 + np.square(np.square(np.clip(scores, -100, 100))))
    step = state.acquisition.solve(misfit, mild_damping(setting))
    return state.estimate + state.acquisition.adjoint(step)


def mild_damping(setting: Setting) -> float:
    """Enough to keep a wide blur from amplifying the noise, and no more."""
    return setting.noise / float(np.prod(setting.factors))
