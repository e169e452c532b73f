"""The grid of a result that does not lie on its input's own: another scan's, or a straight one.

A target is the input's description on that grid, as an `Image` whose pixels take no memory.
"""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from sparsr import io
from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.estimate.registration import Registration, register
from sparsr.geometry.axes import spatial_letters, spatial_shape, with_spatial_shape, z_axis
from sparsr.geometry.resampling import corners, translation, within
from sparsr.geometry.rigid import centre_of, degrees, shift_of
from sparsr.image import SPATIAL_AXES, Image
from sparsr.io.base import blank
from sparsr.io.frames_of_reference import carried, on_a_new_grid
from sparsr.io.geometry import affine_in, xyz_affine
from sparsr.pipeline.factors import output_grid
from sparsr.pipeline.inputs import as_image, is_array
from sparsr.pipeline.options import Options, PerAxis

_SQUARE = 1e-3  # the cosine between axes that are at right angles but for a header's rounding
_COVERAGE_SAMPLES = 48  # along each axis


def target_like(image: Image, like: Any, spacing: PerAxis | None = None) -> Image:
    """The grid of `like` or, at a `spacing`, its orientation and field of view."""
    reference = _volume(like, "like", pixels=False)
    if spacing is not None:
        grid = output_grid(reference, Options(spacing=spacing))
        shape = with_spatial_shape(reference, grid.shape("output"))
        reference = grid.holding(reference, blank(shape, bool))
    letters = spatial_letters(image)
    affine = xyz_affine(reference, image.unit)[:, [*map(SPATIAL_AXES.index, letters), 3]]
    shape = tuple(reference.shape[reference.axes.index(letter)] for letter in letters)
    return _described(on_a_new_grid(image, reference), affine, shape)


def straightened(image: Image) -> Image | None:
    """For slices stacked at a slant, as by a tilted gantry, the upright grid that holds them all.

    The slices keep their planes and their pixels' size.
    """
    if image.kind != "scan" or len(image.spatial_axes) != 3:
        return None
    across, shape = z_axis(image), spatial_shape(image)
    first, second = np.delete(image.affine[:3, :3] / image.spacing, across, axis=1).T
    step, normal = image.affine[:3, across], np.cross(first, second)
    is_upright = np.linalg.norm(np.cross(step, normal)) < _SQUARE * image.spacing[across]
    if is_upright or abs(first @ second) > _SQUARE or shape[across] == 1:
        return None
    affine = np.array(image.affine, float)
    affine[:3, across] = normal * (step @ normal)
    ends = corners(np.linalg.solve(affine, image.affine), shape).round().astype(int)
    low, lengths = ends.min(axis=0), np.ptp(ends, axis=0) + 1
    return _described(on_a_new_grid(image), affine @ translation(low), tuple(lengths.tolist()))


def alignment(like: Any, scan: Any, unit: str | None) -> Registration:
    """From the world of `like` to that of `scan`, both in `unit`. It raises if it fails."""
    fixed, moving = (reference_volume(own, "align", unit, pixels=True) for own in (like, scan))
    found = register(fixed, moving)
    if found.failure:
        raise SparsrError(f"it cannot be aligned to the reference: {found.failure}")
    return found


def aligned(target: Image, found: Registration) -> Image:
    """The target, for anatomy that has been carried into the reference's world."""
    return carried(target, np.linalg.inv(found.transform))


def alignment_record(target: Image, found: Registration) -> dict[str, Any]:
    """`shift` is how far the middle of the grid has moved."""
    centre = centre_of(target.affine, spatial_shape(target))
    return {
        "transform": found.transform.tolist(),
        "degrees": degrees(found.transform),
        "shift": shift_of(found.transform, centre),
        "similarity": found.similarity,
    }


def coverage(target: Image, image: Image, transform: Array) -> float:
    """The share of the target's field of view that lies in the image's."""
    shape = np.array(spatial_shape(target))
    steps = shape / _COVERAGE_SAMPLES
    sparse = translation((steps - 1) / 2) @ np.diag([*steps, 1])
    mapping = np.linalg.solve(image.affine, transform @ target.affine @ sparse)
    return float(within(spatial_shape(image), mapping, (_COVERAGE_SAMPLES,) * 3).mean())


def _volume(given: Any, name: str, *, pixels: bool) -> Image:
    if is_array(given):
        raise SparsrError(f"{name} takes a path or an image, as an array has no grid")
    is_path = isinstance(given, str | PathLike)
    image = io.inspect(given) if is_path and not pixels else as_image(given)
    if len(image.spatial_axes) != 3:
        raise SparsrError(f"{given if is_path else name}: a reference or a guide must be a volume")
    return image


def reference_volume(given: Any, name: str, unit: str | None, *, pixels: bool) -> Image:
    """The path or image that the option `name` was given, with its world in `unit`."""
    image = _volume(given, name, pixels=pixels)
    return replace(image, affine=affine_in(image, unit))


def _described(image: Image, affine: Array, shape: Shape) -> Image:
    pixels = blank(with_spatial_shape(image, shape), image.dtype)
    unsliced = replace(image, thickness=None, broadening=1.0, uneven_slices=None)
    return replace(unsliced, pixels=pixels, affine=affine, unstated_spacing="")
