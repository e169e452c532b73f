"""The scalar reconstruction: each sample of a block becomes a problem for the method."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor, consistency_footprint
from sparsr.methods.shrinkage import SHRINKAGE_FOOTPRINT, Shrinkage
from sparsr.physics import Problem, Profile, Separable
from sparsr.physics.banded import convolved
from sparsr.physics.profile import contrast_filter
from sparsr.pipeline.bounds import projected
from sparsr.pipeline.clipping import handed_over
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import finite
from sparsr.pipeline.step import Step, is_constant

_LONGEST_ASYMMETRIC = 512  # data consistency along such an axis is cubic in its length


@dataclass(frozen=True)
class Scalar(Step):
    """Restores intensities. Colour and alpha wrap it, and call its three parts themselves.

    Attributes:
        noise: As a share of the data range.
        is_exact: Whether the result is to give the input back, as it is when there is no noise.
        projection_rounds: Spent on keeping it so where a scan is clipped.
        hands_over: Whether a picture is kept so, which takes no choice of rounds.
        shrinkage: Removes noise that is not white, which the models would take for detail.
    """

    reconstructor: Reconstructor
    profiles: tuple[Profile, ...]
    levels: Levels
    noise: float = 0.0
    is_exact: bool = False
    projection_rounds: int = 0
    hands_over: bool = False
    shrinkage: Shrinkage | None = None

    def apply(self, pixels: Array, block: Block) -> Array:
        operator = self.operator(block)
        return self.write(self.enlarge(self.read(pixels, block), operator), operator)

    def operator(self, block: Block) -> Separable:
        """How the block's planes were measured, once they are `equalised`."""
        return block.operator([profile.plain for profile in self.profiles])

    def equalised(self, plane: Array, operator: Separable) -> Array:
        """The plane as if it had been shrunk bicubically, where its profile differs by a contrast.

        That is what the models learned from, and it costs one short filter on the coarse grid.
        """
        for index, taps in self._filters(operator).items():
            plane = convolved(plane, taps, [index])
        return plane

    def _filters(self, operator: Separable) -> dict[int, Array]:
        axes = enumerate(zip(self.profiles, operator.axes, strict=True))
        return {
            i: _undoing(own) for i, (own, axis) in axes if own.contrast and not axis.is_identity
        }

    def read(self, pixels: Array, block: Block) -> list[Array]:
        """A finite, normalised plane for each sample, on the coarse grid."""
        return [block.shrunk(finite(plane)) for plane in self.levels.normalised(pixels)]

    def enlarge(self, planes: list[Array], operator: Separable) -> list[Array]:
        return [self._enlarged(plane, operator) for plane in planes]

    def _enlarged(self, plane: Array, operator: Separable) -> Array:
        if is_constant(plane[..., None]):
            return np.full(operator.fine_shape, plane.flat[0])
        plane = self.equalised(self.shrinkage(plane, plane) if self.shrinkage else plane, operator)
        # A filter that takes contrast out takes some of the noise with it.
        left = math.prod(math.hypot(*taps) for taps in self._filters(operator).values())
        noise = self.noise * min(left, 1)
        return self.reconstructor.reconstruct(Problem.of(plane, operator, noise))

    def write(self, planes: list[Array], operator: Separable) -> Array:
        return self.levels.in_units([self.bounded(plane, operator) for plane in planes])

    def bounded(self, plane: Array, operator: Separable) -> Array:
        if self.hands_over:
            return handed_over(plane, operator, *self.levels.bounds)
        rounds = self.projection_rounds
        return projected(plane, operator, *self.levels.bounds, rounds) if rounds else plane

    def footprint(self, grid: Block, samples: int) -> Footprint:
        operator = self.operator(grid)
        inner, linear = self.reconstructor.footprint(operator), consistency_footprint(operator, 4)
        # Beside the method's own arrays are the block's source, and its other samples' results.
        source = math.prod(grid.gains) / math.prod(grid.factors) * 16 * samples
        others = math.prod(grid.gains) * 4 * (samples - 1)
        # The method's arrays are gone by the time that the results are converted and checked.
        writing = math.prod(grid.gains) * (4 + 2 * max(self.levels.dtype.itemsize, 4)) * samples
        reach = tuple(len(_undoing(own)) // 2 if own.contrast else 0 for own in self.profiles)
        inner += Footprint(reach, 0)
        inner += SHRINKAGE_FOOTPRINT if self.shrinkage else Footprint((0,) * len(reach), 0)
        projects = self.projection_rounds or self.hands_over
        halo = (inner + linear if projects else inner | linear).halo
        restoring = (inner | linear if projects else inner).bytes_per_cell
        memory = source + max(others + restoring, writing)
        whole = tuple(0 if axis.is_local else axis.coarse for axis in operator.axes)
        longest = tuple(
            _LONGEST_ASYMMETRIC if axis.is_local and not axis.is_symmetric else axis.coarse
            for axis in operator.axes
        )
        return Footprint(
            tuple(map(max, halo, whole, strict=True)), memory, inner.alignment, longest
        )

    def residuals(self, pixels: Array, result: Array, block: Block) -> Iterator[Array]:
        given = self.levels.normalised(pixels)
        if result.dtype != np.float32:
            return self.compare(given, self.levels.normalised(result), block)
        # A scan's result is large, so it is measured as it is, and not copied to be normalised.
        return self.compare(given, list(np.moveaxis(result, -1, 0)), block, self.levels.data_range)

    def compare(
        self, given: list[Array], made: list[Array], block: Block, scale: float = 1
    ) -> Iterator[Array]:
        """y - Ax / scale, for each sample."""
        operator = block.operator(self.profiles)
        for plane, fine in zip(given, made, strict=True):
            with np.errstate(invalid="ignore"):
                yield block.shrunk(plane) - operator.forward(fine) / np.float32(scale)

    def admitting(self, pixels: Array) -> Self:
        return replace(self, levels=self.levels.admitting(pixels))


@lru_cache(maxsize=32)
def _undoing(profile: Profile) -> Array:
    return contrast_filter(*(1 / own for own in profile.contrast))
