"""What follows from the headers: the grid to work on, each stack's plan, and the memory."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsr.fusion.stack import Grid
from sparsr.geometry.axes import near_spacing, slice_axis
from sparsr.image import Image
from sparsr.pipeline.options import Options
from sparsr.pipeline.plan import Plan

_COPIES = 5  # of the largest volume: the result, and the most that any one step makes


def working_grid(images: Sequence[Image], target: Grid) -> Grid:
    """No finer than the finest pixels, and with at least two voxels to a slice."""
    finest = min(min(image.spacing) for image in images)
    coarsest = max(finest, min(max(image.spacing) for image in images) / 2)
    return target.at_spacing(
        near_spacing(target.spacing, np.clip(target.spacing.min(), finest, coarsest))
    )


def plan_stack(image: Image, spacing: float, options: Options) -> Plan:
    """To restore a stack over exactly its own field of view, no finer than is needed."""
    own, across = Grid(image.affine, image.shape), slice_axis(image)
    wanted = own.at_spacing(near_spacing(own.spacing, max(own.spacing.min(), spacing)))
    scale = np.divide(wanted.shape, own.shape)
    scale[across] = max(scale[across], 1)
    return Plan(image, replace(options, scale=scale.tolist(), denoise=None))


def held_bytes(plans: Sequence[Plan], grid: Grid, target: Grid) -> tuple[int, int]:
    """What is never cut into tiles: the slices, and the restorations and the result."""
    slices = sum(8 * plan.image.pixels.size for plan in plans)
    restored = [4 * math.prod(plan.shape) for plan in plans]
    largest = max(*restored, 4 * math.prod(grid.shape), 4 * math.prod(target.shape))
    return slices, sum(restored) + _COPIES * largest
