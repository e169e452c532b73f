"""Small inputs for the manual's worked examples, made from the three example scans."""

from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

FILES = {"axial": "thick", "coronal": "coronal", "sagittal": "sagittal"}


def whole(plane: str) -> nib.Nifti1Image:
    """The brain in 5 mm slices: `axial`, `coronal` or `sagittal`."""
    return nib.load(Path(__file__).with_name(f"colin27_{FILES[plane]}.nii.gz"))


def middle(plane: str, width: int = 100) -> nib.Nifti1Image:
    """A cube from the middle of that stack, `width` mm wide."""
    stack = whole(plane)
    counts = np.round(width / np.array(stack.header.get_zooms())).astype(int)
    starts = (stack.shape - counts) // 2
    return stack.slicer[*map(slice, starts, starts + counts, strict=True)]


def moved(stack: nib.Nifti1Image) -> nib.Nifti1Image:
    """The stack as if the head had turned by 6 degrees and shifted by 9 mm."""
    motion = from_matvec(euler2mat(z=np.radians(6)), (4, -8, 1))
    return nib.Nifti1Image(stack.dataobj, motion @ stack.affine, stack.header)


def write_study(folder: str | Path) -> None:
    """Two T1 stacks, and a mock T2 stack that has moved, with a mask of its fluid."""
    axial, coronal, sagittal = (middle(plane, 80) for plane in FILES)
    t1 = sagittal.get_fdata(dtype=np.float32)
    t2 = np.interp(t1, (30, 85, 115), (150, 80, 50))  # fluid, grey matter and white matter
    files = {"t1_axial": axial, "t1_coronal": coronal}
    for name, pixels in (("t2_sagittal", t2), ("t2_sagittal_mask", t1 < 60)):
        files[name] = moved(nib.Nifti1Image(pixels.astype(np.uint8), sagittal.affine))
    Path(folder).mkdir(exist_ok=True)
    for name, stack in files.items():
        nib.save(stack, Path(folder, f"{name}.nii.gz"))
