"""The acquisition y = Ax in any dimension, its adjoint, and the exact data step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.acquisition.axis import Axis, interpolation, sampling, spectrum
from sparsr.acquisition.band import Band
from sparsr.acquisition.blur import Blur

# What the blur weakens a hundredfold is below rounding error, and is not amplified further.
_WEAKEST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class Acquisition:
    """A = A_1 (x) ... (x) A_n: one banded matrix for each axis, with mirrored borders.

    Every method returns a new C-contiguous float32 array.

    >>> acquisition = Acquisition.enlarging((4, 5), (3, 2), Blur("box"))
    >>> acquisition.fine_shape
    (12, 10)
    """

    axes: tuple[Axis, ...]

    @classmethod
    def enlarging(cls, coarse_shape: Shape, factors: Sequence[float], blur: Blur) -> "Acquisition":
        """The acquisition that gave `coarse_shape`, from a grid `factors` times finer."""
        pairs = zip(coarse_shape, factors, strict=True)
        return cls(tuple(Axis.centred(n, round(n * s), s, blur) for n, s in pairs))

    @classmethod
    def shrinking(cls, fine_shape: Shape, factors: Sequence[float], blur: Blur) -> "Acquisition":
        """The acquisition of `fine_shape` on a grid `factors` times coarser."""
        pairs = zip(fine_shape, factors, strict=True)
        return cls(tuple(Axis.centred(max(round(n / s), 1), n, s, blur) for n, s in pairs))

    @property
    def coarse_shape(self) -> Shape:
        return tuple(axis.coarse for axis in self.axes)

    @property
    def fine_shape(self) -> Shape:
        return tuple(axis.fine for axis in self.axes)

    def forward(self, fine: Array) -> Array:
        """Ax: blur and decimate."""
        return self._apply(sampling, fine, self._active())

    def adjoint(self, coarse: Array) -> Array:
        """A'y."""
        return self._apply(lambda axis: sampling(axis).transposed, coarse, self._active()[::-1])

    def interpolate(self, coarse: Array) -> Array:
        """Bicubic interpolation onto the fine grid, from where the coarse samples truly lie."""
        return self._apply(interpolation, coarse, self._active()[::-1])

    def solve(self, coarse: Array, damping: float = 0.0) -> Array:
        """(AA' + damping I)^-1 y, on the coarse grid."""
        spectra = {index: spectrum(self.axes[index]) for index in self._active()}
        values = [
            spectra[index].values if index in spectra else np.ones(1, np.float32)
            for index in range(len(self.axes))
        ]
        eigenvalues = reduce(np.multiply.outer, values)
        result = np.asarray(coarse, np.float32)
        for index, basis in spectra.items():
            result = basis.transform(result, index)
        floor = _WEAKEST_EIGENVALUE * eigenvalues.max()
        result = result / np.maximum(eigenvalues + np.float32(damping), floor)
        for index, basis in spectra.items():
            result = basis.transform(result, index, inverse=True)
        return np.ascontiguousarray(result)

    def data_step(self, estimate: Array, coarse: Array, damping: float = 0.0) -> Array:
        """x + A'(AA' + damping I)^-1 (y - Ax), the minimiser of |y - Az|^2 + damping |z - x|^2.

        `damping` is the variance of the noise over that of the estimate's error. At 0 the result
        is the nearest image that gives `coarse` back.
        """
        result = self.adjoint(self.solve(coarse - self.forward(estimate), damping))
        result += estimate
        return result

    def _active(self) -> list[int]:
        return [index for index, axis in enumerate(self.axes) if not axis.is_identity]

    def _apply(self, matrix: Callable[[Axis], Band], array: Array, order: list[int]) -> Array:
        """The last axis is the dearest, so callers order it to fall on the smaller array."""
        for index in order:
            array = matrix(self.axes[index]).apply(array, index)
        return array if order else np.array(array, np.float32, order="C")
