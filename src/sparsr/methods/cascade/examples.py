"""Fresh training pairs: random crops, at random sizes, acquired as the setting says."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import TooLittleData
from sparsr._core.types import Array, Shape
from sparsr.acquisition import Acquisition, Axis, Blur
from sparsr.methods.base import Setting
from sparsr.methods.cascade.parameters import CascadeParameters

_CROP_CELLS = {2: 96, 3: 24}  # a crop's side, by dimension
_STRETCH = 1.15
_JPEG_QUALITIES = (30, 96)
_BOX_SHARE = 0.4
_PROFILE_WIDTHS = (0.65, 1.0)


@dataclass(frozen=True)
class Example:
    """A sharp crop, its acquisition, and what a restorer is told about that."""

    truth: Array
    coarse: Array
    setting: Setting


class Examples:
    """An endless source. Detailed images are drawn more often, since the errors are there."""

    def __init__(
        self, images: Sequence[Array], setting: Setting, cell: Shape, parameters: CascadeParameters
    ) -> None:
        self.setting, self.cell, self.parameters = setting, cell, parameters
        self.images = [image for image in images if min(image.shape) >= 2 * max(cell)]
        detail = np.array([_variation(image) for image in self.images])
        if not detail.any():
            raise TooLittleData("the images are too small or too flat to learn from")
        self.chances = detail / detail.sum()
        self.is_signed = any(image.min() < 0 for image in self.images)

    def draw(self, seed: int) -> Example:
        rng = np.random.default_rng(seed)
        crop = self._crop(self.images[rng.choice(len(self.images), p=self.chances)], rng)
        truth, clean = Setting(self.setting.factors, self._blur(rng)).simulate(crop, rng)
        coarse, noise = self._spoiled(clean, rng)
        return Example(truth, coarse, replace(self.setting, noise=noise))

    def _crop(self, image: Array, rng: np.random.Generator) -> Array:
        """Shrinking each axis by its own factor gives edges at new angles."""
        image = image.transpose(rng.permutation(image.ndim))
        zoom = self.parameters.shrink ** rng.uniform()
        axes, window = [], []
        for length, step in zip(image.shape, self.cell, strict=True):
            factor = min(max(zoom * _STRETCH ** rng.uniform(-1, 1), 1), length / (2 * step))
            size = step * min(_CROP_CELLS[image.ndim], int(length / factor / step))
            covered = min(round(size * factor), length)
            axes.append(Axis.centred(size, covered, covered / size, Blur("bicubic")))
            start = rng.integers(length - covered + 1)
            window.append(slice(start, start + covered))
        return Acquisition(tuple(axes)).forward(image[tuple(window)])

    def _blur(self, rng: np.random.Generator) -> Blur:
        if not self.parameters.unsure_profile:
            return self.setting.blur
        width = round(rng.uniform(*_PROFILE_WIDTHS), 2)
        return Blur("box") if rng.random() < _BOX_SHARE else Blur("fwhm", width)

    def _spoiled(self, clean: Array, rng: np.random.Generator) -> tuple[Array, float]:
        """The input with its noise, and that noise's deviation."""
        if clean.ndim == 2 and rng.random() < self.parameters.jpeg:
            coarse = _compressed(clean, int(rng.integers(*_JPEG_QUALITIES)))
            return coarse, float(np.std(coarse - clean))
        if not self.setting.noise:
            return clean, 0.0
        noise = self.setting.noise * self.parameters.noise_spread ** rng.uniform(-1, 1)
        real, imaginary = np.float32(noise) * rng.standard_normal((2, *clean.shape), np.float32)
        if self.is_signed:
            return clean + real, noise
        if self.parameters.rician:
            return np.hypot(clean + real, imaginary), noise
        return np.maximum(clean + real, 0), noise


def _variation(image: Array) -> float:
    return sum(np.abs(np.diff(image, axis=axis)).sum(dtype=float) for axis in range(image.ndim))


def _compressed(image: Array, quality: int) -> Array:
    from PIL import Image

    file = io.BytesIO()
    levels = np.clip(np.rint(image * 255), 0, 255).astype(np.uint8)
    Image.fromarray(levels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), np.float32) / 255
