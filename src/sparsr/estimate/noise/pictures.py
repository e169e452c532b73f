"""The noise of a picture, which is often none: grain, or compression."""

import math

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.noise.jpeg import compression_noise
from sparsr.estimate.noise.spectra import (
    FEWEST_PATCHES,
    HIGH,
    LOW,
    MIDDLE,
    NONE_FOUND,
    UPPER,
    Noise,
    cosines,
    flattest_in,
    spread_patches,
)

_FAINTEST = 1.75 / 255  # with less noise than this, the models for clean input restore better
# The slope is a ratio of power in lower bands to that in the highest, and is 1 for white noise.
_STEEPEST_SLOPE = 1.8  # 99% of small, clean photographs are steeper


def picture_noise(
    planes: Array, grey_level: float | None = None, table: Array | None = None
) -> Noise:
    """The noise of a picture's normalised luma (planes, rows, columns). Exactly 0 if clean.

    Given the size of one 8-bit `grey_level`, JPEG compression counts as noise, at the RMS error
    that its quantisation is expected to cause. It is recognised from the pixels, and failing that
    from the file's quantisation `table`, if there is one.

    >>> ramp = np.linspace(0.2, 0.8, 96) * np.ones((1, 96, 1))
    >>> picture_noise(ramp).deviation
    0.0
    >>> round(picture_noise(np.random.default_rng(0).normal(ramp, 0.02)).deviation, 2)
    0.02
    """
    grain = _grain(planes)
    compression = compression_noise(planes, grey_level, table) if grey_level else NONE_FOUND
    return max(grain, compression, key=lambda noise: noise.deviation)


def _grain(planes: Array) -> Noise:
    """White noise, if the flattest patches hold little else."""
    patches = spread_patches(planes, 2000)
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    # Clipping removes noise, so patches with many samples at the extremes would read low.
    at_an_end = (patches <= patches.min()) | (patches >= patches.max())
    patches = patches[at_an_end.mean(axis=1) < 0.1]
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    power = np.square(patches @ cosines())
    flattest = flattest_in(power, LOW)
    spectrum = power[flattest].mean(axis=0)
    middle, upper, high = (float(spectrum[band].mean()) for band in (MIDDLE, UPPER, HIGH))
    if high < _FAINTEST**2 or _is_drawn(patches[flattest], math.sqrt(high)):
        return NONE_FOUND
    slope = upper / high * (middle / high) ** 0.25
    if not 1 / _STEEPEST_SLOPE < slope < _STEEPEST_SLOPE:  # fine stripes make a spectrum rise
        return NONE_FOUND
    return Noise(math.sqrt(min(high, (high + middle) / 2)), "estimated")


def _is_drawn(patches: Array, deviation: float) -> bool:
    """Whether neighbours are equal too often for noise, as in a drawing or in text.

    Noise of s grey levels leaves a share of about 0.28 / s equal. The bound is over twice that.
    """
    return bool((patches[:, 1:] == patches[:, :-1]).mean() > 0.1 + 0.6 / (255 * deviation))
