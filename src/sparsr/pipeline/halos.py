"""Keeping a drawing free of halos: nothing may pass the colour of the paper, or of the ink."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.physics.axis import ANTIALIAS
from sparsr.pipeline.clipping import cells
from sparsr.pipeline.levels import type_range
from sparsr.pipeline.step import Step, Wrapper

# Where flat areas are sought, by their side. Within a word they lie far, but a near one prevails.
_WINDOWS = {1: (3,), 2: (13, 7)}


@dataclass(frozen=True)
class WithoutHalos(Wrapper[Step]):
    """Clips each sample of a picture at the value of a flat area, if no input near it passes that.

    An area is flat if a square of `flat_side` has one value. Other values are no bounds: a thin
    stroke is darker than any pixel that it partly covers. So a photograph on a page is left alone.
    """

    flat_side: int

    def apply(self, pixels: Array, block: Block) -> Array:
        result, side = self.inner.apply(pixels, block), self.flat_side
        is_flat = _around(pixels, side, np.minimum) == _around(pixels, side, np.maximum)
        rows, columns = (cells(span.measuring(ANTIALIAS)) for span in block.spans)
        least, most = np.array(type_range(pixels.dtype)).astype(pixels.dtype)
        for extreme, bounded, loosest, tightest in (
            (np.minimum, np.maximum, least, most),
            (np.maximum, np.minimum, most, least),
        ):
            near, flat = _around(pixels, 2 * side + 1, extreme), np.where(is_flat, pixels, tightest)
            bound = np.full_like(pixels, loosest)
            for window in _WINDOWS[side]:
                paper = _around(flat, window, extreme)
                bound = np.where(extreme(near, paper) == paper, paper, bound)
            # Whole rows are copied much faster than single pixels, so they come last.
            bounded(result, bound.take(columns, axis=1)[rows], out=result)
        return result

    def footprint(self, grid: Block, samples: int) -> Footprint:
        reach = max(_WINDOWS[self.flat_side]) // 2 + 1
        return self.inner.footprint(grid, samples) | Footprint((reach, reach), 0)


def _around(pixels: Array, side: int, extreme: np.ufunc) -> Array:
    """The least or the greatest value in the square about each pixel."""
    pixels = np.pad(pixels, [((side - 1) // 2, side // 2)] * 2 + [(0, 0)], "edge")
    for axis in range(2):
        pixels = reduce(extreme, np.moveaxis(sliding_window_view(pixels, side, axis), -1, 0))
    return pixels
