"""The part of a record that tells whether to trust a result: its checks, and their warnings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from sparsr.estimate.thickness import OVERLAPPING
from sparsr.pipeline.channel import Channel

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

type Record = dict[str, Any]
type Fault = Literal["thickness", "self-check", "residual"]

_WELL_ABOVE = 2.0  # times the noise; removing all of the noise leaves a residual of about 1
_FAINTEST_NOISE = 0.005  # of the data range: a residual is judged against at least this much


def checks(plan: Plan, channel: Channel, record: Record) -> Record:
    """For a channel whose `record` so far holds its noise and its agreement."""
    residual, noise = record["agreement_rms"], record["noise"]
    sentences: dict[Fault, str | None] = {
        "thickness": _doubted_thickness(plan, channel),
        "self-check": _failed_check(channel),
        "residual": _high_residual(plan, record),
    }
    return {
        "self_check_db": channel.check.decibels,
        "self_check_share": channel.check.share,
        "self_check_reason": channel.check.reason,
        "residual_over_noise": residual / noise if noise and residual is not None else None,
        **warned({kind: sentence for kind, sentence in sentences.items() if sentence}),
    }


def warned(sentences: Mapping[Fault, str]) -> Record:
    """The warnings for a person, and in the same order their kinds, for a program."""
    return {"warnings": list(sentences.values()), "warning_kinds": list(sentences)}


def left_out(stacks: Iterable[Record]) -> list[str]:
    """A sentence for each of a record's `stacks` that its fusion did not use."""
    return [f"{own['name']} was left out: {own['left_out']}" for own in stacks if own["left_out"]]


def worst_checks(channels: Sequence[Record]) -> Record:
    """Of the channels' records."""

    def known(name: str) -> list[float]:
        return [own[name] for own in channels if own[name] is not None]

    return {
        "self_check_db": min(known("self_check_db"), default=None),
        "self_check_share": min(known("self_check_share")),
        "self_check_reason": None if known("self_check_db") else channels[0]["self_check_reason"],
        "residual_over_noise": max(known("residual_over_noise"), default=None),
        **warned(_first_of_each_kind(channels)),
    }


def _first_of_each_kind(channels: Sequence[Record]) -> dict[Fault, str]:
    """Sentences of one kind differ in figures alone, so one channel speaks for the others."""
    found: dict[Fault, dict[int, str]] = {}
    for index, own in enumerate(channels):
        for kind, sentence in zip(own["warning_kinds"], own["warnings"], strict=True):
            found.setdefault(kind, {})[index] = sentence

    def told(sentences: dict[int, str]) -> str:
        first, *others = sentences
        where = f"in channel {first} and {len(others)} more" if others else f"in channel {first}"
        return f"{where}, {sentences[first]}" if len(channels) > 1 else sentences[first]

    return {kind: told(sentences) for kind, sentences in found.items()}


def _doubted_thickness(plan: Plan, channel: Channel) -> str | None:
    if not channel.findings or plan.across is None:
        return None
    stated, used = plan.profiles[plan.across], channel.findings.profiles[plan.across]
    nominal = stated.width / plan.image.broadening  # only this much is the header's claim
    if stated == used or not stated.kind == used.kind == "slice" or nominal <= OVERLAPPING:
        return None
    spacing, unit = plan.image.spacing[plan.across], plan.image.unit or "units"
    return (
        f"the slices are too sharp to be {nominal * spacing:.3g} {unit} thick, as is "
        f"stated, and were taken to be {used.width * spacing:.3g} {unit}; "
        f"to insist, give --blur slice:{stated.width:.3g}"
    )


def _failed_check(channel: Channel) -> str | None:
    if channel.check.share == 1:
        return None
    return (
        f"restoring lost to interpolation in the self-check, so the result is "
        f"{1 - channel.check.share:.0%} interpolation; check the slice profile and the model"
    )


def _high_residual(plan: Plan, record: Record) -> str | None:
    residual, noise = record["agreement_rms"], record["noise"]
    if plan.image.kind == "photo" or plan.image.colour or None in (residual, noise):
        return None  # a picture is clipped and rounded, and its noise is often no instrument's
    if not residual > _WELL_ABOVE * max(noise, _FAINTEST_NOISE * record["white"]):
        return None
    size = f"{residual / noise:.1f} times the noise" if noise else "more than noise explains"
    return f"the residual against the input is {size}; the slice profile or the noise may be wrong"
