"""Blurring and decimating along each axis: the operator whose data consistency is exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.physics.axis import (
    Axis,
    interpolation,
    inverse_taps,
    prefilter,
    resampling,
    sampling,
    spectrum,
)
from sparsr.physics.banded import Banded, convolved
from sparsr.physics.operators import Operator
from sparsr.physics.profile import Profile

# What the profile weakens a hundredfold is below rounding error, and is not amplified further.
_WEAKEST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class Separable(Operator):
    """A = A_1 (x) ... (x) A_n: one banded matrix for each axis, with mirrored borders.

    Every method returns a new C-contiguous float32 array.

    >>> Separable.enlarging((4, 5), (3, 2), [Profile("box")] * 2).fine_shape
    (12, 10)
    """

    axes: tuple[Axis, ...]

    @classmethod
    def enlarging(
        cls, coarse_shape: Shape, factors: Sequence[float], profiles: Sequence[Profile]
    ) -> Separable:
        """The operator that gave `coarse_shape`, from a grid `factors` times finer."""
        sides = zip(coarse_shape, factors, profiles, strict=True)
        return cls(tuple(Axis.centred(n, round(n * s), s, own) for n, s, own in sides))

    @classmethod
    def shrinking(
        cls, fine_shape: Shape, factors: Sequence[float], profiles: Sequence[Profile]
    ) -> Separable:
        """The operator that samples `fine_shape` on a grid `factors` times coarser."""
        sides = zip(fine_shape, factors, profiles, strict=True)
        return cls(tuple(Axis.centred(max(round(n / s), 1), n, s, own) for n, s, own in sides))

    @property
    def coarse_shape(self) -> Shape:
        return tuple(axis.coarse for axis in self.axes)

    @property
    def fine_shape(self) -> Shape:
        return tuple(axis.fine for axis in self.axes)

    @property
    def factors(self) -> tuple[float, ...]:
        return tuple(axis.factor for axis in self.axes)

    @property
    def profiles(self) -> tuple[Profile, ...]:
        return tuple(axis.profile for axis in self.axes)

    def along(self, indices: Sequence[int]) -> Separable:
        """The operator on some of the axes, in that order."""
        return Separable(tuple(self.axes[index] for index in indices))

    def regridded(self, factors: Shape) -> Separable:
        """The same measurement, of an image on a grid that is whole `factors` finer."""
        return Separable(tuple(map(Axis.regridded, self.axes, factors, strict=True)))

    def forward(self, fine: Array) -> Array:
        return self._apply(sampling, fine, self._active())

    def adjoint(self, coarse: Array) -> Array:
        return self._apply(lambda axis: sampling(axis).transposed, coarse, self._active()[::-1])

    def interpolate(self, coarse: Array) -> Array:
        """Uy: interpolation onto the fine grid, from where the coarse samples truly lie."""
        return self._apply(interpolation, coarse, self._active()[::-1])

    def interpolate_consistently(self, coarse: Array, lobes: int = 0) -> Array:
        """U (AU)^-1 y: the interpolation that gives `coarse` back when it is measured again.

        U is bicubic, or Lanczos's kernel with so many `lobes`.
        """
        coarse = self._apply(lambda axis: prefilter(axis, lobes), coarse, self._active())
        return self._apply(lambda axis: interpolation(axis, lobes), coarse, self._active()[::-1])

    def resample(self, fine: Array, factors: Shape) -> Array:
        """From the fine grid of `regridded(factors)` to this operator's own."""
        for index, (axis, factor) in enumerate(zip(self.axes, factors, strict=True)):
            if axis != axis.regridded(factor):
                fine = resampling(axis, factor).apply(fine, index)
        return fine

    def solve(self, coarse: Array, damping: float = 0.0) -> Array:
        """Exactly, since AA' is inverted or diagonalised once for each axis."""
        found = ((index, inverse_taps(self.axes[index])) for index in self._active())
        filters = {index: taps for index, taps in found if taps is not None}
        if damping or not filters or len(filters) < len(self._active()):
            return self._solve_by_spectra(coarse, damping)
        for index, taps in filters.items():
            coarse = convolved(coarse, taps, [index])
        return coarse

    def _solve_by_spectra(self, coarse: Array, damping: float) -> Array:
        spectra = {index: spectrum(self.axes[index]) for index in self._active()}
        values = [
            spectra[index].values if index in spectra else np.ones(1, np.float32)
            for index in range(len(self.axes))
        ]
        eigenvalues = reduce(np.multiply.outer, values)
        result: Array = np.asarray(coarse, np.float32)
        for index, basis in spectra.items():
            result = basis.transform(result, index)
        floor = _WEAKEST_EIGENVALUE * eigenvalues.max()
        result = result / np.maximum(eigenvalues + np.float32(damping), floor)
        for index, basis in spectra.items():
            result = basis.transform(result, index, inverse=True)
        return np.ascontiguousarray(result)

    def _active(self) -> list[int]:
        return [index for index, axis in enumerate(self.axes) if not axis.is_identity]

    def _apply(self, matrix: Callable[[Axis], Banded], array: Array, order: list[int]) -> Array:
        """The last axis is the slowest to work along, so `order` gives it the smaller array."""
        for index in order:
            array = matrix(self.axes[index]).apply(array, index)
        return array if order else np.array(array, np.float32, order="C")
