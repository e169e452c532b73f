"""What a run assumed and chose, as values that JSON can hold."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparsr._core.types import Array
from sparsr.physics.profile import profiles_text
from sparsr.pipeline.channel import Channel
from sparsr.pipeline.doubts import checks, worst_checks
from sparsr.pipeline.uncertainty import typical_error

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

UNCERTAINTY = {"content": "uncertainty"}  # what an error map's record has beyond its result's
_BEST_DECIBELS = 150.0  # float32 holds no more, and JSON has no infinity
_NOTHING_FOUND = dict.fromkeys(("model", "white", "noise", "noise_reason", "denoise", "guide")) | {
    "noise_estimated": False
}


def header_record(plan: Plan) -> dict[str, Any]:
    """The part that follows from the header."""
    image, factors = plan.image, plan.grid.factors
    is_intensity = image.meaning == "intensity"
    spacing = [old / s for old, s in zip(image.spacing, factors, strict=True)]
    return {
        "method": plan.method.name if is_intensity else image.meaning,
        "quality": plan.options.quality,
        "factors": list(factors),
        "input_shape": list(image.shape),
        "output_shape": list(plan.shape),
        "input_spacing": list(image.spacing),
        "output_spacing": list(plan.reslicing.target.spacing) if plan.reslicing else spacing,
        "resliced": plan.reslicing and ("upright" if plan.options.like is None else "like"),
        "unit": image.unit,
        "blur": profiles_text(plan.profiles, factors) if is_intensity else None,
        "blur_reason": plan.profile_reason if is_intensity else None,
    }


def full_record(
    plan: Plan, residuals: Sequence[float | None], errors: Array | None = None
) -> dict[str, Any]:
    """With each channel's RMS residual. In agreement and checks, the worst stands for all."""
    pairs = zip(plan.channels, residuals, strict=True)
    channels = [_channel(plan, channel, residual) for channel, residual in pairs]
    notes = [note for channel in plan.channels for note in channel.grid_notes + channel.notes]
    worst = max(range(len(channels)), key=lambda index: residuals[index] or 0)
    return {
        **header_record(plan),
        **channels[worst],
        **worst_checks(channels),
        **({} if errors is None else {"uncertainty_rms": typical_error(errors)}),
        **(plan.reslicing.record() if plan.reslicing else {}),
        "channels": channels if len(channels) > 1 else [],
        "notes": list(dict.fromkeys(notes)),
    }


def _channel(plan: Plan, channel: Channel, residual: float | None) -> dict[str, Any]:
    record = _NOTHING_FOUND | channel.facts | agreement(residual, channel.facts.get("white", 1))
    record |= checks(plan, channel, record)
    if plan.model and isinstance(plan.options.model, str | PathLike):
        record["model"] = Path(plan.options.model).name
    return record


def agreement(residual: float | None, data_range: float) -> dict[str, float | None]:
    """An RMS residual that is a share of the data range, in the input's units and in decibels."""
    if residual is None:
        return {"agreement_rms": None, "agreement_db": None}
    decibels = -20 * math.log10(max(residual, 10 ** (-_BEST_DECIBELS / 20)))
    return {"agreement_rms": residual * data_range, "agreement_db": decibels}
