"""Writing JPEG. imagecodecs packs the pixels in place, as Pillow would copy them all first."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import imagecodecs
import PIL.Image

from sparsr.image import Image
from sparsr.io.frames import Capacity, colour_options, mode_of, packed

_CAPACITY = Capacity("JPEG", ("L", "RGB", "CMYK"), 65_500)
_QUALITY = 95  # its loss is then well below the detail that restoring adds
_START = b"\xff\xd8"
_APPLICATION_MARKERS = range(0xE0, 0xF0)


def check(image: Image) -> None:
    _CAPACITY.frames(image)


def write(image: Image, path: Path) -> None:
    [frame], mode = _CAPACITY.frames(image), mode_of(image)
    spaces: Any = {"colorspace": "cmyk", "outcolorspace": "cmyk"} if mode == "CMYK" else {}
    samples = packed(~frame if mode == "CMYK" else frame)  # Adobe's JPEGs store inks inverted
    stream = imagecodecs.jpeg8_encode(samples, _QUALITY, subsampling="444", **spaces)
    # Pillow knows how to lay out the profile, the EXIF data and the print size.
    described = BytesIO()
    PIL.Image.new(mode, (1, 1)).save(described, "JPEG", **colour_options(image))
    skipped = len(_START) + sum(map(len, _application_segments(stream)))
    with path.open("wb") as file:
        file.writelines([_START, *_application_segments(described.getvalue())])
        file.write(memoryview(stream)[skipped:])


def _application_segments(stream: bytes | bytearray) -> Iterator[bytes | bytearray]:
    """Yield the segments of metadata with which a JPEG begins."""
    start = len(_START)
    while stream[start + 1] in _APPLICATION_MARKERS:
        end = start + 2 + int.from_bytes(stream[start + 2 : start + 4])
        yield stream[start:end]
        start = end
