"""Choosing the steps that restore a channel, from what a survey of it found."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sparsr._core.types import Array
from sparsr.estimate.drawings import Drawing
from sparsr.geometry.axes import THICK
from sparsr.geometry.grid import times
from sparsr.methods.base import Reconstructor
from sparsr.methods.composite import Resampled
from sparsr.methods.replication import Replicated
from sparsr.methods.residual import WithResidual
from sparsr.methods.scales import WithoutZeroFilling, measured_slices
from sparsr.models.registry import FAMILIES, SELF
from sparsr.models.selection import Selection, Selector
from sparsr.physics.profile import profiles_text
from sparsr.pipeline.alpha import WITH_ALPHA, Alpha, opacity_levels
from sparsr.pipeline.bounds import projection_rounds
from sparsr.pipeline.colour import WITH_CHROMA, Colour
from sparsr.pipeline.findings import Findings
from sparsr.pipeline.halos import WithoutHalos
from sparsr.pipeline.labels import Labels
from sparsr.pipeline.missing import Holes, Missing
from sparsr.pipeline.noise import ChannelNoise, channel_noise
from sparsr.pipeline.phase import Phase
from sparsr.pipeline.pictures import FLAT_SIDES, has_blur_to_estimate, is_picture, sparing_noise
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.scans import Deinterleaved, Masked
from sparsr.pipeline.self_check import SelfCheck, self_check
from sparsr.pipeline.step import Step
from sparsr.pipeline.survey import Survey, middle

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

_DEFAULT_FAMILIES = {"photo": ("photo",), "scan": ("brain",), "microscopy": ("photo", "brain")}
# Leaves planted 2 mm spots, near the noise, the contrast that a B-spline leaves them.
SAFE_DENOISING = 0.55
_PIXEL_ART = "each pixel became a square; state a blur to have the picture restored instead"


@dataclass(frozen=True)
class Channel:
    """The step that restores a channel, and for the record what was found and chosen.

    `notes` hold for any result made from the input, and `grid_notes` only for the plan's own.
    """

    step: Step
    facts: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    grid_notes: tuple[str, ...] = ()
    findings: Findings | None = None
    check: SelfCheck = field(default_factory=SelfCheck)


def plan_channel(plan: Plan, samples: list[Array]) -> Channel:
    """The step follows from what the values mean."""
    image, method = plan.image, plan.method
    if image.meaning == "labels":
        return Channel(Labels())
    if image.meaning == "phase":
        return Channel(Missing(Phase(image.phase_range, plan.dtype), Holes(image.padding)))
    survey = Survey(plan, samples)
    if method.interpolates:
        reconstructor = method.prepare(None, method.configure({}), plan.options.quality)
        scalar = Scalar(reconstructor, tuple(own.plain for own in plan.profiles), survey.levels)
        found = Channel(_in_colour(Colour(scalar), survey))
    else:
        found = _restoring(plan, survey)
    facts = found.facts | {"white": survey.data_range}
    return replace(found, step=Missing(found.step, survey.holes), facts=facts)


def _restoring(plan: Plan, survey: Survey) -> Channel:
    noise, (profiles, reason), options = channel_noise(survey), survey.profiles, plan.options
    if noise.share and has_blur_to_estimate(plan):
        profiles, reason = sparing_noise(profiles, reason)
    keeps_means = survey.is_instrument and plan.method.keeps_means
    denoise = options.denoise
    if denoise is None:
        denoise = SAFE_DENOISING if keeps_means else noise.usual_denoising
    (reconstructor, factors, model, notes), grid_notes = _selected(plan, survey, noise)
    if noise.share and (keeps_means or denoise < 1):
        reconstructor = WithResidual(reconstructor, denoise, keeps_means)
    scalar = Scalar(reconstructor, profiles, survey.levels, noise.share)
    scalar = _clipped(replace(scalar, shrinkage=noise.luma_shrinkage(denoise)), survey)
    check = self_check(survey, scalar, factors, noise.found.band)
    if survey.interleave:
        notes += (survey.interleave.describe(plan.image.unit or "units"),)
    facts = {
        "model": model,
        "blur": profiles_text(profiles, plan.grid.factors),
        "blur_reason": reason,
        "noise": noise.found.deviation,
        "noise_estimated": options.noise == "auto",
        "noise_reason": noise.found.reason,
        "denoise": denoise,
    }
    in_chroma = denoise * noise.in_chroma.deviation, noise.chroma_shrinkage(denoise)
    follows_luma = is_picture(plan) and scalar.is_exact and options.quality != "fast"
    step = _in_colour(Colour(check.tempering(scalar), *in_chroma, follows_luma), survey)
    step = WithoutHalos(step, FLAT_SIDES[survey.drawing]) if survey.drawing in FLAT_SIDES else step
    step = _as_scanned(step, survey) if survey.is_instrument else step
    return Channel(step, facts, notes, grid_notes, Findings.of(survey), check)


def _clipped(scalar: Scalar, survey: Survey) -> Scalar:
    """With the means to give a clean input back where the result is clipped."""
    plan = survey.plan
    is_exact = bool(plan.method.train) and not scalar.noise
    if is_picture(plan):
        # A drawing has bounds of its own, at its flat areas.
        return replace(scalar, is_exact=is_exact, hands_over=is_exact and not survey.drawing)
    if not is_exact:
        return scalar
    shape = plan.grid.shape("output")
    rounds = projection_rounds(survey.sample, survey.levels, plan.options.quality, shape)
    return replace(scalar, is_exact=True, projection_rounds=rounds)


def _as_scanned(step: Step, survey: Survey) -> Step:
    plan = survey.plan
    if survey.interleave and plan.across is not None:
        origin = tuple(own.start for own in middle(plan.grid.shape("source")))
        step = Deinterleaved(step, survey.interleave, plan.across, origin)
    return Masked(step, plan.in_plane, survey.every_zero_is_masked)


def _selected(plan: Plan, survey: Survey, noise: ChannelNoise) -> tuple[Selection, tuple[str, ...]]:
    """The model, made to serve the plan's own grid and the slices as stored, and the grid notes."""
    if survey.drawing is Drawing.PIXELS:
        return Selection(Replicated(), (1, 1), None, (_PIXEL_ART,)), ()
    options, stored = plan.options, survey.observation(noise.share)
    is_filled = not plan.model and any(p.is_band and p.width < 1 for p in stored.operator.profiles)
    seen = measured_slices(stored) if is_filled else stored
    families = _DEFAULT_FAMILIES[plan.image.kind]
    if survey.is_ct:
        families = ("ct", *families)
    if options.model in (SELF, *FAMILIES):
        families = tuple(family for family in FAMILIES if family == options.model)
    gains = seen.operator.factors
    choice = Selector(
        sample=seen,
        spacing=coarse_spacing(plan, gains),
        noise_band=noise.found.band,
        across=plan.across,
        method=plan.method,
        model=plan.model,
        families=families,
        parameters=options.parameters,
        quality=options.quality,
    ).select()
    found: Reconstructor = Resampled(choice.reconstructor, choice.factors, bool(plan.method.train))
    note = f"restored at {times(choice.factors)}, and resampled to {times(gains)}"
    found = WithoutZeroFilling(found) if is_filled else found
    return choice._replace(reconstructor=found), () if choice.factors == gains else (note,)


def coarse_spacing(plan: Plan, gains: tuple[float, ...]) -> tuple[float, ...]:
    """Of the coarse samples, however they were shrunk or decimated, in any unit.

    If the spacing is unknown or shows no thick axis, as in a bare array, the output is isotropic.
    """
    stated = plan.image.spacing
    if plan.image.unstated_spacing or not 0 < THICK * min(stated) <= max(stated) < math.inf:
        return gains
    sides = zip(stated, plan.grid.factors, gains, strict=True)
    return tuple(step / factor * gain for step, factor, gain in sides)


def _in_colour(in_luma: Colour, survey: Survey) -> Step:
    """As much of the step as the picture has samples for. Pixel art goes colour by colour."""
    kind, scalar = survey.plan.image.colour, in_luma.inner
    has_chroma = kind in WITH_CHROMA and not isinstance(scalar.reconstructor, Replicated)
    colour = in_luma if has_chroma else None
    if kind in WITH_ALPHA:
        opacity = replace(opacity_levels(survey.sample), dtype=scalar.levels.dtype)
        return Alpha(scalar, opacity, colour)
    return colour or scalar
