"""The rule for the blur: for each candidate profile, the decibels that assuming it would lose.

No picture is restored to find that. The error is a constant share of Lanczos's, plus what the
candidate's filter leaves between the picture and the bicubic one that the models expect. So the
rule does not depend on the models.
"""

from functools import cache

import numpy as np
from PIL import Image
from scipy import fft

from recipes.pictures import cameras, fitting
from sparsr._core.types import Array
from sparsr.estimate.blur import CANDIDATES, blur_features
from sparsr.estimate.edges import strong_edges
from sparsr.estimate.rule import Rule
from sparsr.physics.profile import contrast_at

EXAMPLES = 24_000
_BINS = 12
_FREQUENCIES = (np.arange(_BINS) + 0.5) * np.pi / _BINS
_RESTORED = 0.6  # of Lanczos's squared error, is left by a model that is told the blur
_INVISIBLE = 2.0  # a squared error in grey levels; it keeps blank skies from ruling the fit
_WORST = 8.0  # decibels


def example(photograph: Array, rng: cameras.Random) -> tuple[Array, Array, str] | None:
    """The features of a picture, the loss under each candidate, and the lens."""
    shot = cameras.shoot(photograph, rng)
    seen = cameras.spoiled(shot.picture, rng)
    plane = seen / np.float32(255)
    features = blur_features(plane, strong_edges(plane))
    if features is None:
        return None
    denoised = (seen.astype(np.float32) + 2 * shot.picture.astype(np.float32)) / 3
    errors = _restoring_error(shot) + _filtering_errors(denoised, shot.ideal)
    return features, np.minimum(10 * np.log10(errors / errors.min()), _WORST), shot.lens


def _restoring_error(shot: cameras.Shot) -> float:
    lanczos = Image.fromarray(shot.ideal).resize(shot.scene.shape[::-1], Image.LANCZOS)
    return _RESTORED * float(np.mean((lanczos - shot.scene) ** 2)) + _INVISIBLE


def _filtering_errors(picture: Array, ideal: Array) -> Array:
    """For each candidate. Restoring amplifies an error the more, the nearer it is to Nyquist."""
    seen, wanted = (fft.dctn(own - own.mean(), norm="ortho") for own in (picture, ideal))
    amplified = 1 / (1 - 0.52 * np.sin(_FREQUENCIES / 2) ** 6)
    weights = 1.25 * np.outer(amplified, amplified).ravel() / picture.size
    own, shared, other = (weights * _binned(p) for p in (seen**2, seen * wanted, wanted**2))
    return _filters() ** 2 @ own - 2 * _filters() @ shared + other.sum()


def _binned(power: Array) -> Array:
    for axis, length in enumerate(power.shape):
        power = np.add.reduceat(power, np.arange(_BINS) * length // _BINS, axis)
    return power.ravel()


@cache
def _filters() -> Array:
    along = [1 / contrast_at(_FREQUENCIES, *pair) for pair in CANDIDATES]
    return np.array([np.outer(own, own).ravel() for own in along])


def fit(features: Array, losses: Array, lenses: Array) -> Rule:
    best = np.log(CANDIDATES)[losses.argmin(axis=1)]
    directions = [
        0.6 * fitting.regressing(features, best * (1.7, 1), 0.3),
        0.3 * fitting.separating(features, lenses, 4),
    ]
    return fitting.fitted(features, np.hstack(directions), losses, losses.mean(axis=0))


def report(answers: Array, losses: Array, lenses: Array) -> None:
    lost = losses[np.arange(len(losses)), answers.argmin(axis=1)]
    for lens in cameras.LENSES:
        assumed = losses[lenses == lens, CANDIDATES.index((1, 1))].mean()
        print(f"{lens}: {lost[lenses == lens].mean():.2f} dB lost, or {assumed:.2f} as bicubic")
