"""The steps that keep a scalar reconstruction, and add a guide's correction to it."""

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
class Keeping(Wrapper[Scalar]):
    """As `inner`, and it leaves each block in `restored`, before that is clipped or rounded."""

    restored: Array

    def apply(self, pixels: Array, block: Block) -> Array:
        fine, kept = _enlarged(self.inner, pixels, block), block.window("kept", block, "output")
        self.restored[tuple(span.kept for span in block.spans)] = fine[kept]
        return self.inner.write([fine], self.inner.operator(block))


@dataclass(frozen=True, eq=False)
class Guided(Wrapper[Scalar]):
    """x + (I - UA) c, for the result x of `inner` and the `correction` c.

    So the guide changes nothing that the slices measured, on any grid.

    Attributes:
        correction: As a share of the data range.
        mapping: From an index of the whole output to one of the correction.
        restored: The whole of x, if the guide was followed on this very grid.
    """

    correction: Array
    mapping: Array
    restored: Array | None

    def apply(self, pixels: Array, block: Block) -> Array:
        if self.restored is None:
            fine = _enlarged(self.inner, pixels, block)
        else:
            fine = self.restored[tuple(span.output for span in block.spans)]
        return self.inner.write([fine + self.added(block)], self.inner.operator(block))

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


def _enlarged(scalar: Scalar, pixels: Array, block: Block) -> Array:
    return scalar.enlarge(scalar.read(pixels, block), scalar.operator(block))[0]
