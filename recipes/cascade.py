"""The cascade's 2-D models: photographs and single slices of brains, clean and noisy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

import sparsr
from recipes import drawings
from recipes.data import photographs, slices, volumes
from recipes.phantoms import with_spots
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.storage import pack, unpack
from sparsr.methods.cascade.training import Trainer
from sparsr.model import Model
from sparsr.physics import Acquisition, Profile

MILLION = 10**6
# In scans and in noise, matches add 0.02 dB for half as much time again, so `reach` is 0 there.
SMALL = {"stages": 6, "balanced": 6, "children": 8, "samples": 3 * MILLION, "reach": 0}

CLEAN_PHOTO = {
    2: {"stages": 6, "samples": 8 * MILLION},
    3: {"stages": 8, "children": 24, "samples": 15 * MILLION, "passes": 6},
    4: {"stages": 6, "samples": 8 * MILLION},
}
TUNING = {
    2: {"extra_stages": 8, "tuning": 72 * MILLION},
    3: {"extra_stages": 5, "tuning": 48 * MILLION},
    4: {"extra_stages": 6, "tuning": 36 * MILLION},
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


def varied(photos: list[Array]) -> list[Array]:
    """With lettering and drawings, and with softened copies, as few pictures are as crisp."""
    rng = np.random.default_rng(0)
    pages = [drawings.lettering(rng) for _ in range(8)] + [drawings.drawing(rng) for _ in range(10)]
    scenes = [drawings.photographed(drawings.drawing(rng), photo, rng) for photo in photos[:90:3]]
    soft = [ndimage.gaussian_filter(photo, rng.uniform(0.6, 1.8)) for photo in photos]
    return photos + pages + scenes + soft


def tuned(model: Model, images: list[Array], changes: dict[str, Any]) -> Model:
    """The model with all its stages tuned together, on other images than it first learned from."""
    parameters = CascadeParameters(**{**model.parameters, **changes})
    acquisition = Acquisition(model.factors, Profile.per_axis(model.blur, 2), model.noise)
    trainer = Trainer(images, acquisition, parameters, np.random.default_rng(1))
    trainer.stages = unpack(model)
    with using_threads(None):
        trainer.tune()
    return replace(model, parameters=asdict(parameters), arrays=pack(trainer.stages))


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

    def clean_photo(s: int) -> Model:
        first = trained(photos, s, CLEAN_PHOTO[s] | {"shrink": 2.5})
        return tuned(first, varied(photos()), TUNING[s] | {"children": 16, "rounded": 0.5})

    for s in CLEAN_PHOTO:
        name = f"cascade-{s}x{s}"
        yield f"photo/{name}.npz", partial(clean_photo, s)
        yield f"photo/{name}-noisy.npz", partial(trained, photos, s, NOISY_PHOTO)
        for tag, noise in SLICE_NOISES.items():
            yield f"brain/{name}{tag}.npz", partial(trained, planes, s, SLICE | {"noise": noise})
