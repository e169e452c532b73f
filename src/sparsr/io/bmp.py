"""Writing BMP, with imagecodecs, as Pillow writes alpha in a way that readers ignore."""

import struct
from pathlib import Path

import imagecodecs

from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.frames import Capacity, packed, per_metre
from sparsr.io.geometry import scaled_density

_CAPACITY = Capacity("BMP", ("L", "RGB", "RGBA"), 2**31 - 1)
_DENSITY_OFFSET = 38


def check(image: Image) -> None:
    if _CAPACITY.frames(image).size >= 2_000_000_000:
        raise Refusal("BMP holds at most 2 GB; write .tif")


def write(image: Image, path: Path) -> None:
    [frame] = _CAPACITY.frames(image)
    with path.open("wb") as file:
        file.write(imagecodecs.bmp_encode(packed(frame if image.colour else frame[..., 0])))
        file.seek(_DENSITY_OFFSET)
        file.write(struct.pack("<ii", *per_metre(scaled_density(image) or (0, 0))))
