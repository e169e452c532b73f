"""Putting a series' frames in order, as the slices and volumes of one image."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.io.base import Refusal
from sparsr.io.dicom.frames import Frame, clustered
from sparsr.io.dicom.grid import ROUNDING_MM, Grid, grid_of
from sparsr.io.dicom.volumes import Table, in_volumes
from sparsr.io.geometry import LPS_TO_RAS

# Finer than the thinnest slices of clinical scanners, and coarser than their arithmetic.
SAME_PLACE_MM = 0.02


@dataclass(frozen=True)
class Stack:
    """Frames by slice and then by volume, and those of a last volume that was never finished."""

    slices: Table
    grid: Grid
    unfinished: list[Frame]

    @property
    def first(self) -> Frame:
        return self.slices[0][0]

    @property
    def middle(self) -> list[Frame]:
        """The middle slice of each volume."""
        return self.slices[len(self.slices) // 2]

    @property
    def shape(self) -> Shape:
        depth, volumes = round(self.grid.places[-1]) + 1, len(self.middle)
        return (*self.first.kind.size, depth, *([volumes] if volumes > 1 else []))

    @property
    def affine(self) -> Array:
        """From (column, row, slice) to RAS+."""
        spacing = self.first.pixel_spacing
        # Pixel spacing gives the distance between rows first.
        lengths = np.ones(2) if spacing is None else spacing[::-1]
        directions = self.first.placement.orientation.reshape(2, 3).T
        plane = directions / np.linalg.norm(directions, axis=0) * lengths
        columns = np.column_stack([plane, self.grid.step, self.grid.origin])
        return LPS_TO_RAS @ np.vstack([columns, [0, 0, 0, 1]])

    @property
    def thickness(self) -> float | None:
        """The slices' thickness, if they have just one."""
        stated = self.grid.thicknesses
        return None if stated is not None and np.ptp(stated) else self.first.thickness

    @property
    def uneven_slices(self) -> Array | None:
        if self.grid.thicknesses is None:
            return None
        return np.column_stack([self.grid.places, self.grid.thicknesses])

    @property
    def unstated_spacing(self) -> str:
        in_plane = "XY" if self.first.pixel_spacing is None else ""
        return in_plane + ("Z" if self.first.placement.basis == "order" else "")

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.unfinished:
            notes.append(
                f"its last volume has only {len(self.unfinished)} of {len(self.slices)} slices, "
                "and is left out"
            )
        if (stride := self._thinning) > 1:
            notes.append(
                f"its instance numbers and spacing suggest that only 1 in {stride} of its slices "
                "is here, so the rest may be lost"
            )
        if self.first.placement.basis == "location":
            notes.append(
                "its slices state no position, so they are stacked by their location; its place "
                "in the scanner is unknown, and its left and right may be wrong"
            )
        return notes

    @property
    def _thinning(self) -> int:
        """The step of the instance numbers, if the slices are that many times too far apart.

        Such a stack is even, and its slices are in their places, so it is no reason to refuse.
        """
        strides = {abs(a[0].number - b[0].number) for a, b in pairwise(self.slices)}
        stated = self.first.slice_spacing or self.first.thickness
        if len(strides) != 1 or not stated:
            return 1
        [stride], gap = strides, self.grid.step @ self.first.placement.normal
        return stride if np.isclose(gap, stride * stated, rtol=0.05) else 1


def stack_of(frames: list[Frame]) -> Stack:
    """Sort frames along their normal, and those at one position into volumes."""
    _check_alike(frames)
    places = by_height(frames)
    for place in places:
        if place[1:] and np.ptp([one.position for one in place], axis=0).max() > 2 * ROUNDING_MM:
            raise Refusal("it has images side by side in one plane, which do not form a stack")
    if len(places) == 1:
        _check_is_one_plane(frames)
    slices, unfinished = in_volumes(places)
    return Stack(slices, grid_of([place[0] for place in slices]), unfinished)


def by_height(frames: list[Frame]) -> Table:
    """Group frames by their position along the normal, from the lowest."""
    return clustered(frames, heights_of(frames), SAME_PLACE_MM)


def heights_of(frames: list[Frame]) -> Array:
    return np.array([frame.position for frame in frames]) @ frames[0].placement.normal


def check_geometry(frames: list[Frame]) -> None:
    """Refuse numbers that no sorting can work with."""
    across, down = frames[0].placement.orientation.reshape(2, 3)
    # Two unit vectors at right angles span an area of one.
    if not 0.5 < np.linalg.norm(np.cross(across, down)) < 2:
        raise Refusal("its orientation is damaged")
    if not np.isfinite([frame.position for frame in frames]).all():
        raise Refusal("a slice's position is damaged")


def _check_alike(frames: list[Frame]) -> None:
    if not all(frame.is_grey for frame in frames):
        raise Refusal("colour DICOM is not read; export it as PNG or TIFF")
    check_geometry(frames)
    if len({frame.placement.basis for frame in frames}) > 1:
        raise Refusal("some of its slices state no position, so they cannot be stacked")
    spacings = [frame.pixel_spacing for frame in frames if frame.pixel_spacing is not None]
    if spacings and not np.allclose(spacings, spacings[0], rtol=1e-3):
        raise Refusal("its slices differ in pixel spacing")


def _check_is_one_plane(frames: list[Frame]) -> None:
    """Slices that have lost their positions must not pass for moments of one plane."""
    has_no_place = frames[0].placement.basis != "position"
    if has_no_place and len({frame.file for frame in frames}) > 1:
        raise Refusal(
            "its slices state no position (ImagePositionPatient and ImageOrientationPatient) and "
            "no location that differs (SliceLocation), so they cannot be stacked"
        )
    locations = [frame.location for frame in frames if frame.location is not None]
    # Motion correction moves a mosaic's location, and its position is set aside.
    if locations and not frames[0].is_mosaic and np.ptp(locations) > 2 * ROUNDING_MM:
        raise Refusal(
            "its slices all state one position (ImagePositionPatient) but different locations "
            "(SliceLocation), so their positions are wrong"
        )
