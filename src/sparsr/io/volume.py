"""Reading NIfTI, Analyze and MGH with nibabel, and the stream that they are written to."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, cast

import nibabel
import numpy as np
from isal import igzip
from nibabel.volumeutils import array_from_file

from sparsr._core.types import Array, Shape
from sparsr.image import Image
from sparsr.io.base import Parsed, Refusal, Request, blank, scan_dtype, scan_values
from sparsr.io.formats import split_name
from sparsr.io.streams import write_voxels

AXES = "XYZTCUV"
NIFTI_UNITS = {1: "m", 2: "mm", 3: "µm"}
LABEL_INTENTS = (1002, 1003)  # NIFTI_INTENT_LABEL and NIFTI_INTENT_NEURONAME
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_MAX_DEFLATE_RATIO = 1032  # its longest match, 258 bytes, takes at least 2 bits


def parse(request: Request) -> Parsed:
    suffix = split_name(request.path)[1]
    if any(part not in (part.lower(), part.upper()) for part in suffix.split(".")):
        # nibabel would look for a file of another name.
        raise Refusal(f"its suffix mixes cases; rename it to end in {suffix.lower()}")
    volume: Any = nibabel.load(request.path.absolute())  # nibabel takes a leading ~ for a home
    parsed = describe(volume, request.labels, lambda: _decode(volume.dataobj, request.labels))
    _check_length(volume.dataobj)
    return parsed


def describe(volume: Any, labels: bool | None, decode: Callable[[], Array]) -> Parsed:
    """Describe a nibabel image, be it in a file or in memory."""
    if not isinstance(volume, nibabel.AnalyzeImage | nibabel.MGHImage) or len(volume.shape) < 2:
        raise Refusal("holds no image on a regular grid")
    shape, stored = volume.shape, cast(Any, volume.dataobj).dtype
    axes, colour = AXES[: len(shape)], "".join(stored.names or ()) or None
    if colour:
        axes, pixels = axes + "S", blank((*shape, len(colour)), np.uint8)
    else:
        pixels = blank(shape, scan_dtype(stored, labels))
    affine = volume.header.get_best_affine() if volume.affine is None else volume.affine
    name, image = _with_header(Image(pixels, axes, affine, "mm", "scan", colour), volume)
    named = [Path(holder.filename) for holder in volume.file_map.values() if holder.filename]
    files = tuple(file for file in named if file.is_file())
    return Parsed(image, decode, name, files, None if colour else stored)


def _check_length(stored: Any) -> None:
    file = Path(stored.file_like)
    size, needed = file.stat().st_size, prod(map(int, stored.shape)) * stored.dtype.itemsize
    room = size * _MAX_DEFLATE_RATIO if _is_gzip(file) else size
    if stored.offset + needed > room:
        raise Refusal(f"truncated or damaged: {size:,} bytes cannot hold {needed:,} of voxels")


def _with_header(image: Image, volume: Any) -> tuple[str, Image]:
    """Return the format's name, and the image with what that format's header says."""
    header, is_series = volume.header, len(volume.shape) > 3
    if isinstance(volume, nibabel.MGHImage):
        step = float(header["tr"]) / 1000
        metadata = {"mgh": header, "time_step": step if is_series and step > 0 else None}
        return "MGH", replace(image, metadata=metadata)
    image = replace(image, unstated_spacing=_unstated_spacing(volume, image))
    if not isinstance(volume, nibabel.Nifti1Pair):
        return "Analyze", image
    units, slice_axis = int(header["xyzt_units"]), header.get_dim_info()[2]
    step = float(header["pixdim"][4]) * _SECONDS.get(units & 0x38, 0)
    unit = NIFTI_UNITS.get(units & 0x07, "mm")
    metadata = {
        "nifti": header,
        "time_step": step if is_series and step > 0 else None,
        "slice_axis": None if slice_axis is None else AXES[slice_axis],
        "notes": _transform_notes(header, volume.shape, unit),
    }
    meaning = "labels" if header["intent_code"] in LABEL_INTENTS else "intensity"
    return "NIfTI", replace(image, unit=unit, metadata=metadata, meaning=meaning)


def _unstated_spacing(volume: Any, image: Image) -> str:
    """Name the axes whose spacing is 0 in the file, which nibabel turns into 1 as it loads."""
    holder = volume.file_map.get("header", volume.file_map["image"])
    has_matrix = "mat" in volume.file_map and Path(volume.file_map["mat"].filename or "").is_file()
    if has_matrix or volume.header.get("sform_code") or not Path(holder.filename or "").is_file():
        return ""
    with holder.get_prepare_fileobj("rb") as file:
        stated = volume.header_class.from_fileobj(file, check=False)["pixdim"][1:4]
    found = zip(AXES, stated, image.spacing, volume.shape, strict=False)
    return "".join(
        letter for letter, raw, used, n in found if raw == 0 and np.isclose(used, 1) and n > 1
    )


def _transform_notes(header: Any, shape: Shape, unit: str) -> list[str]:
    """Say so if the two transforms differ, as other programs may follow the other one."""
    if not (header["sform_code"] and header["qform_code"]):
        return []
    try:
        qform = header.get_qform()
    except ValueError, nibabel.spatialimages.HeaderDataError:
        return ["its qform is damaged, so the sform is used"]
    lengths = (*shape, 1)[:3]
    corners = np.array([(*corner, 1) for corner in product(*((0, n) for n in lengths))])
    distance = np.linalg.norm((header.get_sform() - qform) @ corners.T, axis=0).max()
    # Half a voxel is far beyond the rounding of a quaternion in 32 bits.
    if distance <= 0.5 * np.linalg.norm(qform[:3, :3], axis=0).min():
        return []
    return [
        f"its sform and qform place voxels up to {distance:.3g} {unit} apart; the sform is used"
    ]


def _decode(stored: Any, labels: bool | None) -> Array:
    path = Path(stored.file_like)
    with igzip.open(path) if _is_gzip(path) else path.open("rb") as file:
        values = array_from_file(stored.shape, stored.dtype, file, stored.offset, mmap=False)
        # gzip checks its sum only at the end of the stream, which nibabel stops short of.
        while file.read(2**20):
            pass
    return scaled(values, labels, stored.slope, stored.inter)


def scaled(stored: Array, labels: bool | None, slope: float = 1, intercept: float = 0) -> Array:
    """Return stored voxels as `Image` holds them."""
    if stored.dtype.names:
        return np.stack([stored[name] for name in stored.dtype.names], axis=-1)
    return scan_values(stored, labels, float(slope), float(intercept))


def write_volume(
    path: Path, voxels: Array, dtype: np.dtype, head: bytes, tail: bytes = b""
) -> None:
    """Write a volume's file, compressed if its name says so."""
    with path.open("wb") as file:
        write_voxels(file, voxels, dtype, compressed=_is_gzip(path), head=head, tail=tail)


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")
