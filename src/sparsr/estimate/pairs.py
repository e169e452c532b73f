"""The paired-slices test, which needs no sharp truth.

Real slices are averaged in pairs. The pairs are restored, the result is measured again with the
real slices' profile, and that is compared with the real slices. Here they lie along the last axis.
"""

import math

import numpy as np

from sparsr._core.types import Array
from sparsr.physics import Axis, Profile, Separable
from sparsr.physics.banded import Banded, blurred
from sparsr.physics.profile import FWHM_PER_SIGMA

FEWEST_SLICES = 8  # so that at least half of them are scored
_END_SLICES = 2  # the outermost pairs have a neighbour on one side only, and are not scored
_CT_AIR = -500  # HU, halfway between air and water
_MR_AIR = 0.1  # of the data range
_SMOOTHING = 3  # pixels, so that noise does not choose which voxels count
_FINE = 16  # samples to a slice, on which a profile's width is measured


def pairing(shape: tuple[int, ...], profile: Profile) -> Separable:
    """From an even number of slices with this profile to half as many.

    Excited slices are averaged two by two. A 3-D sequence would measure half of its band.
    """
    halving = profile if profile.is_band else Profile("box")
    return Separable.shrinking(shape, (1, 1, 2), [halving] * 3)


def paired_profile(profile: Profile, factor: float) -> Profile:
    """That of the pairs, in their own spacing, if `profile` was given for this `factor`.

    >>> str(paired_profile(Profile("slice", 0.5), 4))
    'slice:0.75'
    """
    if profile.kind in ("band", "box"):
        return profile
    if profile.kind == "slice":
        # Slices that lie apart span a box together. If they overlap, their variances add, as below.
        return Profile("slice", min(1 + profile.width, math.sqrt(3 + profile.width**2)) / 2)
    fine = profile.regridded(factor, _FINE)
    distance = np.arange(-math.ceil(fine.radius(_FINE)), math.ceil(fine.radius(_FINE)) + 1)
    variance = float(fine.weights(distance, _FINE) @ np.square(distance / _FINE))
    # Variances add, and two points a slice apart have one of 1/4.
    return Profile("fwhm", FWHM_PER_SIGMA * math.sqrt(max(variance, 0) + 1 / 4) / 2)


def air_level(data_range: float, *, is_ct: bool) -> float:
    """What is brighter than this, in the scan's units, is tissue."""
    return _CT_AIR if is_ct else _MR_AIR * data_range


def tissue(slices: Array, air: float, step: int = 1) -> Array:
    """Where the test is scored: above the `air`, in pairs that have data, and not at the ends.

    The slices may hold only every `step`th row and column.
    """
    known = np.isfinite(slices)
    above = slices - np.float32(air)
    above[~known] = 0
    inside = blurred(above, _SMOOTHING / step, (0, 1)) > 0
    if not known.all():
        inside &= (known[..., 0::2] & known[..., 1::2]).repeat(2, axis=2)
    inside[..., :_END_SLICES] = inside[..., -_END_SLICES:] = False
    return inside


def spline(pairs: Array) -> Array:
    """The test's baseline: a cubic B-spline through the pairs, at the real slices' positions."""
    count = pairs.shape[-1]
    at_pairs = _b_splines(np.arange(count), count)
    at_slices = _b_splines(Axis(count, 2 * count, 2).fine_positions(), count)
    weights = np.linalg.solve(at_pairs.T, at_slices.T).astype(np.float32)
    return (pairs.reshape(-1, count) @ weights).reshape(*pairs.shape[:-1], -1)


def _b_splines(positions: Array, count: int) -> Array:
    """(positions, count): the value of the cubic B-spline about each sample."""
    columns = np.floor(positions[:, None]).astype(int) + np.arange(-1, 3)
    distance = np.abs(columns - positions[:, None])
    values = ((2 - distance) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    return Banded.mirrored(columns, values, count).dense()
