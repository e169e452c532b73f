"""Siemens mosaics, which hold all the slices of a volume in one picture."""

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.io.base import Refusal
from sparsr.io.dicom.converter import converted
from sparsr.io.dicom.stack import Stack


def geometry(stack: Stack) -> tuple[Shape, Array]:
    """Return the shape and the affine of the unpacked volumes, in DICOM's order of rows."""
    advice = "its mosaics cannot be unpacked"
    try:
        with converted([stack.first]) as conversion:
            shape, affine = conversion.image.shape[:3], conversion.image.affine
    except Refusal as refusal:
        raise Refusal(f"{advice}: {refusal}") from refusal
    if shape[:2] == stack.first.kind.size:
        raise Refusal(f"{advice}: dcm2niix needs the private Siemens header, which was removed")
    # dcm2niix stores the bottom row first.
    upside_down = np.diag([1.0, -1, 1, 1])
    upside_down[1, 3] = shape[1] - 1
    return (*shape, *stack.shape[3:]), affine @ upside_down


def decode(stack: Stack) -> Array:
    """Return (columns, rows, slices, volumes)."""
    with converted(stack.middle) as conversion:
        volumes = [volume[:, ::-1].astype(np.float32) for volume in conversion.volumes()]
    if len(volumes) != len(stack.middle):
        raise Refusal(f"dcm2niix unpacked {len(volumes)} of its {len(stack.middle)} mosaics")
    return np.stack(volumes, axis=-1)


def gradients(stack: Stack) -> Array | None:
    """Return the gradient table, in the order of the volumes that `decode` gives."""
    with converted(stack.middle) as conversion:
        return conversion.gradients
