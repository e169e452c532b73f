"""One axis of an acquisition: where its samples lie, and its matrices."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array
from sparsr.acquisition.band import Band
from sparsr.acquisition.blur import Blur, keys

_LONGEST_DENSE = 256  # beyond this, a cosine transform is quicker than a matrix of eigenvectors


@dataclass(frozen=True)
class Axis:
    """`coarse` samples over `fine` ones, `factor` times as far apart (factor >= 1).

    Coarse cell m is centred on fine position `shift + (m + 0.5) * factor - 0.5`. An axis whose
    two grids coincide is not blurred.
    """

    coarse: int
    fine: int
    factor: float
    blur: Blur
    shift: float = 0.0

    @classmethod
    def centred(cls, coarse: int, fine: int, factor: float, blur: Blur) -> "Axis":
        """Two grids with the same centre."""
        return cls(coarse, fine, factor, blur, (fine - coarse * factor) / 2)

    @property
    def is_identity(self) -> bool:
        return self.factor == 1 and self.shift == 0 and self.coarse == self.fine

    @property
    def is_symmetric(self) -> bool:
        """Whether both grids mirror about the same two points, a whole factor apart."""
        is_centred = self.origin == (self.factor - 1) / 2 and self.fine == self.coarse * self.factor
        return self.is_identity or (is_centred and self.factor % 1 == 0)

    @property
    def origin(self) -> float:
        """The fine position of the first coarse sample."""
        return self.shift + (self.factor - 1) / 2 + self.blur.offset(self.factor)


@lru_cache(maxsize=256)
def sampling(axis: Axis) -> Band:
    """A, of shape (coarse, fine): blur, then decimate."""
    centres = axis.origin + axis.factor * np.arange(axis.coarse)[:, None]
    reach = math.ceil(axis.blur.radius(axis.factor))
    columns = np.floor(centres).astype(int) + np.arange(-reach, reach + 2)
    return Band.mirrored(columns, axis.blur.weights(columns - centres, axis.factor), axis.fine)


@lru_cache(maxsize=256)
def interpolation(axis: Axis) -> Band:
    """Bicubic interpolation, of shape (fine, coarse)."""
    positions = (np.arange(axis.fine)[:, None] - axis.origin) / axis.factor
    columns = np.floor(positions).astype(int) + np.arange(-1, 3)
    return Band.mirrored(columns, keys(columns - positions), axis.coarse)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """AA' = V diag(values) V'. With no `vectors`, V' is the orthonormal cosine transform."""

    values: Array
    vectors: Array | None

    def transform(self, array: Array, axis: int, *, inverse: bool = False) -> Array:
        """Apply V', or V if `inverse`, along `axis`."""
        if self.vectors is None:
            from scipy import fft

            return (fft.idct if inverse else fft.dct)(array, axis=axis, norm="ortho")
        matrix = self.vectors if inverse else self.vectors.T
        if axis == array.ndim - 1:
            return (array.reshape(-1, len(matrix)) @ matrix.T).reshape(array.shape)
        stack = array.reshape(math.prod(array.shape[:axis]), len(matrix), -1)
        return (matrix @ stack).reshape(array.shape)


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
