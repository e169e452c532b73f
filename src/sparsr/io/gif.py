"""Writing GIF, and telling whether one is whole."""

from contextlib import suppress
from math import ceil
from pathlib import Path

import numpy as np
import PIL.Image

from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.frames import Capacity, mode_of, save_frames

_CAPACITY = Capacity("GIF", ("L", "LA", "RGB", "RGBA"), 65_535, animated=True)
_TRANSPARENT = 255
_PALETTE_SAMPLES = 65_536  # 256 for each colour; more only slow the choice of the palette


def check(image: Image) -> None:
    _CAPACITY.frames(image)


def write(image: Image, path: Path) -> None:
    pictures = [_indexed(picture) for picture in _CAPACITY.pictures(image)]
    options = {"loop": image.metadata["loop"]} if "loop" in image.metadata else {}
    if "A" in mode_of(image):
        # Each frame is whole, so the one before must not show through it.
        options |= {"transparency": _TRANSPARENT, "disposal": 2, "optimize": False}
    save_frames(pictures, image, path, "GIF", **options)


def _indexed(picture: PIL.Image.Image) -> PIL.Image.Image:
    if picture.mode == "L":
        return picture
    alpha = "A" in picture.mode
    indexed = _quantised(picture.convert("RGB"), 256 - alpha)
    if alpha:
        indexed.putpalette(bytes(indexed.getpalette() or []).ljust(3 * 256, b"\0"))
        hidden = np.asarray(picture.getchannel("A")) < 128
        indexed.paste(_TRANSPARENT, mask=PIL.Image.fromarray(hidden))
    return indexed


def _quantised(picture: PIL.Image.Image, colours: int) -> PIL.Image.Image:
    """Dithering moves the error to the finest detail, so that the result shrinks to the input."""
    if picture.getcolors(colours):
        # Pillow's quantisers merge near colours even when there is room for them all.
        packed = np.asarray(picture.convert("RGBX")).view("u4")[..., 0]
        palette = np.unique(packed)
        indexed = PIL.Image.fromarray(np.searchsorted(palette, packed).astype(np.uint8))
        indexed.putpalette(palette.view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
        return indexed
    share = min(1, (_PALETTE_SAMPLES / (picture.width * picture.height)) ** 0.5)
    size = ceil(share * picture.width), ceil(share * picture.height)
    sample = picture.resize(size, PIL.Image.Resampling.NEAREST)
    return picture.quantize(palette=sample.quantize(colours, PIL.Image.Quantize.MAXCOVERAGE))


def check_end(path: Path) -> None:
    """Walk a GIF's blocks to its trailer. Pillow takes a file cut between frames as whole."""
    data = path.read_bytes()
    place = 13 + _table_bytes(data[10])
    with suppress(IndexError):
        while (introducer := data[place : place + 1]) not in (b";", b""):
            if introducer not in b"!,":
                place += 1
                continue
            place += 2 if introducer == b"!" else 11 + _table_bytes(data[place + 9])
            while data[place]:
                place += data[place] + 1
            place += 1
        if introducer:
            return
    raise Refusal("truncated or damaged: the GIF has no end")


def _table_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0
