"""Reading TIFF."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import PIL.Image
from PIL.ExifTags import Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffPageSeries

from sparsr._core.types import Array, Shape
from sparsr.image import Image
from sparsr.io import exif
from sparsr.io.base import Parsed, Refusal, Request, blank
from sparsr.io.geometry import upright_affine
from sparsr.io.tiff import PAGE_AXIS, Storage, calibration, samples
from sparsr.io.tiff.parts import Contents, contents_of

_NAMES = {"ome": "OME-TIFF", "imagej": "ImageJ TIFF"}
_PER_INCH = {RESUNIT.INCH: 1.0, RESUNIT.CENTIMETER: 2.54, RESUNIT.MILLIMETER: 25.4}


@dataclass(frozen=True)
class _Layout:
    """One image of the file as it loads: upright, and with its colour samples last."""

    axes: str
    shape: Shape
    dtype: np.dtype
    colour: str | None
    orientation: int
    storage: Storage

    @property
    def size(self) -> tuple[int, int]:
        return self.shape[self.axes.index("Y")], self.shape[self.axes.index("X")]

    def resized(self, size: tuple[int, int]) -> Shape:
        lengths = dict(zip("YX", size, strict=True))
        return tuple(lengths.get(axis, n) for axis, n in zip(self.axes, self.shape, strict=True))


def parse(request: Request) -> Parsed:
    with contents_of(request) as contents:
        layouts = [_layout(part, contents.flavour, bool(request.labels)) for part in contents.parts]
        scales = [_calibration(contents, index) for index in range(len(layouts))]
        _check_alike(layouts, [scale.spacing for scale in scales])
        first, scale = layouts[0], scales[0]
        metadata = _picture_metadata(contents, first.orientation)
    sizes = [layout.size for layout in layouts]
    axes, shape = first.axes, first.resized(tuple(np.max(sizes, axis=0)))
    if len(layouts) > 1:
        axes, shape = PAGE_AXIS + axes, (len(layouts), *shape)
    metadata |= {
        "tiff": [
            replace(layout.storage, description=own.description)
            for layout, own in zip(layouts, scales, strict=True)
        ],
        "page_sizes": sizes if len(set(sizes)) > 1 else None,
        "time_step": scale.time_step if "T" in axes else None,
        "notes": [*contents.notes, *scale.notes, *_unnamed_axes(axes, contents.flavour)],
    }
    kind = "microscopy" if contents.flavour in _NAMES or {"Z", "C"} & set(axes) else "photo"
    affine = upright_affine(axes, scale.spacing)
    image = Image(
        blank(shape, first.dtype), axes, affine, scale.unit, kind, first.colour, None, metadata
    )
    if "Z" in axes:
        unstated = "".join(letter for letter in "XYZ" if letter not in scale.stated)
        image = replace(image, unstated_spacing=unstated)
    decode = partial(_decode, request, layouts, image)
    return Parsed(image, decode, _NAMES.get(contents.flavour, "TIFF"), contents.files)


def _check_alike(layouts: list[_Layout], spacings: list[dict[str, float]]) -> None:
    """Images that are upscaled together may differ only in their width and height."""
    kinds = {(one.axes, one.resized((0, 0)), one.dtype, one.colour) for one in layouts}
    if len(kinds) > 1 or any(spacing != spacings[0] for spacing in spacings):
        raise Refusal(
            f"holds {len(layouts)} images that differ in colour, depth, axes or pixel size; "
            f"choose one with --series 1 to {len(layouts)}"
        )


def _unnamed_axes(axes: str, flavour: str) -> list[str]:
    if flavour in _NAMES or not set(axes) & {PAGE_AXIS, "I", "Q"}:
        return []
    return ["the file names no z axis, so its pages are taken as separate pictures"]


def _layout(part: Any, flavour: str, labels: bool) -> _Layout:
    page = part.keyframe
    mode = samples.mode_of(page)
    axes, pixels = part.axes, blank(part.shape, np.uint8 if page.dtype == bool else page.dtype)
    if not {"X", "Y"} <= set(axes):
        raise Refusal("holds no image with rows and columns")
    if "S" in axes:
        pixels = np.moveaxis(pixels, axes.index("S"), -1)
        axes = axes.replace("S", "") + ("S" if mode else "Q" if "C" in axes else "C")
    # A stack's palette only colours the display: its indices are the measurements.
    colormap = page.colormap if mode == "L" else None
    if page.photometric == PHOTOMETRIC.PALETTE and flavour not in _NAMES and not labels:
        mode, colormap, axes = "RGB", None, axes + "S"
        pixels = blank((*pixels.shape, 3), samples.palette_of(page).dtype)
    orientation = 1 if flavour in _NAMES else exif.orientation_of(page.tags.valueof("Orientation"))
    storage = Storage(
        flavour,
        compressed=page.compression != COMPRESSION.NONE,
        planar=page.axes.startswith("S"),
        channels=None if mode else (page.photometric, page.extrasamples),
        premultiplied=mode is not None and EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        white_is_zero=mode is not None and page.photometric == PHOTOMETRIC.MINISWHITE,
        colormap=colormap,
    )
    shape = exif.upright(pixels, axes, orientation).shape
    return _Layout(axes, shape, pixels.dtype, mode if "S" in axes else None, orientation, storage)


def _calibration(contents: Contents, index: int) -> calibration.Calibration:
    tiff = contents.tiff
    if contents.flavour == "imagej":
        return calibration.of_imagej(tiff.imagej_metadata, tiff.pages.first.resolution)
    if contents.flavour == "ome":
        if isinstance(contents.parts[0], TiffPageSeries):
            number = contents.first_index + index
            return calibration.of_ome(tiff.ome_metadata, number)
        # The set's list of channels does not describe one of its files.
        scale = calibration.of_ome(tiff.ome_metadata, 0)
        return replace(scale, description=scale.description | {"Channel": None})
    return calibration.Calibration()


def _picture_metadata(contents: Contents, orientation: int) -> dict[str, Any]:
    page = contents.parts[0].keyframe
    metadata = {"icc": page.iccprofile}
    if contents.flavour in _NAMES:
        return metadata
    if "XResolution" in page.tags and (per_inch := _PER_INCH.get(page.resolutionunit)):
        x, y = page.resolution
        metadata["dpi"] = exif.upright_pair((x * per_inch, y * per_inch), orientation)
    # Pillow knows fewer kinds of TIFF than tifffile, and the pixels do not depend on this.
    with suppress(Exception), contents.files[0].open("rb") as file:
        tags = PIL.Image.Exif()
        tags.bigtiff = contents.tiff.is_bigtiff
        tags.endian = contents.tiff.byteorder
        tags.load_from_fp(file, page.offset)
        # These describe the file's own layout, even if too badly to follow, and not the result's.
        is_imagej = str(tags.get(Base.ImageDescription)).startswith("ImageJ=")
        if contents.flavour == "shaped" or is_imagej:
            tags.pop(Base.ImageDescription, None)
        tags.pop(Base.Software, None)
        metadata["exif"] = exif.carried(tags)
    return metadata


def _decode(request: Request, layouts: list[_Layout], image: Image) -> Array:
    with contents_of(request) as contents:
        pairs = zip(contents.parts, layouts, strict=True)
        arrays = (_decode_part(part, layout, bool(request.labels)) for part, layout in pairs)
        if len(layouts) == 1:
            return np.ascontiguousarray(next(arrays))
        pixels = np.empty(image.shape, image.dtype)
        for page, array in zip(pixels, arrays, strict=True):
            room = [(0, full - own) for full, own in zip(page.shape, array.shape, strict=True)]
            page[...] = np.pad(array, room, mode="symmetric")
        return pixels


def _decode_part(part: Any, layout: _Layout, labels: bool) -> Array:
    _check_extent(part)
    stored = part.asarray(maxworkers=1)
    if stored.shape != part.shape:
        raise Refusal("truncated or damaged: it has fewer samples than it states")
    if "S" in part.axes:
        stored = np.moveaxis(stored, part.axes.index("S"), -1)
    pixels = samples.plain(stored, part.keyframe, layout.storage, layout.colour, labels)
    return exif.upright(pixels, layout.axes, layout.orientation)


def _check_extent(part: Any) -> None:
    """tifffile fills strips that a file does not have with zeros."""
    contiguous = getattr(part, "dataoffset", None) is not None
    pages: Any = [part.keyframe] if contiguous or not isinstance(part, TiffPageSeries) else part
    for page in pages:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        lacks_strips = len(page.dataoffsets) < prod(page.keyframe.chunked)
        if max(ends) > page.parent.filehandle.size or lacks_strips:
            raise Refusal("truncated or damaged: part of its pixels is missing")
