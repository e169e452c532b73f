"""The scalar reconstruction: each sample of a block becomes a problem for the method."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor, consistency_footprint
from sparsr.physics import Problem, Profile, Separable
from sparsr.pipeline.bounds import projected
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
        projection_rounds: Spent on keeping it so where it is clipped.
    """

    reconstructor: Reconstructor
    profiles: tuple[Profile, ...]
    levels: Levels
    noise: float = 0.0
    is_exact: bool = False
    projection_rounds: int = 0

    def apply(self, pixels: Array, block: Block) -> Array:
        operator = block.operator(self.profiles)
        return self.write(self.enlarge(self.read(pixels, block), operator), operator)

    def read(self, pixels: Array, block: Block) -> list[Array]:
        """A finite, normalised plane for each sample, on the coarse grid."""
        return [block.shrunk(finite(plane)) for plane in self.levels.normalised(pixels)]

    def enlarge(self, planes: list[Array], operator: Separable) -> list[Array]:
        return [
            np.full(operator.fine_shape, plane.flat[0])
            if is_constant(plane[..., None])
            else self.reconstructor.reconstruct(Problem.of(plane, operator, self.noise))
            for plane in planes
        ]

    def write(self, planes: list[Array], operator: Separable) -> Array:
        return self.levels.in_units([self.bounded(plane, operator) for plane in planes])

    def bounded(self, plane: Array, operator: Separable) -> Array:
        rounds = self.projection_rounds
        return projected(plane, operator, *self.levels.bounds, rounds) if rounds else plane

    def footprint(self, grid: Block, samples: int) -> Footprint:
        operator = grid.operator(self.profiles)
        inner, linear = self.reconstructor.footprint(operator), consistency_footprint(operator, 4)
        # Beside the method's own arrays are the block's source, and its other samples' results.
        source = math.prod(grid.gains) / math.prod(grid.factors) * 16 * samples
        results = math.prod(grid.gains) * (4 + self.levels.dtype.itemsize) * samples
        halo = (inner + linear if self.projection_rounds else inner | linear).halo
        memory = source + results + (inner | linear).bytes_per_cell
        whole = tuple(0 if axis.is_local else axis.coarse for axis in operator.axes)
        longest = tuple(
            _LONGEST_ASYMMETRIC if axis.is_local and not axis.is_symmetric else axis.coarse
            for axis in operator.axes
        )
        return Footprint(tuple(map(max, halo, whole)), memory, inner.alignment, longest)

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
