"""Looking at a channel once, to settle everything that its blocks must share."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.estimate.data_range import find_data_range, subsample
from sparsr.geometry.axes import slice_axis
from sparsr.geometry.grid import Block, Line, times, whole_grid
from sparsr.methods.composite import Resampled
from sparsr.models.registry import FAMILIES, SELF
from sparsr.models.selection import Selector
from sparsr.physics import Observation
from sparsr.pipeline.alpha import WITH_ALPHA, Alpha, opacity_levels, visible_planes, without_alpha
from sparsr.pipeline.bounds import projection_rounds
from sparsr.pipeline.colour import WITH_CHROMA, Colour, luma
from sparsr.pipeline.labels import Labels
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import Missing, finite, hidden
from sparsr.pipeline.noise import channel_noise
from sparsr.pipeline.phase import Phase
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.step import Step

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

_SAMPLE_SIDE = {2: 2048, 3: 320}  # by dimension: all of a usual scan, and quick on any input
_JPEG_BLOCK = 8
_DEFAULT_FAMILIES = {"photo": ("photo",), "scan": ("brain",), "microscopy": FAMILIES}


@dataclass(frozen=True)
class Channel:
    """The step that restores a channel, and for the record what was found and chosen."""

    step: Step
    facts: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def samples_of(channel: Array, dimensions: int) -> list[Array]:
    """The middle of the first, the middle and the last frame of (*series, *space, sample)."""
    series, space = channel.shape[: -dimensions - 1], channel.shape[-dimensions - 1 : -1]
    frames = dict.fromkeys(tuple(int(at * (n - 1)) for n in series) for at in (0, 0.5, 1))
    return [channel[frame][_middle(space)] for frame in frames]


def plan_channel(plan: "Plan", samples: list[Array]) -> Channel:
    """Choose the step by what the values mean, and by the sample with the most contrast."""
    image = plan.image
    if image.meaning == "labels":
        return Channel(Labels())
    if image.meaning == "phase":
        return Channel(Missing(Phase(image.phase_range, plan.dtype), image.padding))
    samples = [hidden(sample, image.padding) for sample in samples]
    found = _intensities(plan, samples[0] if len(samples) == 1 else max(samples, key=_contrast))
    return replace(found, step=Missing(found.step, image.padding))


def _intensities(plan: "Plan", sample: Array) -> Channel:
    image, options, method = plan.image, plan.options, plan.method
    shown = without_alpha(sample, image.colour)
    data_range = options.data_range or find_data_range(shown, image.kind)
    levels = replace(Levels.of_type(plan.dtype, data_range), lowest=0.0).admitting(sample)
    if method.interpolates:
        reconstructor = method.prepare(None, method.configure({}), options.quality)
        scalar = Scalar(reconstructor, plan.profiles, levels)
        return Channel(_wrapped(scalar, image.colour, sample), {"white": data_range})
    grid = whole_grid(list(map(Line.scaled, sample.shape, plan.grid.factors)))
    planes = _planes(sample, image.colour, levels, grid)
    noise, share, in_chroma = channel_noise(plan, planes, sample, data_range, grid)
    seen = Observation(luma(planes, image.colour), grid.operator(plan.profiles), share)
    choice = _selector(plan, seen).select()
    learns = method.train is not None
    reconstructor = Resampled(choice.reconstructor, choice.factors, keeps_data=learns)
    scalar = Scalar(reconstructor, plan.profiles, levels, share, is_exact=learns and not share)
    if scalar.is_exact:
        rounds = projection_rounds(sample, levels, options.quality, plan.grid.shape("output"))
        scalar = replace(scalar, projection_rounds=rounds)
    facts = {"model": choice.model, "white": data_range, "noise": noise.deviation}
    facts |= {"noise_estimated": options.noise == "auto", "noise_reason": noise.reason}
    resampling = f"restored at {times(choice.factors)}, and resampled to {times(grid.gains)}"
    notes = choice.notes + (resampling,) * (choice.factors != grid.gains)
    return Channel(_wrapped(scalar, image.colour, sample, in_chroma), facts, notes)


def _wrapped(scalar: Scalar, colour: str | None, sample: Array, chroma_noise: float = 0) -> Step:
    in_colour = Colour(scalar, chroma_noise) if colour in WITH_CHROMA else None
    if colour in WITH_ALPHA:
        opacity = replace(opacity_levels(sample), dtype=scalar.levels.dtype)
        return Alpha(scalar, opacity, in_colour)
    return in_colour or scalar


def _planes(sample: Array, colour: str | None, levels: Levels, grid: Block) -> list[Array]:
    """The sample on the coarse grid, normalised."""
    if colour in WITH_ALPHA:
        return list(map(grid.shrunk, visible_planes(sample, levels, opacity_levels(sample))))
    return [grid.shrunk(finite(plane)) for plane in levels.normalised(sample)]


def _selector(plan: "Plan", seen: Observation) -> Selector:
    options, families = plan.options, _DEFAULT_FAMILIES[plan.image.kind]
    if options.model in (SELF, *FAMILIES):
        families = tuple(family for family in FAMILIES if family == options.model)
    asked = options.parameters, options.quality
    return Selector(seen, plan.method, plan.model, families, *asked, slice_axis(plan.image))


def _middle(shape: Shape) -> tuple[slice, ...]:
    """Whole JPEG blocks are cut from either end, so that their grid can still be found."""
    side = _SAMPLE_SIDE[2 if min(shape) == 1 else len(shape)]
    starts = (max(n - side, 0) // (2 * _JPEG_BLOCK) * _JPEG_BLOCK for n in shape)
    return tuple(slice(start, n - start) for start, n in zip(starts, shape, strict=True))


def _contrast(sample: Array) -> float:
    values = subsample(sample)
    return float(np.abs(values - values.mean()).mean()) if values.size else 0.0
