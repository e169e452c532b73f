"""Writing BMP."""

from pathlib import Path

from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.frames import Capacity
from sparsr.io.geometry import scaled_density

_CAPACITY = Capacity("BMP", ("L", "RGB"), 2**31 - 1)


def check(image: Image) -> None:
    if _CAPACITY.frames(image).size >= 4_000_000_000:
        raise Refusal("BMP holds at most 4 GB; write .tif")


def write(image: Image, path: Path) -> None:
    [picture] = _CAPACITY.pictures(image)
    picture.save(path, "BMP", dpi=scaled_density(image) or (0, 0))
