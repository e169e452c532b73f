"""The result's grid, image and record. They follow from the plan for the first stack alone."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sparsr.fusion.driver import Fusion
from sparsr.fusion.members import stack_record
from sparsr.fusion.refinement import MODEL
from sparsr.fusion.stack import Grid
from sparsr.geometry.axes import spatial_shape, with_spatial_shape
from sparsr.image import Image
from sparsr.io import check_output_size
from sparsr.io.base import blank
from sparsr.pipeline.doubts import left_out, warned
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.moving import background
from sparsr.pipeline.plan import Plan
from sparsr.pipeline.record import agreement, header_record

_LEAST_SHOWN = 0.25  # of a stack; more of a crossing one is usually in view


def target_of(alone: Plan) -> Grid:
    """The result's grid, in the first stack's world."""
    check_output_size(alone.shape)
    header, transform = alone.header, alone.reslicing.transform if alone.reslicing else np.eye(4)
    return Grid(transform @ header.affine, spatial_shape(header))


def widened(alone: Plan, fusion: Fusion) -> Plan:
    """The plan with its grid carried on, as far as any stack that is used reaches."""
    own, header = target_of(alone), alone.header
    grid = own.holding([own.box_around(member.stack.grid) for member in fusion.used])
    pixels = blank(with_spatial_shape(header, grid.shape), header.dtype)
    like = replace(header, pixels=pixels, affine=grid.affine)
    return Plan(alone.image, replace(alone.options, like=like, spacing=None))


def fused_image(fusion: Fusion, alone: Plan) -> Image:
    """It is negative only if the first stack is."""
    fused, first = fusion.run(), alone.image
    levels = replace(Levels.of_type(alone.dtype, fusion.data_range), lowest=0.0)
    empty = np.isnan(fused)
    fused[empty] = 0
    pixels = levels.admitting(first.pixels).in_units([fused])[..., 0]
    pixels[empty] = background(first, first.pixels)
    metadata = alone.header.metadata | _other_series(fusion)
    return replace(alone.header, pixels=pixels.reshape(alone.shape), metadata=metadata)


def _other_series(fusion: Fusion) -> dict[str, Any]:
    """What a derived DICOM series needs, to refer to the stacks that were fused with the first."""
    first, *others = ((own.plan.image.metadata, own.transform) for own in fusion.used)
    if "dicom" not in first[0]:
        return {}
    start = first[0]["source"].affine
    return {
        "fused_with": [
            (known["dicom"], np.linalg.solve(known["source"].affine, pose @ start))
            for known, pose in others
            if "dicom" in known
        ]
    }


def lone_record(
    own: dict[str, Any], alone: Plan, name: str, fusion: Fusion | None
) -> dict[str, Any]:
    """The record of the first stack's `own` restoration, when no other was left to fuse."""
    slices = 1 if alone.across is None else spatial_shape(alone.image)[alone.across]
    stacks = [stack_record(name, own, slices), *(fusion.records()[1:] if fusion else [])]
    notes = own["notes"] + left_out(stacks)
    return own | {"motion": "none", "mismatch": None, "stacks": stacks, "notes": notes}


def fused_record(fusion: Fusion, alone: Plan) -> dict[str, Any]:
    """Once the fusion has run."""
    stacks = fusion.records()
    notes = left_out(stacks)
    notes += [f"{own.name}: {note}" for own in fusion.used for note in own.plan.channels[0].notes]
    notes += _cropped(fusion)
    residuals = [member.residual for member in fusion.used if member.residual is not None]
    residual = math.sqrt(np.mean(np.square(residuals))) if residuals else None
    return {
        **header_record(alone),
        **fusion.members[0].plan.channels[0].facts,
        **agreement(residual, fusion.data_range),
        **(alone.reslicing.record() if alone.reslicing else {}),
        **warned({}),
        "model": MODEL,
        "denoise": fusion.options.denoise,
        "guide": fusion.guidance,
        "motion": fusion.motion,
        "mismatch": fusion.mismatch * fusion.data_range,
        "coverage": fusion.coverage,
        "stacks": stacks,
        "channels": [],
        "notes": fusion.notes + notes,
    }


def _cropped(fusion: Fusion) -> list[str]:
    """Notes on stacks that reach far past the result, as the stations of a spine do."""
    if fusion.still.grid.share_in(fusion.target) < _LEAST_SHOWN:  # a small grid was asked for
        return []
    return [
        f"{own.name}: most of it lies outside the result, which extent all would widen"
        for own in fusion.used
        if own.stack.grid.share_in(fusion.target) < _LEAST_SHOWN
    ]
