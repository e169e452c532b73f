"""The noise of a picture, which is often none: grain, dithering, or compression."""

import math
from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.noise.blocks import block_noise
from sparsr.estimate.noise.dither import dithering
from sparsr.estimate.noise.grain import SURE, camera_grain
from sparsr.estimate.noise.jpeg import compression_noise
from sparsr.estimate.noise.spectra import (
    FAINTEST,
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

# The slope is a ratio of power in lower bands to that in the highest, and is 1 for white noise.
_STEEPEST_SLOPE = 1.8  # 99% of small, clean photographs are steeper
# Aliasing makes a fine texture white too, so faint white noise is not quite certain.
_LIKELY_WHITE, _ROUGHEST_TEXTURE = 0.99, 8 / 255
_HARMLESS = 3e-4  # of the data range: a quarter of what rounding to 8 bits leaves


def picture_noise(
    planes: Array,
    grey_level: float | None = None,
    table: Array | None = None,
    *,
    only_white: bool = False,
    least_chance: float = SURE,
) -> Noise:
    """The noise of a picture's normalised luma (planes, rows, columns). Exactly 0 if clean.

    Given the size of one 8-bit `grey_level`, compression counts as noise, at the RMS error that
    its quantisation is expected to cause. It is recognised from the pixels, and failing that from
    a JPEG file's quantisation `table`. Grain counts if it has the `least_chance` of being
    noise. With `only_white`, for images whose textures are not a photograph's, nothing but
    white noise and JPEG is sought.

    >>> ramp = np.linspace(0.2, 0.8, 96) * np.ones((1, 96, 1))
    >>> picture_noise(ramp).deviation
    0.0
    >>> round(picture_noise(np.random.default_rng(0).normal(ramp, 0.02)).deviation, 2)
    0.02
    """
    compression = compression_noise(planes, grey_level, table) if grey_level else NONE_FOUND
    if grey_level and compression is NONE_FOUND and not only_white:
        compression = block_noise(planes, grey_level)
    grain = _grain(planes, only_white, least_chance)
    return max(grain, compression, key=lambda noise: noise.deviation)


def noise_floor(planes: Array) -> Noise:
    """However faint: what the flattest patches hold at the highest frequencies.

    That is all noise only if a wide blur has left nothing else there. Rounding counts too.
    """
    patches = spread_patches(planes, 2000)
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    varying = patches[np.ptp(patches, axis=1) > 0]
    power = np.square((varying if len(varying) >= FEWEST_PATCHES else patches) @ cosines())
    deviation = math.sqrt(power[flattest_in(power, LOW)][:, HIGH].mean())
    if deviation < _HARMLESS:
        return NONE_FOUND
    return Noise(deviation, "faint, but undoing so wide a blur would amplify it")


def _grain(planes: Array, only_white: bool, least_chance: float) -> Noise:
    patches = spread_patches(planes, 2000)
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    power = np.square(patches @ cosines())
    if not only_white and (dither := dithering(patches, power)).deviation:
        return dither
    kept = unclipped(patches)
    patches, power = patches[kept], power[kept]
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    white = _white_noise(patches, power)
    if only_white:
        return white
    if white.deviation:
        chance = _LIKELY_WHITE if white.deviation < _ROUGHEST_TEXTURE else 1.0
        return replace(white, chance=chance) if chance >= least_chance else NONE_FOUND
    found = camera_grain(power, least_chance)
    if found.deviation and _is_drawn(patches[flattest_in(power, LOW)], found.deviation / 3):
        return NONE_FOUND
    return found


def unclipped(patches: Array) -> Array:
    """Clipping removes noise, so patches with many samples at the extremes would read low."""
    at_an_end = (patches <= patches.min()) | (patches >= patches.max())
    return np.count_nonzero(at_an_end, axis=1) < 0.1 * patches.shape[1]


def _white_noise(patches: Array, power: Array) -> Noise:
    """White noise, if the flattest patches hold little else."""
    flattest = flattest_in(power, LOW)
    spectrum = power[flattest].mean(axis=0)
    middle, upper, high = (float(spectrum[band].mean()) for band in (MIDDLE, UPPER, HIGH))
    if high < FAINTEST**2 or _is_drawn(patches[flattest], math.sqrt(high)):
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
