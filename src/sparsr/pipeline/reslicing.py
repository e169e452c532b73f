"""Restoring on the input's own axes, and moving the result once onto a target's grid."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.estimate.registration import Registration
from sparsr.geometry.axes import spatial_shape, with_spatial_shape
from sparsr.geometry.grid import Block, Line, whole_grid
from sparsr.geometry.resampling import REACH, corners
from sparsr.geometry.tiling import box_between
from sparsr.image import Image
from sparsr.io.base import blank
from sparsr.models.selection import whole
from sparsr.pipeline import blocks
from sparsr.pipeline.factors import output_grid
from sparsr.pipeline.inputs import is_lazy
from sparsr.pipeline.moving import move
from sparsr.pipeline.options import Options
from sparsr.pipeline.step import Step
from sparsr.pipeline.target import (
    aligned,
    alignment,
    alignment_record,
    coverage,
    straightened,
    target_like,
)
from sparsr.pipeline.uncertainty import Errors, moved_errors

_ON_A_SAMPLE = 2e-3  # samples; headers round positions about this much
_UNALIASED = 0.85  # scans hold next to nothing above this share of their highest frequency


@dataclass(frozen=True, eq=False)
class Reslicing:
    """The `image` is restored on `grid`, which lies along its own axes, and moved to `target`."""

    image: Image
    options: Options
    grid: Block
    target: Image

    @classmethod
    def of(cls, image: Image, options: Options, model_factors: Shape) -> Reslicing | None:
        """From the headers alone. None if the result stays on the image's own axes."""
        if options.like is None:
            if options.keep_tilt or is_lazy(image.pixels) or not straightened(image):
                return None
            grid = output_grid(image, options, model_factors)
            target = straightened(_header(image, grid))
            return None if target is None else cls(image, options, grid, target)
        _check(image, options)
        target = target_like(image, options.like, options.spacing)
        if options.align is False and not coverage(target, image, np.eye(4)):
            raise SparsrError("by their headers it lies outside the reference: add --align")
        return cls(image, options, _own_grid(image, target, options.align is False), target)

    @cached_property
    def registration(self) -> Registration | None:
        if (scan := self.options.align) is False:
            return None
        if isinstance(scan, Registration):  # found beforehand, as an exam does for all its scans
            return scan
        return alignment(self.options.like, self.image if scan is True else scan, self.image.unit)

    @property
    def transform(self) -> Array:
        """From the target's world to the image's."""
        return self.registration.transform if self.registration else np.eye(4)

    @property
    def output(self) -> Block:
        """All of the target, as a block whose parts are regions of the result."""
        return whole_grid([Line.scaled(n, 1.0) for n in spatial_shape(self.target)])

    @property
    def header(self) -> Image:
        """The result, but for its pixels."""
        return aligned(self.target, self.registration) if self.registration else self.target

    @property
    def bytes(self) -> int:
        """A frame on `grid`, and the masks and copies with which it is moved."""
        shape, is_placed = spatial_shape(self.target), self.options.align is False
        part = self._around(self.target.affine, shape) if is_placed else self.grid
        return 10 * math.prod(part.shape("kept")) + 6 * math.prod(shape)

    def record(self) -> dict[str, Any]:
        """The `alignment` if there is one, and the share of the result that the image covers."""
        found = self.registration and alignment_record(self.target, self.registration)
        return {"alignment": found, "coverage": coverage(self.target, self.image, self.transform)}

    def run(
        self,
        step: Step,
        region: Block,
        source: Array,
        out: Array,
        memory: float,
        *,
        checks: bool,
        errors: Errors | None = None,
    ) -> float | None:
        """As `blocks.run`, for a region of `output`. One frame at a time is held on `grid`."""
        wanted = self.transform @ region.holding(self.target, out).affine
        part = self._around(wanted, region.shape("kept"))
        mapping = np.linalg.solve(_header(self.image, part).affine, wanted)
        fine, squares = np.empty((*part.shape("kept"), out.shape[-1]), out.dtype), []
        mapping = _snapped(mapping, out.shape[-4:-1])
        own = errors and Errors(errors.map, np.empty(fine.shape, np.float32))
        for frame in np.ndindex(source.shape[:-4]):
            residual = blocks.run(
                step, part, source[frame], fine, memory, checks=checks, errors=own
            )
            if residual is not None:
                squares.append(residual**2)
            move(self.image, fine, mapping, out[frame])
            if errors and own:
                moved_errors(own.out, mapping, errors.out[frame])
        return math.sqrt(np.mean(squares)) if squares else None

    def _around(self, affine: Array, shape: Shape) -> Block:
        """The part of `grid` that these samples are interpolated from."""
        ends = corners(np.linalg.solve(_header(self.image, self.grid).affine, affine), shape)
        last = np.subtract(self.grid.shape("output"), 1)
        low, high = np.clip([ends.min(axis=0) - REACH, ends.max(axis=0) + REACH], 0, last)
        return self.grid.covering(box_between(np.floor(low), np.floor(high) + 1))


def _check(image: Image, options: Options) -> None:
    if len(image.spatial_axes) != 3 or is_lazy(image.pixels):
        raise SparsrError("only a volume, and no Dask array, can take another scan's grid")
    if image.unstated_spacing:
        raise SparsrError("the file states no spacing, so it cannot take another scan's grid")
    if options.align is True and image.meaning != "intensity":
        raise SparsrError(
            f"{image.meaning} must move as their own scan does: name it with --align-by "
            "(align=SCAN in Python)"
        )


def _header(image: Image, block: Block) -> Image:
    return block.holding(image, blank(with_spatial_shape(image, block.shape("kept")), image.dtype))


def _own_grid(image: Image, target: Image, is_placed: bool) -> Block:
    """Along each of the image's axes, as fine as the target. Unless it `is_placed`, it may move."""
    to_image, shape = np.linalg.solve(image.affine, target.affine), spatial_shape(target)
    densities = np.linalg.norm(np.linalg.inv(to_image)[:3, :3], axis=0)
    if image.meaning == "labels":  # they are voted on once, where they lie
        densities, is_placed = np.ones(3), False
    lines = []
    for axis, span in enumerate(output_grid(image, Options(tuple(densities))).spans):
        line = span.line
        places = (to_image[axis] - [0, 0, 0, line.origin]) * line.factor
        is_parallel = is_placed and _is_whole(places[:3], np.array(shape)).all()
        lines.append(_line(line, places[3] - round(places[3]) if is_parallel else None))
    return whole_grid(lines)


def _line(line: Line, offset: float | None) -> Line:
    """`offset` is from the line's samples to the target's, if they all have the same."""
    if offset is not None and abs(offset) < _ON_A_SAMPLE:
        return line
    if line.factor < _UNALIASED:
        return replace(line, shift=(offset or 0) / line.factor)
    # At any other factor than the model's own, the result would be resampled twice.
    return replace(Line.scaled(line.source, float(whole(line.factor))), uneven=line.uneven)


def _is_whole(steps: Array, counts: Array) -> Array:
    """Whether so many of each step all end on samples."""
    return np.abs(steps - steps.round()) * counts < _ON_A_SAMPLE


def _snapped(mapping: Array, shape: Shape) -> Array:
    """Samples that coincide but for rounding are copied exactly."""
    return np.where(_is_whole(mapping, np.array([*shape, 1])), mapping.round(), mapping)
