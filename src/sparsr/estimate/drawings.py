"""Telling drawings from photographs: their edges border on areas of exactly one colour."""

from enum import Enum

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.edges import FEWEST_EDGES, REACH, strong_edges
from sparsr.estimate.noise.dither import dithering
from sparsr.estimate.noise.spectra import cosines, spread_patches

_FEWEST_DRAWN_EDGES = 16
_BESIDE_FLAT, _BESIDE_FLAT_IF_FITTED = 0.5, 0.3  # of the edges; most photographs have under 0.2
_NO_SLOPE = 0.02
_FITTED, _HARD = 0.45, 0.75  # of the edges are abrupt
_MOST_COLOURS = 64  # antialiasing one ink makes more
_BACKDROP = -0.125  # darker than any colour
_DENSE = 0.1  # of the neighbours differ, in a picture whose details are single pixels


class Drawing(Enum):
    """The kinds of drawing, in the words that the record uses."""

    SMOOTH = "a drawing, or large lettering"
    FITTED = "lettering or lines, fitted to the pixels"
    JAGGED = "line art without antialiasing"
    PIXELS = "pixel art"


def find_drawing(plane: Array, edges: Array) -> Drawing | None:
    """The kind of drawing that a normalised plane with these `strong_edges` is, if it is one.

    NaN marks what is transparent. To a sprite that is one more colour; otherwise it is left out.
    """
    if np.isnan(plane).any():
        backed = np.nan_to_num(plane, nan=_BACKDROP)
        if find_drawing(backed, strong_edges(backed)) is Drawing.PIXELS:
            return Drawing.PIXELS
    if len(edges) < FEWEST_EDGES and plane.size < (16 * REACH) ** 2:
        edges = strong_edges(np.pad(plane, REACH, "reflect"))  # an icon is mostly border
    if len(edges) < _FEWEST_DRAWN_EDGES:
        return None
    beside_flat = ((edges[:, :-1] == 0) & (edges[:, 1:] == 0)).any(axis=1).mean()
    # Antialiasing, like any lens, spreads a step over two slopes, unless it lies between pixels.
    abrupt = np.mean(edges[:, REACH + 1] <= _NO_SLOPE)
    is_drawn = bool(beside_flat > (_BESIDE_FLAT_IF_FITTED if abrupt > _FITTED else _BESIDE_FLAT))
    if abrupt > _HARD and _is_made_of_blocks(plane):
        return Drawing.PIXELS
    if not (is_drawn or abrupt > _HARD) or _is_dithered(plane):
        return None
    if abrupt > _HARD and (found := _without_antialiasing(plane, is_drawn=is_drawn)):
        return found
    return (Drawing.FITTED if abrupt > _FITTED else Drawing.SMOOTH) if is_drawn else None


def _without_antialiasing(plane: Array, *, is_drawn: bool) -> Drawing | None:
    """What a plane of abrupt edges is, if it also has few colours."""
    rows = np.nan_to_num(plane[:: max(len(plane) // 128, 1)], nan=_BACKDROP)
    colours, changes = len(np.unique(rows)), np.count_nonzero(np.diff(rows))
    if colours > min(_MOST_COLOURS, rows.size / 8):
        return None
    if colours > 2 and changes > _DENSE * np.count_nonzero(rows != _BACKDROP):
        return Drawing.PIXELS
    return Drawing.JAGGED if is_drawn or colours == 2 else None


def _is_dithered(plane: Array) -> bool:
    patches = spread_patches(plane[None], 2000)
    return len(patches) > 0 and dithering(patches, np.square(patches @ cosines())).deviation > 0


def _is_made_of_blocks(plane: Array) -> bool:
    """Whether every row and every column is repeated, as in pixel art that was enlarged before."""
    changes = ((lines[1:] != lines[:-1]).any(axis=1) for lines in (plane, plane.T))
    return not any((own[1:] & own[:-1]).any() for own in changes)
