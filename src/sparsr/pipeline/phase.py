"""Phase images, whose values wrap round and so are interpolated on the circle."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.physics import Profile
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import finite
from sparsr.pipeline.step import Step


def zero_and_radian(ends: tuple[float, float]) -> tuple[float, float]:
    """The value of a phase of 0, and the size of a radian, given those of -pi and pi."""
    return sum(ends) / 2, (ends[1] - ends[0]) / (2 * math.pi)


@dataclass(frozen=True)
class Phase(Step):
    """The angle of the interpolated (cos, sin). `ends` are the values that stand for -pi and pi."""

    ends: tuple[float, float]
    dtype: np.dtype[Any]

    def apply(self, pixels: Array, block: Block) -> Array:
        middle, radian = zero_and_radian(self.ends)
        levels = Levels(self.dtype, radian, *self.ends)
        operator, planes = block.operator([Profile()] * len(block.spans)), []
        for angle in levels.normalised(pixels - np.float32(middle)):
            sine, cosine = (block.shrunk(finite(part(angle))) for part in (np.sin, np.cos))
            fine = np.arctan2(operator.interpolate(sine), operator.interpolate(cosine))
            planes.append(fine + middle / radian)
        return levels.in_units(planes)

    def footprint(self, grid: Block, samples: int) -> Footprint:
        return Footprint((2,) * len(grid.spans), (16 + 8 * samples) * math.prod(grid.gains))
