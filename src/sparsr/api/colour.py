"""Colour as luma and two differences from it, and transparency."""

from collections.abc import Sequence

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array
from sparsr.acquisition import Acquisition
from sparsr.api.intensity import filled, type_range

RED, GREEN, BLUE = np.float32(0.299), np.float32(0.587), np.float32(0.114)  # as in JPEG
WITH_CHROMA = ("RGB", "RGBA", "CMYK", "CMYKA")
WITH_ALPHA = ("LA", "RGBA", "CMYKA")
_FAINT = 0.03  # below this opacity, a stored colour means little
_PREMULTIPLYING_ROUNDS = 3


def luma(planes: Sequence[Array], colour: str | None) -> Array:
    if colour not in WITH_CHROMA:
        return planes[0]
    return RED * planes[0] + GREEN * planes[1] + BLUE * planes[2]


def noise_in_luma(colour: str | None) -> float:
    """The deviation that luma has when each colour has independent noise of deviation 1."""
    return float(np.linalg.norm([RED, GREEN, BLUE])) if colour in WITH_CHROMA else 1.0


def recombined(light: Array, red: Array, blue: Array) -> list[Array]:
    """Red, green and blue from luma, red less luma and blue less luma, which are overwritten."""
    green = light - (RED / GREEN) * red
    green -= (BLUE / GREEN) * blue
    red += light
    blue += light
    return [red, green, blue]


def recombined_bytes(light: Array, red: Array, blue: Array, white: float) -> Array:
    """`recombined`, scaled, clipped, rounded and interleaved in one pass: (..., 3) uint8."""
    out = np.empty((*light.shape, 3), np.uint8)
    _recombine(light.ravel(), red.ravel(), blue.ravel(), np.float32(white), out.ravel())
    return out


@kernel
def _recombine(light: Array, red: Array, blue: Array, white: np.float32, out: Array) -> None:
    half, black, top = np.float32(0.5), np.float32(0), np.float32(255)
    for at in range(len(light)):
        base, r, b = light[at] * white + half, red[at] * white, blue[at] * white
        g = -(RED / GREEN) * r - (BLUE / GREEN) * b
        out[3 * at] = np.int32(min(max(base + r, black), top))
        out[3 * at + 1] = np.int32(min(max(base + g, black), top))
        out[3 * at + 2] = np.int32(min(max(base + b, black), top))


def visible_samples(pixels: Array, colour: str | None) -> Array:
    """(..., sample) without its alpha."""
    return pixels[..., :-1] if colour in WITH_ALPHA else pixels


def opaque_alpha(pixels: Array, colour: str | None) -> float:
    """The alpha of an opaque pixel. Floats have no fixed scale, so there it is the greatest."""
    if colour not in WITH_ALPHA or pixels.dtype.kind != "f":
        return type_range(pixels.dtype)[1]
    alpha = pixels[..., -1]
    return float(np.max(alpha, initial=0, where=np.isfinite(alpha))) or 1.0


def without_hidden(planes: Sequence[Array], alpha: Array) -> list[Array]:
    """Give transparent pixels their visible neighbours' colour, so that their own cannot show."""
    if alpha.min() >= _FAINT:
        return list(planes)
    trust = np.clip(alpha / np.float32(_FAINT), 0, 1)
    return [filled(plane, trust) for plane in planes]


def match_premultiplied(fine: Array, alpha: Array, coarse: Array, acquisition: Acquisition) -> None:
    """Correct a fine colour in place until its alpha-weighted mean over each cell is `coarse`.

    That is A(alpha x) = A(alpha) y. Dividing one restored image by another would fringe the edges.
    """
    cover = acquisition.forward(alpha)
    for _ in range(_PREMULTIPLYING_ROUNDS):
        residual = cover * coarse - acquisition.forward(alpha * fine)
        fine += acquisition.interpolate(residual / np.maximum(cover, np.float32(0.25)))
