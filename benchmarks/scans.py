"""Scans of one subject in any plane, contrast and format, all made from the example volume."""

from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from pydicom import uid
from scipy import ndimage

import sparsr
from benchmarks.inputs import EXAMPLE

WHITE, NOISE = 1000, 15
PLANES = {"axial": (0, 1, 2), "coronal": (0, 2, 1), "sagittal": (1, 2, 0)}
# Each contrast's brightness in air, fluid, grey matter, white matter and fat.
CONTRASTS = {"T1w": (0, 200, 550, 750, 1000), "T2w": (0, 1000, 600, 400, 500)}
_TISSUES = (8, 30, 85, 112, 180)  # the same in the example


@cache
def _anatomy():
    """On voxels of 1 mm."""
    return sparsr.upscale(EXAMPLE, quality="fast").pixels.astype(np.float32)


def scan(shape, spacing, plane="axial", contrast="T1w", seed=0):
    """The middle of the head, with noise. With any `seed` but 0, the head has moved a little."""
    rng, anatomy = np.random.default_rng(seed), _anatomy()
    axes = np.eye(3)[:, PLANES[plane]] * spacing
    affine = from_matvec(axes, -axes @ np.subtract(shape, 1) / 2)
    turn, shift = rng.uniform(-1, 1, (2, 3)) * bool(seed)
    pose = from_matvec(euler2mat(*0.05 * turn), np.divide(anatomy.shape, 2) + 3 * shift)
    values = np.interp(anatomy, _TISSUES, CONTRASTS[contrast]).astype(np.float32)
    values = ndimage.uniform_filter1d(values, round(spacing[2]), PLANES[plane][2])
    values = ndimage.affine_transform(values, pose @ affine, output_shape=shape, order=1)
    real, imaginary = rng.normal(0, NOISE, (2, *shape))
    return nib.Nifti1Image(np.hypot(values + real, imaginary).astype(np.int16), affine)


def saved(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)
    return path


def saved_planes(folder, shape, spacing, contrast="T2w"):
    """A stack in each of the three planes."""
    return [
        saved(folder / f"{plane}_{contrast}.nii.gz", scan(shape, spacing, plane, contrast, seed))
        for seed, plane in enumerate(PLANES, 1)
    ]


def saved_series(folder, shape, spacing):
    """A time series, whose last axis counts its volumes."""
    first = scan(shape[:3], spacing, contrast="T2w")
    fading = np.linspace(1, 0.5, shape[3])
    noise = np.random.default_rng(0).normal(0, NOISE, shape)
    volumes = np.abs(first.dataobj[..., None] * fading + noise).astype(np.int16)
    return saved(folder / "series.nii.gz", nib.Nifti1Image(volumes, first.affine))


def save_dicom(folder: Path, image, number):
    """As the series of that number, with a file for each slice."""
    folder.mkdir(parents=True, exist_ok=True)
    affine, spacing = np.diag([-1, -1, 1, 1]) @ image.affine, image.header.get_zooms()
    shared = {
        "SOPClassUID": uid.MRImageStorage,
        "StudyInstanceUID": "2.25.1",
        "FrameOfReferenceUID": "2.25.2",
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": number,
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "ImageOrientationPatient": (affine[:3, :2] / spacing[:2]).T.ravel().round(6).tolist(),
        "PixelSpacing": [f"{step:g}" for step in spacing[1::-1]],
        "SliceThickness": f"{spacing[2]:g}",
    }
    for index, pixels in enumerate(image.dataobj.T):
        dataset, position = pydicom.Dataset(), (affine @ [0, 0, index, 1])[:3].round(4).tolist()
        dataset.update(shared | {"InstanceNumber": index + 1, "ImagePositionPatient": position})
        dataset.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 16)
        dataset.save_as(folder / f"{number}-{index}.dcm", enforce_file_format=True)
