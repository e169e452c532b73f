"""Fit the rule that tells a band of k-space from excited slices: python -m recipes.profile DATA."""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array
from sparsr.estimate.profile import band_features, is_band

KINDS = ("band", "band", "band", "soft box", "gap", "box", "Gaussian")
FACTORS = (2, 2, 2, 2.5, 3, 3, 3, 4, 4, 5, 6)


def subjects(data: Path) -> Iterator[tuple[str, Array]]:
    for path in sorted(data.glob("*/train/*.nii.gz")):
        volume = nib.load(path).get_fdata(dtype=np.float32)
        volume /= np.percentile(volume[volume > volume.mean()], 99.9)
        yield path.name.split("_")[0].split(".")[0], volume
    rng = np.random.default_rng(0)
    for index, size in enumerate((2, 3, 5, 7)):
        yield f"phantom{index}", phantom(size, rng)


def phantom(size: float, rng: np.random.Generator) -> Array:
    """Two overlaid patterns of tissues about `size` across, so the rule is not for heads alone."""
    fields = [gaussian_filter(rng.normal(size=(128,) * 3), s) for s in (size, 2 * size, 0.8)]
    small, large, texture = (field / field.std() for field in fields)
    tissues = 0.2 * np.tanh(size * small) + 0.15 * np.tanh(3 * size * large)
    return (0.55 + tissues + rng.uniform(0, 0.03) * texture).astype(np.float32)


def sampling(kind: str, length: int, factor: float, rng: np.random.Generator) -> Array:
    """(slices, length): what each slice sees of a line."""
    count = int(length / factor)
    if kind == "band":
        return cosine_basis(count) @ cosine_basis(length)[:, :count].T / factor**0.5
    offsets = np.abs(np.arange(length) + 0.5 - (np.arange(count)[:, None] + 0.5) * factor)
    width = max(factor * (rng.uniform(0.4, 0.85) if kind == "gap" else 1), 1)
    if kind == "box":
        weights = np.clip(width / 2 + 0.5 - offsets, 0, 1)
    elif kind == "Gaussian":
        weights = 0.5 ** np.square(2 * offsets / width / rng.uniform(0.9, 1.4))
    else:
        weights = 1 - np.tanh((offsets / width - 0.5) / 0.14)
    return weights / weights.sum(axis=1, keepdims=True)


def simulate(volume: Array, kind: str, factor: float, rng: np.random.Generator) -> Array:
    """A scan along any axis, perhaps cropped, with up to 4% of noise."""
    signed, stripped = volume.min() < -0.1, np.mean(volume[::4, ::4, ::4] == 0) > 0.45
    volume = volume.transpose(rng.permutation(3))
    if rng.random() < 0.5:
        sides = [rng.integers(64, 120) for _ in range(2)]
        top, left = (rng.integers(n - k) for n, k in zip(volume.shape[1:], sides, strict=True))
        volume = volume[:, top : top + sides[0], left : left + sides[1]]
    weights = sampling(kind, len(volume), factor, rng).astype(np.float32)
    count = len(weights)
    kept = rng.integers(max(count // 2, 14), count + 1)
    first = rng.integers(count - kept + 1)
    slices = np.tensordot(weights[first : first + kept], volume, 1)
    real, imaginary = rng.standard_normal((2, *slices.shape), np.float32) * rng.uniform(0, 0.04)
    if signed:
        return slices + real / 2
    noisy = np.sqrt(np.square(slices + real) + np.square(imaginary))
    return noisy * (slices > 0.08) if stripped and rng.random() < 0.5 else noisy


def unsettle(slices: Array, rng: np.random.Generator) -> Array:
    """Excited slices differ a little in brightness and position: alternately, and at random."""
    signs = (-1) ** np.arange(len(slices))
    gains, shifts = (
        size * (rng.random() * signs + rng.random() * rng.normal(size=len(slices)))[:, None, None]
        for size in (0.015, 0.2)
    )
    return ((slices + shifts * np.gradient(slices, axis=1)) * (1 + gains)).astype(np.float32)


def examples(data: Path) -> Iterator[tuple[str, float, bool, Array, int]]:
    """The subject, the factor, whether it is a band, its features and windows. CT is no band."""
    rng = np.random.default_rng(0)
    for subject, volume in subjects(data):
        for kind, factor in product(KINDS, FACTORS * 2):
            if kind == "band" and volume.min() < 0:
                continue
            slices = simulate(volume, kind, factor, rng)
            if kind != "band" and rng.random() < 0.4:
                slices = unsettle(slices, rng)
            elif kind != "band" and rng.random() < 0.2:  # as overlapping CT slices are, noise too
                slices = gaussian_filter(slices, (rng.uniform(0.4, 1.5), 0, 0))
            measured = band_features(slices, factor) or (np.zeros(5), 0)
            yield subject, factor, kind == "band", *measured


def fit(features: Array, truth: Array) -> Array:
    """The constant and the weights of a logistic regression, for equally common classes."""
    mean, spread = features.mean(axis=0), features.std(axis=0)
    model = LogisticRegression(class_weight="balanced").fit((features - mean) / spread, truth)
    weights = model.coef_[0] / spread
    return np.r_[model.intercept_[0] - weights @ mean, weights]


def main(data: Path) -> None:
    names, factors, truth, features, windows = map(np.array, zip(*examples(data), strict=True))
    judged = windows > 0
    print("_RULE =", fit(features[judged], truth[judged]).round(2).tolist())
    found = np.zeros(len(names), bool)
    for name in set(names):
        others = judged & (names != name)
        rule = fit(features[others], truth[others])
        for i in np.flatnonzero(judged & ~others):
            found[i] = is_band(features[i], windows[i], factors[i], rule)
    print("real anatomy, leaving one subject out")
    real = ~np.strings.startswith(names, "phantom")
    for factor in sorted(set(FACTORS)):
        chosen = real & (factors == factor)
        false, missed = found[chosen & ~truth], ~found[chosen & truth]
        print(f"{factor}x: false {false.sum()}/{false.size}, missed {missed.sum()}/{missed.size}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
