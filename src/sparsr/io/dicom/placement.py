"""Where a frame lies. Each kind of DICOM object keeps that in a place of its own."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array
from sparsr.io.dicom.attributes import Attributes

AXIAL = np.array([1.0, 0, 0, 0, 1, 0])
_CROSS_SECTIONAL = ("CT", "MR", "PT")


@dataclass(frozen=True, eq=False)
class Placement:
    """A frame's first pixel and the directions of its rows and columns, in LPS millimetres.

    Attributes:
        basis: What the place rests on: a stated `position`; a `location` along the stack alone;
            the frame's `order` in its file, with no distance; or `nothing`.
    """

    position: Array
    orientation: Array
    basis: str

    @property
    def normal(self) -> Array:
        normal = np.cross(self.orientation[:3], self.orientation[3:])
        return normal / np.linalg.norm(normal)


def placement_of(own: Attributes, index: int, count: int) -> Placement:
    """Place frame `index` of the `count` in a file."""
    position = own.vector(3, "ImagePositionPatient", "ImagePositionVolume", "ImagePosition")
    directions = own.vector(6, "ImageOrientationPatient", "ImageOrientationVolume")
    directions = own.vector(6, "ImageOrientation") if directions is None else directions
    if position is not None and directions is not None:
        first = Placement(position, directions, "position")
    else:
        first = _by_location(own, AXIAL if directions is None else directions)
    if count == 1 or (first.basis == "position" and own.get("PerFrameFunctionalGroupsSequence")):
        return first
    offset = _offset_in_file(own, index)
    if offset is not None:
        basis = "position" if first.basis == "position" else "location"
    elif first.basis != "nothing" and not _is_film(own):
        offset, basis = index, "order"
    else:
        return first
    return Placement(first.position + offset * first.normal, first.orientation, basis)


def _by_location(own: Attributes, directions: Array) -> Placement:
    nowhere = Placement(np.zeros(3), directions, "nothing")
    location = own.numbers("SliceLocation")
    if location and own.text("Modality") in _CROSS_SECTIONAL:
        return Placement(location[0] * nowhere.normal, directions, "location")
    return nowhere


def _offset_in_file(own: Attributes, index: int) -> float | None:
    """Return a frame's distance from the first of a file that states one position for them all."""
    if offsets := own.numbers("GridFrameOffsetVector", "SliceLocationVector"):
        return offsets[index] - offsets[0]
    # Nuclear medicine numbers each frame's slice, and its spacing has a sign.
    slices, spacing = own.numbers("SliceVector"), own.number("SpacingBetweenSlices")
    if spacing and slices:
        return (slices[index] - 1) * spacing
    return index * spacing if spacing and not _is_film(own) else None


def _is_film(own: Attributes) -> bool:
    """Tell whether a file's frames are moments or views of one plane, and not slices."""
    is_timed = own.positive("FrameTime", "FrameTimeVector", "CineRate")
    is_dynamic = (own.positive("NumberOfTemporalPositions") or 1) > 1
    return bool(is_timed or is_dynamic or own.get("TimeSliceVector", "AngularViewVector"))
