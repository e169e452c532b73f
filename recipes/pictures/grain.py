"""The rule for grain: the chance that there is any, and that chance times its level and width."""

import numpy as np
from scipy import ndimage

from recipes.pictures import cameras, fitting
from sparsr._core.types import Array
from sparsr.estimate.noise.grain import SURE, WIDEST, floor_of, grain_features
from sparsr.estimate.noise.pictures import unclipped
from sparsr.estimate.noise.spectra import cosines, spread_patches
from sparsr.estimate.rule import Rule

EXAMPLES = 16_000
_NOISY = 0.4


def example(photograph: Array, rng: cameras.Random) -> tuple[Array, Array, str] | None:
    """The features of a picture, the rule's three outputs, and the kind of its noise."""
    picture = cameras.shoot(photograph, rng).picture if rng.random() < 0.94 else _texture(rng)
    if rng.random() < 0.2:  # as faint as a difference between two colours
        picture = cameras.in_bytes(128 + (picture - 128.0) * rng.uniform(0.1, 0.5))
    is_noisy, width = rng.random() < _NOISY, max(rng.uniform(0.15, WIDEST), 0.25)
    deviation = 2.5 * 7 ** rng.random() if is_noisy else max(rng.uniform(-3, 1.2), 0)
    picture = cameras.with_grain(picture, deviation, width, rng)
    if rng.random() < 0.25:
        picture = cameras.compressed(picture, "JPEG", int(rng.integers(85 if is_noisy else 40, 98)))
    patches = spread_patches(picture[None] / np.float32(255), 2000)
    features = grain_features(np.square(patches[unclipped(patches)] @ cosines()))
    if features is None:
        return None
    if not is_noisy:
        return features, np.zeros(3), "none"
    excess = np.log(deviation / 255 / floor_of(features))
    return features, np.array([1, excess, width]), ("white", "fine", "coarse")[int(width / 0.36)]


def _texture(rng: cameras.Random) -> Array:
    """Clouds or blobs: as even as noise, but with more of their power at low frequencies."""
    shape, finest = rng.integers(48, 200, 2), rng.uniform(1.15, 3)
    widths = [finest] if rng.random() < 0.5 else finest / 2 * 2.0 ** np.arange(4)
    field = sum(w**1.3 * ndimage.gaussian_filter(rng.normal(size=shape), w) for w in widths)
    return cameras.in_bytes(128 + rng.uniform(3, 45) * field / field.std())


def fit(features: Array, outputs: Array, kinds: Array) -> Rule:
    noisy = kinds != "none"
    directions = [
        0.4 * fitting.regressing(features[noisy], outputs[noisy, 1:], 0.3),
        3.0 * fitting.deciding(features, noisy),
        0.6 * fitting.varying(features, 4),
    ]
    return fitting.fitted(features, np.hstack(directions), outputs, np.zeros(3))


def report(answers: Array, outputs: Array, kinds: Array) -> None:
    found = answers[:, 0] > SURE
    for kind in ("none", "white", "fine", "coarse"):
        print(f"{kind}: noise found in {found[kinds == kind].mean():.1%}")
    right = found & (kinds != "none")
    errors = answers[right, 1:] / answers[right, :1] - outputs[right, 1:]
    print("its log deviation and its width are off by", errors.std(axis=0).round(2))
