"""Whether slices can overlap as much as is stated. Undoing an overlap that is not there rings.

Overlapping slices change smoothly from one to the next. Anatomy is about as rough in every
direction, so the sharp axes show how smoothly: along them, such slices can be simulated.
"""

import math
from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.noise import scan_noise
from sparsr.physics import Axis, Profile
from sparsr.physics.axis import sampling

OVERLAPPING = 1.1  # spacings; up to this thickness the slices merely touch
_ORDER = 4  # of the differences that pick out the highest frequencies
_FEWEST = _ORDER + 4  # slices, and as many of their spacings along a side
# The log of how much rougher slices may be than simulated ones. With the true thickness, training
# scans reach 0.2; with twice that, slices that touch reach 0.6 and more.
_TOO_ROUGH = 0.28
_IN_PLANE_BLUR = 1.5  # pixels; a scanner blurs about this much within the slices already
_TOUCHING = Profile("slice", 1.0)


def credible_profile(slices: Array, anisotropy: float, stated: Profile) -> Profile:
    """The `stated` profile of normalised (slices, rows, columns), unless they are too rough for it.

    Then it is half as thick, or touches its neighbours, whichever explains the slices better.
    `anisotropy` is their spacing over the pixels'.
    """
    if stated.kind != "slice" or stated.width <= OVERLAPPING:
        return stated
    if min(len(slices), *np.divide(slices.shape[1:], anisotropy)) < _FEWEST:
        return stated
    thick = [_thickened(slices, axis, anisotropy, _TOUCHING) for axis in (1, 2)]
    found = _roughness(_thickened(thick[0], 2, anisotropy, _TOUCHING), 0)
    noise = scan_noise(slices)
    in_a_cube = noise.deviation * min(1 / (noise.band * anisotropy), 1)

    def excess(profile: Profile) -> float:
        width = math.sqrt(max(profile.width**2 - (_IN_PLANE_BLUR / anisotropy) ** 2, 0.1))
        rng, simulated = np.random.default_rng(0), []
        for axis, other in ((1, thick[1]), (2, thick[0])):
            cubes = _thickened(other, axis, anisotropy, replace(profile, width=width))
            # Each excitation has noise of its own, however far the slices overlap.
            simulated.append(_roughness(cubes + rng.normal(0, in_a_cube, cubes.shape), axis))
        return found - sum(simulated) / 2

    if not excess(stated) > _TOO_ROUGH:  # NaN too, which a flat scan gives
        return stated
    halved = replace(stated, width=stated.width / 2)
    return min((halved, _TOUCHING), key=lambda profile: abs(excess(profile)))


def _thickened(volume: Array, axis: int, factor: float, profile: Profile) -> Array:
    length = volume.shape[axis]
    return sampling(Axis.centred(int(length / factor), length, factor, profile)).apply(volume, axis)


def _roughness(cubes: Array, axis: int) -> float:
    """The log of how much of the slope along an axis lies near its highest frequency."""
    slopes = np.diff(np.moveaxis(cubes, axis, 0), axis=0)
    highest = np.abs(np.diff(slopes, _ORDER, axis=0))
    known = np.isfinite(highest)
    rough, steep = highest[known].sum(), np.abs(slopes[_ORDER // 2 : -_ORDER // 2][known]).sum()
    return math.log(rough / steep) if rough and steep else math.nan
