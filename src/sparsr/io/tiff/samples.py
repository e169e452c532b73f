"""Between the samples that a TIFF stores and plain ones: white is high, and alpha is separate."""

from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.tiff import Storage

_BASE_MODES = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.PALETTE: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def mode_of(page: Any) -> str | None:
    """Return what a page's samples are, such as `RGBA`, or None for independent channels."""
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
    mode = "RGB" if decoded_to_rgb else _BASE_MODES.get(page.photometric)
    if mode is None:
        name = getattr(page.photometric, "name", page.photometric)
        raise Refusal(f"TIFF's colour space {name} is not read; convert it to RGB")
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise Refusal("its samples are not real numbers")
    if page.samplesperpixel == len(mode) + 1 and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples:
        mode += "A"
    return mode if len(mode) == page.samplesperpixel else None


def palette_of(page: Any) -> Array:
    """Return a page's palette as (entries, 3), in 8 bits unless it uses 16."""
    palette = page.colormap.T
    if palette.max() < 256:
        return palette.astype(np.uint8)
    high, low = np.divmod(palette, 256)
    return high.astype(np.uint8) if ((low == 0) | (low == high)).all() else palette


def plain(stored: Array, page: Any, storage: Storage, colour: str | None, labels: bool) -> Array:
    """Return stored samples, with S last, as `Image` holds them."""
    if stored.dtype == bool:
        stored = stored.view(np.uint8)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return palette_of(page)[stored] if colour else stored
    if page.bitspersample in (1, 2, 4) and not labels:
        stored = stored * np.uint8(255 // (2**page.bitspersample - 1))
    if storage.premultiplied:
        stored = _weighted(stored, divide=True)
    return _inverted(stored, colour) if storage.white_is_zero and not labels else stored


def as_stored(pixels: Array, storage: Storage, colour: str | None, labels: bool) -> Array:
    """Undo `plain`, but for palettes and bit depths below 8."""
    if storage.white_is_zero and not labels:
        pixels = _inverted(pixels, colour)
    return _weighted(pixels, divide=False) if storage.premultiplied else pixels


def _inverted(pixels: Array, colour: str | None) -> Array:
    """Floats and signed integers have no white to count down from, and keep their values."""
    if pixels.dtype.kind != "u":
        return pixels
    inverted = ~pixels
    if colour:
        inverted[..., -1] = pixels[..., -1]
    return inverted


def _weighted(pixels: Array, divide: bool) -> Array:
    whole = pixels.dtype.kind != "f"
    white = np.iinfo(pixels.dtype).max if whole else 1
    alpha = pixels[..., -1].astype(np.result_type(pixels.dtype, np.float32)) / white
    weight = np.divide(1, alpha, out=np.ones_like(alpha), where=alpha > 0) if divide else alpha
    result = pixels.copy()
    for sample in range(pixels.shape[-1] - 1):
        values = pixels[..., sample] * weight
        result[..., sample] = np.minimum(np.rint(values), white) if whole else values
    return result
