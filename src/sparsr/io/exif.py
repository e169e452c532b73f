"""EXIF: honouring the orientation, and carrying over what still holds."""

from numbers import Real
from typing import Any

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.geometry import magnification, scaled_density

# The rest of the first directory describes how the old pixels were stored, or points to the
# thumbnail, the GPS position, or XMP, which can repeat both.
DESCRIPTIVE_TAGS = (
    Base.DocumentName,
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.HostComputer,
    Base.WhitePoint,
    Base.PrimaryChromaticities,
    Base.Rating,
    Base.RatingPercent,
    Base.Copyright,
    Base.XPTitle,
    Base.XPComment,
    Base.XPAuthor,
    Base.XPKeywords,
    Base.XPSubject,
)
_SUBJECT_AREA, _SUBJECT_LOCATION = 0x9214, 0xA214
# Maker notes hold previews and positions, at offsets that do not survive a move.
_STALE_CAMERA_TAGS = (Base.MakerNote, _SUBJECT_AREA, _SUBJECT_LOCATION, IFD.Interop)
_INTEROPERABILITY_TAGS = (1, 2)
_FOCAL_PLANE_TAGS = (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution)


def orientation_of(stated: Any) -> int:
    """Return the orientation, 1 to 8, that a tag's value means."""
    return int(stated) if stated in range(1, 9) else 1


def carried(exif: PIL.Image.Exif) -> bytes | None:
    """Return the EXIF block to carry over, if anything in it still holds."""
    kept = PIL.Image.Exif()
    kept.update({tag: exif[tag] for tag in DESCRIPTIVE_TAGS if _is_writable(tag, exif.get(tag))})
    camera = {
        tag: value
        for tag, value in exif.get_ifd(IFD.Exif).items()
        if tag not in _STALE_CAMERA_TAGS and _is_writable(IFD.Exif, {tag: value})
    }
    if interoperability := _interoperability(exif):
        camera[IFD.Interop] = interoperability
    if camera:
        kept[IFD.Exif] = camera
    return kept.tobytes() if kept else None


def _interoperability(exif: PIL.Image.Exif) -> dict[int, Any]:
    """Return the index `R03` and its version, which is all that marks a camera's Adobe RGB."""
    if IFD.Exif not in exif or IFD.Interop not in exif.get_ifd(IFD.Exif):
        return {}
    tags = exif.get_ifd(IFD.Interop) or {}
    return {
        tag: tags[tag] for tag in _INTEROPERABILITY_TAGS if isinstance(tags.get(tag), str | bytes)
    }


def _is_writable(tag: int, value: object) -> bool:
    """Cameras and editors store tags with the wrong type; one of those must not cost the rest."""
    trial = PIL.Image.Exif()
    trial[tag] = value
    try:
        return value is not None and bool(trial.tobytes())
    except Exception:
        return False


def updated(image: Image) -> PIL.Image.Exif:
    """Return the image's EXIF with its present size and resolution."""
    exif = PIL.Image.Exif()
    exif.load(image.metadata.get("exif", b""))
    camera = exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}
    if interoperability := _interoperability(exif):
        camera[IFD.Interop] = interoperability
    for tag, letter in ((Base.ExifImageWidth, "X"), (Base.ExifImageHeight, "Y")):
        if tag in camera:
            camera[tag] = image.shape[image.axes.index(letter)]
    for tag, factor in zip(_FOCAL_PLANE_TAGS, magnification(image), strict=False):
        if isinstance(camera.get(tag), Real):
            camera[tag] = float(camera[tag]) * float(factor)
    if dpi := scaled_density(image):
        exif.update({Base.XResolution: dpi[0], Base.YResolution: dpi[1], Base.ResolutionUnit: 2})
    return exif


def upright(pixels: Array, axes: str, orientation: int) -> Array:
    """Return a view of the pixels as they are meant to be seen."""
    y, x = axes.index("Y"), axes.index("X")
    if orientation > 4:
        pixels = pixels.swapaxes(y, x)
    flipped = {2: (x,), 3: (y, x), 4: (y,), 6: (x,), 7: (y, x), 8: (y,)}.get(orientation, ())
    return np.flip(pixels, flipped)


def upright_pair(pair: tuple[float, float] | None, orientation: int) -> tuple[float, float] | None:
    """Return an (x, y) pair for the upright picture, or None unless both are positive."""
    if pair is None or not all(0 < float(value) < np.inf for value in pair):
        return None
    x, y = map(float, pair)
    return (y, x) if orientation > 4 else (x, y)
