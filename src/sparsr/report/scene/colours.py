"""A picture's samples as a screen should show them: in sRGB, from 0 to 255."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Self

import imagecodecs
import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image

WHITE = 255
_SCREEN_GAMMA = 2.2
_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}


@dataclass(frozen=True)
class Colours:
    """`white` is the stored value that is drawn as white, and `opaque` the greatest alpha."""

    white: float
    opaque: float | None
    profile: bytes | None
    exponent: float

    @classmethod
    def of(cls, image: Image) -> Self:
        has_alpha, profile = (image.colour or "").endswith("A"), image.metadata.get("icc")
        inks = len(image.colour or "L") - has_alpha
        opaque = _full(image.dtype) if has_alpha else None
        profile = profile if profile and _suits(profile, inks) else None
        return cls(white_of(image), opaque, profile, 1.0 if profile else _exponent(image))

    def shown(self, pixels: Array) -> Array:
        """(..., grey or RGB, and alpha if there is any). Colours are multiplied by their alpha.

        That keeps whatever hides under clear pixels from seeping out as they are interpolated.
        """
        is_plain = not (self.opaque or self.profile) and self.exponent == 1
        if is_plain and pixels.dtype == np.uint8 and pixels.shape[-1] < 4:
            return pixels
        inks = pixels[..., :-1] if self.opaque else pixels
        shares = np.nan_to_num(inks / np.float32(self.white)).clip(0, 1)
        if self.profile:
            shares = _in_srgb(shares, self.profile)
        elif shares.shape[-1] == 4:
            shares = (1 - shares[..., :3]) * (1 - shares[..., 3:])
        elif self.exponent != 1:
            shares **= self.exponent
        if self.opaque:
            alpha = np.nan_to_num(pixels[..., -1:] / np.float32(self.opaque)).clip(0, 1)
            shares = np.concatenate([shares * alpha, alpha], axis=-1)
        return np.rint(shares * WHITE).astype(np.uint8)


def white_of(image: Image) -> float:
    """The type's white, unless the values show another, as a 12-bit camera's in 16 bits do."""
    full = _full(image.dtype)
    if image.dtype.itemsize == 1 or image.colour in ("CMYK", "CMYKA"):
        return full
    most = float(np.max(image.pixels, where=np.isfinite(image.pixels), initial=0))
    is_full = most <= 2 * full if image.dtype.kind == "f" else most > full / 8
    return full if is_full else 2.0 ** max(int(most).bit_length(), 8) - 1


def unusual_white(image: Image) -> float | None:
    """The white, if it is not the type's: other viewers would draw such a picture differently."""
    return white if (white := white_of(image)) != _full(image.dtype) else None


def _full(dtype: np.dtype) -> float:
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def _exponent(image: Image) -> float:
    """A PNG without a profile can state its gamma, in hundred-thousandths."""
    chunks = dict(image.metadata.get("png", ()))
    gamma = int.from_bytes(chunks.get(b"gAMA", b"")) / 1e5
    return round(1 / (gamma * _SCREEN_GAMMA), 2) if gamma and b"sRGB" not in chunks else 1.0


def _suits(profile: bytes, inks: int) -> bool:
    """Browsers too ignore a profile that is damaged, or is for another kind of picture."""
    with suppress(imagecodecs.CmsError, ValueError):
        _in_srgb(np.zeros((1, 1, inks), np.float32), profile)
        return True
    return False


def _in_srgb(shares: Array, profile: bytes) -> Array:
    inks = shares.shape[-1]
    stored = np.rint(shares * 65535).astype(np.uint16).reshape(1, -1, inks)
    found = imagecodecs.cms_transform(
        stored[..., 0] if inks == 1 else stored,
        profile,
        _srgb(),
        colorspace=_SPACES[inks],
        outcolorspace="rgb",
    )
    return found.reshape(*shares.shape[:-1], 3)[..., : min(inks, 3)] / np.float32(65535)


@cache
def _srgb() -> bytes:
    return imagecodecs.cms_profile("srgb")
