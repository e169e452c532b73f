"""The cascade's 2-D models: photographs and single slices of brains, clean and noisy."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

import sparsr
from recipes.data import photographs, slices, volumes
from recipes.phantoms import with_spots
from sparsr._core.types import Array
from sparsr.model import Model

MILLION = 10**6
# In scans and in noise, matches add 0.02 dB for half as much time again, so `reach` is 0 there.
SMALL = {"stages": 6, "balanced": 6, "children": 8, "samples": 3 * MILLION, "reach": 0}

CLEAN_PHOTO = {
    2: {"stages": 6, "samples": 8 * MILLION},
    3: {"stages": 12, "children": 24, "samples": 15 * MILLION, "passes": 6},
    4: {"stages": 6, "samples": 8 * MILLION},
}
NOISY_PHOTO = SMALL | {"noise": 0.02, "noise_spread": 3.5, "jpeg": 0.5}

SLICE = SMALL | {"stages": 8, "parents": 12, "passes": 8, "shrink": 1.3, "noise_spread": 2.5}
SLICE_NOISES = {"": 0, "-noise0.01": 0.01, "-noise0.06": 0.06}


def rotated(image: Array, rng: np.random.Generator) -> Array:
    """The largest upright square within a rotated copy, with its tones bent too."""
    degrees = rng.uniform(5, 45)
    angle = math.radians(degrees)
    side = int(min(image.shape) / (math.cos(angle) + math.sin(angle)))
    turned = ndimage.rotate(image, degrees, reshape=False, order=5, mode="reflect")
    square = turned[tuple(slice((n - side) // 2, (n + side) // 2) for n in image.shape)]
    return np.clip(square, 0, 1) ** np.float32(1.5 ** rng.uniform(-1, 1))


def build(data: Path) -> Iterator[tuple[str, Callable[[], Model]]]:
    @cache
    def photos() -> list[Array]:
        rng = np.random.default_rng(0)
        upright = photographs(data / "photos" / "train")
        return upright + [rotated(image, rng) for image in upright * 2]

    @cache
    def planes() -> list[Array]:
        rng = np.random.default_rng(0)
        return slices([with_spots(v, rng) for v in volumes(data / "mri" / "train")], step=2)

    def trained(images: Callable[[], list[Array]], scale: Any, options: dict[str, Any]) -> Model:
        return sparsr.train(images(), scale, method="cascade", data_range=1, **options)

    for s, options in CLEAN_PHOTO.items():
        name = f"cascade-{s}x{s}"
        yield f"photo/{name}.npz", partial(trained, photos, s, options | {"shrink": 2.5})
        yield f"photo/{name}-noisy.npz", partial(trained, photos, s, NOISY_PHOTO)
        for tag, noise in SLICE_NOISES.items():
            yield f"brain/{name}{tag}.npz", partial(trained, planes, s, SLICE | {"noise": noise})
