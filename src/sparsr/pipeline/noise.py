"""The noise that a channel is restored for: as stated, or by the estimate that suits its kind."""

import math
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sparsr._core.checks import check_amount
from sparsr._core.types import Array
from sparsr.estimate.data_range import grey_level
from sparsr.estimate.drawings import Drawing
from sparsr.estimate.noise import NONE_FOUND, Noise, picture_noise, scan_noise
from sparsr.estimate.noise.grain import SURE, grain_floor
from sparsr.estimate.noise.pictures import noise_floor
from sparsr.estimate.values import CT_AIR
from sparsr.geometry.grid import Block
from sparsr.methods.shrinkage import Shrinkage
from sparsr.physics.axis import sampling
from sparsr.pipeline.colour import WITH_CHROMA, noise_in_luma
from sparsr.pipeline.pictures import is_picture
from sparsr.pipeline.survey import Survey

_LOUDEST = 1000  # data ranges; more is surely in another unit
# In deviations of the noise. Chroma has less detail to lose, and no model to take what is left.
_LUMA_THRESHOLD, _CHROMA_THRESHOLD, _LEFT_BY_SHRINKAGE = 1.8, 3.0, 0.5
_LIKELY = 0.5  # the chance of grain that is enough, if both luma and chroma show it
_LEAST_IN_CHROMA = 0.75  # of the grain in luma; independent noise in each colour gives 1.5
_LEAST_IN_CHROMA_IF_WHITE = 1.15  # a camera that smooths its chroma blurs its luma noise too
_CLIPPED = 0.01  # so near to black or to white
_IMPLIED_IN_CHROMA = 0.8  # of what independent noise in each colour would put there
_FAINT_DENOISING = (2 / 255, 5 / 255), (0.55, 1.0)  # deviations, and the shares removed of them
_WIDE = 0.5  # a `Profile.response`, as of a Gaussian of 0.56 pixels
_deviation = attrgetter("deviation")


class ChannelNoise(NamedTuple):
    """The noise that was `found`, in the input's units, and what is done about it.

    Attributes:
        share: What the method is told of the noise in coarse luma, as a share of the data range.
        in_luma, in_chroma: The estimates for the normalised planes. That for chroma is given as
            the noise in luma that it implies.
    """

    found: Noise
    share: float
    in_luma: Noise = NONE_FOUND
    in_chroma: Noise = NONE_FOUND

    @property
    def usual_denoising(self) -> float:
        """Faint white noise is as often the scene's own texture, and leaving some costs nothing."""
        if not self.in_luma.reason.startswith("estimated") or self.in_luma.spectrum:
            return 1.0
        return round(float(np.interp(self.in_luma.deviation, *_FAINT_DENOISING)), 2)

    def luma_shrinkage(self, denoise: float) -> Shrinkage | None:
        """White noise and compression are left to the models, which remove them better."""
        return Shrinkage(self.in_luma, _LUMA_THRESHOLD, denoise) if self.in_luma.spectrum else None

    def chroma_shrinkage(self, denoise: float) -> Shrinkage | None:
        if not self.in_luma.deviation or not self.in_chroma.deviation:
            return None
        return Shrinkage(self.in_chroma, _CHROMA_THRESHOLD / noise_in_luma("RGB"), denoise)


def channel_noise(survey: Survey) -> ChannelNoise:
    stated, data_range = survey.plan.options.noise, survey.data_range
    if stated == "auto":
        return _estimated(survey)
    found = Noise(float(stated), "stated")
    check_amount(found.deviation, "noise, in the image's units,", most=_LOUDEST * data_range)
    share = found.deviation / data_range * _surviving(survey.grid)
    share *= noise_in_luma(survey.plan.image.colour)
    in_chroma = _in_chroma(survey, only_white=True) if share else NONE_FOUND
    return ChannelNoise(found, _rounded(share), in_chroma=in_chroma)


def _estimated(survey: Survey) -> ChannelNoise:
    """A sensor's noise is in every colour, and a texture mostly in luma: each checks the other."""
    if survey.drawing in (Drawing.PIXELS, Drawing.JAGGED):
        return ChannelNoise(NONE_FOUND, 0.0)
    only_white = not is_picture(survey.plan)
    in_chroma = _in_chroma(survey, only_white=only_white)
    in_luma = _in_luma(survey, _LIKELY)
    if in_luma.chance < 1 and in_luma.chance < (least := _least_chance(survey, in_luma, in_chroma)):
        in_luma = _in_luma(survey, least)
    if in_chroma.chance < SURE and not in_luma.spectrum:
        in_chroma = NONE_FOUND
    found = max(in_luma, in_chroma, key=_deviation)
    if not found.deviation and _is_widely_blurred(survey):
        found = noise_floor(survey.plan.slices_first(survey.measured_luma))
    if in_luma.spectrum:  # grain and dithering are in every colour, even if chroma hides them
        implied = replace(in_luma, deviation=_IMPLIED_IN_CHROMA * in_luma.deviation)
        in_chroma = max(in_chroma, implied, key=_deviation)
    share = _rounded(found.deviation * (_LEFT_BY_SHRINKAGE if found.spectrum else 1))
    in_units = replace(found, deviation=found.deviation * survey.data_range)
    return ChannelNoise(in_units, share, NONE_FOUND if only_white else found, in_chroma)


def _is_widely_blurred(survey: Survey) -> bool:
    """As stated, or as a given model was trained. A `bicubic:M:N` amplifies little."""
    plan = survey.plan
    sides = zip(plan.profiles, plan.grid.gains, strict=True)
    responses = [profile.plain.response(gain) for profile, gain in sides if gain > 1]
    return not survey.is_instrument and min(responses, default=1) < _WIDE


def _least_chance(survey: Survey, grain: Noise, in_chroma: Noise) -> float:
    """How sure the grain in luma must be. It is a texture if chroma is too smooth to hold it."""
    if not _is_coloured(survey):
        return SURE
    least = _LEAST_IN_CHROMA if grain.spectrum else _LEAST_IN_CHROMA_IF_WHITE
    if grain_floor(_colour_difference(survey)) < least * grain.deviation:
        return math.inf
    return _LIKELY if in_chroma.deviation else SURE


def _rounded(share: float) -> float:
    """So that the input's units cannot show in the result."""
    return float(f"{share:.4g}")


def _in_luma(survey: Survey, least_chance: float) -> Noise:
    """Pictures are often clean, or compressed. An instrument's own samples are always noisy."""
    plan, slices = survey.plan, survey.plan.slices_first(survey.measured_luma)
    if survey.is_instrument:
        return scan_noise(slices, CT_AIR / survey.data_range if survey.is_ct else 0)
    level = grey_level(survey.sample[..., 0]) if min(plan.grid.factors) >= 1 else None
    return picture_noise(
        slices,
        level and level / survey.data_range,
        plan.image.metadata.get("jpeg_luma_table"),
        only_white=not is_picture(plan),
        least_chance=least_chance,
    )


def _in_chroma(survey: Survey, *, only_white: bool) -> Noise:
    """The noise in luma that the noise in chroma implies. Chroma has little detail to hide it."""
    plan, colour = survey.plan, survey.plan.image.colour
    if colour not in WITH_CHROMA or not plan.method.train:
        return NONE_FOUND
    each = picture_noise(_colour_difference(survey), only_white=only_white, least_chance=_LIKELY)
    deviation = each.deviation * noise_in_luma(colour)
    reason = each.reason.replace("estimated", "estimated from colour")
    return replace(each, deviation=deviation, reason=reason, by_light=())


def _colour_difference(survey: Survey) -> Array:
    """It has as much noise as each colour, if they have it independently."""
    difference = (survey.planes[2] - survey.planes[1]) / math.sqrt(2)
    if is_picture(survey.plan):  # clipping removes noise, and chroma does not show where it did
        difference[~(np.abs(survey.measured_luma - 0.5) < 0.5 - _CLIPPED)] = np.nan
    return survey.plan.slices_first(difference)


def _is_coloured(survey: Survey) -> bool:
    """Grey pictures are often stored in three equal colours."""
    has_chroma = survey.plan.image.colour in WITH_CHROMA
    return has_chroma and bool(np.ptp(np.diff(survey.sample[::16, ::16, :3].astype("f4"))) > 0)


def _surviving(grid: Block) -> float:
    """The share of white noise that is left after shrinking the axes that need it."""
    kept = [sampling(span.shrinking()).weights for span in grid.spans if span.line.factor < 1]
    return math.prod(math.sqrt(np.square(weights).sum(axis=1).mean()) for weights in kept)
