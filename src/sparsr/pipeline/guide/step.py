"""The step that adds a guide's correction to a scalar reconstruction."""

import math
from dataclasses import dataclass

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.resampling import resample, translation
from sparsr.geometry.tiling import Footprint
from sparsr.methods.residual import spread
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.step import Wrapper


@dataclass(frozen=True, eq=False)
class Guided(Wrapper[Scalar]):
    """x + (I - UA) c, for the result x of `inner` and the `correction` c.

    So the guide changes nothing that the slices measured, on any grid. The correction is a share
    of the data range, and `mapping` takes an index of the whole output to its own.
    """

    correction: Array
    mapping: Array

    def apply(self, pixels: Array, block: Block) -> Array:
        scalar, operator = self.inner, self.inner.operator(block)
        (fine,) = scalar.enlarge(scalar.read(pixels, block), operator)
        fine += self.added(block)
        return scalar.write([fine], operator)

    def added(self, block: Block) -> Array:
        """(I - UA) c, which takes no restoring."""
        operator = self.inner.operator(block)
        mapping = self.mapping @ translation([span.output.start for span in block.spans])
        added = resample(self.correction, mapping, operator.fine_shape, fill=0)
        added -= spread(operator.forward(added), operator)
        return added

    def footprint(self, grid: Block, samples: int) -> Footprint:
        own = Footprint((0, 0, 0), 12 * math.prod(grid.gains))
        return self.inner.footprint(grid, samples) | own
