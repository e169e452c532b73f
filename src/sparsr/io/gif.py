"""Writing GIF."""

from pathlib import Path

import numpy as np
import PIL.Image

from sparsr.image import Image
from sparsr.io.frames import Capacity, mode_of, save_frames

_CAPACITY = Capacity("GIF", ("L", "LA", "RGB", "RGBA"), 65_535, animated=True)
_TRANSPARENT = 255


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
    indexed = picture.convert("RGB").quantize(256 - alpha, kmeans=1)
    if alpha:
        indexed.putpalette([*(indexed.getpalette() or []), *[0] * 768][:768])
        hidden = np.asarray(picture.getchannel("A")) < 128
        indexed.paste(_TRANSPARENT, mask=PIL.Image.fromarray(hidden))
    return indexed
