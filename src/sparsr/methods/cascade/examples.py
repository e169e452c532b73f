"""Fresh training pairs: random crops, at random sizes, acquired as the acquisition says."""

import io
from collections.abc import Sequence

import numpy as np

from sparsr._core.errors import TooLittleData
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.physics import Acquisition, Axis, Observation, Profile, Separable, noisy

_CROP_CELLS = {2: 96, 3: 24}  # a crop's side, by dimension
_STRETCH = 1.15
_JPEG_QUALITIES = (30, 96)
_BOX_SHARE = 0.4
_PROFILE_WIDTHS = (0.65, 1.0)


class Examples:
    """An endless source. Detailed images are drawn more often, since the errors are there."""

    def __init__(
        self,
        images: Sequence[Array],
        acquisition: Acquisition,
        cell: Shape,
        parameters: CascadeParameters,
    ) -> None:
        self.acquisition, self.cell, self.parameters = acquisition, cell, parameters
        self.images = [image for image in images if min(image.shape) >= 2 * max(cell)]
        detail = np.array([_variation(image) for image in self.images])
        if not detail.any():
            raise TooLittleData("the images are too small or too flat to learn from")
        self.chances = detail / detail.sum()
        self.is_signed = any(image.min() < 0 for image in self.images)

    def draw(self, seed: int) -> tuple[Array, Observation[Separable]]:
        """A sharp crop and its observation, which states the nominal profiles."""
        rng = np.random.default_rng(seed)
        crop = self._crop(self.images[rng.choice(len(self.images), p=self.chances)], rng)
        truth, clean = Acquisition(self.acquisition.factors, self._profiles(rng)).simulate(
            crop, rng
        )
        data, noise = self._spoiled(clean.data, rng)
        return truth, Observation(data, self.acquisition.operator(data.shape), noise)

    def _crop(self, image: Array, rng: np.random.Generator) -> Array:
        """Shrinking each axis by its own factor gives edges at new angles."""
        image = image.transpose(rng.permutation(image.ndim))
        zoom = self.parameters.shrink ** rng.uniform()
        axes, window = [], []
        for length, step in zip(image.shape, self.cell, strict=True):
            factor = min(max(zoom * _STRETCH ** rng.uniform(-1, 1), 1), length / (2 * step))
            size = step * min(_CROP_CELLS[image.ndim], int(length / factor / step))
            covered = min(round(size * factor), length)
            axes.append(Axis.centred(size, covered, covered / size))
            start = rng.integers(length - covered + 1)
            window.append(slice(start, start + covered))
        return Separable(tuple(axes)).forward(image[tuple(window)])

    def _profiles(self, rng: np.random.Generator) -> tuple[Profile, ...]:
        if not self.parameters.unsure_profile:
            return self.acquisition.profiles
        width = round(rng.uniform(*_PROFILE_WIDTHS), 2)
        profile = Profile("box") if rng.random() < _BOX_SHARE else Profile("fwhm", width)
        return (profile,) * len(self.cell)

    def _spoiled(self, clean: Array, rng: np.random.Generator) -> tuple[Array, float]:
        """The input with its noise, and that noise's deviation."""
        if clean.ndim == 2 and rng.random() < self.parameters.jpeg:
            coarse = _compressed(clean, int(rng.integers(*_JPEG_QUALITIES)))
            return coarse, float(np.std(coarse - clean))
        if not self.acquisition.noise:
            return clean, 0.0
        noise = self.acquisition.noise * self.parameters.noise_spread ** rng.uniform(-1, 1)
        data = noisy(clean, noise, rng, rician=self.parameters.rician and not self.is_signed)
        return data if self.is_signed else np.maximum(data, 0), noise


def _variation(image: Array) -> float:
    return sum(np.abs(np.diff(image, axis=axis)).sum(dtype=float) for axis in range(image.ndim))


def _compressed(image: Array, quality: int) -> Array:
    from PIL import Image

    file = io.BytesIO()
    levels = np.clip(np.rint(image * 255), 0, 255).astype(np.uint8)
    Image.fromarray(levels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), np.float32) / 255
