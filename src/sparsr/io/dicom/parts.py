"""Dividing a series that is no single stack into the passes or stacks that it is made of.

The hazard is a series that has only lost slices, whose two ends would pass for whole parts. So
pieces are parted only where something shows that they were acquired apart.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.frames import Frame, clustered, grouped
from sparsr.io.dicom.grid import ROUNDING_MM, WIDE, is_in_line, is_multiple
from sparsr.io.dicom.grouping import by_branch
from sparsr.io.dicom.stack import by_height, check_geometry, heights_of, stack_of

type Parts = list[list[Frame]]

# This many slices can be lost or stray by accident. More make, or tell apart, a pass.
_FEW_SLICES = 2
# Stacks side by side are at least this far apart, and a tilted gantry shifts a slice by less.
_BESIDE_MM = 5.0


def parts_of(frames: list[Frame]) -> Parts:
    """Return the frames of each part, or all of them as one."""
    try:
        check_geometry(frames)
    except Refusal:
        return [frames]
    if _is_plain(frames):
        return [frames]
    if _are_unrelated(frames):
        return [[frame] for frame in frames]
    divisions = []
    for split in _splits(frames):
        if len(parts := _joined(split(frames))) > 1:
            divisions.append([inner for part in parts for inner in parts_of(part)])
            if all(map(_is_plain, divisions[-1])):
                return divisions[-1]
    return divisions[0] if divisions else [frames]


def _is_plain(frames: list[Frame]) -> bool:
    """Tell whether frames make one even stack, with none left over."""
    with suppress(Refusal):
        stack = stack_of(frames)
        return stack.uneven_slices is None and not stack.unfinished
    return False


def _are_unrelated(frames: list[Frame]) -> bool:
    """Lone slices of several series can look like one series whose UIDs were scrambled."""
    has_own_uids = len({frame.header.series_uid for frame in frames}) == len(frames) > 1
    return has_own_uids and not _is_in_line(frames)


def _is_in_line(frames: list[Frame]) -> bool:
    return is_in_line(np.array([frame.position for frame in frames]), frames[0].placement.normal)


def _by_pixel_spacing(frames: list[Frame]) -> Parts:
    spacings = [(0, 0) if one.pixel_spacing is None else one.pixel_spacing for one in frames]
    return clustered(frames, np.array(spacings), 1e-3)


def _side_by_side(frames: list[Frame]) -> Parts:
    in_plane = frames[0].placement.orientation.reshape(2, 3).T
    return clustered(frames, np.array([frame.position for frame in frames]) @ in_plane, _BESIDE_MM)


def _by_sweep(frames: list[Frame]) -> Parts:
    """Split where, in the order of instance numbers, the position jumps back."""
    ordered = sorted(frames, key=lambda frame: frame.serial)
    signs = np.sign(np.diff(heights_of(ordered)))
    starts = np.flatnonzero(signs * signs.sum() < 0) + 1
    sweeps = [ordered[a:b] for a, b in zip([0, *starts], [*starts, len(ordered)], strict=True)]
    # Shuffled numbers make short or uneven sweeps.
    return sweeps if all(len(one) > _FEW_SLICES and _is_plain(one) for one in sweeps) else [frames]


def _by_acquisition(frames: list[Frame]) -> Parts:
    return grouped(frames, lambda frame: frame.marks.get("acquisition"))


def _by_stack(frames: list[Frame]) -> Parts:
    return grouped(frames, lambda frame: frame.stack)


def _splits(frames: list[Frame]) -> list[Callable[[list[Frame]], Parts]]:
    """Return the ways to cut frames into pieces, the most telling first."""
    places = grouped(frames, lambda frame: frame.spot)
    if sum(len(place) > 1 for place in places) <= len(places) / 2:
        return [_by_stack, _by_acquisition, by_branch, _by_pixel_spacing, _side_by_side, _by_sweep]
    # Most positions repeat, so these are volumes in time, which the other cuts could run through.
    passes = [_by_acquisition] if frames[0].header.modality == "CT" else []
    return [_by_stack, *passes, _by_pixel_spacing, _side_by_side]


def _joined(pieces: Parts) -> Parts:
    """Join the pieces that continue or repeat one another. One or two slices are no piece."""
    if len(pieces) == 1 or any(len(by_height(piece)) <= _FEW_SLICES for piece in pieces):
        return []
    first, *rest = sorted(pieces, key=lambda one: (_levels(one)[0].round(1), -len(one)))
    parts, outline = [list(first)], _outline(first)
    for piece in rest:
        if _belong_together(outline, _outline(piece)):
            parts[-1] += piece
            outline = _outline(outline + piece)
        else:
            parts.append(list(piece))
            outline = _outline(piece)
    return parts


def _outline(frames: list[Frame]) -> list[Frame]:
    """Return one frame for each position, from the lowest."""
    return [place[0] for place in by_height(frames)]


def _levels(frames: list[Frame]) -> Array:
    return heights_of(_outline(frames))


def _belong_together(lower: list[Frame], upper: list[Frame]) -> bool:
    """Decide for two outlines, of which `upper` starts no lower."""
    both = lower + upper
    if len(_by_pixel_spacing(both)) > 1 or not _is_in_line(both):
        return False
    below, above = heights_of(lower), heights_of(upper)
    if len(_outline(both)) == max(len(lower), len(upper)):
        # MR repeats one range, so a shorter piece is incomplete. Each CT pass has its own range.
        return both[0].header.modality != "CT" or abs(len(lower) - len(upper)) <= _FEW_SLICES
    if above[0] < below[-1] + ROUNDING_MM:
        return _is_interleaved(upper)
    gap, step = above[0] - below[-1], max(below[-1] - below[-2], above[1] - above[0])
    return bool(gap <= WIDE * step or (is_multiple(gap, step) and _may_have_lost(lower, upper)))


def _is_interleaved(outline: list[Frame]) -> bool:
    """Tell whether a piece leaves room between its slices for another's."""
    stated = outline[0].slice_spacing or outline[0].thickness
    return bool(stated and np.diff(heights_of(outline)).min() > WIDE * stated)


def _may_have_lost(lower: list[Frame], upper: list[Frame]) -> bool:
    """Nothing is lost between two stacks, or where instance numbers run on or start again."""
    if lower[-1].stack != upper[0].stack:
        return False
    below, above = ({frame.number for frame in outline} for outline in (lower, upper))
    if len(below) < len(lower) or len(above) < len(upper):
        return True  # the numbers say nothing
    run_on = min(above) - max(below) == 1 or min(below) - max(above) == 1
    return not run_on and not below & above
