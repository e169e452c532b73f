"""How a gradient echo's quick pulses widen its slices (Hänicke, Merboldt and Frahm 1988).

The middle of a slice gets the full flip angle, and has not recovered when the next pulse comes.
Its shoulders get a smaller angle and recover more, so they give more than their share of signal.
"""

import math

import numpy as np

from sparsr._core.types import Array
from sparsr.physics.profile import Profile

_T1 = 1.2  # seconds, between white and grey matter; half or twice that changes the width by 8%
# Beyond this the middle goes dark, and the profile is no box. Balanced sequences, which a header
# hardly tells from spoiled ones, do not pass it either.
_MOST = 1.3
_LEAST = 1.05  # less is within the doubt about any profile, and counts as none
_SAMPLES = 64  # to a nominal thickness


def broadening(flip_angle: float, repetition_time: float) -> float:
    """How many times wider a slice's signal is than its excitation, by their standard deviations.

    Where the pulse turns by a, the steady signal is sin a / (1 - E cos a), for E = exp(-TR / T1).
    The angle is in degrees, and the time in seconds.

    >>> round(broadening(70, 0.25), 2), round(broadening(20, 0.6), 2)
    (1.26, 1.0)
    """
    distance = np.arange(-_SAMPLES, _SAMPLES + 1.0)
    excitation = Profile("slice", 1).weights(distance, _SAMPLES)
    angle = math.radians(flip_angle) * excitation / excitation.max()
    signal = np.sin(angle) / (1 - math.exp(-repetition_time / _T1) * np.cos(angle))

    def variance(weights: Array) -> float:
        return float(np.average(distance**2, weights=weights))

    found = math.sqrt(variance(signal) / variance(excitation))
    return min(found, _MOST) if found >= _LEAST else 1.0
