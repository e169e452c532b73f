"""PNG. imagecodecs does the pixels, as Pillow has no 16-bit colour; this module does the chunks."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io import exif
from sparsr.io.base import Refusal
from sparsr.io.frames import Capacity, durations, mode_of, packed, per_metre
from sparsr.io.geometry import scaled_density

_CAPACITY = Capacity("PNG", ("L", "LA", "RGB", "RGBA"), 1_000_000, ("uint8", "uint16"), True)
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MODES = {0: "L", 2: "RGB", 3: "RGB", 4: "LA", 6: "RGBA"}
_PALETTE_TYPE = 3
_EXIF_PREFIX = b"Exif\0\0"
_COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
# Editors copy EXIF and XMP, with the old orientation and the GPS position, into text chunks.
_STALE_TEXT = (b"xml:", b"raw profile", b"exif", b"xmp", b"tiff:", b"thumb")

type Chunk = tuple[bytes, bytes]


@dataclass(frozen=True)
class Header:
    """A PNG's decoded mode and type, additions to Pillow's `info`, and what to carry over."""

    mode: str
    dtype: np.dtype
    info: dict[str, bytes]
    metadata: dict[str, Any]


def read_header(path: Path, indexed: bool) -> Header:
    """Read every chunk but the pixels. If `indexed`, the palette is among those carried over."""
    with path.open("rb") as file:
        chunks = list(_chunks(file, skip=(b"IDAT", b"fdAT")))
    found = dict(chunks)
    depth, colour_type = found[b"IHDR"][8:10]
    mode = _MODES[colour_type]
    if b"tRNS" in found and "A" not in mode:
        mode += "A"
    carried = _COLOUR_CHUNKS + ((b"PLTE", b"tRNS") if indexed else ())
    kept = [
        (kind, data)
        for kind, data in chunks
        if kind in carried or (kind in _TEXT_CHUNKS and not data.lower().startswith(_STALE_TEXT))
    ]
    info = {"exif": _EXIF_PREFIX + found[b"eXIf"]} if b"eXIf" in found else {}
    return Header(mode, np.dtype(np.uint16 if depth == 16 else np.uint8), info, {"png": kept})


def decode(path: Path) -> Array:
    return imagecodecs.png_decode(path.read_bytes())


def check(image: Image) -> None:
    if len(_CAPACITY.frames(image)) > 1 and image.dtype != np.uint8:
        raise Refusal("few programs read a 16-bit animated PNG; write .tif")


def write(image: Image, path: Path) -> None:
    frames = _CAPACITY.frames(image)
    with path.open("wb") as file:
        file.write(_SIGNATURE)
        for kind, data in _all_chunks(image, frames):
            checksum = zlib.crc32(data, zlib.crc32(kind))
            file.writelines((struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)))


def _chunks(file: BinaryIO, skip: tuple[bytes, ...] = ()) -> Iterator[Chunk]:
    file.seek(len(_SIGNATURE))
    while len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind == b"IEND":
            return
        if kind in skip or not kind.isalpha():
            file.seek(length, SEEK_CUR)
        else:
            yield kind, file.read(length)
        file.seek(4, SEEK_CUR)
    raise Refusal("truncated or damaged: the PNG has no end")


def _all_chunks(image: Image, frames: Array) -> Iterator[Chunk]:
    count, height, width, _ = frames.shape
    carried = image.metadata.get("png", [])
    colour_type = next(number for number, mode in _MODES.items() if mode == mode_of(image))
    if b"PLTE" in dict(carried):
        colour_type = _PALETTE_TYPE
    yield b"IHDR", struct.pack(">II5B", width, height, 8 * frames.itemsize, colour_type, 0, 0, 0)
    yield from _described(image)
    yield from carried
    yield from _encoded(frames[0]) if count == 1 else _animation(image, frames)
    yield b"IEND", b""


def _described(image: Image) -> Iterator[Chunk]:
    if "icc" in image.metadata:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(image.metadata["icc"])
    if dpi := scaled_density(image):
        yield b"pHYs", struct.pack(">IIB", *per_metre(dpi), 1)
    elif aspect := scaled_density(image, "aspect"):
        yield b"pHYs", struct.pack(">IIB", *(round(1e4 * side / max(aspect)) for side in aspect), 0)
    if "exif" in image.metadata:
        yield b"eXIf", exif.updated(image).tobytes().removeprefix(_EXIF_PREFIX)


def _encoded(frame: Array) -> Iterator[Chunk]:
    """Paeth residuals of enlarged pictures have no long matches, so only runs are sought."""
    stream = imagecodecs.png_encode(
        packed(frame),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    return (chunk for chunk in _chunks(BytesIO(stream)) if chunk[0] == b"IDAT")


def _animation(image: Image, frames: Array) -> Iterator[Chunk]:
    height, width = frames.shape[1:3]
    yield b"acTL", struct.pack(">II", len(frames), image.metadata.get("loop", 1))
    numbers = (struct.pack(">I", number) for number in itertools.count())
    for index, shown in enumerate(durations(image, len(frames))):
        delay = (shown, 1000) if shown < 2**16 else (min(shown // 1000, 2**16 - 1), 1)
        yield b"fcTL", next(numbers) + struct.pack(">4I2H2B", width, height, 0, 0, *delay, 0, 0)
        for kind, data in _encoded(frames[index]):
            yield (b"fdAT", next(numbers) + data) if index else (kind, data)
