"""Grids, units and axis orders, as readers and writers need them."""

from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr._core.units import MILLIMETRES
from sparsr.image import SPATIAL_AXES, Image
from sparsr.io.base import Refusal

# DICOM and ITK point x to the patient's left and y to the back. The matrix is its own inverse.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def upright_affine(axes: str, spacing: dict[str, float] | None = None) -> Array:
    """Return the affine of an image whose X, Y and Z axes lie along the world's."""
    affine = np.diag([*((spacing or {}).get(letter, 1.0) for letter in SPATIAL_AXES), 1.0])
    return affine[:, [*map(SPATIAL_AXES.index, _columns(axes)), 3]]


def with_checked_grid(image: Image) -> Image:
    """Return the image with an invertible affine. Slices that state no normal are given one."""
    affine, unstated = np.array(image.affine, dtype=float), image.unstated_spacing
    column = _columns(image.axes).index("Z")
    if not affine[:3, column].any():
        normal = np.cross(*np.delete(affine[:3, :3], column, axis=1).T)
        affine[:3, column] = normal / np.linalg.norm(normal)
        is_stack = "Z" in image.axes and image.shape[image.axes.index("Z")] > 1
        if is_stack and "Z" not in unstated:
            unstated += "Z"
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise Refusal("damaged: its header gives no usable pixel size or orientation")
    return replace(image, affine=affine, unstated_spacing=unstated)


def xyz_affine(image: Image, unit: str | None = None) -> Array:
    """Return the affine for indices in the order X, Y, Z, converted to `unit` if one is given."""
    return affine_in(image, unit)[:, [*map(_columns(image.axes).index, "XYZ"), 3]]


def affine_in(image: Image, unit: str | None) -> Array:
    """Return a copy of the affine, converted to `unit` if both units are known lengths."""
    affine = np.array(image.affine, dtype=float)
    if unit in MILLIMETRES and image.unit in MILLIMETRES:
        affine[:3] *= MILLIMETRES[image.unit] / MILLIMETRES[unit]
    return affine


def xyz_spacing(image: Image) -> dict[str, float]:
    """Return the distance between samples along X, Y and Z."""
    lengths = np.linalg.norm(xyz_affine(image)[:3, :3], axis=0)
    return dict(zip(SPATIAL_AXES, lengths.tolist(), strict=True))


def grid_change(image: Image) -> Array:
    """Return the (4, 4) map from the image's present X, Y, Z indices to those it was read with."""
    if "source" not in image.metadata:
        return np.eye(4)
    order = [*map(_columns(image.axes).index, "XYZ"), 3]
    return np.linalg.solve(image.metadata["source"].affine, image.affine)[np.ix_(order, order)]


def magnification(image: Image) -> Array:
    """Return how many times finer the grid has become along X, Y and Z."""
    return 1 / np.linalg.norm(grid_change(image)[:3, :3], axis=0)


def scaled_density(image: Image, key: str = "dpi") -> tuple[float, float] | None:
    """Return the pixels per unit length, (x, y), at which the print size is as it was read."""
    if key not in image.metadata:
        return None
    x, y = np.multiply(image.metadata[key], magnification(image)[:2]).tolist()
    return x, y


def arranged(image: Image, order: str, name: str, advice: str = ".tif") -> Array:
    """Return a view of the pixels with exactly the axes in `order`, or say what `name` would lose.

    A lone series axis, such as a TIFF's pages, serves as T.
    """
    lengths = list(zip(image.axes, image.shape, strict=True))
    present = [(letter, length) for letter, length in lengths if length > 1]
    pixels = image.pixels.squeeze()
    axes = "".join(letter for letter, _ in present)
    for letter, length in present:
        if letter in order:
            continue
        if letter in "ZCS" or "T" in axes or "T" not in order:
            what = {"Z": "slices", "C": "channels", "S": "colour samples"}.get(letter, "frames")
            raise Refusal(f"{name} cannot hold this image's {length} {what}; write {advice}")
        axes = axes.replace(letter, "T", 1)
    missing = "".join(letter for letter in order if letter not in axes)
    pixels = pixels.reshape(pixels.shape + (1,) * len(missing))
    return pixels.transpose([(axes + missing).index(letter) for letter in order])


def without_trailing_ones(pixels: Array, least: int) -> Array:
    """Drop the last axes while they have one entry and more than `least` remain."""
    while pixels.ndim > least and pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    return pixels


def _columns(axes: str) -> str:
    """Name the affine's three columns."""
    present = [letter for letter in axes if letter in SPATIAL_AXES]
    return "".join(present + [letter for letter in SPATIAL_AXES if letter not in present])
