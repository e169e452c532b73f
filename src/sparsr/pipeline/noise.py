"""The noise that a channel is restored for: as stated, or by the estimate that suits its kind."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsr._core.checks import check_amount
from sparsr.estimate.data_range import grey_level
from sparsr.estimate.noise import NONE_FOUND, Noise, picture_noise, scan_noise
from sparsr.estimate.values import CT_AIR
from sparsr.geometry.grid import Block
from sparsr.physics.axis import sampling
from sparsr.pipeline.colour import WITH_CHROMA, noise_in_luma
from sparsr.pipeline.survey import Survey

_LOUDEST = 1000  # data ranges; more is surely in another unit


class ChannelNoise(NamedTuple):
    """What was `found` in the input's units, its `share` in coarse luma, and chroma's estimate."""

    found: Noise
    share: float
    in_chroma: float


def channel_noise(survey: Survey) -> ChannelNoise:
    stated, data_range, in_chroma = survey.plan.options.noise, survey.data_range, _in_chroma(survey)
    if stated == "auto":
        found = max(_in_luma(survey), in_chroma, key=lambda noise: noise.deviation)
        found, share = replace(found, deviation=found.deviation * data_range), found.deviation
    else:
        found = Noise(float(stated), "stated")
        check_amount(found.deviation, "noise, in the image's units,", most=_LOUDEST * data_range)
        share = found.deviation / data_range * _surviving(survey.grid)
        share *= noise_in_luma(survey.plan.image.colour)
    # Rounded, so that the input's units cannot show in the result.
    return ChannelNoise(found, float(f"{share:.4g}"), in_chroma.deviation if share else 0.0)


def _in_luma(survey: Survey) -> Noise:
    """Pictures are often clean, or compressed. An instrument's own samples are always noisy."""
    plan, slices = survey.plan, survey.plan.slices_first(survey.measured_luma)
    if survey.is_instrument:
        return scan_noise(slices, CT_AIR / survey.data_range if survey.is_ct else 0)
    level = grey_level(survey.sample[..., 0]) if min(plan.grid.factors) >= 1 else None
    table = plan.image.metadata.get("jpeg_luma_table")
    return picture_noise(slices, level and level / survey.data_range, table)


def _in_chroma(survey: Survey) -> Noise:
    """The noise in luma that the noise in chroma implies. Chroma has little detail to hide it."""
    plan, colour = survey.plan, survey.plan.image.colour
    if colour not in WITH_CHROMA or plan.options.noise == 0 or not plan.method.train:
        return NONE_FOUND
    in_each = picture_noise(plan.slices_first((survey.planes[2] - survey.planes[1]) / math.sqrt(2)))
    return Noise(in_each.deviation * noise_in_luma(colour), "estimated from colour")


def _surviving(grid: Block) -> float:
    """The share of white noise that is left after shrinking the axes that need it."""
    kept = [sampling(span.shrinking()).weights for span in grid.spans if span.line.factor < 1]
    return math.prod(math.sqrt(np.square(weights).sum(axis=1).mean()) for weights in kept)
