"""Putting a series' frames in order, and finding the regular grid that they lie on."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.io.base import Refusal
from sparsr.io.dicom.frames import Frame
from sparsr.io.geometry import LPS_TO_RAS

_SAME_PLACE_MM = 0.02
_STRAY_OF_SPACING = 0.15
# Some scanners write positions to one decimal.
_ROUNDING_MM = 0.1


@dataclass(frozen=True)
class Stack:
    """Frames by slice and then by time, with the RAS+ affine of (column, row, slice)."""

    slices: list[list[Frame]]
    affine: Array

    @property
    def shape(self) -> Shape:
        times = len(self.slices[0])
        return (*self.slices[0][0].size, len(self.slices), *([times] if times > 1 else []))


def stack_of(frames: list[Frame]) -> Stack:
    """Sort frames along their normal. Frames at one position are time points."""
    first = frames[0]
    if first.problem:
        raise Refusal(first.problem)
    spacing = np.ones(2) if first.pixel_spacing is None else first.pixel_spacing
    if first.orientation is None:
        if len(frames) > 1:
            raise Refusal("its frames state no positions, so they cannot be stacked")
        return Stack([frames], LPS_TO_RAS @ np.diag([spacing[1], spacing[0], 1, 1]))
    others = [frame.pixel_spacing for frame in frames if frame.pixel_spacing is not None]
    if others and not np.allclose(others, spacing, rtol=1e-3):
        raise Refusal("its slices differ in pixel spacing")
    across, down = (_unit(axis) for axis in first.orientation.reshape(2, 3))
    normal = _unit(np.cross(across, down))
    slices = _by_position(frames, normal)
    positions = np.array([times[0].position for times in slices])
    if len(slices) == 1:
        origin, step = positions[0], normal * (first.slice_spacing or first.thickness or 1)
    else:
        origin, step = _fitted_line(positions, normal)
    affine = np.eye(4)
    # Pixel spacing gives the distance between rows first.
    affine[:3] = np.column_stack([across * spacing[1], down * spacing[0], step, origin])
    return Stack(slices, LPS_TO_RAS @ affine)


def _unit(vector: Array) -> Array:
    length = np.linalg.norm(vector)
    if not 0.5 < length < 2:
        raise Refusal("its orientation is damaged")
    return vector / length


def _by_position(frames: list[Frame], normal: Array) -> list[list[Frame]]:
    heights = np.array([frame.position for frame in frames]) @ normal
    if not np.isfinite(heights).all():
        raise Refusal("a slice's position is damaged")
    order = np.argsort(heights)
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM) + 1)
    slices = [sorted((frames[i] for i in place), key=lambda frame: frame.time) for place in places]
    most = max(map(len, slices))
    for times in slices:
        if len(times) < most:
            raise Refusal(
                f"a slice is missing at {_named(times[0].position)}, which has {len(times)} "
                f"of the {most} images that others have"
            )
        if np.ptp(np.array([frame.position for frame in times]), axis=0).max() > 2 * _ROUNDING_MM:
            raise Refusal("it has images side by side in one plane, which do not form a stack")
    return slices


def _fitted_line(positions: Array, normal: Array) -> tuple[Array, Array]:
    """Return the first position and the step of the even stack nearest to rounded positions."""
    gaps = np.diff(positions @ normal)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    if (wide := np.flatnonzero(gaps > 1.6 * usual)).size:
        before, after = positions[wide[0] : wide[0] + 2]
        missing = before + (after - before) / round(gaps[wide[0]] / usual)
        raise Refusal(
            f"a slice is missing at {_named(missing)}: the gap there is {gaps[wide[0]]:.4g} mm, "
            f"not {usual:.4g} mm"
        )
    index = np.arange(len(positions)) - (len(positions) - 1) / 2
    centre = positions.mean(axis=0)
    step = index @ (positions - centre) / (index @ index)
    stray = np.abs(positions - centre - np.outer(index, step)).max()
    if stray > max(_STRAY_OF_SPACING * usual, 0.6 * _ROUNDING_MM):
        raise Refusal(f"its slices are unevenly spaced, up to {stray:.3g} mm off a regular grid")
    along = normal * (step @ normal)
    # A slant that rounding explains is dropped; a tilted gantry's is kept.
    if np.linalg.norm(step - along) * index[-1] < _ROUNDING_MM:
        step = along
    return centre + index[0] * step, step


def _named(position: Array | None) -> str:
    return "position ({:.2f}, {:.2f}, {:.2f}) mm".format(*np.asarray(position))
