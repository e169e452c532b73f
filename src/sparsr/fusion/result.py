"""The result's grid, image and record. They follow from the plan for the first stack alone."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sparsr.fusion.driver import Fusion
from sparsr.fusion.members import stack_record
from sparsr.fusion.refinement import MODEL
from sparsr.fusion.stack import Grid
from sparsr.geometry.axes import spatial_shape
from sparsr.image import Image
from sparsr.io import check_output_size
from sparsr.io.base import blank
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.moving import background
from sparsr.pipeline.plan import Plan
from sparsr.pipeline.record import agreement, header_record


def _header(alone: Plan) -> Image:
    if alone.reslicing:
        return alone.reslicing.header
    return alone.grid.holding(alone.image, blank(alone.shape, alone.dtype))


def target_of(alone: Plan) -> Grid:
    """The result's grid, in the first stack's world."""
    check_output_size(alone.shape)
    header, transform = _header(alone), alone.reslicing.transform if alone.reslicing else np.eye(4)
    return Grid(transform @ header.affine, spatial_shape(header))


def fused_image(fusion: Fusion, alone: Plan) -> Image:
    """It is negative only if the first stack is."""
    fused, first = fusion.run(), alone.image
    levels = replace(Levels.of_type(alone.dtype, fusion.data_range), lowest=0.0)
    empty = np.isnan(fused)
    fused[empty] = 0
    pixels = levels.admitting(first.pixels).in_units([fused])[..., 0]
    pixels[empty] = background(first, first.pixels)
    return replace(_header(alone), pixels=pixels.reshape(alone.shape))


def fused_record(
    fusion: Fusion | None, alone: Plan, name: str, own: dict[str, Any] | None
) -> dict[str, Any]:
    """`own` is the record of `alone`, if no other stack was left to fuse."""
    stacks = fusion.records() if fusion else []
    notes = [
        f"{stack['name']} was left out: {stack['left_out']}"
        for stack in stacks
        if stack["left_out"]
    ]
    if own is not None:
        slices = 1 if alone.across is None else spatial_shape(alone.image)[alone.across]
        stacks = [stack_record(name, own, slices), *stacks[1:]]
        return own | {"motion": "none", "stacks": stacks, "notes": own["notes"] + notes}
    assert fusion is not None
    notes += [f"{own.name}: {note}" for own in fusion.used for note in own.plan.channels[0].notes]
    residuals = [member.residual for member in fusion.used if member.residual is not None]
    residual = math.sqrt(np.mean(np.square(residuals))) if residuals else None
    return {
        **header_record(alone),
        **fusion.members[0].plan.channels[0].facts,
        **agreement(residual, fusion.data_range),
        **(alone.reslicing.record() if alone.reslicing else {}),
        "model": MODEL,
        "denoise": fusion.options.denoise,
        "motion": fusion.motion,
        "stacks": stacks,
        "channels": [],
        "notes": fusion.notes + notes,
    }
