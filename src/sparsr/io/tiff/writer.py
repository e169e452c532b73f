"""Writing TIFF in the flavour that was read, or in one that holds the image's calibration."""

import struct
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import SEEK_END
from itertools import compress, cycle
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import IFD
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from sparsr._core.types import Array
from sparsr._core.units import MILLIMETRES
from sparsr.image import Image
from sparsr.io import exif
from sparsr.io.base import Refusal
from sparsr.io.geometry import arranged, grid_change, magnification, scaled_density, xyz_spacing
from sparsr.io.tiff import PAGE_AXIS, Storage, samples

_STACK_AXES = "TZCYXS"
_IMAGEJ_DTYPES = ("uint8", "uint16", "int16", "float32")
_PHOTOMETRIC = {"L": "minisblack", "RGB": "rgb", "CMYK": "separated"}
_CLASSIC_TIFF_BYTES = 2**32 - 2**25
# tifffile will not write a pointer to an EXIF directory, so this free tag keeps its place.
_EXIF_PLACEHOLDER = IFD.Exif - 1


def check(image: Image) -> None:
    if image.dtype.kind not in "biuf":
        raise Refusal(f"TIFF is not written with {image.dtype.name} values")
    if image.kind == "scan":
        arranged(image, _STACK_AXES, "TIFF", advice=".nii.gz")


def write(image: Image, path: Path) -> None:
    storages = image.metadata.get("tiff", [Storage()])
    flavour = _flavour(image, storages[0], path)
    big = image.pixels.nbytes > _CLASSIC_TIFF_BYTES and flavour != "imagej"
    camera = {} if big or flavour in ("ome", "imagej") else exif.updated(image).get_ifd(IFD.Exif)
    with tifffile.TiffWriter(
        path, bigtiff=big, byteorder="<", imagej=flavour == "imagej", ome=flavour == "ome"
    ) as tiff:
        for part, storage in zip(_parts(image), cycle(storages)):
            pixels, options = _prepared(part, storage, flavour)
            if camera:
                options["extratags"].append((_EXIF_PLACEHOLDER, "I", 1, 0, True))
            tiff.write(pixels, software=False, **options)
    if camera:
        _append_exif(path, camera)


def _prepared(part: Image, storage: Storage, flavour: str) -> tuple[Array, dict[str, Any]]:
    """Return one image's samples as they are stored, and tifffile's options for them."""
    if storage.channels:
        part = replace(part, axes=part.axes[:-1] + "S")
    pixels, axes = _ordered(part, flavour)
    pixels = samples.as_stored(pixels, storage, part.colour, part.meaning == "labels")
    options = _colour_options(part, storage)
    if "S" in axes:
        options["planarconfig"] = "contig"
        if storage.planar and flavour != "imagej":
            pixels, axes = np.moveaxis(pixels, -1, -3), axes[:-3] + "SYX"
            options["planarconfig"] = "separate"
    if storage.compressed:
        options |= {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}
        options["predictor"] = pixels.dtype.kind in "iu" and pixels.itemsize <= 4
    own = storage.description if flavour == storage.flavour else {}
    return pixels, options | _DESCRIBERS[flavour](part, axes, own)


def _flavour(image: Image, storage: Storage, path: Path) -> str:
    if ".ome." in path.name.lower()[-9:]:
        return "ome"
    if "tiff" in image.metadata:
        return storage.flavour
    if image.unit is None:
        return "shaped" if set(image.axes) - set("YXS") else "plain"
    colour_fits = image.colour is None or (image.colour == "RGB" and image.dtype == np.uint8)
    return "imagej" if image.dtype.name in _IMAGEJ_DTYPES and colour_fits else "ome"


def _parts(image: Image) -> Iterator[Image]:
    """Yield each of the file's images, cut back to its own size."""
    if not image.axes.startswith(PAGE_AXIS):
        yield image
        return
    sizes = image.metadata.get("page_sizes")
    for index, pixels in enumerate(image.pixels):
        axes = image.axes[1:]
        if sizes:
            shares = dict(zip("YX", np.divide(sizes[index], np.max(sizes, axis=0)), strict=True))
            lengths = zip(axes, pixels.shape, strict=True)
            pixels = pixels[tuple(slice(max(1, round(n * shares.get(a, 1)))) for a, n in lengths)]
        yield replace(image, pixels=pixels, axes=axes)


def _ordered(part: Image, flavour: str) -> tuple[Array, str]:
    """Keep the axes if the flavour can name them in this order, or else use ImageJ's."""
    ends_in_plane = part.axes.removesuffix("S").endswith("YX")
    named = set(part.axes) <= set(_STACK_AXES)
    if ends_in_plane and (flavour in ("plain", "shaped") or (flavour == "ome" and named)):
        return part.pixels, part.axes
    if flavour == "plain" or (flavour == "shaped" and part.kind != "scan"):
        plane = [part.axes.index(letter) for letter in "YXS" if letter in part.axes]
        order = [index for index in range(len(part.axes)) if index not in plane] + plane
        return part.pixels.transpose(order), "".join(part.axes[index] for index in order)
    pixels = arranged(part, _STACK_AXES, "TIFF", advice="a plain .tif")
    kept = [
        length > 1 or letter in "YX"
        for letter, length in zip(_STACK_AXES, pixels.shape, strict=True)
    ]
    axes = "".join(compress(_STACK_AXES, kept))
    return pixels[tuple(slice(None) if keep else 0 for keep in kept)], axes


def _colour_options(image: Image, storage: Storage) -> dict[str, Any]:
    mode = image.colour or "L"
    options: dict[str, Any] = {
        "photometric": _PHOTOMETRIC[mode.removesuffix("A")],
        "iccprofile": image.metadata.get("icc"),
    }
    if storage.channels:
        options["photometric"], options["extrasamples"] = storage.channels
    if storage.white_is_zero:
        options["photometric"] = "miniswhite"
    if mode.endswith("A"):
        options["extrasamples"] = ["assocalpha" if storage.premultiplied else "unassalpha"]
    if storage.colormap is not None and image.dtype.kind == "u":
        if storage.flavour == "imagej":
            return options | {"photometric": None, "colormap": storage.colormap}
        room = 256**image.dtype.itemsize - storage.colormap.shape[1]
        options |= {
            "photometric": "palette",
            "colormap": np.pad(storage.colormap, [(0, 0), (0, room)]),
        }
    return options


def _plain(image: Image, axes: str, _: dict[str, Any]) -> dict[str, Any]:
    tags = exif.updated(image)
    texts = [
        (tag, "s", 0, tags[tag].encode(), True)
        for tag in exif.DESCRIPTIVE_TAGS
        if isinstance(tags.get(tag), str)
    ]
    dpi = scaled_density(image)
    return {
        "metadata": None,
        "extratags": texts,
        "resolution": dpi,
        "resolutionunit": dpi and "inch",
    }


def _shaped(image: Image, axes: str, own: dict[str, Any]) -> dict[str, Any]:
    return _plain(image, axes, own) | {"metadata": {"axes": axes}}


def _imagej(image: Image, axes: str, own: dict[str, Any]) -> dict[str, Any]:
    spacing, change = xyz_spacing(image), grid_change(image)
    metadata = {"axes": axes, **own}
    if image.unit:
        metadata["unit"] = image.unit
    for key in {"unit", "tunit", "vunit"} & set(metadata):
        letters = str(metadata[key])
        metadata[key] = "".join(c if c.isascii() else f"\\u{ord(c):04X}" for c in letters)
    if "Z" in axes or spacing["Z"] != 1:
        metadata["spacing"] = spacing["Z"]
    if "time_step" in image.metadata:
        metadata.setdefault("finterval", image.metadata["time_step"])
    for axis, key in enumerate(("xorigin", "yorigin", "zorigin")):
        if "new_grid" in image.metadata:
            metadata.pop(key, None)
        elif key in metadata:
            metadata[key] = float(metadata[key]) / change[axis, axis]
    if not np.isclose(magnification(image)[2], 1):
        metadata.pop("Labels", None)
    return {"metadata": metadata, "resolution": (1 / spacing["X"], 1 / spacing["Y"])}


def _ome(image: Image, axes: str, own: dict[str, Any]) -> dict[str, Any]:
    metadata = {"axes": axes, **{key: value for key, value in own.items() if value}}
    sized = metadata.pop("sized", "XYZ" if "Z" in axes else "XY")
    if image.unit in MILLIMETRES:
        spacing = xyz_spacing(image)
        for letter in sized:
            metadata[f"PhysicalSize{letter}"] = spacing[letter]
            metadata[f"PhysicalSize{letter}Unit"] = image.unit.replace("inch", "in")
    if "time_step" in image.metadata:
        metadata |= {"TimeIncrement": image.metadata["time_step"], "TimeIncrementUnit": "s"}
    # tifffile's own identifier holds the time and the machine's address.
    checksum = zlib.crc32(image.pixels.flat[:: image.pixels.size // 2**16 + 1].tobytes())
    metadata["UUID"] = str(uuid.uuid5(uuid.NAMESPACE_OID, repr((metadata, image.shape, checksum))))
    return {"metadata": metadata}


_DESCRIBERS = {"plain": _plain, "shaped": _shaped, "imagej": _imagej, "ome": _ome}


def _append_exif(path: Path, camera: dict[int, Any]) -> None:
    directory = ImageFileDirectory_v2(prefix=b"II", group=IFD.Exif)
    directory.update(camera)
    with tifffile.TiffFile(path) as tiff:
        tags = [page.aspage().tags.get(_EXIF_PLACEHOLDER) for page in tiff.pages]
        places = [tag.offset for tag in tags if tag]
    with path.open("r+b") as file:
        file.write(b"\0" * (file.seek(0, SEEK_END) % 2))
        start = file.tell()
        file.write(directory.tobytes(start))
        for place in places:
            file.seek(place)
            file.write(struct.pack("<HHII", IFD.Exif, tifffile.DATATYPE.LONG, 1, start))
