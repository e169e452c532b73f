"""Upscale scans and a photograph, fuse three stacks and run an exam: `python demo.py FOLDER`."""

import shlex
import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage import data
from stacks import moved, whole, write_study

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
    nib.save(moved(whole("coronal")), coronal)
    nib.save(whole("sagittal"), sagittal)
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
    write_study(results / "inputs/study")
    sparsr("exam", results / "inputs/study", "-o", results / "exam", "--report")
