"""Upscale a thick-slice brain volume, an MR slice and a photograph: `python demo.py FOLDER`."""

import shlex
import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib import cbook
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


def upscale(*arguments: object) -> None:
    words = ["upscale", *map(str, arguments), "--overwrite"]
    print("\n$ sparsr", shlex.join(words), flush=True)
    if status := main(words):
        sys.exit(status)


if __name__ == "__main__":
    results = Path(sys.argv[1])
    volume, mr_slice, photo = write_inputs(results / "inputs")
    upscale(mr_slice, "--method", "romp", "--scale", 3, "-o", results / "slice_romp.nii.gz")
    upscale(photo, "--method", "hcsr", "--scale", 3, "-o", results / "astronaut_hcsr.png")
    upscale(volume, mr_slice, photo, "-o", results, "--report")
