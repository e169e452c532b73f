"""Writing FreeSurfer's MGH and MGZ."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.freesurfer import mghformat

from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.geometry import arranged, without_trailing_ones, xyz_affine
from sparsr.io.volume import write_volume

_DTYPES = (np.uint8, np.int16, np.int32, np.float32)
_SEQUENCE_FIELDS = ("tr", "te", "ti", "flip_angle", "fov")


def check(image: Image) -> None:
    arranged(image, "XYZT", "MGH")


def write(image: Image, path: Path) -> None:
    volume: Any = volume_of(image)
    fields, length = volume.header.binaryblock, mghformat.header_dtype.itemsize
    head, tail = fields[:length].ljust(mghformat.DATA_OFFSET, b"\0"), fields[length:]
    write_volume(path, volume.dataobj, volume.get_data_dtype(), head, tail)


def volume_of(image: Image) -> nibabel.MGHImage:
    voxels = without_trailing_ones(arranged(image, "XYZT", "MGH"), 3)
    widest = np.float32 if voxels.dtype.kind == "f" else np.int32
    stored = voxels.astype(
        next((t for t in _DTYPES if np.can_cast(voxels.dtype, t)), widest), copy=False
    )
    exact = voxels.dtype.kind != "f" or image.meaning == "labels"
    if exact and not np.can_cast(voxels.dtype, stored.dtype) and not np.array_equal(stored, voxels):
        raise Refusal("MGH would change values that need more than 32 bits; write .nii.gz")
    volume = nibabel.MGHImage(stored, xyz_affine(image, "mm"))
    volume.header["tr"] = 1000 * image.metadata.get("time_step", 0)
    if "mgh" in image.metadata:
        for field in _SEQUENCE_FIELDS:
            volume.header[field] = image.metadata["mgh"][field]
    return volume
