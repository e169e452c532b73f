"""A camera's grain, which demosaicing has blurred and which varies with the light.

Its spectrum falls as a texture's does. But noise puts the same power in every patch, so picking
the flattest patches finds a floor, where picking among a texture's keeps finding flatter ones. A
fitted rule reads that from the spectra of patches of each degree of flatness.
"""

import math
from dataclasses import replace

import numpy as np

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array
from sparsr.estimate.noise.spectra import (
    COLUMN,
    FAINTEST,
    NONE_FOUND,
    RING,
    ROW,
    SIDE,
    Noise,
    cosines,
    spread_patches,
)
from sparsr.estimate.rule import bundled_rule

WIDEST = 0.95  # pixels: the deviation of the Gaussian that blurs the noise
_SUREST = 0.99  # the rule is a regression, and can pass 1, but a texture is never ruled out
_NEARLY_WHITE = 0.4
# Strong grain with next to no picture under it is as likely to be gravel or sand.
_STRONG, _IF_IT_IS_THE_PICTURE = 10 / 255, 0.6
_FEWEST_FOR_GRAIN = 100
_MOST_EXCESS = 0.5  # the log of how far noise can lie above the floor, where that is in shadow
SURE = 0.8  # smoothing a texture away is worse than leaving noise in one
_FLATNESS = (0.03, 0.1, 0.25, 0.5)  # where the patches are split, from the flattest up
_RADIUS = np.hypot(ROW, COLUMN)
_BANDS = np.digitize(_RADIUS, (0.5, 2.1, 3.2, 4.3, 5.5, 6.8, 8.1)) == np.arange(1, 8)[:, None]
_HALF = (ROW + COLUMN // 2) % 2 == 0
_PICKING = (RING > 1) & (_RADIUS < 5.5)
_ROUNDING = 1 / 12 / 255**2
_LIGHTS = 4
_MOST_VARIATION = 1.8  # of the variance with the light, either way; more is likely to be texture


def camera_grain(power: Array, least_chance: float) -> Noise:
    """The noise that the power spectra (patches, 64) of a normalised plane show, if any."""
    features = grain_features(power)
    if features is None:
        return NONE_FOUND
    chance, *weighted = map(float, bundled_rule("grain")(features))
    if chance < least_chance:
        return NONE_FOUND
    excess, width = (own / chance for own in weighted)
    deviation = floor_of(features) * math.exp(min(excess, _MOST_EXCESS))
    chance = min(chance, _SUREST)
    variance = np.sqrt(power[:, 0]).var() / SIDE**2 + power[:, 1:].mean()
    if deviation > max(_STRONG, math.sqrt(variance / 5)):
        chance = min(chance, _IF_IT_IS_THE_PICTURE)
    if deviation < FAINTEST or chance < least_chance:
        return NONE_FOUND
    if width < _NEARLY_WHITE:
        return Noise(deviation, "estimated", chance=chance)
    spectrum = blurred_spectrum(min(width, WIDEST))
    found = Noise(deviation, "estimated, as a camera's grain", spectrum=tuple(spectrum.tolist()))
    return replace(found, by_light=_by_light(power, spectrum), chance=chance)


def grain_features(power: Array) -> Array | None:
    """Log power by flatness and band. None if the patches are few, or too flat to hold noise.

    Each half of the frequencies takes its turn to pick the patches. The power is given for the
    frequencies that did not pick, then for those that did, and then by its direction.
    """
    if len(power) < _FEWEST_FOR_GRAIN:
        return None
    starts = [int(share * len(power)) for share in _FLATNESS]
    spectra = []
    for half in (_HALF, ~_HALF):
        order = np.argsort(power @ (_RADIUS**2 * (half & _PICKING)).astype(np.float32))
        groups = np.split(power.take(order, axis=0), starts)
        spectra.append(np.array([own.mean(axis=0) for own in groups], float) + _ROUNDING)
    measured, picked = np.where(_HALF, *spectra[::-1]), np.where(_HALF, *spectra)
    levels = np.log(np.concatenate([measured, picked]) @ _means(_BANDS)).ravel()
    if floor_of(levels) < FAINTEST:
        return None
    return np.concatenate([levels, 2 * _directions(np.log(measured + picked)[1:-1]).ravel()])


def _directions(log_spectra: Array) -> Array:
    """Rows against columns, and both against the diagonals: bricks and grass have a direction."""
    bands = _BANDS[:5]
    leaning = (log_spectra * np.sign(ROW - COLUMN)) @ _means(bands)
    upright = log_spectra @ (_means(bands & (ROW * COLUMN == 0)) - _means(bands))
    return np.hstack([2 * np.abs(leaning), upright])


def _means(bands: Array) -> Array:
    return (bands / bands.sum(axis=1, keepdims=True)).T


def floor_of(features: Array) -> float:
    """About the deviation of the flattest patches. The rule says how much of it is noise."""
    return math.sqrt(np.exp(features[: len(_BANDS)]) @ _BANDS.sum(axis=1) / SIDE**2)


def grain_floor(planes: Array) -> float:
    """About the most grain that normalised planes could hold."""
    patches = spread_patches(planes, 2000)
    features = grain_features(np.square(patches @ cosines()))
    return 0.0 if features is None else floor_of(features)


def blurred_spectrum(width: float) -> Array:
    """The power at a patch's frequencies of noise of variance 1, which a Gaussian has blurred."""
    taps = np.exp(-0.5 * (np.arange(1 - SIDE, SIDE) / width) ** 2)
    correlation = np.correlate(taps, taps, "same")[SIDE - 1 :] / (taps @ taps)
    covariance = correlation[np.abs(ROW - COLUMN)].reshape(SIDE, SIDE)
    along = np.diag(cosine_basis(SIDE).T @ covariance @ cosine_basis(SIDE))
    return np.outer(along, along).ravel()


def _by_light(power: Array, spectrum: Array) -> tuple[tuple[float, float], ...]:
    """The power of the flatter patches at each brightness, where noise is likeliest to be all."""
    filled = (RING > 3) & (spectrum > 0.1)
    whitened = power[:, filled] @ (1 / spectrum[filled])
    lights = np.sqrt(power[:, 0]) / SIDE
    groups = np.array_split(np.argsort(lights), _LIGHTS)
    floors = np.array([np.quantile(whitened[group], 0.1) for group in groups]) + _ROUNDING
    ratios = np.clip(floors / np.median(floors), 1 / _MOST_VARIATION, _MOST_VARIATION)
    middles = (float(lights[group].mean()) for group in groups)
    return tuple(zip(middles, ratios.tolist(), strict=True))
