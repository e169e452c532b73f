"""NRRD and MetaImage, through SimpleITK."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Parsed, Refusal, Request, blank, scan_dtype, scan_values
from sparsr.io.geometry import LPS_TO_RAS, arranged, xyz_affine

_STDERR = 2
_STDERR_LOCK = threading.Lock()
_HEADER_BYTES = 2**16
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile *=) *(.+?)\s*$", re.MULTILINE)
# ITK's own entries, and 3D Slicer's bounding boxes in voxels.
_STALE_KEYS = re.compile(r"ITK_|NRRD_|Segment\d+_Extent|Segmentation_ReferenceImageExtentOffset")


def parse(request: Request) -> Parsed:
    itk, path = _library(), request.path
    reader = itk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if _is_nrrd(path) else "MetaImageIO")
    reader.SetFileName(str(path))
    with _complaints_raised():
        reader.ReadImageInformation()
    shape, channels = reader.GetSize(), reader.GetNumberOfComponents()
    if not 2 <= len(shape) <= 4:
        raise Refusal(f"has {len(shape)} dimensions, not 2, 3 or 4")
    stored = itk.GetArrayFromImage(itk.Image([1, 1], reader.GetPixelID())).dtype
    axes = "XYZT"[: len(shape)] + "C" * (channels > 1)
    pixels = blank((*shape, channels)[: len(axes)], scan_dtype(stored, request.labels))
    keys = [key for key in reader.GetMetaDataKeys() if not _STALE_KEYS.match(key)]
    metadata: dict[str, Any] = {
        "itk": {key: reader.GetMetaData(key) for key in keys},
        "time_step": reader.GetSpacing()[3] if "T" in axes else None,
    }
    if reader.HasMetaDataKey("NRRD_measurement frame"):
        metadata["notes"] = ["the measurement frame of its gradients is not carried over"]
    image = Image(pixels, axes, _affine(reader), "mm", "scan", metadata=metadata)
    decode = partial(_decode, reader, request.labels)
    return Parsed(image, decode, "NRRD" if _is_nrrd(path) else "MetaImage", _files(path))


def _library() -> Any:
    try:
        import SimpleITK
    except ImportError as error:
        advice = 'in a checkout of sparsr, run pip install ".[itk]"'
        raise Refusal(f"NRRD and MetaImage need SimpleITK: {advice}") from error
    return SimpleITK


def _is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def _files(path: Path) -> tuple[Path, ...]:
    """Return the header and, if it is detached, the file that it points to."""
    with path.open("rb") as file:
        named = _DATA_FILE.search(file.read(_HEADER_BYTES))
    data = path.parent / os.fsdecode(named[1]) if named else path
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
            raise ValueError(str(error).strip().splitlines()[-1]) from error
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


def _decode(reader: Any, labels: bool) -> Array:
    with _complaints_raised():
        volume = reader.Execute()
    values = _library().GetArrayFromImage(volume)
    count = volume.GetDimension()
    return scan_values(
        values.transpose(*reversed(range(count)), *range(count, values.ndim)), labels
    )


def check(image: Image) -> None:
    _library()
    if image.colour and "C" in image.axes:
        raise Refusal("this format cannot hold both channels and colour samples; write .tif")
    arranged(image, "TZYXCS", "this format")


def write(image: Image, path: Path) -> None:
    itk = _library()
    values = arranged(image, "TZYXCS", "this format")
    count = 4 if len(values) > 1 else 3 if "Z" in image.axes or _is_oblique(image) else 2
    values = values.reshape(*values.shape[4 - count : 4], -1)
    vector = values.shape[-1] > 1
    if values.dtype.name in ("bool", "float16"):
        values = values.astype(np.uint8 if values.dtype == bool else np.float32)
    volume = itk.GetImageFromArray(values if vector else values[..., 0], isVector=vector)
    _place(volume, image)
    for key, value in image.metadata.get("itk", {}).items():
        volume.SetMetaData(key, value)
    # ITK knows the format only by a suffix in lower case.
    lower = path.with_suffix(path.suffix.lower())
    with _complaints_raised():
        itk.WriteImage(volume, str(lower), useCompression=True, compressionLevel=1)
    lower.rename(path)


def _place(volume: Any, image: Image) -> None:
    count = volume.GetDimension()
    affine = LPS_TO_RAS @ xyz_affine(image, "mm")
    steps = np.diag([1, 1, 1, image.metadata.get("time_step", 1.0)]).astype(float)
    steps[:3, :3] = affine[:3, :3]
    spacing = np.linalg.norm(steps, axis=0)
    volume.SetSpacing(spacing[:count].tolist())
    volume.SetDirection((steps / spacing)[:count, :count].ravel().tolist())
    volume.SetOrigin([*affine[:3, 3].tolist(), 0][:count])


def _is_oblique(image: Image) -> bool:
    """Tell whether a slice lies outside the plane z = 0, which two dimensions cannot say."""
    return bool(xyz_affine(image)[2, [0, 1, 3]].any())
