"""Dithering: the specks with which a few colours stand for many, as in a GIF."""

import math

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.noise.spectra import (
    COLUMN,
    FAINTEST,
    HIGH,
    NONE_FOUND,
    RING,
    ROW,
    SIDE,
    UPPER,
    Noise,
)

_MOST_COLOURS = 256
_FAINTEST_SPECK = 2.5 / 255
# Specks on one colour: among all pixels, among those that are not in a flat area, and among specks.
_OF_ALL, _OF_BUSY, _OF_SPECKS = 0.015, 0.055, 0.33
_COARSE, _FINE = (RING > 0) & (RING < 3), UPPER | HIGH
_LOUD, _SPRITE = 25 / 255, 2000  # a picture of 96x96 has so many patches
# Error diffusion keeps a region's mean, so its noise rises from nothing to a plateau.
_RISING = np.minimum(np.hypot(ROW, COLUMN) / 5.5, 1) ** 2


def dithering(patches: Array, power: Array) -> Noise:
    """From a normalised plane's patches and their power spectra, both (patches, 64)."""
    if len(np.unique(patches[:: len(patches) // 64 + 1])) > _MOST_COLOURS:
        return NONE_FOUND
    specks = _specks(patches.reshape(-1, SIDE, SIDE))
    if not specks.any():
        return NONE_FOUND
    speckled = power[specks >= np.median(specks[specks > 0])]
    fine, coarse = (speckled[:, band].mean(axis=1) for band in (_FINE, _COARSE))
    deviation = math.sqrt(np.median(fine) * _RISING.mean())
    # In a sprite, specks of bold colours are the details, unless they blend from afar.
    is_sprite = len(patches) < _SPRITE and deviation > _LOUD
    if deviation < FAINTEST or (is_sprite and np.quantile(fine - 3 * coarse, 0.8) < 0):
        return NONE_FOUND
    return Noise(deviation, "dithering", spectrum=tuple((_RISING / _RISING.mean()).tolist()))


def _specks(patches: Array) -> Array:
    """How many pixels in each patch are brighter, or darker, than all four neighbours.

    Only those between two equal neighbours count, and none if the picture as a whole has few.
    """
    pixels = patches[:, 1:-1, 1:-1]
    around = np.array(
        [patches[:, :-2, 1:-1], patches[:, 2:, 1:-1], patches[:, 1:-1, :-2], patches[:, 1:-1, 2:]]
    )
    stands_out = np.maximum(pixels - around.max(0), around.min(0) - pixels) > _FAINTEST_SPECK
    is_speck = stands_out & ((around[0] == around[1]) | (around[2] == around[3]))
    busy = np.count_nonzero((around != pixels).any(axis=0))
    least = max(_OF_ALL * pixels.size, _OF_BUSY * busy, _OF_SPECKS * stands_out.sum())
    return is_speck.sum(axis=(1, 2)) * (is_speck.sum() > least)
