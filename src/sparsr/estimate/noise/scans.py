"""The noise of a scan, which filtering or resampling may have coloured."""

import math

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.noise.spectra import (
    COLUMN,
    FEWEST_PATCHES,
    HIGH,
    MIDDLE,
    NONE_FOUND,
    RING,
    ROW,
    SIDE,
    Noise,
    cosines,
    flattest_in,
    spread_patches,
)

# A scan's high frequencies over its middle ones, in variance, when it is filtered or zero-filled.
_FILTERED, _EMPTIED = 0.25, 0.02
_FAINTEST_IN_SCANS = 0.0025  # below this, the clean models do as well
_FLAT_TISSUE = 0.075  # the most that one tissue varies at low frequencies
_FINE_ENOUGH = 100  # pixels across a slice, for some of its patches to lie within one tissue


def scan_noise(planes: Array, air: float = 0) -> Noise:
    """The noise in the tissue of normalised (slices, rows, columns). It need not be white.

    Whatever is near the value of `air` is left out: its noise is Rician, or has been masked away.
    """
    patches = spread_patches(planes, 20_000)
    if len(patches):
        means = np.abs(patches.mean(axis=1) - air)
        patches = patches[(means >= means.mean()) & (patches > patches.min()).all(axis=1)]
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    spectrum = _flat_spectrum(np.square(patches @ cosines()))
    is_flat = spectrum[RING == 3].mean() < _FLAT_TISSUE**2
    variance, level = _scan_variance(
        spectrum, has_flat_tissue=is_flat or min(planes.shape[1:]) >= _FINE_ENOUGH
    )
    if variance < _FAINTEST_IN_SCANS**2:
        return NONE_FOUND
    return Noise(math.sqrt(variance), "estimated in tissue", round(math.sqrt(variance / level), 2))


def _flat_spectrum(power: Array) -> Array:
    """The power at each frequency in the flattest patches. Each half picks them for the other."""
    half = (ROW // 2 + COLUMN // 2) % 2 == 0
    means = [power[flattest_in(power, band & (RING > 1))].mean(axis=0) for band in (~half, half)]
    return np.where(half, *means)


def _scan_variance(spectrum: Array, *, has_flat_tissue: bool) -> tuple[float, float]:
    """The noise's variance, and its power at the frequencies that it fills.

    In coarse planes every patch holds anatomy, which also makes a spectrum fall.
    """
    rings = np.bincount(RING, spectrum) / np.bincount(RING)
    high, middle = spectrum[HIGH].mean(), spectrum[MIDDLE].mean()
    if high > middle * (_FILTERED if has_flat_tissue else _EMPTIED):
        # White noise, less what is left of the anatomy at these frequencies.
        variance = float(high - max(middle - high, 0) / (8 if has_flat_tissue else 4))
        return variance, variance
    # Zero-filling or resampling has emptied the high frequencies. Halfway to them the noise is
    # still whole, and below that it is taken to stay level under the anatomy.
    empty = next((ring for ring in range(6, 13) if rings[ring] < rings[5] / 25), 13)
    level = np.interp(empty / 4, np.arange(SIDE), spectrum[ROW == COLUMN])
    return float(np.minimum(spectrum, level).mean()), float(level)
