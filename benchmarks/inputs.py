"""Inputs that no model was trained or tuned on: scikit-image's samples and the example volume."""

from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
from skimage import data

EXAMPLE = Path(__file__).parents[1] / "examples" / "colin27_thick.nii.gz"


@cache
def photograph(height, width):
    """An RGB picture, mirrored until it fills the size."""
    whole = data.coffee()
    padding = [
        (0, max(n - have, 0)) for n, have in zip((height, width, 3), whole.shape, strict=True)
    ]
    return np.ascontiguousarray(np.pad(whole, padding, "symmetric")[:height, :width])


def saved_photograph(folder, height, width):
    path = folder / f"{width}x{height}.png"
    PIL.Image.fromarray(photograph(height, width)).save(path, compress_level=1)
    return path


def saved_crops(folder, count, side):
    """A new folder of random squares from the photograph."""
    folder.mkdir()
    whole = photograph(800, 1200)
    for index, (y, x) in enumerate(np.random.default_rng(0).integers(0, 800 - side, (count, 2))):
        PIL.Image.fromarray(whole[y : y + side, x : x + side]).save(folder / f"{index}.png")
    return folder


def saved_clinical_scan(folder):
    """512x512x30 voxels of 0.45x0.45x5 mm, with noise, from the example volume."""
    from scipy import ndimage

    source = nib.load(EXAMPLE).get_fdata()[..., :30]
    voxels = ndimage.zoom(source, np.divide((512, 512, 30), source.shape), order=1)
    voxels = np.hypot(voxels, np.random.default_rng(0).normal(0, 3, voxels.shape))
    voxels += np.random.default_rng(1).normal(0, 3, voxels.shape) * (voxels > 15)
    path = folder / "clinical.nii.gz"
    nib.save(nib.Nifti1Image(voxels.astype(np.int16), np.diag([0.45, 0.45, 5, 1])), path)
    return path
