"""Reading PNG, JPEG, WebP, BMP and GIF. Pillow tells them apart, whatever their suffix."""

import re
import threading
from collections.abc import Callable
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL import PngImagePlugin
from PIL.ExifTags import Base

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io import exif, gif, png
from sparsr.io.base import Parsed, Refusal, Request, blank
from sparsr.io.geometry import upright_affine

_NAMES = {"PNG": "PNG", "JPEG": "JPEG", "MPO": "JPEG", "WEBP": "WebP", "BMP": "BMP", "GIF": "GIF"}
_PILLOW_LIMITS = threading.Lock()


def parse(request: Request) -> Parsed:
    path = request.path
    with _open(path) as picture:
        name = _NAMES[str(picture.format)]
        frames = 1 if name == "JPEG" else getattr(picture, "n_frames", 1)
        mode, dtype, decode, metadata = _samples(picture, request, frames)
        orientation, described = _description(picture)
        sizes = {"T": frames, "Y": picture.height, "X": picture.width, "S": len(mode)}
    axes = "".join(letter for letter, size in sizes.items() if size > 1 or letter in "YX")
    turn = partial(exif.upright, axes=axes, orientation=orientation)
    pixels = turn(blank(tuple(sizes[letter] for letter in axes), dtype))
    colour = mode if "S" in axes else None
    image = Image(pixels, axes, upright_affine(axes), colour=colour, metadata=metadata | described)
    return Parsed(image, lambda: np.require(turn(decode()), requirements=["C", "W"]), name, (path,))


def _samples(
    picture: PIL.Image.Image, request: Request, frames: int
) -> tuple[str, Any, Callable[[], Array], dict[str, Any]]:
    """Return the mode and type of the pixels, the way to decode them, and the format's metadata."""
    path, mode, metadata = request.path, _mode(picture), dict[str, Any]()
    if picture.format == "PNG":
        indexed = bool(request.labels) and picture.mode == "P" and frames == 1
        header = png.read_header(path, indexed)
        picture.info.update(header.info.items())
        metadata = header.metadata
        if indexed:
            mode = "P"
        elif frames == 1:
            return header.mode, header.dtype, partial(png.decode, path), metadata
        elif header.dtype != np.uint8:
            raise Refusal("a 16-bit animated PNG is not read; save the frames as a TIFF stack")
    elif picture.format == "GIF":
        gif.check_end(path)
    elif picture.format == "WEBP":
        metadata = {"lossy": _is_lossy_webp(path) or None}
    elif picture.format != "BMP":
        metadata = _jpeg_metadata(picture)
    if frames > 1:
        # Pillow learns a frame's duration as it decodes it, so `_decode` fills this list.
        metadata |= {"durations": [], "loop": picture.info.get("loop")}
    return mode, np.uint8, partial(_decode, path, mode, frames, metadata.get("durations")), metadata


def _description(picture: PIL.Image.Image) -> tuple[int, dict[str, Any]]:
    """Return the orientation, and the profile, EXIF and print size of the upright picture."""
    metadata: dict[str, Any] = {"icc": picture.info.get("icc_profile") or None}
    try:
        # The base method, because PNG's own decodes the pixels to look for EXIF behind them.
        tags = PIL.Image.Image.getexif(picture)
        metadata["exif"] = exif.carried(tags)
    except Exception:
        tags = PIL.Image.Exif()
        metadata["notes"] = ["the EXIF data is damaged, and is left out"]
    orientation = exif.orientation_of(tags.get(Base.Orientation))
    metadata["dpi"] = exif.upright_pair(_dpi(picture, tags), orientation)
    metadata["aspect"] = exif.upright_pair(picture.info.get("aspect"), orientation)
    return orientation, metadata


def _open(path: Path) -> PIL.Image.Image:
    """Open a picture past Pillow's limits, which a phone's sensor or an editor's XMP can exceed."""
    with _PILLOW_LIMITS:
        limits = PIL.Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
        PIL.Image.MAX_IMAGE_PIXELS = None
        PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
        try:
            return PIL.Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF", "WEBP"))
        except PIL.UnidentifiedImageError as error:
            raise Refusal("truncated or damaged, or not a PNG, JPEG, WebP, BMP or GIF") from error
        finally:
            PIL.Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = limits


def _mode(picture: PIL.Image.Image) -> str:
    if picture.mode == "CMYK":
        return "CMYK"
    animated_gif = picture.format == "GIF" and getattr(picture, "is_animated", False)
    grey = picture.mode in ("1", "L", "LA") and not animated_gif
    mode = "L" if grey else "RGB"
    return f"{mode}A" if picture.has_transparency_data else mode


def _dpi(picture: PIL.Image.Image, tags: PIL.Image.Exif) -> tuple[float, float] | None:
    pair = tags.get(Base.XResolution), tags.get(Base.YResolution)
    per_inch = {2: 1.0, 3: 2.54}.get(tags.get(Base.ResolutionUnit, 2))
    if "dpi" not in picture.info and per_inch and all(isinstance(value, Real) for value in pair):
        x, y = (float(value or 0) * per_inch for value in pair)
        return x, y
    return picture.info.get("dpi")


def _jpeg_metadata(picture: Any) -> dict[str, Any]:
    metadata = {"jpeg_luma_table": np.reshape(picture.quantization[picture.layer[0][3]], (8, 8))}
    if picture.format == "MPO":
        note = "only the main picture is read, not the previews, maps or views attached to it"
        return metadata | {"notes": [note]}
    return metadata


def _is_lossy_webp(path: Path) -> bool:
    """Tell whether the first frame is VP8 and not VP8L, which Pillow does not say."""
    frame = re.search(rb"VP8L.{4}\x2f|VP8 .{7}\x9d\x01\x2a", path.read_bytes(), re.DOTALL)
    return frame is not None and frame[0].startswith(b"VP8 ")


def _decode(path: Path, mode: str, frames: int, durations: list[float] | None = None) -> Array:
    with _open(path) as picture:
        if durations is None:
            return np.asarray(picture if picture.mode == mode else picture.convert(mode))
        planes = []
        for index in range(frames):
            picture.seek(index)
            planes.append(np.asarray(picture.convert(mode)))
            durations.append(picture.info.get("duration", 0))
        return np.stack(planes)
