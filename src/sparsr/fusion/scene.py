"""Where stacks are compared: around the first one, or the part of it that a mask names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.resampling import resample
from sparsr.geometry.rigid import moved
from sparsr.image import Image
from sparsr.physics.banded import blurred

_VOXELS_PER_SLICE = 4  # finer voxels show little that two stacks share
_ROOM = 4  # slices around a mask, for its margin and for the slices to move in
_ONE_DEVIATION = 0.16  # a blurred edge falls to this one deviation out
_FEATHER = 2.0  # voxels


@dataclass(frozen=True, eq=False)
class Scene:
    """A `grid` in the first stack's world, and the `region` of it that is rigid, if not all is.

    One that `is_wide` reaches past the first stack, to where others must be matched without it.
    """

    grid: Grid
    region: Array | None
    is_wide: bool = False

    @classmethod
    def of(cls, first: Stack, mask: Image | None) -> Scene:
        """The region is a slice wider than the mask, whose edge is its best landmark."""
        apart = first.grid.spacing.max()
        grid = first.grid.at_spacing(max(first.grid.spacing.min(), apart / _VOXELS_PER_SLICE))
        margins = np.ceil(apart / grid.spacing).astype(int).tolist()
        grid = grid.part(tuple(slice(-m, n + m) for m, n in zip(margins, grid.shape, strict=True)))
        if mask is None:
            return cls(grid, None)
        named = np.nan_to_num(mask.pixels) != 0
        indices = moved(np.linalg.solve(grid.affine, mask.affine), np.argwhere(named))
        if not ((indices >= 0) & (indices < grid.shape)).all(axis=1).any():
            raise SparsrError("the mask marks nothing within the first stack")
        grid = grid.part(grid.window_around(indices, _ROOM * apart))
        share = resample(named, np.linalg.solve(mask.affine, grid.affine), grid.shape, fill=0)
        return cls(grid, blurred(share, apart / grid.spacing.min(), range(3)) > _ONE_DEVIATION)

    def reaching(self, stacks: Sequence[Grid], target: Grid | None) -> Scene:
        """Widened to the stacks, as far as they lie in the target. A mask's scene stays."""
        if self.region is not None:
            return self
        boxes = [self.grid.box_around(own) for own in stacks]
        if target is not None:
            boxes = [np.clip(box, *self.grid.box_around(target)) for box in boxes]
        grid = self.grid.holding(boxes)
        return self if grid.shape == self.grid.shape else Scene(grid, None, is_wide=True)

    def within(self, known: Array) -> Array:
        return known if self.region is None else known & self.region

    def view(self, stack: Stack) -> View:
        values = stack.restored_on(self.grid)
        known = np.isfinite(values)
        return View(np.where(known, values, 0), self.within(known), self.grid)

    def restrict(self, stack: Stack) -> Stack:
        """With no trust outside the region."""
        if self.region is None:
            return stack
        inside = stack.operator(self.grid).forward(self.region) > 0.5
        return replace(stack, trust=stack.trust * inside)

    def confine(self, fused: Array, grid: Grid, first: Stack) -> Array:
        """Outside the region, where poses do not hold, the first stack stands alone."""
        if self.region is None:
            return fused
        soft, alone = blurred(self.region, _FEATHER, range(3)), first.restored_on(grid)
        share = resample(soft, np.linalg.solve(self.grid.affine, grid.affine), grid.shape, fill=0)
        np.copyto(fused, alone + np.clip(share, 0, 1) * (fused - alone), where=np.isfinite(alone))
        return fused


@dataclass(frozen=True, eq=False)
class View:
    """A volume on a grid, to predict slices from. It can be relied on where it is `known`."""

    values: Array
    known: Array
    grid: Grid

    def extended(self, stack: Stack) -> View:
        """With the stack's restoration wherever nothing was known."""
        values = stack.restored_on(self.grid)
        added = np.isfinite(values) & ~self.known
        return View(np.where(added, values, self.values), self.known | added, self.grid)

    def predict(self, stack: Stack) -> tuple[Array, Array]:
        """The stack's slices, and which of their pixels see only what is known."""
        operator = stack.operator(self.grid)
        return operator.forward(self.values), operator.forward(self.known) > 0.9
