"""Where the patches lie, and the linear features that are read from them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import Patches
from sparsr.methods.base import Reconstructor
from sparsr.methods.coupled.parameters import MOST_PATCH, RompParameters
from sparsr.methods.interpolation import Adaptive, Bicubic

_CELLS = 3  # coarse samples across a patch, as in Zeyde et al.
_LEAST_SIDE = 7  # smaller patches hold too little of an edge to code
_WIDEST_RIM = 6  # bounds the size of a context at large factors


@dataclass(frozen=True)
class Geometry:
    """Patches of `size` every `stride` samples of the interpolation `start`, each with a `rim`."""

    factors: Shape
    size: Shape
    stride: Shape
    rim: Shape
    features: str
    start: Reconstructor

    @classmethod
    def of(cls, factors: Shape, parameters: RompParameters) -> Geometry:
        is_wide = parameters.features == "wide-gradients"
        sides = (min(max(_CELLS * factor, _LEAST_SIDE), MOST_PATCH) for factor in factors)
        size = tuple(parameters.patch or side for side in sides)
        steps = (factor if is_wide else math.ceil(factor / _CELLS) for factor in factors)
        stride = tuple(parameters.stride or min(pair) for pair in zip(steps, size, strict=True))
        if any(step > side for step, side in zip(stride, size, strict=True)):
            raise SparsrError(f"a stride of {parameters.stride} leaves gaps between the patches")
        cell = tuple(min(factor, _WIDEST_RIM) for factor in factors)
        rims = {"patch": (0, 0), "gradients": (2, 2), "wide-gradients": cell}
        start = Adaptive() if parameters.start == "adaptive" else Bicubic()
        return cls(factors, size, stride, rims[parameters.features], parameters.features, start)

    @property
    def context(self) -> Shape:
        """The shape of a patch with its rim."""
        return tuple(side + 2 * rim for side, rim in zip(self.size, self.rim, strict=True))

    @property
    def margin(self) -> Shape:
        """The padding of an image that centres the first patch on the first cell."""
        axes = zip(self.size, self.factors, self.rim, strict=True)
        return tuple(rim + max(math.ceil((side - factor) / 2), 0) for side, factor, rim in axes)

    def sparser(self) -> Geometry:
        """A subset of the patches, about one to a cell."""
        axes = zip(self.size, self.factors, self.stride, strict=True)
        stride = (step * max(min(max(f, 2), side // 2) // step, 1) for side, f, step in axes)
        return replace(self, stride=tuple(stride))

    def patches(self, padded: Array) -> Patches:
        return Patches.grid(padded.shape, self.context, self.stride)

    def padded(self, fine: Array) -> Array:
        return np.pad(fine, [(margin, margin) for margin in self.margin], "symmetric")

    def cropped(self, padded: Array) -> Array:
        pairs = zip(self.margin, padded.shape, strict=True)
        return padded[tuple(slice(margin, length - margin) for margin, length in pairs)]

    def with_rim(self, rows: Array) -> Array:
        """Flat patches (..., size) as flat contexts, with zeros in the rim."""
        stack = rows.reshape(-1, *self.size)
        wide = np.pad(stack, [(0, 0), *((rim, rim) for rim in self.rim)])
        return wide.reshape(*rows.shape[:-1], -1)

    def filters(self) -> Array:
        """The matrix that takes a flat context to its features. It takes constants to zero."""
        if self.features == "patch":
            return np.eye(math.prod(self.size)) - 1 / math.prod(self.size)
        rows, columns = map(self._differences, self.size, self.rim, strict=True)
        parts = [np.kron(difference, columns[0]) for difference in rows[1:]]
        parts += [np.kron(rows[0], difference) for difference in columns[1:]]
        return np.hstack(parts)

    def _differences(self, side: int, rim: int) -> list[Array]:
        """Along one axis: the patch's own samples, and their first and second differences."""
        step = max(rim // 2, 1)

        def moved(by: int) -> Array:
            return np.eye(side + 2 * rim, side, -rim - by)

        second = moved(rim) + moved(-rim) - 2 * moved(0)
        if self.features == "gradients":
            return [moved(0), moved(step) - moved(-step), second]
        return [moved(0), moved(step) - moved(step - rim), second / 2]
