"""What the estimates share: 8x8 patches, the bands of their spectra, and the form of an answer."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array, Shape

SIDE = 8
ROW, COLUMN = np.divmod(np.arange(SIDE**2), SIDE)
RING = ROW + COLUMN
LOW, MIDDLE, UPPER, HIGH = (
    np.isin(RING, rings) for rings in (range(1, 6), range(6, 9), range(9, 11), range(11, 15))
)
FEWEST_PATCHES = 24
FAINTEST = 1.75 / 255  # with less noise than this, the models for clean input restore better


@dataclass(frozen=True)
class Noise:
    """A standard deviation, and how it was found, in words.

    `band` is the share of the frequencies along each axis that it fills, which zero-filling lowers.
    Noise that is not white has a `spectrum`: its power at each of a patch's 64 frequencies, over
    its variance. `by_light` has pairs of a brightness and the variance there, over the mean one.
    `chance` is how likely it is to be noise at all, and not a texture.
    """

    deviation: float
    reason: str
    band: float = 1.0
    spectrum: tuple[float, ...] = ()
    by_light: tuple[tuple[float, float], ...] = ()
    chance: float = 1.0


NONE_FOUND = Noise(0.0, "none found")


@cache
def cosines() -> Array:
    """The orthonormal 2-D cosine transform, for patches as rows."""
    return np.kron(cosine_basis(SIDE), cosine_basis(SIDE)).astype(np.float32)


def spread_patches(planes: Array, most: int, stride: int = 2) -> Array:
    """Up to `most` finite patches as rows, spread evenly over a grid of that stride."""
    return spread_windows(planes, (SIDE, SIDE), most, (stride, stride))


def spread_windows(planes: Array, shape: Shape, most: int, strides: Shape) -> Array:
    """The same, for windows of any shape."""
    if any(length < side for length, side in zip(planes.shape[1:], shape, strict=True)):
        return np.empty((0, math.prod(shape)), np.float32)
    windows = sliding_window_view(planes, shape, axis=(1, 2))[:, :: strides[0], :: strides[1]]
    count = math.prod(windows.shape[:3])
    picks = np.arange(min(count, most))
    if count > most:  # golden-ratio steps never fall into step with the rows
        picks = np.sort(picks * (math.sqrt(5) - 1) / 2 % 1 * count).astype(np.intp)
    found = windows[np.unravel_index(picks, windows.shape[:3])].reshape(len(picks), -1)
    is_finite = np.isfinite(found)
    return found if is_finite.all() else found[is_finite.all(axis=1)]


def transposed_mean(spectra: Array) -> Array:
    """(..., 36): the mean of each spectrum and its transpose, with each frequency once."""
    return (spectra + spectra[..., COLUMN * SIDE + ROW])[..., ROW <= COLUMN] / 2


def flattest_in(power: Array, band: Array, share: float = 0.1) -> Array:
    """The indices of the patches with the least power in a band."""
    count = max(int(share * len(power)), FEWEST_PATCHES)
    return np.argpartition(power @ band.astype(np.float32), count - 1)[:count]
