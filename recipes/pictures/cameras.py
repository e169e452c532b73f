"""Scenes, and what cameras and programs make of them. Everything is in 8-bit grey levels."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from sparsr._core.types import Array

Random = np.random.Generator

# How often each way of taking a picture is drawn. This is the prior of the estimate.
LENSES = {
    "bicubic": 0.27,
    "box": 0.20,
    "Lanczos": 0.11,
    "bilinear": 0.04,
    "point-sampled": 0.11,
    "sharpened": 0.14,
    "soft": 0.13,
}
_FILTERS = {"box": Image.BOX, "Lanczos": Image.LANCZOS, "bilinear": Image.BILINEAR}


class Shot(NamedTuple):
    """A sharp scene, its picture, and the picture that bicubic shrinking would have given."""

    lens: str
    scene: Array
    picture: Array
    ideal: Array


def shoot(photograph: Array, rng: Random) -> Shot:
    factor = int(rng.choice([2, 2, 2, 2, 3, 3, 4]))
    truth = scene(photograph, factor, rng)
    lens = str(rng.choice(list(LENSES), p=list(LENSES.values())))
    picture = in_bytes(_through(lens, truth, factor, rng))
    return Shot(lens, truth, picture, _shrunk(truth, factor, Image.BICUBIC))


def scene(photograph: Array, factor: int, rng: Random) -> Array:
    """A crop with other tones. Half are softer or crisper, as originals are in themselves."""
    sides = [factor * int(rng.uniform(0.4, 1) * min(n // factor, 256)) for n in photograph.shape]
    top, left = (rng.integers(n - k + 1) for n, k in zip(photograph.shape, sides, strict=True))
    crop = photograph[top : top + sides[0], left : left + sides[1]]
    crop = np.rot90(crop, rng.integers(4)) ** np.float32(1.4 ** rng.uniform(-1, 1))
    crop = 255 * (0.5 + rng.uniform(0.7, 1.15) * (crop - 0.5))
    if (chance := rng.random()) < 0.5:
        crop = ndimage.gaussian_filter(crop, rng.uniform(0.3, 0.8 if chance < 0.44 else 1.4))
    elif chance < 0.52:  # out of focus, which is not the lens's blur
        crop = ndimage.gaussian_filter(crop, factor * rng.uniform(1.5, 3))
    if rng.random() < 0.2:
        crop += rng.uniform(0.2, 1) * (crop - ndimage.gaussian_filter(crop, rng.uniform(0.6, 1.3)))
    if rng.random() < 0.3:
        crop += rng.uniform(0, 3) * rng.standard_normal(crop.shape, np.float32)
    return np.clip(crop, 0, 255)


def _through(lens: str, truth: Array, factor: int, rng: Random) -> Array:
    if lens == "point-sampled":
        return _points(_points(truth, factor).T, factor).T
    if lens not in ("sharpened", "soft"):
        return _shrunk(truth, factor, _FILTERS.get(lens, Image.BICUBIC))
    small = _shrunk(truth, factor, rng.choice([Image.BICUBIC, Image.BOX, Image.LANCZOS]))
    if lens == "soft":
        return ndimage.gaussian_filter(small, rng.uniform(0.45, 1.1))
    mask = ImageFilter.UnsharpMask(rng.uniform(0.5, 1.6), int(rng.integers(25, 120)), 0)
    return np.asarray(Image.fromarray(in_bytes(small)).filter(mask))


def _shrunk(image: Array, factor: int, how: int) -> Array:
    size = (image.shape[1] // factor, image.shape[0] // factor)
    return np.asarray(Image.fromarray(image).resize(size, int(how)))


def _points(image: Array, factor: int) -> Array:
    """The value at the centre of every `factor` rows, which for an even factor lies between two."""
    if factor % 2 == 0:
        halfway = np.array([3, -16, 77, 77, -16, 3]) / 128
        image = ndimage.correlate1d(image, halfway, 0)
    return image[factor // 2 :: factor]


def in_bytes(values: Array) -> Array:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def with_grain(picture: Array, deviation: float, width: float, rng: Random) -> Array:
    """Noise that is blurred by a Gaussian of `width`, and in most cameras grows with the light."""
    grain = ndimage.gaussian_filter(rng.standard_normal(picture.shape, np.float32), width)
    floor = 10 ** rng.uniform(-1, 1)
    variance = floor + picture / np.float32(255) * (rng.random() < 0.7)
    return in_bytes(picture + deviation / grain.std() * grain * np.sqrt(variance / variance.mean()))


def compressed(picture: Array, kind: str, quality: int) -> Array:
    Image.fromarray(picture).save(file := io.BytesIO(), kind, quality=quality, method=2)
    return np.asarray(Image.open(file).convert("L"))


def dithered(picture: Array, levels: int) -> Array:
    image = Image.fromarray(picture).convert("RGB")
    return np.asarray(image.quantize(palette=image.quantize(levels)).convert("L"))


def spoiled(picture: Array, rng: Random) -> Array:
    """Three pictures in ten are compressed, noisy or dithered."""
    chance = rng.random()
    if chance < 0.18:
        return compressed(picture, "JPEG" if chance < 0.13 else "WEBP", int(rng.integers(40, 96)))
    if chance < 0.28:
        return with_grain(picture, 16 ** rng.random(), rng.uniform(0, 0.9), rng)
    return dithered(picture, int(2 ** rng.uniform(1, 5))) if chance < 0.3 else picture
