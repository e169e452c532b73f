"""Label maps, whose values move to the output grid without being mixed."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.grid import Block, Span, length
from sparsr.geometry.resampling import vote
from sparsr.geometry.tiling import Footprint
from sparsr.pipeline.step import Step


@dataclass(frozen=True)
class Labels(Step):
    """Each output sample takes the label with the most linear-interpolation weight around it.

    A label is all the samples of a pixel. Outlines come out smoother than from the nearest
    neighbour, at a cost that does not depend on the number of labels.
    """

    def apply(self, pixels: Array, block: Block) -> Array:
        corners = []
        for sides in itertools.product(*map(_sides, block.spans)):
            indices, weights = (np.ix_(*part) for part in zip(*sides, strict=True))
            corners.append((pixels[indices], np.prod(np.broadcast_arrays(*weights), axis=0)))
        return vote(corners)

    def footprint(self, grid: Block, samples: int) -> Footprint:
        corners = 2 ** sum(factor != 1 for factor in grid.factors)
        memory = math.prod(grid.gains) * (corners + 3) * (4 + 8 * samples)
        return Footprint(tuple(int(factor > 1) for factor in grid.factors), memory)


def _sides(span: Span) -> list[tuple[Array, Array]]:
    """The source indices on either side of each output sample, with their weights."""
    positions = np.clip(span.source_positions(), 0, length(span.source) - 1).round(6)
    below = positions.astype(int)
    share = (positions - below).astype(np.float32)
    sides = [(below, 1 - share), (np.ceil(positions).astype(int), share)]
    return sides if share.any() else sides[:1]
