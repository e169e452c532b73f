"""What a run assumed and chose, as values that JSON can hold."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

from sparsr.api.layout import with_spatial_shape
from sparsr.api.pipeline import Restoring
from sparsr.api.planning import Job, Plan
from sparsr.image import Image

_BEST_DECIBELS = 150.0  # float32 holds no more, and JSON has no infinity


def job_record(image: Image, job: Job) -> dict[str, Any]:
    """The part that follows from the header."""
    factors, is_labels = job.grid.factors, job.options.labels
    enlarged = [blur for blur, factor in zip(job.profile.blurs, factors, strict=True) if factor > 1]
    blurs = dict.fromkeys(map(str, enlarged or job.profile.blurs))
    return {
        "method": "labels" if is_labels else job.method.name,
        "quality": job.options.quality,
        "factors": list(factors),
        "input_shape": list(image.pixels.shape),
        "output_shape": list(with_spatial_shape(image, job.grid.output_shape)),
        "input_spacing": list(image.spacing),
        "output_spacing": [
            old / factor for old, factor in zip(image.spacing, factors, strict=True)
        ],
        "unit": image.unit,
        "blur": None if is_labels else " and ".join(blurs),
        "blur_reason": None if is_labels else job.profile.reason,
    }


def run_record(
    image: Image, job: Job, plans: list[Plan], errors: list[float | None], seconds: float
) -> dict[str, Any]:
    """The whole record. Of several channels, the one that agrees least stands for all."""
    channels = [_channel(job, plan, error) for plan, error in zip(plans, errors, strict=True)]
    worst = max(range(len(channels)), key=lambda index: errors[index] or 0)
    return {
        **job_record(image, job),
        **channels[worst],
        "channels": channels if len(channels) > 1 else [],
        "notes": list(dict.fromkeys(note for plan in plans for note in plan.notes)),
        "seconds": seconds,
    }


def _channel(job: Job, plan: Plan, error: float | None) -> dict[str, Any]:
    pipeline = plan.pipeline if isinstance(plan.pipeline, Restoring) else None
    white = pipeline.levels.white if pipeline else None
    model = pipeline.choice.model if pipeline and pipeline.choice else None
    if job.model and isinstance(job.options.model, str | PathLike):
        model = Path(job.options.model).name
    floor = 10 ** (-_BEST_DECIBELS / 20)
    return {
        "model": model,
        "white": white,
        "noise": plan.noise.deviation if plan.noise else None,
        "noise_estimated": plan.noise is not None and job.options.noise == "auto",
        "noise_reason": plan.noise.reason if plan.noise else None,
        "agreement_rms": None if error is None or white is None else error * white,
        "agreement_db": None if error is None else -20 * math.log10(max(error, floor)),
    }
