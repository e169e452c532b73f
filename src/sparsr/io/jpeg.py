"""Writing JPEG."""

from pathlib import Path

from sparsr.image import Image
from sparsr.io.frames import Capacity, colour_options

_CAPACITY = Capacity("JPEG", ("L", "RGB", "CMYK"), 65_500)
_QUALITY = 95


def check(image: Image) -> None:
    _CAPACITY.frames(image)


def write(image: Image, path: Path) -> None:
    [picture] = _CAPACITY.pictures(image)
    picture.save(path, "JPEG", quality=_QUALITY, subsampling="4:4:4", **colour_options(image))
