"""The noise that a channel is restored for: as stated, or by the estimate that suits its kind."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sparsr._core.checks import check_amount
from sparsr._core.types import Array
from sparsr.estimate.data_range import grey_level
from sparsr.estimate.noise import NONE_FOUND, Noise, picture_noise, scan_noise
from sparsr.geometry.axes import slices_first
from sparsr.geometry.grid import Block
from sparsr.physics.axis import sampling
from sparsr.pipeline.colour import WITH_CHROMA, luma, noise_in_luma

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

_LOUDEST = 1000  # data ranges; more is surely in another unit


def channel_noise(
    plan: "Plan", planes: list[Array], sample: Array, data_range: float, grid: Block
) -> tuple[Noise, float, float]:
    """The noise in the input's units, its share in the coarse luma, and that which chroma implies.

    `planes` are the `sample`'s, normalised and on the coarse side of its `grid`.
    """
    in_chroma = _in_chroma(plan, planes)
    if plan.options.noise == "auto":
        in_luma = _in_luma(plan, luma(planes, plan.image.colour), sample, data_range)
        found = max(in_luma, in_chroma, key=lambda noise: noise.deviation)
        noise, share = replace(found, deviation=found.deviation * data_range), found.deviation
    else:
        noise = Noise(float(plan.options.noise), "stated")
        check_amount(noise.deviation, "noise, in the image's units,", most=_LOUDEST * data_range)
        share = noise.deviation / data_range * _surviving(grid) * noise_in_luma(plan.image.colour)
    # Rounded, so that the input's units cannot show in the result.
    return noise, float(f"{share:.4g}"), in_chroma.deviation if share else 0.0


def _in_luma(plan: "Plan", light: Array, sample: Array, data_range: float) -> Noise:
    """Pictures are often clean, or compressed. An instrument's own samples are always noisy."""
    image, slices = plan.image, slices_first(plan.image, light)
    if image.kind != "photo" and image.colour is None:
        return scan_noise(slices)
    level = grey_level(sample[..., 0]) if min(plan.grid.factors) >= 1 else None
    return picture_noise(
        slices, level and level / data_range, image.metadata.get("jpeg_luma_table")
    )


def _in_chroma(plan: "Plan", planes: list[Array]) -> Noise:
    """The noise in luma that the noise in chroma implies. Chroma has little detail to hide it."""
    if plan.image.colour not in WITH_CHROMA or plan.options.noise == 0 or not plan.method.train:
        return NONE_FOUND
    in_each = picture_noise(slices_first(plan.image, (planes[2] - planes[1]) / math.sqrt(2)))
    return Noise(in_each.deviation * noise_in_luma(plan.image.colour), "estimated from colour")


def _surviving(grid: Block) -> float:
    """The share of white noise that is left after shrinking the axes that need it."""
    kept = [sampling(span.shrinking()).weights for span in grid.spans if span.line.factor < 1]
    return math.prod(math.sqrt(np.square(weights).sum(axis=1).mean()) for weights in kept)
