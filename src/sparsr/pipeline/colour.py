"""Colour: luma is restored, and its two differences from red and blue are interpolated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.methods.shrinkage import SHRINKAGE_FOOTPRINT, Shrinkage
from sparsr.physics import Separable
from sparsr.physics.banded import blurred, convolved, smoothed
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.step import Wrapper

RED, GREEN, BLUE = np.float32(0.299), np.float32(0.587), np.float32(0.114)  # as in JPEG
WITH_CHROMA = ("RGB", "RGBA", "CMYK", "CMYKA")
_CHROMA_DETAIL = 0.012  # the noise in luma at which that in chroma equals chroma's finest detail
_LOBES = 3  # of the Lanczos kernel that interpolates chroma where it follows luma
_SLOPE_WIDTH = 1.2  # input pixels: the Gaussian under which chroma's slope against luma is fitted
_FAINT_DETAIL = 0.8 / 255  # where luma has less, the slope fades to zero
_FOLLOWED = 0.9  # of the slope, which is measured at coarser detail than it is used for
# This takes out only the finest detail. Where chroma is softer than luma, the slope there is small.
_LOW_PASS = np.array([1, -6, 15, 44, 15, -6, 1]) / 64


@dataclass(frozen=True)
class Colour(Wrapper[Scalar]):
    """The first three samples are colours.

    Attributes:
        chroma_noise: The noise that the colours imply in luma, by which chroma is smoothed.
        shrinkage: Removes the noise from chroma in place of that, if its spectrum is known.
        follows_luma: Whether clean chroma takes up luma's new detail, where the two go together.
    """

    chroma_noise: float = 0.0
    shrinkage: Shrinkage | None = None
    follows_luma: bool = False

    def apply(self, pixels: Array, block: Block) -> Array:
        scalar, operator = self.inner, self.inner.operator(block)
        planes = scalar.read(pixels, block)
        fine = self.enlarge(planes, operator)
        if len(planes) > 3 or scalar.levels.dtype != np.uint8:
            return scalar.write(fine, operator)
        # Most photographs come this way, and one pass over them is a third quicker.
        red, green, blue = (scalar.bounded(plane, operator).ravel() for plane in fine)
        result = np.empty((*operator.fine_shape, 3), np.uint8)
        _to_bytes(red, green, blue, np.float32(scalar.levels.data_range), result.ravel())
        return result

    def enlarge(self, planes: list[Array], operator: Separable) -> list[Array]:
        light = luma(planes)
        green = np.ascontiguousarray(self.inner.enlarge([light], operator)[0], np.float32)
        chromas = [self._prepared(planes[index] - light, light, operator) for index in (0, 2)]
        if self.follows_luma:
            red, blue = _following(chromas, self.inner.equalised(light, operator), green, operator)
        else:
            red, blue = (self._interpolated(chroma, operator) for chroma in chromas)
        _to_colours(red.ravel(), green.ravel(), blue.ravel())
        return [red, green, blue, *self.inner.enlarge(planes[3:], operator)]

    def footprint(self, grid: Block, samples: int) -> Footprint:
        own = SHRINKAGE_FOOTPRINT if self.shrinkage else Footprint((1,) * len(grid.spans), 0)
        return self.inner.footprint(grid, samples) | own

    def _prepared(self, coarse: Array, light: Array, operator: Separable) -> Array:
        coarse = self.shrinkage(coarse, light) if self.shrinkage else coarse
        return self.inner.equalised(coarse, operator)

    def _interpolated(self, coarse: Array, operator: Separable) -> Array:
        if self.inner.is_exact or self.shrinkage:
            return operator.interpolate_consistently(coarse)
        # Wiener's weight for the finest chroma: the share of its variance that is noise.
        share = self.chroma_noise**2 / (self.chroma_noise**2 + _CHROMA_DETAIL**2)
        return operator.interpolate(smoothed(coarse, share, range(coarse.ndim)))


def _following(chromas: list[Array], light: Array, fine: Array, operator: Separable) -> list[Array]:
    """Each chroma, interpolated, plus its local slope against luma times luma's new detail.

    The slope is that between their finest coarse details. The input is still given back.
    """
    detail = fine - operator.interpolate_consistently(light, _LOBES)
    of_luma = _finest(light)
    variance = blurred(np.square(of_luma), _SLOPE_WIDTH, (0, 1)) + np.float32(_FAINT_DETAIL**2)
    found = []
    for chroma in chromas:
        covariance = blurred(of_luma * _finest(chroma), _SLOPE_WIDTH, (0, 1))
        own = operator.interpolate(np.float32(_FOLLOWED) * covariance / variance)
        own *= detail
        own += operator.interpolate_consistently(chroma - operator.forward(own), _LOBES)
        found.append(own)
    return found


def _finest(plane: Array) -> Array:
    return plane - convolved(plane, _LOW_PASS, (0, 1))


def luma(planes: Sequence[Array], colour: str | None = "RGB") -> Array:
    if colour not in WITH_CHROMA:
        return planes[0]
    return RED * planes[0] + GREEN * planes[1] + BLUE * planes[2]


def noise_in_luma(colour: str | None) -> float:
    """The deviation that luma has when each colour has independent noise of deviation 1."""
    return float(np.linalg.norm([RED, GREEN, BLUE])) if colour in WITH_CHROMA else 1.0


@kernel
def _to_colours(red: Array, green: Array, blue: Array) -> None:
    """In place, from luma in `green` and the two chromas."""
    for at in range(len(green)):
        light, r, b = green[at], red[at], blue[at]
        red[at], blue[at] = light + r, light + b
        green[at] = light - (RED / GREEN) * r - (BLUE / GREEN) * b


@kernel
def _to_bytes(red: Array, green: Array, blue: Array, data_range: np.float32, out: Array) -> None:
    """The colours, interleaved in 8 bits."""
    half, black, top = np.float32(0.5), np.float32(0), np.float32(255)
    for at in range(len(red)):
        out[3 * at] = np.int32(min(max(red[at] * data_range + half, black), top))
        out[3 * at + 1] = np.int32(min(max(green[at] * data_range + half, black), top))
        out[3 * at + 2] = np.int32(min(max(blue[at] * data_range + half, black), top))
