"""An image's voxels in the order in which they are drawn, however the file stores them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from nibabel.orientations import io_orientation

from sparsr._core.types import Array
from sparsr.geometry.axes import spatial_letters, z_axis
from sparsr.image import SPATIAL_AXES, Image

# For the world axis that a plane cuts across.
_ANATOMICAL_TITLES = ("Sagittal", "Coronal", "Axial")
_PLAIN_TITLES = ("YZ", "XZ", "XY")
_SIDES = ("LR", "PA", "IS")  # where RAS+ coordinates fall, and where they rise
_OBLIQUE = 0.35  # an edge that leans 20 degrees toward a second side gets its letter too


@dataclass(frozen=True, eq=False)
class Upright:
    """A view of an image whose x runs to the screen's right, y down it, and z into it.

    In a scan those are the voxel axes nearest to the patient's left, back and feet. A lone slice
    of any plane lies in x and y.

    Attributes:
        pixels: (*series, z, y, x, sample).
        to_file: (4, 4), from (x, y, z) to the indices of the image's own spatial axes.
        world_axes: The world axis that each of x, y and z lies nearest to.
    """

    image: Image
    pixels: Array
    to_file: Array
    world_axes: tuple[int, ...]

    @classmethod
    def of(cls, image: Image) -> Self:
        pixels, to_file = _filled(image), np.diag([0.0, 0, 0, 1])
        nearest, is_reversed = _directions(image)
        order = sorted(range(3), key=nearest.__getitem__)
        lengths = pixels.shape[-4:-1]
        if lengths[order[2]] > 1:
            order.sort(key=lambda axis: lengths[axis] == 1)
        for new, axis in enumerate(order):
            to_file[axis, [new, 3]] = (-1, lengths[axis] - 1) if is_reversed[axis] else (1, 0)
        pixels = np.flip(pixels, tuple(axis - 4 for axis in range(3) if is_reversed[axis]))
        pixels = np.moveaxis(pixels, [axis - 4 for axis in order], (-2, -3, -4))
        return cls(image, pixels, to_file, tuple(nearest[axis] for axis in order))

    @property
    def shape(self) -> tuple[int, ...]:
        """Along x, y and z."""
        return self.pixels.shape[-2:-5:-1]

    @property
    def is_flat(self) -> bool:
        return self.shape[2] == 1

    @property
    def to_world(self) -> Array:
        return self.image.affine @ self.to_file

    def thinned(self, strides: tuple[int, ...]) -> Self:
        """Every so many voxels along x, y and z."""
        x, y, z = strides
        to_file = self.to_file @ np.diag([x, y, z, 1])
        return replace(self, pixels=self.pixels[..., ::z, ::y, ::x, :], to_file=to_file)

    def uneven(self) -> dict[str, Any] | None:
        """If the slices are unevenly spaced: their axis, and where each lies along it."""
        if self.image.uneven_slices is None:
            return None
        row = self.to_file[z_axis(self.image)]
        axis = int(np.abs(row[:3]).argmax())
        kept = (row[3] + row[axis] * np.arange(self.shape[axis])).astype(int)
        places = (self.image.uneven_slices[kept, 0] - row[3]) / row[axis]
        return {"axis": axis, "places": places.tolist()} if len(places) > 1 else None

    def planes(self) -> list[dict[str, Any]]:
        """Each plane's axes, and the sides of the patient at its left, right, top and bottom."""
        is_anatomical, planes = states_orientation(self.image), []
        for through in (2,) if self.is_flat else (2, 1, 0):
            across, down = (axis for axis in range(3) if axis != through)
            titles = _ANATOMICAL_TITLES if is_anatomical else _PLAIN_TITLES
            ways = [sign * self.to_world[:3, axis] for axis in (across, down) for sign in (-1, 1)]
            planes.append(
                {
                    "title": titles[self.world_axes[through]],
                    "across": across,
                    "down": down,
                    "through": through,
                    "edges": [side(way) for way in ways] if is_anatomical else None,
                }
            )
        return planes


def side(direction: Array) -> str:
    """The side of the patient that a direction in RAS+ points to.

    >>> side(np.array([-2, 0.1, 0])), side(np.array([0, 0.6, -0.8]))
    ('L', 'IA')
    """
    cosines = direction / np.linalg.norm(direction)
    axes = [axis for axis in np.argsort(-np.abs(cosines)) if abs(cosines[axis]) > _OBLIQUE]
    return "".join(_SIDES[axis][int(cosines[axis] > 0)] for axis in axes)


def states_orientation(image: Image) -> bool:
    """Whether the file says which way the patient lies. A guess would risk left for right."""
    if image.kind != "scan":
        return False
    if (header := image.metadata.get("nifti")) is not None:
        return bool(header["sform_code"] or header["qform_code"])
    source = image.metadata.get("source")
    return source is None or source.format != "Analyze"


def _filled(image: Image) -> Array:
    """A view as (*series, three spatial axes in the file's order, sample)."""
    series = [axis for axis, letter in enumerate(image.axes) if letter not in SPATIAL_AXES + "S"]
    samples = [axis for axis, letter in enumerate(image.axes) if letter == "S"]
    pixels = np.asarray(image.pixels).transpose([*series, *image.spatial_axes, *samples])
    pixels = pixels if samples else pixels[..., None]
    return pixels if len(image.spatial_axes) == 3 else pixels[..., None, :]


def _directions(image: Image) -> tuple[list[int], list[bool]]:
    """For each spatial axis: the world axis nearest to it, and whether it is drawn backwards."""
    if image.kind == "scan":
        found = io_orientation(image.affine)
        return [int(axis) for axis, _ in found], [sign > 0 for _, sign in found]
    letters = spatial_letters(image)
    letters += [letter for letter in SPATIAL_AXES if letter not in letters]
    return [SPATIAL_AXES.index(letter) for letter in letters], [False] * 3
