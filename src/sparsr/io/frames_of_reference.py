"""What writers must know of an image whose grid is no longer a finer one of its source's."""

from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image


@dataclass(frozen=True)
class NewGrid:
    """It is kept as `metadata["new_grid"]`, and voids what a header says of the acquisition's axes.

    Attributes:
        code: NIfTI's code for the world of the reference that gave the grid, or 0.
        uid: DICOM's identifier of that world.
        is_carried: The anatomy was moved into that world, and out of its own.
    """

    code: int = 0
    uid: str | None = None
    is_carried: bool = False


def on_a_new_grid(image: Image, reference: Image | None = None) -> Image:
    """Return the image without its slice axis, and marked as lying in the reference's world."""
    known = (reference or image).metadata
    code = (
        int(known["nifti"]["sform_code"] or known["nifti"]["qform_code"]) if "nifti" in known else 0
    )
    uid = known["dicom"].templates[0].get("FrameOfReferenceUID") if "dicom" in known else None
    metadata = image.metadata | {"new_grid": NewGrid(code, uid)}
    metadata.pop("slice_axis", None)
    return replace(image, metadata=metadata)


def carried(image: Image, motion: Array) -> Image:
    """Return an image on a new grid, as it is once its anatomy has undergone a rigid `motion`."""
    metadata, gradients = dict(image.metadata), image.gradients
    metadata["new_grid"] = replace(metadata["new_grid"], is_carried=True)
    if source := metadata.get("source"):
        metadata["source"] = replace(source, affine=motion @ source.affine)
    if gradients is not None:
        gradients = np.column_stack([gradients[:, :3] @ motion[:3, :3].T, gradients[:, 3]])
    return replace(image, metadata=metadata, gradients=gradients)
