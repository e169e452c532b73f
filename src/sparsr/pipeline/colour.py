"""Colour: luma is restored, and its two differences from red and blue are interpolated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.physics import Separable
from sparsr.physics.banded import smoothed
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.step import Wrapper

RED, GREEN, BLUE = np.float32(0.299), np.float32(0.587), np.float32(0.114)  # as in JPEG
WITH_CHROMA = ("RGB", "RGBA", "CMYK", "CMYKA")
_CHROMA_DETAIL = 0.012  # the noise in luma at which that in chroma equals chroma's finest detail


@dataclass(frozen=True)
class Colour(Wrapper[Scalar]):
    """The first three samples are colours. `chroma_noise` is the noise that they imply in luma."""

    chroma_noise: float = 0.0

    def apply(self, pixels: Array, block: Block) -> Array:
        scalar, operator = self.inner, block.operator(self.inner.profiles)
        planes = scalar.read(pixels, block)
        if len(planes) > 3 or scalar.levels.dtype != np.uint8 or scalar.projection_rounds:
            return scalar.write(self.enlarge(planes, operator), operator)
        # Most photographs come this way, and one pass over them is a third quicker.
        light, red, blue = (part.ravel() for part in self._luma_and_chroma(planes, operator))
        result = np.empty((*operator.fine_shape, 3), np.uint8)
        _to_bytes(light, red, blue, np.float32(scalar.levels.data_range), result.ravel())
        return result

    def enlarge(self, planes: list[Array], operator: Separable) -> list[Array]:
        light, red, blue = self._luma_and_chroma(planes, operator)
        green = light - (RED / GREEN) * red
        green -= (BLUE / GREEN) * blue
        red += light
        blue += light
        return [red, green, blue, *self.inner.enlarge(planes[3:], operator)]

    def footprint(self, grid: Block, samples: int) -> Footprint:
        return self.inner.footprint(grid, samples) | Footprint((1,) * len(grid.spans), 0)

    def _luma_and_chroma(self, planes: list[Array], operator: Separable) -> list[Array]:
        light = luma(planes)
        chroma = [self._chroma(planes[index] - light, operator) for index in (0, 2)]
        return [*self.inner.enlarge([light], operator), *chroma]

    def _chroma(self, coarse: Array, operator: Separable) -> Array:
        if self.inner.is_exact:
            return operator.interpolate_consistently(coarse)
        # Wiener's weight for the finest chroma: the share of its variance that is noise.
        share = self.chroma_noise**2 / (self.chroma_noise**2 + _CHROMA_DETAIL**2)
        return operator.interpolate(smoothed(coarse, share, range(coarse.ndim)))


def luma(planes: Sequence[Array], colour: str | None = "RGB") -> Array:
    if colour not in WITH_CHROMA:
        return planes[0]
    return RED * planes[0] + GREEN * planes[1] + BLUE * planes[2]


def noise_in_luma(colour: str | None) -> float:
    """The deviation that luma has when each colour has independent noise of deviation 1."""
    return float(np.linalg.norm([RED, GREEN, BLUE])) if colour in WITH_CHROMA else 1.0


@kernel
def _to_bytes(light: Array, red: Array, blue: Array, data_range: np.float32, out: Array) -> None:
    """Luma and chroma as interleaved 8-bit red, green and blue."""
    half, black, top = np.float32(0.5), np.float32(0), np.float32(255)
    for at in range(len(light)):
        base, r, b = light[at] * data_range + half, red[at] * data_range, blue[at] * data_range
        g = -(RED / GREEN) * r - (BLUE / GREEN) * b
        out[3 * at] = np.int32(min(max(base + r, black), top))
        out[3 * at + 1] = np.int32(min(max(base + g, black), top))
        out[3 * at + 2] = np.int32(min(max(base + b, black), top))
