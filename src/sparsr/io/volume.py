"""Reading NIfTI, Analyze and MGH with nibabel, and the stream that they are written to."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import inf, prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener
from nibabel.volumeutils import array_from_file
from numpy.lib.recfunctions import structured_to_unstructured

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Parsed, Refusal, Request, blank, scan_dtype, scan_values
from sparsr.io.formats import split_name
from sparsr.io.geometry import MILLIMETRES

AXES = "XYZTCUV"
NIFTI_UNITS = {1: "m", 2: "mm", 3: "µm"}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_GZIP_SUFFIXES = (".gz", ".mgz")
_MAX_DEFLATE_RATIO = 1032


def parse(request: Request) -> Parsed:
    volume: Any = nibabel.load(request.path)
    if not isinstance(volume, nibabel.AnalyzeImage | nibabel.MGHImage) or len(volume.shape) < 2:
        raise Refusal("holds no image on a regular grid")
    stored: Any = volume.dataobj
    _check_length(stored)
    name, unit, metadata = _described(volume)
    axes, shape, colour = AXES[: len(stored.shape)], stored.shape, None
    if stored.dtype.names:
        colour = "".join(stored.dtype.names)
        axes, pixels = axes + "S", blank((*shape, len(colour)), np.uint8)
    else:
        pixels = blank(shape, scan_dtype(stored.dtype, request.labels))
    sidecar = request.path.with_name(split_name(request.path)[0] + ".json")
    thickness = _thickness(sidecar, metadata)
    thickness = thickness and thickness / MILLIMETRES[unit]
    image = Image(pixels, axes, volume.affine, unit, "scan", colour, thickness, metadata)
    named = [Path(str(holder.filename)) for holder in volume.file_map.values()]
    files = tuple(file for file in (*named, sidecar) if file.is_file())
    return Parsed(image, partial(_decode, stored, request.labels), name, files)


def _check_length(stored: Any) -> None:
    file = Path(stored.file_like)
    size, needed = file.stat().st_size, prod(map(int, stored.shape)) * stored.dtype.itemsize
    room = size * _MAX_DEFLATE_RATIO if file.suffix.lower() in _GZIP_SUFFIXES else size
    if stored.offset + needed > room:
        raise Refusal(f"truncated or damaged: {size:,} bytes cannot hold {needed:,} of voxels")


def _described(volume: Any) -> tuple[str, str, dict[str, Any]]:
    """Return the format's name, the unit of length and the metadata."""
    header, series = volume.header, len(volume.shape) > 3
    if isinstance(volume, nibabel.MGHImage):
        step = float(header["tr"]) / 1000
        return "MGH", "mm", {"mgh": header, "time_step": step if series and step > 0 else None}
    if not isinstance(volume, nibabel.Nifti1Pair):
        return "Analyze", "mm", {}
    units = int(header["xyzt_units"])
    step = float(header["pixdim"][4]) * _SECONDS.get(units & 0x38, 0)
    metadata = {"nifti": header, "time_step": step if series and step > 0 else None}
    return "NIfTI", NIFTI_UNITS.get(units & 0x07, "mm"), metadata


def _thickness(sidecar: Path, metadata: dict[str, Any]) -> float | None:
    """Return a BIDS sidecar's slice thickness in millimetres, and note where it came from."""
    if not sidecar.is_file():
        return None
    try:
        thickness = float(json.loads(sidecar.read_bytes()).get("SliceThickness") or 0)
    except (ValueError, TypeError, AttributeError):
        metadata["notes"] = [f"no slice thickness could be read from {sidecar.name}"]
        return None
    metadata["thickness_source"] = "the sidecar"
    return thickness if 0 < thickness < inf else None


def _decode(stored: Any, labels: bool) -> Array:
    opener: Any = ImageOpener(stored.file_like)
    with opener as file:
        values = array_from_file(stored.shape, stored.dtype, file, stored.offset, mmap=False)
        # gzip checks its sum only at the end of the stream, which nibabel stops short of.
        while file.read(2**20):
            pass
    if values.dtype.names:
        return structured_to_unstructured(values)
    return scan_values(values, labels, float(stored.slope), float(stored.inter))


def write_volume(volume: Any, paths: dict[str, Path]) -> None:
    """Write a nibabel image, a slice at a time, to a path for each of its parts."""
    with ExitStack() as stack:
        floating = volume.get_data_dtype().kind == "f"
        streams = {
            part: stack.enter_context(_stream(path, floating)) for part, path in paths.items()
        }
        volume.to_file_map(volume.make_file_map(streams))


@contextmanager
def _stream(path: Path, floating: bool) -> Iterator[Any]:
    with path.open("wb") as file:
        if path.suffix.lower() not in _GZIP_SUFFIXES:
            yield file
            return
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            if floating:
                # Floats repeat only as runs of background. Looking for nothing else is three times
                # as fast, and packs them as tightly.
                packed.compress = zlib.compressobj(1, wbits=-15, strategy=zlib.Z_RLE)  # type: ignore[attr-defined]
            yield packed
