"""Fresh training pairs: random crops, at random sizes, and simulated observations of them."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from PIL import Image

from sparsr._core.errors import TooLittleData
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.physics import Acquisition, Axis, Observation, Profile, Separable, noisy

_CROP_CELLS = {2: 96, 3: 24}  # a crop's side, by dimension: several times a cascade's reach
_STRETCH = 1.15  # each axis is shrunk by up to this much more, or less, than the others
_JPEG_QUALITIES = (30, 96)
_BOX_SHARE, _GAUSSIAN_WIDTHS = 0.4, (0.65, 1.0)  # of the profiles that no header describes
_UNKNOWN_SHARE = 0.25  # of scans, whose header does not give the thickness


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
        """A sharp crop and its observation."""
        rng = np.random.default_rng(seed)
        crop = self._crop(self.images[rng.choice(len(self.images), p=self.chances)], rng)
        true, stated = self._profiles(rng)
        truth, clean = replace(true, noise=0).simulate(crop, rng)
        data, noise = self._spoiled(clean.data, rng)
        return truth, Observation(data, stated.operator(data.shape), noise)

    def _crop(self, image: Array, rng: np.random.Generator) -> Array:
        """Shrinking each axis by its own factor gives edges at new angles."""
        image = image.transpose(rng.permutation(image.ndim))
        zoom = self.parameters.shrink ** (rng.uniform() ** self.parameters.skew)
        axes, window = [], []
        for length, step in zip(image.shape, self.cell, strict=True):
            factor = min(max(zoom * _STRETCH ** rng.uniform(-1, 1), 1), length / (2 * step))
            size = step * min(_CROP_CELLS[image.ndim], int(length / factor / step))
            covered = min(round(size * factor), length)
            axes.append(Axis.centred(size, covered, covered / size))
            start = rng.integers(length - covered + 1)
            window.append(slice(start, start + covered))
        return Separable(tuple(axes)).forward(image[tuple(window)])

    def _profiles(self, rng: np.random.Generator) -> tuple[Acquisition, Acquisition]:
        """How the example is acquired, and how a method is told that it was."""

        def through(profile: Profile) -> Acquisition:
            return replace(self.acquisition, profiles=(profile,) * len(self.cell))

        spread, is_unsure = self.parameters.thickness_spread, self.parameters.unsure_profile
        if spread > 1 and not (is_unsure and rng.random() < _UNKNOWN_SHARE):
            nominal = self.acquisition.profiles[int(np.argmax(self.acquisition.factors))]
            width = round(nominal.width * spread ** rng.uniform(-1, 1), 2)
            return (through(replace(nominal, width=width)),) * 2
        if not is_unsure:
            return self.acquisition, self.acquisition
        width = round(rng.uniform(*_GAUSSIAN_WIDTHS), 2)
        profile = Profile("box") if rng.random() < _BOX_SHARE else Profile("fwhm", width)
        return through(profile), self.acquisition

    def _spoiled(self, clean: Array, rng: np.random.Generator) -> tuple[Array, float]:
        """The input with its noise, and that noise's deviation."""
        if clean.ndim == 2 and rng.random() < self.parameters.jpeg:
            coarse = _compressed(clean, int(rng.integers(*_JPEG_QUALITIES)))
            return coarse, float(np.std(coarse - clean))
        if not self.acquisition.noise:
            is_rounded = rng.random() < self.parameters.rounded
            return np.rint(clean * 255) / 255 if is_rounded else clean, 0.0
        noise = self.acquisition.noise * self.parameters.noise_spread ** rng.uniform(-1, 1)
        data = noisy(clean, noise, rng, rician=self.parameters.rician and not self.is_signed)
        return data if self.is_signed else np.maximum(data, 0), noise


def _variation(image: Array) -> float:
    return sum(np.abs(np.diff(image, axis=axis)).sum(dtype=float) for axis in range(image.ndim))


def _compressed(image: Array, quality: int) -> Array:
    file = io.BytesIO()
    levels = np.clip(np.rint(image * 255), 0, 255).astype(np.uint8)
    Image.fromarray(levels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), np.float32) / 255
