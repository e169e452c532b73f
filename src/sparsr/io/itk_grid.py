"""An image as ITK, NRRD and MetaImage lay it out: 2 to 4 axes in LPS, and components."""

import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.geometry import LPS_TO_RAS, arranged, xyz_affine


def check(image: Image) -> None:
    if image.colour and "C" in image.axes:
        raise Refusal("this format cannot hold both channels and colour samples; write .tif")
    _arranged(image)


def dimensions_of(image: Image) -> int:
    """Two dimensions can describe only a slice in the plane z = 0."""
    if len(_arranged(image)) > 1:
        return 4
    return 3 if "Z" in image.axes or xyz_affine(image)[2, [0, 1, 3]].any() else 2


def samples_of(image: Image, dimensions: int) -> Array:
    """Return the pixels as the last `dimensions` of (T, Z, Y, X), and then their components."""
    values = _arranged(image)
    values = values.reshape(*values.shape[4 - dimensions : 4], -1)
    if values.dtype.name in ("bool", "float16"):
        return values.astype(np.uint8 if values.dtype == bool else np.float32)
    return values


def placement(image: Image, unit: str | None) -> tuple[Array, Array]:
    """Return the step along X, Y, Z and T as the columns of a (4, 4) matrix, and the origin."""
    affine = LPS_TO_RAS @ xyz_affine(image, unit)
    steps = np.diag([1.0, 1.0, 1.0, image.metadata.get("time_step", 1.0)])
    steps[:3, :3] = affine[:3, :3]
    return steps, np.append(affine[:3, 3], 0)


def _arranged(image: Image) -> Array:
    return arranged(image, "TZYXCS", "this format")
