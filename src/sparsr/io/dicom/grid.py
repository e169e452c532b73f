"""Finding the grid that a stack's slices lie on, and noticing a slice that is missing from it."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.frames import Frame, named

# Some scanners write positions to one decimal.
ROUNDING_MM = 0.1
# A lost slice doubles a gap, and rounding changes one by far less. This lies between the two.
WIDE = 1.6
# Where the thickness changes, the thicker slice hides part of a lost thin one's gap.
_WIDE_AT_A_CHANGE = 1.4
# Slices this close to an even grid, as a share of its step, are taken to lie on it.
_STRAY_OF_SPACING = 0.15


@dataclass(frozen=True)
class Grid:
    """The first slice's position and the step to the next, in LPS millimetres.

    Attributes:
        places: Each slice's index along the grid. They are fractions if the slices are uneven.
        thicknesses: Each slice's thickness, if the slices differ in spacing or thickness.
    """

    origin: Array
    step: Array
    places: Array
    thicknesses: Array | None = None


def grid_of(slices: list[Frame]) -> Grid:
    """Return the grid of one volume's slices, which are in order along their normal."""
    first, normal = slices[0], slices[0].placement.normal
    if len(slices) == 1:
        step = first.slice_spacing or first.thickness or 1
        return Grid(first.position, normal * step, np.zeros(1))
    positions = np.array([frame.position for frame in slices])
    heights = positions @ normal
    if not is_in_line(positions, normal):
        raise Refusal("its slices do not lie along one line, so they do not form a stack")
    if first.kind.segment:
        return _with_empty_slices(positions, heights, first)
    thicknesses = _thicknesses(slices)
    _check_none_missing(slices, heights, thicknesses)
    even = _fitted(positions, normal, np.arange(len(slices)))
    if _fits(even, positions) and not _differ(thicknesses):
        return even
    places = (heights - heights[0]) / (heights[-1] - heights[0]) * (len(slices) - 1)
    grid = _fitted(positions, normal, places)
    # A slice that states no thickness is taken to reach halfway to its neighbours.
    return Grid(grid.origin, grid.step, places, np.array(thicknesses or np.gradient(heights)))


def is_in_line(positions: Array, normal: Array) -> bool:
    """Tell whether slices lie one above another, if perhaps at a tilted gantry's slant."""
    heights = positions @ normal
    if np.ptp(heights) < ROUNDING_MM:
        return bool(np.ptp(positions, axis=0).max() <= 2 * ROUNDING_MM)
    mean_gap = np.ptp(heights) / (len(np.unique(heights.round(1))) - 1)
    line = _fitted(positions, normal, (heights - heights.min()) / mean_gap)
    # No gantry tilts by as much as 45 degrees.
    is_upright = np.linalg.norm(line.step) < np.sqrt(2) * mean_gap
    return bool(is_upright) and _fits(line, positions, 2 * ROUNDING_MM)


def _fitted(positions: Array, normal: Array, places: Array) -> Grid:
    """Return the grid that puts these places nearest to their rounded positions."""
    centred, centre = places - places.mean(), positions.mean(axis=0)
    step = centred @ (positions - centre) / (centred @ centred)
    along = normal * (step @ normal)
    # A slant that rounding explains is dropped; a tilted gantry's is kept.
    if np.linalg.norm(step - along) * centred.max() < ROUNDING_MM:
        step = along
    return Grid(centre - places.mean() * step, step, places)


def _fits(grid: Grid, positions: Array, rounding: float = 0.6 * ROUNDING_MM) -> bool:
    stray = np.abs(positions - grid.origin - np.outer(grid.places, grid.step)).max()
    return bool(stray <= max(_STRAY_OF_SPACING * float(np.linalg.norm(grid.step)), rounding))


def _with_empty_slices(positions: Array, heights: Array, first: Frame) -> Grid:
    """A segmentation leaves out the slices that its segment does not touch."""
    gaps = np.diff(heights)
    for spacing in filter(None, (first.slice_spacing, gaps.min(), first.thickness)):
        places = np.cumsum([0, *np.maximum(np.rint(gaps / spacing), 1)])
        if _fits(grid := _fitted(positions, first.placement.normal, places), positions):
            return grid
    raise Refusal("the slices of its segment lie on no even grid")


def _thicknesses(slices: list[Frame]) -> list[float]:
    """Return each slice's thickness, or none unless all state theirs."""
    stated = [frame.thickness for frame in slices if frame.thickness]
    return stated if len(stated) == len(slices) else []


def _differ(thicknesses: list[float]) -> bool:
    return not np.allclose(thicknesses, thicknesses[:1], rtol=0.01)


def _check_none_missing(slices: list[Frame], heights: Array, thicknesses: list[float]) -> None:
    gaps = np.diff(heights)
    widths = np.array(thicknesses or [1.0] * len(slices))
    expected = _expected_gaps(gaps, np.maximum(widths[:-1], widths[1:]))
    limit = np.where(np.isclose(widths[:-1], widths[1:], rtol=0.01), WIDE, _WIDE_AT_A_CHANGE)
    in_one_file = slices[0].file == slices[-1].file
    strides = np.abs(np.diff([one.index if in_one_file else one.number for one in slices]))
    is_wide = (gaps > limit * expected) & ~_is_second_spacing(gaps, expected, strides)
    if strides.min() > 0 and _are_equal(gaps / strides, gaps[0] / strides[0]).all():
        # The numbers count off an even grid, which shows lost slices however many they are.
        expected = gaps / strides * strides.min()
        is_wide = strides > strides.min()
    if is_wide.any():
        at = int(is_wide.argmax())
        before, after = slices[at].position, slices[at + 1].position
        missing = before + (after - before) / max(round(gaps[at] / expected[at]), 2)
        raise Refusal(
            f"a slice is missing at {named(missing)}: the gap there is {gaps[at]:.4g} mm, "
            f"not {expected[at]:.4g} mm"
        )


def _expected_gaps(gaps: Array, widths: Array) -> Array:
    """Return what each gap would be at the pitch of most slices, or of its neighbours if less."""
    pitches = gaps / widths
    usual = np.sort(pitches)[(len(gaps) - 1) // 2]
    beside = np.pad(pitches, 1, mode="reflect")
    return np.minimum(usual, np.maximum(beside[:-2], beside[2:])) * widths


def _is_second_spacing(gaps: Array, expected: Array, strides: Array) -> Array:
    """A run of equal wide gaps is meant, unless it could be a run of lost slices."""
    repeats = _are_equal(gaps[:-1], gaps[1:])
    is_in_a_run = np.append(repeats, False) | np.append(False, repeats)
    return is_in_a_run & ((strides == 1) | ~is_multiple(gaps, expected))


def _are_equal(lengths: Array, others: Array) -> Array:
    return np.isclose(lengths, others, rtol=0.05)


def is_multiple(gap: Array | float, step: Array | float) -> Array:
    """Tell whether a gap has room for a whole number of slices."""
    steps = np.divide(gap, step)
    return np.abs(steps - np.rint(steps)) < _STRAY_OF_SPACING
