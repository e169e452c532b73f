"""Writing NIfTI-1 and NIfTI-2, as one file or as a pair."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from sparsr._core.types import Array
from sparsr._core.units import MILLIMETRES
from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.companions import SOFTWARE
from sparsr.io.formats import other_half
from sparsr.io.frames_of_reference import NewGrid
from sparsr.io.geometry import arranged, grid_change, without_trailing_ones, xyz_affine
from sparsr.io.volume import AXES, LABEL_INTENTS, NIFTI_UNITS, write_volume

_NIFTI1_LONGEST_SIDE = 32_767
_SCANNER, _ALIGNED = 1, 2
_COMMENT = 6
_SLICE_TIMING = ("slice_code", "slice_start", "slice_end", "slice_duration")


def check(image: Image) -> None:
    arranged(image, AXES + "S", "NIfTI")
    if image.colour and (image.colour not in ("RGB", "RGBA") or image.dtype != np.uint8):
        raise Refusal("NIfTI holds colour only as 8-bit RGB or RGBA; write .tif")


def write(image: Image, path: Path) -> None:
    voxels = voxels_of(image)
    source = image.metadata.get("nifti")
    wide = isinstance(source, nibabel.Nifti2Header) or max(voxels.shape) > _NIFTI1_LONGEST_SIDE
    if other := other_half(path):
        kind: Any = nibabel.Nifti2Pair if wide else nibabel.Nifti1Pair
    else:
        kind = nibabel.Nifti2Image if wide else nibabel.Nifti1Image
    header = volume_of(image, kind, voxels).header
    _sign(header)
    header.set_slope_inter(1, 0)
    head, dtype = BytesIO(), header.get_data_dtype()
    header.write_to(head)
    if other:
        header_file, image_file = sorted((path, other))
        write_volume(header_file, np.frombuffer(head.getvalue(), "u1"), np.dtype("u1"), b"")
        write_volume(image_file, voxels, dtype, b"")
    else:
        write_volume(path, voxels, dtype, head.getvalue().ljust(header.get_data_offset(), b"\0"))


def _sign(header: Any) -> None:
    """Name sparsr before the description, and clear the field where converters put the patient."""
    earlier = re.sub(rb"^sparsr [^;]*;? ?", b"", header["descrip"].item())
    signed = b"; ".join(filter(None, (SOFTWARE.encode(), earlier)))
    header["descrip"] = signed[: header["descrip"].itemsize - 1]  # C programs need the final NUL
    if "db_name" in header:
        header["db_name"] = b""


def volume_of(image: Image, kind: Any, voxels: Array) -> Any:
    """Return a nibabel image of the given class, with the header moved to the image's grid."""
    source = image.metadata.get("nifti")
    # Given no affine, nibabel leaves the header's two transforms and their codes alone.
    volume = kind(voxels, None, source, dtype=voxels.dtype)
    if source is None:
        _describe(volume.header, image)
    else:
        _update(volume.header, source, grid_change(image), xyz_affine(image))
    if source is not None and "new_grid" in image.metadata:
        _place(volume.header, xyz_affine(image), image)
        volume.header.set_dim_info()
    if (image.meaning == "labels") != (volume.header["intent_code"] in LABEL_INTENTS):
        volume.header.set_intent("label" if image.meaning == "labels" else "none")
    return volume


def voxels_of(image: Image) -> Array:
    voxels = arranged(image, AXES + "S", "NIfTI")
    if image.colour:
        voxels = np.ascontiguousarray(voxels).view([(letter, "u1") for letter in image.colour])
    elif voxels.dtype.name in ("bool", "float16"):
        voxels = voxels.astype(np.uint8 if voxels.dtype == bool else np.float32)
    stated = max(AXES.find(letter) for letter in image.axes) + 1
    return without_trailing_ones(voxels, stated)


def _describe(header: Any, image: Image) -> None:
    """Fill the header of an image that came from another format."""
    codes = {unit: code for code, unit in NIFTI_UNITS.items()}
    unit = image.unit if image.unit in codes else "µm" if image.kind == "microscopy" else "mm"
    _place(header, xyz_affine(image, unit), image)
    step = image.metadata.get("time_step")
    header.set_xyzt_units(codes[unit] if image.unit in MILLIMETRES else 0, "sec" if step else None)
    header["pixdim"][4] = step or 1
    if slice_axis := image.metadata.get("slice_axis"):
        header.set_dim_info(slice=AXES.index(slice_axis))


def _place(header: Any, affine: Array, image: Image) -> None:
    """Set both transforms alike."""
    grid = image.metadata.get("new_grid", NewGrid())
    is_as_scanned = "dicom" in image.metadata and not grid.is_carried
    code = grid.code or (_SCANNER if is_as_scanned else _ALIGNED)
    header.set_sform(affine, code)
    header.set_qform(affine, code)
    if not np.allclose(header.get_qform(), affine, atol=1e-3 * min(image.spacing)):
        header["qform_code"] = 0  # A quaternion cannot express a tilted gantry's shear.


def _update(header: Any, source: Any, change: Array, affine: Array) -> None:
    """Move each of the source's transforms to the new grid."""
    qform_code, sform_code = int(source["qform_code"]), int(source["sform_code"])
    header.set_qform(_moved_qform(source, change, affine) if qform_code else affine, qform_code)
    header.set_sform(affine, sform_code)
    header["pixdim"][4:] = source["pixdim"][4:]
    slice_axis = source.get_dim_info()[2]
    if slice_axis is None or not np.allclose(change[slice_axis], np.eye(4)[slice_axis], atol=1e-4):
        for field in _SLICE_TIMING:
            header[field] = 0
    # Other programs' extensions, such as AFNI's, describe the old grid and override the header.
    header.extensions[:] = [entry for entry in header.extensions if entry.get_code() == _COMMENT]


def _moved_qform(source: Any, change: Array, affine: Array) -> Array:
    """A file whose sform rules can have a broken qform that nothing has ever looked at."""
    try:
        qform = source.get_qform() @ change
    except ValueError, nibabel.spatialimages.HeaderDataError:
        return affine
    return qform if np.isfinite(qform).all() and np.linalg.det(qform) else affine
