"""The training images, as float32 arrays whose data range is 1."""

from pathlib import Path

import nibabel as nib
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sparsr._core.types import Array


def _files(folder: Path, pattern: str) -> list[Path]:
    if not (found := sorted(folder.glob(pattern))):
        raise SystemExit(f"no {pattern} in {folder}")
    return found


def photographs(folder: Path) -> list[Array]:
    paths = _files(folder, "*.png")
    return [np.asarray(Image.open(path).convert("L"), np.float32) / 255 for path in paths]


def volumes(folder: Path) -> list[Array]:
    """The data range is the 99.9th percentile of what is brighter than the mean."""
    found = [nib.load(path).get_fdata(dtype=np.float32) for path in _files(folder, "*.nii.gz")]
    return [np.ascontiguousarray(v / np.percentile(v[v > v.mean()], 99.9)) for v in found]


def hounsfield_volumes(folder: Path) -> list[Array]:
    """CT scans in their own units, with any padding as air."""
    found = [nib.load(path).get_fdata(dtype=np.float32) for path in _files(folder, "*.nii.gz")]
    return [np.maximum(volume, -1024, order="C") for volume in found]


def rotated_volume(volume: Array, rng: np.random.Generator) -> Array:
    """A cube from the middle, at a random angle."""
    rotation, side = Rotation.random(rng=rng).as_matrix(), min(volume.shape)
    offset = np.array(volume.shape) / 2 - rotation @ np.full(3, side / 2)
    return ndimage.affine_transform(volume, rotation, offset, (side,) * 3, mode="reflect")


def slices(volumes: list[Array], step: int) -> list[Array]:
    """Every `step`th slice along each axis that holds some of the head, clipped at 1."""
    planes = (plane for v in volumes for axis in range(3) for plane in v.swapaxes(0, axis)[::step])
    return [np.clip(plane, 0, 1, order="C") for plane in planes if np.mean(plane > 0.1) > 0.1]
