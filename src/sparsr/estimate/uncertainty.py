"""How far a restored volume is likely to be from the truth, voxel by voxel.

The error is large where the volume bends across the slices, where the slices hold detail too fine
to follow from one to the next, and where they are noisy. With f_j the local sizes of such things,

    variance = (prod_j f_j ^ w_j)^2 + (a noise)^2 + (b noise dark)^2,

where `dark` is 1 in a magnitude image's noise floor and 0 well above it. The exponents w_j, log a
and log b are linear in the conditions under which a plane was restored. Slices lie along the last
axis here, and the data range is 1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.physics import Axis, Profile
from sparsr.physics.axis import interpolation, sampling
from sparsr.physics.banded import Banded, blurred, convolved, gaussian_weights, smoothed

NINETY_PERCENT = 1.645  # deviations to either side, for a normal distribution
_IN_PLANE = (0, 1)
_FAINTEST = np.float32(3e-4)  # keeps the logarithm of a flat region finite
_AGREEING = np.float32(2e-3)  # a smaller residual is chance, and differs from tile to tile
_USUAL = np.float32(0.02)  # a size of about this much has the logarithm 0
_NEAR, _WIDE = 0.3, 0.8  # slice spacings: the deviations of the windows that sizes are taken in
_SMOOTH_WINDOW = 2.4  # pixels
_CORRELATIONS = (4.0, 0.25)  # slice spacings: how far anatomy, and fine texture, stay alike


@dataclass(frozen=True)
class Circumstances:
    """What the error depends on, besides the pixels.

    Attributes:
        anisotropy: The slices' spacing over the pixels'.
        noise: Its deviation in the slices.
        denoise: The share of it that was to be removed.
        is_magnitude: Whether the noise is Rician, and so lifts what is dark.
        zoom: The factor by which the slices were enlarged in plane as well.
    """

    anisotropy: float
    noise: float
    denoise: float
    is_magnitude: bool
    zoom: float = 1.0

    @property
    def reach(self) -> int:
        """The pixels to either side that a voxel's error is judged by."""
        return math.ceil(3 * self._window(_WIDE)) + self.step

    @property
    def step(self) -> int:
        """Sizes are taken at every so many pixels. In wide windows they vary too slowly to show."""
        return 2 if self._window(_NEAR) >= _SMOOTH_WINDOW else 1

    def deviations(self, slices: Array, restored: Array, axis: Axis, weights: Array) -> Array:
        """For `restored`, which `axis` measures as `slices`. `weights` is (conditions, terms)."""
        *exponents, scale, noise, floor = (self.conditions(axis) @ weights).T.astype(np.float32)
        total = 2 * scale
        for exponent, size in zip(exponents, self._log_sizes(slices, restored, axis), strict=True):
            size *= 2 * exponent
            total = np.add(size, total, out=size)
        variance = self._at_every_pixel(total, restored.shape)
        np.exp(variance, out=variance)
        variance += np.square(np.exp(noise) * np.float32(self.noise))
        for row, own in zip(variance, restored, strict=True):  # so that it stays in the cache
            row += np.square(np.exp(floor) * self.noise_floor(own))
        return np.sqrt(variance, out=variance)

    def conditions(self, axis: Axis) -> Array:
        """(planes, conditions). The first is 1, and the others are about 0 in a usual scan."""
        unseen = [np.log(_unseen(axis, length) + 0.01) for length in _CORRELATIONS]
        columns = (
            *(1, unseen[0] + 3, unseen[1] + 1),
            *(math.log(min(own, 16) / 4) for own in (self.anisotropy, axis.factor)),
            *(axis.profile.is_band, 4 * (axis.profile.response(axis.factor) - 0.8)),
            *(self.denoise - 0.5 if self.noise else 0, math.log(min(self.zoom, 2))),
            math.log((min(self.noise, 0.08) + 0.005) / 0.02),
        )
        return np.column_stack(np.broadcast_arrays(*columns))

    def log_sizes(self, slices: Array, restored: Array, axis: Axis) -> Iterator[Array]:
        """Each log f_j, as a new array like `restored`."""
        for size in self._log_sizes(slices, restored, axis):
            yield self._at_every_pixel(size, restored.shape)

    def _log_sizes(self, slices: Array, restored: Array, axis: Axis) -> Iterator[Array]:
        """The same at every `step`th pixel. Lengths count in slice spacings."""
        near, wide, factor = self._window(_NEAR), self._window(_WIDE), axis.factor
        for change in (_SLOPE * factor, _BEND * factor**2):
            yield self._log_size(convolved(restored, change, [2]), near, factor / 3)
        yield self._log_size(_steepness(restored, self.anisotropy), near / 2, factor / 6)
        bend = convolved(slices, _BEND, [2])
        finest = slices - smoothed(slices, 1, _IN_PLANE)
        details = (
            (finest, near / 1.5),
            (finest, wide),
            (slices - blurred(slices, 1.5 * near, _IN_PLANE), near),
            (convolved(slices, _SLOPE, [2]), wide),
            (bend, wide),
            (bend - smoothed(bend, 1, _IN_PLANE), wide),
            (np.abs(slices - sampling(axis).apply(restored, 2)) + _AGREEING, near),
        )
        between = interpolation(replace(axis, profile=Profile()))
        for detail, window in details:
            yield between.apply(self._log_size(detail, window), 2)

    def _log_size(self, detail: Array, in_plane: float, across: float = 0) -> Array:
        """The log of its mean magnitude, in a Gaussian window with these deviations in samples.

        `detail` is left as its magnitude.
        """
        size = np.abs(detail, out=detail)
        for along in _IN_PLANE:
            size = _gaussian_means(size.shape[along], in_plane, self.step).apply(size, along)
        size = blurred(size, across, [2]) if across else size
        size += _FAINTEST
        size /= _USUAL
        return np.log(size, out=size)

    def _at_every_pixel(self, values: Array, shape: Shape) -> Array:
        for along in _IN_PLANE if self.step > 1 else ():
            values = _filling_in(shape[along], self.step).apply(values, along)
        return values

    def noise_floor(self, restored: Array) -> Array:
        """The noise, times `dark`."""
        noise = np.float32(self.noise)
        if not (self.is_magnitude and noise):
            return np.zeros_like(restored)
        return noise / (1 + np.square(np.square(np.minimum(restored / (2 * noise), 100))))

    def _window(self, spacings: float) -> float:
        """In pixels. Those of nearly cubic voxels would be too few to average over."""
        return spacings * min(max(self.anisotropy, 3), 16)


_SLOPE, _BEND = np.array([-0.5, 0, 0.5]), np.array([1.0, -2, 1])


def _steepness(volume: Array, scale: float) -> Array:
    """The length of the gradient in plane, times `scale`."""
    down, along = (convolved(volume, _SLOPE * scale, [axis]) for axis in _IN_PLANE)
    down *= down
    down += np.square(along, out=along)
    return np.sqrt(down, out=down)


@lru_cache(maxsize=32)
def _gaussian_means(length: int, deviation: float, step: int) -> Banded:
    """About every `step`th sample, up to the first that is at or past the end."""
    weights = gaussian_weights(deviation)
    offsets = np.arange(len(weights)) - len(weights) // 2
    centres = np.arange(0, length + step - 1, step)[:, None]
    return Banded.mirrored(centres + offsets, weights, length)


@lru_cache(maxsize=32)
def _filling_in(length: int, step: int) -> Banded:
    """Linear interpolation, from those samples to all."""
    below, share = np.divmod(np.arange(length)[:, None] / step, 1)
    count = len(range(0, length + step - 1, step))
    return Banded.mirrored(below.astype(int) + np.arange(2), np.hstack([1 - share, share]), count)


@lru_cache(maxsize=32)
def _unseen(axis: Axis, length: float) -> Array:
    """For each plane, the share of its variance that the slices leave open.

    That is the diagonal of K - KA'(AKA')^-1 AK, for a signal whose correlation K falls
    exponentially over `length` spacings. It is what knows of gaps, bands and the stack's ends.
    """
    measuring, places = sampling(axis).dense(), np.arange(axis.fine)
    cross = measuring @ np.exp(-np.abs(places[:, None] - places) / (length * axis.factor))
    explained = np.linalg.solve(cross @ measuring.T + 1e-3 * np.eye(axis.coarse), cross)
    return np.maximum(1 - (explained * cross).sum(axis=0), 0)
