"""Looking at an input once, to settle everything that its blocks must share."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.acquisition.axis import sampling
from sparsr.api import colour, linear
from sparsr.api.assumptions import Profile, assumed_profile
from sparsr.api.catalogue import FAMILIES, SELF, requested
from sparsr.api.choice import Need, choose
from sparsr.api.grid import Grid, Line, output_grid, slice_axis, times
from sparsr.api.intensity import Levels, find_white, glimpse, levels_for, type_range
from sparsr.api.layout import as_image, result_dtype
from sparsr.api.options import Options
from sparsr.api.parameters import method_parameters
from sparsr.api.pipeline import Pipeline, Restoring, Voting
from sparsr.image import Image
from sparsr.methods.base import Method
from sparsr.model import Model
from sparsr.noise import Noise, picture_noise, scan_noise

_SAMPLE_SIDE = {2: 2048, 3: 320}
_JPEG_BLOCK = 8
_AT_A_LIMIT = 0.01  # of white
_SELDOM = 0.01  # clipping so small a share of the samples costs little agreement
_DEFAULT_FAMILIES = {"photo": ("photo",), "scan": ("brain",), "microscopy": FAMILIES}


@dataclass(frozen=True)
class Job:
    """All that follows from an input's header and the options, with no look at the pixels."""

    options: Options
    method: Method[Any]
    model: Model | None
    grid: Grid
    profile: Profile
    dtype: np.dtype[Any]
    kind: str
    colour: str | None
    across: int | None


@dataclass(frozen=True)
class Plan:
    """The pipeline for one channel, with the noise that it allows for in the input's units."""

    pipeline: Pipeline
    noise: Noise | None = None
    notes: tuple[str, ...] = ()


def describe(given: Any, options: Options, channel_axis: int | None = None) -> tuple[Image, Job]:
    image = as_image(given, channel_axis)
    method, model = requested(options)
    method_parameters(method, options.parameters, model)
    grid = output_grid(image, options, model.factors if model else ())
    profile = assumed_profile(image, grid.factors, options, model)
    dtype = image.pixels.dtype if options.labels else result_dtype(given, image)
    facts = image.kind, image.colour, slice_axis(image)
    return image, Job(options, method, model, grid, profile, dtype, *facts)


def samples_of(channel: Array, dimensions: int) -> list[Array]:
    """The middle of the first, the middle and the last frame of (*series, *space, sample)."""
    series, space = channel.shape[: -dimensions - 1], channel.shape[-dimensions - 1 : -1]
    frames = dict.fromkeys(tuple(int(at * (n - 1)) for n in series) for at in (0, 0.5, 1))
    return [channel[(*frame, *_middle(space))] for frame in frames]


def plan(job: Job, samples: list[Array], has_negatives: bool) -> Plan:
    """Settle white, noise and the model on the sample with the most contrast."""
    if job.options.labels:
        return Plan(Voting(job.grid))
    sample = samples[0] if len(samples) == 1 else max(samples, key=_contrast)
    pipeline = _interpolating(job, sample, has_negatives)
    if job.method.name == "bicubic" and job.model is None:
        return Plan(pipeline)
    white = pipeline.levels.white
    spans = [line.whole() for line in map(Line.scaled, sample.shape, job.grid.factors)]

    def light() -> Array:
        return linear.shrunk(colour.luma(pipeline.planes(sample), job.colour), spans)

    if job.options.noise == "auto":
        noise = _estimated_noise(job, light(), sample.dtype, white)
    else:
        kept = [sampling(s.shrinking()).weights for s in spans if s.line.factor < 1]
        gain = math.prod(math.sqrt(np.square(weights).sum(axis=1).mean()) for weights in kept)
        noise = Noise(float(job.options.noise) / white * gain, "stated")
    choice = choose(
        Need(
            job.method,
            job.model,
            _families(job),
            job.options.parameters,
            job.options.quality,
            job.grid.gains,
            job.profile.blurs,
            float(f"{noise.deviation:.4g}"),  # so that rounding in the input's units cannot show
            job.across,
            light,
        )
    )
    notes = choice.notes
    if choice.factors != job.grid.gains:
        notes += (f"restored at {times(choice.factors)}, and resampled to {times(job.grid.gains)}",)
    is_exact = noise.deviation == 0 and job.method.train is not None
    mends = is_exact and _is_often_at_a_limit(sample, pipeline.levels)
    pipeline = replace(pipeline, choice=choice, is_exact=is_exact, mends=mends)
    return Plan(pipeline, replace(noise, deviation=noise.deviation * white), notes)


def _interpolating(job: Job, sample: Array, has_negatives: bool) -> Restoring:
    has_alpha = job.colour in colour.WITH_ALPHA
    shown = sample[..., :-1] if has_alpha else sample
    white = job.options.data_range or find_white(shown, job.kind)
    opaque = type_range(sample.dtype)[1]
    if has_alpha and sample.dtype.kind == "f":
        opaque = float(np.max(sample[..., -1], initial=0, where=np.isfinite(sample[..., -1]))) or 1
    levels = levels_for(white, job.dtype, has_negatives=has_negatives)
    return Restoring(job.grid, job.profile.blurs, levels, job.dtype, job.colour, opaque)


def _estimated_noise(job: Job, light: Array, dtype: np.dtype[Any], white: float) -> Noise:
    planes = light[None] if job.across is None else np.moveaxis(light, job.across, 0)
    if job.kind == "scan":
        return scan_noise(planes)
    return picture_noise(planes, 1 / white if dtype == np.uint8 else None)


def _families(job: Job) -> tuple[str, ...]:
    if job.options.model == SELF:
        return ()
    if job.options.model in FAMILIES:
        return (str(job.options.model),)
    return _DEFAULT_FAMILIES[job.kind]


def _middle(shape: Shape) -> tuple[slice, ...]:
    side = _SAMPLE_SIDE[2 if min(shape) == 1 else len(shape)]
    starts = (max(n - side, 0) // (2 * _JPEG_BLOCK) * _JPEG_BLOCK for n in shape)
    return tuple(slice(start, start + side) for start in starts)


def _contrast(sample: Array) -> float:
    values = glimpse(sample)
    return float(np.abs(values - values.mean()).mean()) if values.size else 0.0


def _is_often_at_a_limit(sample: Array, levels: Levels) -> bool:
    values, margin = glimpse(sample), _AT_A_LIMIT * levels.white
    at_a_limit = (values < levels.lowest + margin) | (values > levels.highest - margin)
    return bool(at_a_limit.sum() > _SELDOM * values.size)
