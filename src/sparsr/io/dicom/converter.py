"""Running dcm2niix, which knows the vendors' private tags: mosaics and gradient tables."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dcm2niix
import nibabel
import numpy as np

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.frames import Frame
from sparsr.io.gradients import from_fsl

_OPTIONS = (
    *("-g", "i"),  # ignore the user's defaults file
    *("-b", "n", "-z", "n"),  # no sidecar and no compression
    *("-x", "i"),  # keep the slices along the third axis
    *("-p", "n"),  # the standard rescale, and not Philips' private one
    *("-m", "y"),  # the files are known to be one series
    *("-s", "y"),  # the input is a list of files
)


@dataclass(frozen=True)
class Conversion:
    """What dcm2niix made of a series. Its pixels can be read only while it is open."""

    image: nibabel.Nifti1Image
    gradients: Array | None

    def volumes(self) -> Iterator[Array]:
        if self.image.ndim < 4:
            yield np.atleast_3d(self.image.dataobj)
        else:
            yield from (self.image.dataobj[..., index] for index in range(self.image.shape[3]))


@contextmanager
def converted(frames: Iterable[Frame]) -> Iterator[Conversion]:
    """Convert the frames' files in a temporary folder."""
    files = dict.fromkeys(frame.file.absolute() for frame in frames)
    with tempfile.TemporaryDirectory(prefix="sparsr-") as name:
        listing = Path(name, "files.txt")
        listing.write_bytes(b"".join(os.fsencode(file) + b"\n" for file in files))
        # Its messages are not passed on, as they can quote a patient's details.
        run = dcm2niix.main([*_OPTIONS, "-f", "scan", "-o", name, listing], capture_output=True)
        # A diffusion series' computed trace image goes to a second file, with a longer name.
        made = min(Path(name).glob("*.nii"), key=lambda file: len(file.name), default=None)
        if run.returncode or made is None:
            raise Refusal(f"dcm2niix cannot convert it (exit status {run.returncode})")
        image = nibabel.Nifti1Image.from_filename(made, mmap=False)
        yield Conversion(image, _gradients(made, image.affine))


def _gradients(made: Path, affine: Array) -> Array | None:
    bval, bvec = made.with_suffix(".bval"), made.with_suffix(".bvec")
    if not bval.exists():
        return None
    b_values = np.loadtxt(bval, ndmin=1)
    vectors = np.loadtxt(bvec).reshape(3, -1).T if bvec.exists() else np.zeros((len(b_values), 3))
    return from_fsl(vectors, b_values, affine)
