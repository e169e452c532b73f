"""A diffusion series' gradient table: from the standard's attributes, or else from dcm2niix."""

from contextlib import suppress

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom import mosaics
from sparsr.io.dicom.converter import Conversion, converted
from sparsr.io.dicom.frames import Frame, grouped
from sparsr.io.dicom.marks import DIRECTION
from sparsr.io.dicom.pixels import planes_in
from sparsr.io.dicom.stack import Stack
from sparsr.io.geometry import LPS_TO_RAS


def gradients_of(stack: Stack) -> tuple[Array | None, list[str]]:
    """Return `Image.gradients`, and notes on what the table lacks."""
    if not any(frame.may_be_diffusion for frame in stack.middle):
        return None, []
    table = _stated(stack.middle)
    if stack.first.is_mosaic:
        table = mosaics.gradients(stack)
    elif not _is_complete(table, stack.middle):
        private = _private(stack)
        table = table if private is None else private
    # A lone volume with no direction is a computed map, such as of the ADC.
    if len(stack.middle) == 1 and (table is None or not table[:, :3].any()):
        return None, []
    if table is None:
        note = "it is marked as diffusion-weighted, but no gradient table can be read"
        return None, [note] if "DIFFUSION" in stack.first.kind.image_type else []
    if undirected := np.count_nonzero((table[:, 3] > 0) & ~table[:, :3].any(axis=1)):
        return table, [f"{undirected} of its weighted volumes state no gradient direction"]
    return table, []


def _stated(volumes: list[Frame]) -> Array | None:
    marks = (*DIRECTION, "b-value")
    table = np.array([[frame.marks.get(mark, 0.0) for mark in marks] for frame in volumes])
    # Some scanners leave a direction in an unweighted volume.
    table[:, :3] = table[:, :3] @ LPS_TO_RAS[:3, :3] * (table[:, 3:] > 0)
    return table if table[:, 3].any() else None


def _is_complete(table: Array | None, volumes: list[Frame]) -> bool:
    """Tell whether each weighted volume gives a direction, be it none at all."""
    says = [DIRECTION[0] in frame.marks or "isotropic" in frame.marks for frame in volumes]
    return table is not None and bool((says | (table[:, 3] == 0)).all())


def _private(stack: Stack) -> Array | None:
    """Return dcm2niix's table, in the order of our volumes, if it accounts for them all."""
    frames = (frame for place in stack.slices for frame in place)
    with suppress(Refusal), converted(frames) as conversion:
        if conversion.gradients is not None:
            # dcm2niix sets a computed trace image aside. That keeps the b-value that it states.
            b_values = [frame.marks.get("b-value", np.nan) for frame in stack.middle]
            table = np.column_stack([np.zeros((len(b_values), 3)), b_values])
            ours, theirs = _matching_volumes(stack, conversion)
            table[ours] = conversion.gradients[theirs]
            if len(theirs) == len(conversion.gradients) and np.isfinite(table).all():
                return table
    return None


def _matching_volumes(stack: Stack, conversion: Conversion) -> tuple[Array, Array]:
    """Pair our volumes with dcm2niix's, which it sorts in its own way, by their middle slices."""
    if (*conversion.image.shape, 1)[:3] != stack.shape[:3]:
        raise Refusal("dcm2niix finds other slices")
    change = np.linalg.solve(conversion.image.affine, stack.affine)
    flips = tuple(axis for axis in range(3) if change[axis, axis] < 0)
    middle = len(stack.slices) // 2
    theirs = [np.flip(volume, flips)[..., middle].T.flatten() for volume in conversion.volumes()]
    ours = _middle_planes(stack)
    distances = cdist(ours, theirs, "chebyshev")
    rows, columns = linear_sum_assignment(distances)
    # Both apply the same rescale, so only float32's rounding may differ.
    is_same = distances[rows, columns] <= 1e-4 * np.abs(ours).max()
    return rows[is_same], columns[is_same]


def _middle_planes(stack: Stack) -> Array:
    by_file = grouped(stack.middle, lambda frame: frame.file)
    planes = {frame: plane for own in by_file for frame, plane in planes_in(own)}
    return np.array([planes[frame].ravel() for frame in stack.middle])
