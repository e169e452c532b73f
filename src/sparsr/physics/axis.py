"""One axis of a separable operator: where its samples lie, and its matrices."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
lazy from scipy import fft

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array
from sparsr.physics.banded import Banded
from sparsr.physics.profile import Profile, keys, lanczos

ANTIALIAS = Profile("bicubic")
_LONGEST_DENSE = 256  # beyond this, a cosine transform is quicker than a matrix of eigenvectors
# The inverse of AU falls about fourfold a sample, and its series gains as much a round.
_PREFILTER_REACH, _PREFILTER_ROUNDS = 7, 12
# The inverse of AA' is a short filter if its taps beyond this reach are lost in rounding.
_INVERSE_REACH, _ROUNDING = 16, 1e-6


@dataclass(frozen=True)
class Axis:
    """`coarse` samples over `fine` ones, `factor` times as far apart (factor >= 1).

    Coarse sample m is centred on fine position `shift + (m + 0.5) * factor - 0.5`. If the samples
    are `uneven`, each has a pair: the m at which it truly lies, and how much wider its profile is.
    An axis whose two grids coincide is not blurred.
    """

    coarse: int
    fine: int
    factor: float
    profile: Profile = ANTIALIAS
    shift: float = 0.0
    uneven: tuple[tuple[float, float], ...] = ()

    @classmethod
    def centred(cls, coarse: int, fine: int, factor: float, profile: Profile = ANTIALIAS) -> Axis:
        """Two grids with the same centre."""
        return cls(coarse, fine, factor, profile, (fine - coarse * factor) / 2)

    @property
    def is_identity(self) -> bool:
        return self.factor == 1 and self.shift == 0 and self.coarse == self.fine and not self.uneven

    @property
    def is_symmetric(self) -> bool:
        """Whether both grids mirror about the same two points, a whole factor apart."""
        is_centred = self.origin == (self.factor - 1) / 2 and self.fine == self.coarse * self.factor
        is_even = not self.uneven and self.profile.values == self.profile.values[::-1]
        return self.is_identity or (is_centred and is_even and self.factor % 1 == 0)

    @property
    def is_local(self) -> bool:
        """Whether a stretch of the axis can be restored apart from the rest. A band spans all."""
        return self.is_identity or not self.profile.is_band

    @property
    def origin(self) -> float:
        """The fine position of the first coarse sample."""
        return self.shift + (self.factor - 1) / 2 + self.profile.offset(self.factor)

    def regridded(self, factor: int) -> Axis:
        """The same coarse samples, evenly over a grid that is a whole `factor` finer."""
        profile = self.profile.regridded(self.factor, factor)
        return Axis(self.coarse, self.coarse * factor, factor, profile)

    def fine_positions(self) -> Array:
        """Where each fine sample lies among the coarse ones, as a fractional index."""
        return self.indices((np.arange(self.fine) - self.origin) / self.factor)

    def indices(self, positions: Array) -> Array:
        """The fractional indices that lie at `positions`, which count in mean spacings."""
        if not self.uneven:
            return positions
        places = np.pad([place for place, _ in self.uneven], 1, "reflect", reflect_type="odd")
        return np.interp(positions, places, np.arange(-1, self.coarse + 1))


@lru_cache(maxsize=256)
def sampling(axis: Axis) -> Banded:
    """A, of shape (coarse, fine): blur, then decimate."""
    if axis.profile.is_band:
        return _cosine_series(axis.origin + axis.factor * np.arange(axis.coarse), axis.fine, axis)
    places, widths = np.arange(axis.coarse)[:, None], np.ones(1)
    if axis.uneven:
        places, widths = np.array(axis.uneven).T[..., None]
        widths = np.maximum(widths, 1 / axis.profile.radius(axis.factor))
    centres = axis.origin + axis.factor * places
    reach = math.ceil(axis.profile.radius(axis.factor) * widths.max())
    columns = np.floor(centres).astype(int) + np.arange(-reach, reach + 2)
    weights = axis.profile.weights((columns - centres) / widths, axis.factor)
    return Banded.mirrored(columns, weights, axis.fine)


@lru_cache(maxsize=256)
def interpolation(axis: Axis, lobes: int = 0) -> Banded:
    """U, of shape (fine, coarse): bicubic, Lanczos's with so many `lobes`, or a band's own."""
    if axis.profile.is_band:
        return _cosine_series(axis.fine_positions(), axis.coarse, axis)
    if not lobes:
        return _bicubic(axis.fine_positions(), axis.coarse)
    positions = axis.fine_positions()[:, None]
    columns = np.floor(positions).astype(int) + np.arange(1 - lobes, lobes + 1)
    weights = lanczos(columns - positions, lobes)
    return Banded.mirrored(columns, weights / weights.sum(axis=1, keepdims=True), axis.coarse)


def _bicubic(positions: Array, length: int) -> Banded:
    columns = np.floor(positions[:, None]).astype(int) + np.arange(-1, 3)
    return Banded.mirrored(columns, keys(columns - positions[:, None]), length)


def _cosine_series(positions: Array, length: int, axis: Axis) -> Banded:
    """The values at `positions` of a line of `length` samples, cut down to the axis's band."""
    count = min(max(round(axis.profile.width * axis.coarse), 1), length)
    waves = np.cos(np.outer(positions + 0.5, np.arange(count)) * np.pi / length)
    basis = cosine_basis(length)[:, :count]
    matrix = waves * np.sqrt(np.where(np.arange(count), 2, 1) / length) @ basis.T
    return Banded(np.zeros(len(positions), int), matrix.astype(np.float32), length)


@lru_cache(maxsize=256)
def resampling(axis: Axis, factor: int) -> Banded:
    """From the fine grid of `axis.regridded(factor)` to the axis's own."""
    length, ratio = axis.coarse * factor, axis.factor / factor
    if ratio < 1 and not axis.uneven:
        return sampling(Axis(axis.fine, length, 1 / ratio, shift=-axis.shift / ratio))
    positions = replace(axis, profile=ANTIALIAS).fine_positions()
    return _bicubic((positions + 0.5) * factor - 0.5, length)


@lru_cache(maxsize=64)
def prefilter(axis: Axis, lobes: int = 0) -> Banded:
    """(AU)^-1. It decays fast, so a few combs of far-apart impulses find all its columns."""
    period = 2 * _PREFILTER_REACH + 2
    rows = np.arange(axis.coarse)[:, None]
    combs = (rows % period == np.arange(period)).astype(np.float32)
    inverse = combs.copy()
    for _ in range(0 if axis.profile.is_band else _PREFILTER_ROUNDS):
        inverse += combs - sampling(axis).apply(interpolation(axis, lobes).apply(inverse, 0), 0)
    columns = rows + np.arange(-_PREFILTER_REACH, _PREFILTER_REACH + 1)
    weights = inverse[rows, columns % period] * ((columns >= 0) & (columns < axis.coarse))
    weights /= weights.sum(axis=1, keepdims=True)
    return Banded.mirrored(columns, weights, axis.coarse)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """AA' = V diag(values) V'. With no `vectors`, V' is the orthonormal cosine transform."""

    values: Array
    vectors: Array | None

    def transform(self, array: Array, axis: int, *, inverse: bool = False) -> Array:
        """Apply V', or V if `inverse`, along `axis`."""
        if self.vectors is None:
            return (fft.idct if inverse else fft.dct)(array, axis=axis, norm="ortho")
        matrix = self.vectors if inverse else self.vectors.T
        if axis == array.ndim - 1:
            return (array.reshape(-1, len(matrix)) @ matrix.T).reshape(array.shape)
        stack = array.reshape(math.prod(array.shape[:axis]), len(matrix), -1)
        return (matrix @ stack).reshape(array.shape)


@lru_cache(maxsize=32)
def inverse_taps(axis: Axis) -> Array | None:
    """(AA')^-1 as a short filter, where that is quicker than the cosine transform.

    It is one if the axis is symmetric, and the profile narrow enough for it to die away.
    """
    if not (axis.is_symmetric and axis.is_local) or axis.coarse <= _LONGEST_DENSE:
        return None
    length = 4 * _INVERSE_REACH + 1
    matrix = sampling(replace(axis, coarse=length, fine=round(length * axis.factor))).dense()
    taps = np.linalg.pinv(matrix @ matrix.T, hermitian=True)[length // 2]
    kept = np.abs(np.arange(length) - length // 2) <= _INVERSE_REACH
    return taps[kept] if np.abs(taps[~kept]).sum() < _ROUNDING * taps.sum() else None


@lru_cache(maxsize=32)
def spectrum(axis: Axis) -> Spectrum:
    """Diagonalise AA'. Cosines do so if the axis is symmetric."""
    band = sampling(axis)
    if not axis.is_symmetric:
        matrix = band.dense()
        values, vectors = np.linalg.eigh(matrix @ matrix.T)
        return Spectrum(values.astype(np.float32), vectors.astype(np.float32))
    length = axis.coarse
    cosines = cosine_basis(length).astype(np.float32) if length <= _LONGEST_DENSE else None
    basis = Spectrum(np.ones(length, np.float32), cosines)
    probe = basis.transform(basis.values, 0, inverse=True)  # every eigenvector at once
    return Spectrum(basis.transform(band.apply(band.transposed.apply(probe, 0), 0), 0), cosines)
