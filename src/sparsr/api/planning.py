"""Looking at an input once, to settle everything that its blocks must share."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsr._core.checks import check_amount
from sparsr._core.types import Array, Shape
from sparsr.acquisition.axis import sampling
from sparsr.api import colour, linear
from sparsr.api.assumptions import Profile, assumed_profile
from sparsr.api.catalogue import FAMILIES, SELF, requested
from sparsr.api.choice import Need, choose
from sparsr.api.grid import Grid, Line, Span, output_grid, slice_axis, times
from sparsr.api.intensity import Levels, find_white, glimpse, grey_level, levels_for
from sparsr.api.layout import as_image, result_dtype
from sparsr.api.options import Options
from sparsr.api.parameters import method_parameters
from sparsr.api.pipeline import Pipeline, Restoring, Voting
from sparsr.image import Image
from sparsr.methods.base import Method
from sparsr.model import Model
from sparsr.noise import NONE_FOUND, Noise, picture_noise, scan_noise

_SAMPLE_SIDE = {2: 2048, 3: 320}
_JPEG_BLOCK = 8
_LOUDEST = 1000  # whites
_AT_A_LIMIT = 0.01  # of white
_SELDOM = 0.01  # clipping so small a share of the samples costs little agreement
_MENDING_ROUNDS = {"fast": 0, "balanced": 8, "best": 12}
_CHEAP_TO_MEND, _MOST_MENDING_ROUNDS = 2**20, 40  # the first is in pixels times rounds
_CHROMA_DETAIL = 0.012  # the noise in luma at which that in chroma equals chroma's finest detail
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
    jpeg_table: Array | None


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
    facts = image.kind, image.colour, slice_axis(image), image.metadata.get("jpeg_luma_table")
    return image, Job(options, method, model, grid, profile, dtype, *facts)


def samples_of(channel: Array, dimensions: int) -> list[Array]:
    """The middle of the first, the middle and the last frame of (*series, *space, sample)."""
    series, space = channel.shape[: -dimensions - 1], channel.shape[-dimensions - 1 : -1]
    frames = dict.fromkeys(tuple(int(at * (n - 1)) for n in series) for at in (0, 0.5, 1))
    return [channel[frame][_middle(space)] for frame in frames]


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
    planes = [linear.shrunk(plane, spans) for plane in pipeline.planes(sample)]
    light = colour.luma(planes, job.colour)
    in_colour = _colour_noise(job, planes)
    if job.options.noise == "auto":
        found = max(_light_noise(job, light, sample, white), in_colour, key=lambda n: n.deviation)
        noise, share = replace(found, deviation=found.deviation * white), found.deviation
    else:
        noise = Noise(float(job.options.noise), "stated")
        check_amount(noise.deviation, "noise, in the image's units,", most=_LOUDEST * white)
        share = noise.deviation / white * _noise_left(job, spans)
    choice = choose(_need(job, light, share))
    is_exact = share == 0 and job.method.train is not None
    pipeline = replace(
        pipeline,
        choice=choice,
        is_exact=is_exact,
        mending_rounds=_mending_rounds(job, sample, pipeline.levels) if is_exact else 0,
        chroma_smoothing=_chroma_smoothing(in_colour) if share else 0.0,
    )
    resampling = f"restored at {times(choice.factors)}, and resampled to {times(job.grid.gains)}"
    return Plan(pipeline, noise, choice.notes + (resampling,) * (choice.factors != job.grid.gains))


def _need(job: Job, light: Array, noise: float) -> Need:
    return Need(
        method=job.method,
        model=job.model,
        families=_families(job),
        parameters=job.options.parameters,
        quality=job.options.quality,
        factors=job.grid.gains,
        blurs=job.profile.blurs,
        noise=float(f"{noise:.4g}"),  # so that rounding in the input's units cannot show
        across=job.across,
        sample=light,
    )


def _interpolating(job: Job, sample: Array, has_negatives: bool) -> Restoring:
    white = job.options.data_range or find_white(
        colour.visible_samples(sample, job.colour), job.kind
    )
    opaque = colour.opaque_alpha(sample, job.colour)
    levels = levels_for(white, job.dtype, has_negatives=has_negatives)
    return Restoring(job.grid, job.profile.blurs, levels, job.dtype, job.colour, opaque)


def _light_noise(job: Job, light: Array, sample: Array, white: float) -> Noise:
    """Pictures are often clean, or compressed. An instrument's own samples are always noisy."""
    if job.kind != "photo" and job.colour is None:
        return scan_noise(_slices(job, light))
    level = grey_level(sample[..., 0]) if min(job.grid.factors) >= 1 else None
    return picture_noise(_slices(job, light), level / white if level else None, job.jpeg_table)


def _colour_noise(job: Job, planes: list[Array]) -> Noise:
    """The noise in luma that the noise in chroma implies. Chroma has little detail to hide it."""
    if job.colour not in colour.WITH_CHROMA or job.options.noise == 0 or not job.method.train:
        return NONE_FOUND
    in_each = picture_noise(_slices(job, (planes[2] - planes[1]) / math.sqrt(2))).deviation
    return Noise(in_each * colour.noise_in_luma(job.colour), "estimated from colour")


def _slices(job: Job, array: Array) -> Array:
    return array[None] if job.across is None else np.moveaxis(array, job.across, 0)


def _noise_left(job: Job, spans: list[Span]) -> float:
    """The share of white noise that survives taking luma, and shrinking the axes that need it."""
    kept = [sampling(span.shrinking()).weights for span in spans if span.line.factor < 1]
    share = math.prod(math.sqrt(np.square(weights).sum(axis=1).mean()) for weights in kept)
    return share * colour.noise_in_luma(job.colour)


def _chroma_smoothing(noise: Noise) -> float:
    """Wiener's weight for the finest chroma: the share of its variance that is noise."""
    return noise.deviation**2 / (noise.deviation**2 + _CHROMA_DETAIL**2)


def _families(job: Job) -> tuple[str, ...]:
    if job.options.model == SELF:
        return ()
    if job.options.model in FAMILIES:
        return (str(job.options.model),)
    return _DEFAULT_FAMILIES[job.kind]


def _middle(shape: Shape) -> tuple[slice, ...]:
    """Whole JPEG blocks are cut from either end, so that their grid can still be found."""
    side = _SAMPLE_SIDE[2 if min(shape) == 1 else len(shape)]
    starts = (max(n - side, 0) // (2 * _JPEG_BLOCK) * _JPEG_BLOCK for n in shape)
    return tuple(slice(start, n - start) for start, n in zip(starts, shape, strict=True))


def _contrast(sample: Array) -> float:
    values = glimpse(sample)
    return float(np.abs(values - values.mean()).mean()) if values.size else 0.0


def _mending_rounds(job: Job, sample: Array, levels: Levels) -> int:
    """A large image gets none, unless enough of it lies at its limits for clipping to matter."""
    values, margin = glimpse(sample), _AT_A_LIMIT * levels.white
    at_a_limit = (values < levels.lowest + margin) | (values > levels.highest - margin)
    needed = _MENDING_ROUNDS[job.options.quality] * (at_a_limit.sum() > _SELDOM * values.size)
    affordable = _CHEAP_TO_MEND // math.prod(job.grid.output_shape)
    return max(int(needed), min(affordable, _MOST_MENDING_ROUNDS))
