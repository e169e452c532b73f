"""Upscale a brain, an MR slice and a photograph, and fuse three stacks: `python demo.py FOLDER`."""

import shlex
import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib import cbook
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from PIL import Image
from skimage import data

from sparsr.cli import main

VOLUME = Path(__file__).with_name("colin27_thick.nii.gz")


def write_inputs(folder: Path) -> tuple[Path, Path, Path]:
    """The volume, Matplotlib's MR slice and scikit-image's astronaut, as a user would have them."""
    folder.mkdir(parents=True, exist_ok=True)
    volume, mr_slice, photo = (folder / n for n in (VOLUME.name, "slice.nii.gz", "astronaut.png"))
    shutil.copy(VOLUME, volume)
    with cbook.get_sample_data("s1045.ima.gz") as file:
        pixels = np.frombuffer(file.read(), ">u2").reshape(256, 256)
    nib.save(nib.Nifti1Image(pixels[::-1].T.astype(np.float32), np.eye(4)), mr_slice)
    Image.fromarray(data.astronaut()).resize((256, 256), Image.Resampling.BICUBIC).save(photo)
    return volume, mr_slice, photo


def write_stacks(folder: Path) -> tuple[Path, Path]:
    """The same brain in two more planes. For the first, it has turned 6 degrees and moved 9 mm."""
    coronal, sagittal = (folder / f"colin27_{plane}.nii.gz" for plane in ("coronal", "sagittal"))
    shutil.copy(VOLUME.with_name(sagittal.name), sagittal)
    stack = nib.load(VOLUME.with_name(coronal.name))
    motion = from_matvec(euler2mat(z=np.radians(6)), (4, -8, 1))
    nib.save(nib.Nifti1Image(stack.dataobj, motion @ stack.affine, stack.header), coronal)
    return coronal, sagittal


def sparsr(*arguments: object) -> None:
    words = [*map(str, arguments), "--overwrite"]
    print("\n$ sparsr", shlex.join(words), flush=True)
    if status := main(words):
        sys.exit(status)


if __name__ == "__main__":
    results = Path(sys.argv[1])
    volume, mr_slice, photo = write_inputs(results / "inputs")
    sparsr(
        "upscale", mr_slice, "--method", "romp", "--scale", 3, "-o", results / "slice_romp.nii.gz"
    )
    sparsr("upscale", photo, "--method", "hcsr", "--scale", 3, "-o", results / "astronaut_hcsr.png")
    sparsr("upscale", volume, mr_slice, photo, "-o", results, "--report")
    stacks = write_stacks(results / "inputs")
    sparsr("fuse", volume, *stacks, "-o", results / "colin27_fused.nii.gz", "--report")
