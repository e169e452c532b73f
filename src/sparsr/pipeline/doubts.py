"""The part of a record that tells whether to trust a result: its checks, and their warnings."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sparsr.pipeline.channel import Channel

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

type Record = dict[str, Any]

_WELL_ABOVE = 2.0  # times the noise; removing all of the noise leaves a residual of about 1
_FAINTEST_NOISE = 0.005  # of the data range: a residual is judged against at least this much


def checks(plan: Plan, channel: Channel, record: Record) -> Record:
    """For a channel whose `record` so far holds its noise and its agreement."""
    residual, noise = record["agreement_rms"], record["noise"]
    return {
        "self_check_db": channel.check.decibels,
        "self_check_share": channel.check.share,
        "self_check_reason": channel.check.reason,
        "residual_over_noise": residual / noise if noise and residual is not None else None,
        "warnings": list(_warnings(plan, channel, record)),
    }


def worst_checks(channels: Sequence[Record]) -> Record:
    """Of the channels' records. Their warnings differ in figures alone, so the first's are told."""

    def known(name: str) -> list[float]:
        return [own[name] for own in channels if own[name] is not None]

    warned = [index for index, own in enumerate(channels) if own["warnings"]]
    warnings = channels[warned[0]]["warnings"] if warned else []
    if warned and len(channels) > 1:
        others = f" and {len(warned) - 1} more" if len(warned) > 1 else ""
        warnings = [f"in channel {warned[0]}{others}, {warning}" for warning in warnings]
    return {
        "self_check_db": min(known("self_check_db"), default=None),
        "self_check_share": min(known("self_check_share")),
        "self_check_reason": None if known("self_check_db") else channels[0]["self_check_reason"],
        "residual_over_noise": max(known("residual_over_noise"), default=None),
        "warnings": warnings,
    }


def _warnings(plan: Plan, channel: Channel, record: Record) -> Iterator[str]:
    if channel.findings and plan.across is not None:
        stated, used = plan.profiles[plan.across], channel.findings.profiles[plan.across]
        if stated.kind == used.kind == "slice" and stated != used:
            spacing, unit = plan.image.spacing[plan.across], plan.image.unit or "units"
            yield (
                f"the slices are too sharp to be {stated.width * spacing:.3g} {unit} thick, as is "
                f"stated, and were taken to be {used.width * spacing:.3g} {unit}; "
                f"to insist, give --blur slice:{stated.width:.3g}"
            )
    if channel.check.share < 1:
        yield (
            f"restoring lost to interpolation in the self-check, so the result is "
            f"{1 - channel.check.share:.0%} interpolation; check the slice profile and the model"
        )
    residual, noise = record["agreement_rms"], record["noise"]
    if plan.image.kind == "photo" or plan.image.colour or None in (residual, noise):
        return  # a picture is clipped and rounded, and its noise is often no instrument's
    if residual > _WELL_ABOVE * max(noise, _FAINTEST_NOISE * record["white"]):
        size = f"{residual / noise:.1f} times the noise" if noise else "more than noise explains"
        yield (
            f"the residual against the input is {size}; the slice profile or the noise may be wrong"
        )
