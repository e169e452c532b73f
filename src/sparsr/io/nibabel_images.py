"""nibabel's images in memory, described by the reader of their files and built by its writers."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io import mgh, nifti, sidecars, volume
from sparsr.io.base import Parsed
from sparsr.io.geometry import xyz_affine


def parse_object(given: Any, labels: bool | None) -> Parsed:
    """An image that nibabel read from a file has that file's sidecars."""
    parsed = volume.describe(given, labels, partial(_values, given, labels))
    name = given.get_filename()
    return sidecars.beside(parsed, Path(name)) if name and Path(name).is_file() else parsed


def _values(given: Any, labels: bool | None) -> Array:
    data = given.dataobj
    if nibabel.is_proxy(data):
        return volume.scaled(np.array(data.get_unscaled()), labels, data.slope, data.inter)
    return volume.scaled(np.asarray(data), labels)


def object_like(given: Any, result: Image) -> Any:
    if isinstance(given, nibabel.MGHImage):
        return mgh.volume_of(result)
    voxels = nifti.voxels_of(result)
    if isinstance(given, nibabel.Nifti1Pair):
        header = nifti.volume_of(result, type(given), voxels).header
    else:
        header = given.header.copy()
        header.set_data_dtype(voxels.dtype)
    return type(given)(voxels, xyz_affine(result), header, given.extra)
