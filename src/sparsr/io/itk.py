"""SimpleITK: reading NRRD and MetaImage, writing the latter, and its images in memory."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io import itk_grid, nrrd
from sparsr.io.base import Parsed, Refusal, Request, blank, scan_dtype, scan_values
from sparsr.io.geometry import LPS_TO_RAS, without_trailing_ones

_STDERR = 2
_STDERR_LOCK = threading.Lock()
_HEADER_BYTES = 2**18  # room for a gradient table of several thousand volumes
_DATA_FILE = re.compile(r"^(?:data ?file:|ElementDataFile *=) *(.+?)\s*$", re.MULTILINE)
_TENSORS = re.compile(r"^kinds:.* 3D-(masked-)?symmetric-matrix", re.MULTILINE)
_SPACING = re.compile(r"^Element(Spacing|Size) *=", re.MULTILINE)
# What describes the old grid or its storage: ITK's own entries, 3D Slicer's bounding boxes in
# voxels, and the fields that ITK copies from a NIfTI or DICOM header.
_STALE_KEYS = re.compile(
    r"ITK_|NRRD_|Segment\d+_Extent|Segmentation_ReferenceImageExtentOffset"
    r"|(pix)?dim\[|srow_|qoffset_|quatern_|qto_|scl_|datatype$|bitpix$"
    r"|0018\|00(50|88)|0020\|(0032|1041)|0028\|"
)
_LABEL_INTENTS = ("1002", "1003")


def parse(request: Request) -> Parsed:
    itk, path = _library(), request.path
    with path.open("rb") as file:
        header = os.fsdecode(file.read(_HEADER_BYTES))
    if _TENSORS.search(header):
        raise Refusal("holds tensors, which SimpleITK cannot read; give the diffusion volumes")
    if _is_nrrd(path) and (named := _DATA_FILE.search(header)) and named.end(1) == len(header):
        raise Refusal("its last line lacks the line break that NRRD requires; add one")
    reader = itk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if _is_nrrd(path) else "MetaImageIO")
    reader.SetFileName(str(path.absolute()))
    with _complaints_raised():
        reader.ReadImageInformation()
    image, stored = _described(reader, reader.GetNumberOfComponents(), request.labels)
    if _is_nrrd(path):
        name, image = "NRRD", nrrd.with_fields(image, header)
    else:
        unstated = "" if _SPACING.search(header) else image.axes.rstrip("TC")
        name, image = "MetaImage", replace(image, unstated_spacing=unstated)
    decode = partial(_decode, reader, request.labels)
    return Parsed(image, decode, name, _files(path, header), stored)


def parse_object(given: Any, labels: bool | None) -> Parsed:
    """Describe a SimpleITK image. In 2-D, 3 or 4 components of 8 bits make a colour picture."""
    components = given.GetNumberOfComponentsPerPixel()
    image, stored = _described(given, components, labels)
    colour = {3: "RGB", 4: "RGBA"}.get(components)
    if colour and image.axes == "XYC" and stored == np.uint8:
        pixels = blank(image.shape, stored)
        image = replace(image, pixels=pixels, axes="XYS", kind="photo", colour=colour)
        return Parsed(image, partial(_stored_values, given), "SimpleITK", ())
    return Parsed(
        image, lambda: scan_values(_stored_values(given), labels), "SimpleITK", (), stored
    )


def _described(source: Any, components: int, labels: bool | None) -> tuple[Image, np.dtype]:
    """Return the header and stored type of an image or a file's reader, which answer alike."""
    itk, shape = _library(), source.GetSize()
    if not 2 <= len(shape) <= 4:
        raise Refusal(f"has {len(shape)} dimensions, not 2, 3 or 4")
    stored = itk.GetArrayFromImage(itk.Image([1, 1], source.GetPixelIDValue())).dtype
    axes = "XYZT"[: len(shape)] + ("C" if components > 1 else "")
    pixels = blank((*shape, components)[: len(axes)], scan_dtype(stored, labels))
    keys = {
        key: source.GetMetaData(key)
        for key in source.GetMetaDataKeys()
        if not _STALE_KEYS.match(key)
    }
    metadata = {"itk": keys, "time_step": source.GetSpacing()[3] if "T" in axes else None}
    is_labels = "Segment0_ID" in keys or keys.get("intent_code") in _LABEL_INTENTS
    meaning = "labels" if is_labels else "intensity"
    image = Image(pixels, axes, _affine(source), "mm", "scan", metadata=metadata, meaning=meaning)
    return image, stored


def _library() -> Any:
    try:
        import SimpleITK
    except ImportError as error:
        advice = 'in a checkout of sparsr, run pip install ".[itk]"'
        raise Refusal(f"NRRD and MetaImage need SimpleITK: {advice}") from error
    return SimpleITK


def _is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def _files(path: Path, header: str) -> tuple[Path, ...]:
    """Return the header and, if it is detached, the file that it points to."""
    named = _DATA_FILE.search(header)
    data = path.parent / named[1] if named else path
    return (path, data) if data != path and data.is_file() else (path,)


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """MetaImage's C++ prints its errors, and after some of them returns garbage as if whole."""
    with _STDERR_LOCK, tempfile.TemporaryFile() as printed:
        sys.stderr.flush()
        original = os.dup(_STDERR)
        os.dup2(printed.fileno(), _STDERR)
        try:
            yield
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            if cause == "Reason: Success":  # the system's last error, of which there was none
                cause = "a field of its header is missing or misspelled"
            raise ValueError(cause) from error
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
        printed.seek(0)
        if re.search(rb"Uncompress failed|not read completely", printed.read()):
            raise Refusal("truncated or damaged: its pixels cannot be unpacked")


def _affine(reader: Any) -> Array:
    count = reader.GetDimension()
    spatial = min(count, 3)
    steps = np.reshape(reader.GetDirection(), (count, count)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = steps[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    return LPS_TO_RAS @ affine


def _decode(reader: Any, labels: bool | None) -> Array:
    with _complaints_raised():
        volume = reader.Execute()
    return scan_values(_stored_values(volume), labels)


def _stored_values(volume: Any) -> Array:
    """Return the pixels with their axes in ITK's order, which its arrays reverse."""
    values, count = _library().GetArrayFromImage(volume), volume.GetDimension()
    values = values.transpose(*reversed(range(count)), *range(count, values.ndim))
    return without_trailing_ones(values, count)


def check(image: Image) -> None:
    _library()
    itk_grid.check(image)


def write(image: Image, path: Path) -> None:
    volume = _volume_of(image, itk_grid.dimensions_of(image))
    # ITK knows the format only by a suffix in lower case.
    lower = path.with_suffix(path.suffix.lower())
    with _complaints_raised():
        _library().WriteImage(volume, str(lower), useCompression=True, compressionLevel=1)
    lower.rename(path)


def object_like(given: Any, result: Image) -> Any:
    is_vector = "vector" in given.GetPixelIDTypeAsString()
    volume = _volume_of(result, given.GetDimension(), is_vector)
    volume.SetOrigin((*volume.GetOrigin()[:3], *given.GetOrigin()[3:]))  # a series' first time
    return volume


def _volume_of(image: Image, count: int, is_vector: bool = False) -> Any:
    """Return a SimpleITK image of `count` dimensions."""
    values = itk_grid.samples_of(image, count)
    is_vector = is_vector or values.shape[-1] > 1
    volume = _library().GetImageFromArray(values if is_vector else values[..., 0], is_vector)
    steps, origin = itk_grid.placement(image, "mm")
    spacing = np.linalg.norm(steps, axis=0)
    volume.SetSpacing(spacing[:count].tolist())
    volume.SetDirection((steps / spacing)[:count, :count].ravel().tolist())
    volume.SetOrigin(origin[:count].tolist())
    for key, value in image.metadata.get("itk", {}).items():
        volume.SetMetaData(key, value)
    return volume
