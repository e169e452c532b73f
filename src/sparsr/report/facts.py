"""A row's facts for the page. They are the terminal's, with its shorthand spelled out."""

import re

from sparsr.image import SPATIAL_AXES
from sparsr.physics.profile import FWHM_PER_SIGMA, Profile
from sparsr.pipeline.doubts import left_out
from sparsr.report import wording
from sparsr.report.entry import Entry
from sparsr.report.wording import Facts, Record

_REASONS = {
    "assumed": "Assumed",
    "assumed narrow": "Assumed, as the file does not say",
    "stated": "As you stated",
    "the model was trained for it": "The model was trained for it",
}
_RESAMPLED = re.compile(r"restored at ([\d.x]+), and resampled to ([\d.x]+)")
_SERIES = {"C": "channels", "T": "in a series"}
_SHOWN_AS_FLAGS = ("Warning",)


def assumed(entry: Entry) -> Facts:
    record = entry.record
    facts = [("Input", _grid(entry, "input")), ("Result", _grid(entry, "output"))]
    for label, text in wording.assumed(record):
        if label == "Blur":
            facts.append(_blur(record))
        elif label == "Grid":
            facts[1] = ("Result", facts[1][1] + "".join(text.partition(", ")[1:]))
        elif text not in left_out(record.get("stacks", ())):  # those are flags
            facts.append((label, _RESAMPLED.sub(_resampled, text)))
    return facts


def measured(entry: Entry) -> Facts:
    facts = [fact for fact in wording.measured(entry.record) if fact[0] not in _SHOWN_AS_FLAGS]
    if (share := entry.measure("detail")) is not None:
        level = f"{entry.findings['detail']:.3g} RMS ({share:.2%} of the data range)"
        facts.append(("Added detail", f"{level} beyond bicubic interpolation"))
    unit = " HU RMS" if entry.findings["is_ct"] else " RMS"
    return [(label, text.replace(" RMS", unit)) for label, text in facts]


def voxel(entry: Entry) -> str:
    """The input's voxel or, if that has no unit, its size."""
    lengths, spacing = _sides(entry, "input")
    return f"{spacing} {entry.record['unit']}" if entry.record["unit"] else lengths


def _grid(entry: Entry, side: str) -> str:
    record, (lengths, spacing) = entry.record, _sides(entry, side)
    text = lengths + (" voxels" if len(record["factors"]) == 3 else " pixels")
    if record["unit"]:
        text += f"\nof {spacing} {record['unit']}"
    for letter, count in zip(entry.findings["axes"], record[f"{side}_shape"], strict=True):
        if letter not in SPATIAL_AXES + "S" and count > 1:
            text += f", {count} {_SERIES.get(letter, f'along {letter}')}"
    return text


def _sides(entry: Entry, side: str) -> tuple[str, str]:
    """The lengths and the spacing along X, Y and Z, so that a picture's width comes first."""
    axes = entry.findings["axes"]
    spatial = [letter for letter in axes if letter in SPATIAL_AXES]
    lengths = [entry.record[f"{side}_shape"][axes.index(letter)] for letter in sorted(spatial)]
    spacing = [entry.record[f"{side}_spacing"][spatial.index(own)] for own in sorted(spatial)]
    return _times(wording.by(lengths)), _times(wording.by(spacing))


def _times(text: str) -> str:
    return text.replace("x", " \N{MULTIPLICATION SIGN} ")


def _resampled(found: re.Match[str]) -> str:
    first, final = (max(factors.split("x"), key=float) for factors in found.groups())
    return f"the model enlarges {first} times, so its result was resampled to {final} times"


def _blur(record: Record) -> tuple[str, str]:
    """Slices have their words already, in the reason."""
    reason, factors = record["blur_reason"], record["factors"]
    if reason.startswith("slices "):
        return "Slices", reason.removeprefix("slices ")
    profiles = Profile.per_axis(record["blur"], len(factors))
    enlarged = [axis for axis, factor in enumerate(factors) if factor > 1] or range(len(factors))
    words = [_profile(profiles[axis], record, axis) for axis in enlarged]
    return "Blur", f"{'; then '.join(dict.fromkeys(words))}. {_REASONS.get(reason, reason)}"


def _profile(profile: Profile, record: Record, axis: int) -> str:
    def length(samples: float) -> str:
        if record["unit"]:
            return f"{samples * record['input_spacing'][axis]:.3g} {record['unit']}"
        return "1 input pixel" if samples == 1 else f"{samples:.3g} input pixels"

    match profile.kind:
        case "bicubic":
            return "that of shrinking a picture by bicubic interpolation"
        case "lanczos":
            return f"that of shrinking a picture with a Lanczos filter of {profile.width:g} lobes"
        case "box":
            return f"a plain average over {length(1)}"
        case "slice":
            return f"slices {length(profile.width)} thick, with soft edges"
        case "band":
            return f"a 3-D sequence that resolves {length(1 / profile.width)}"
        case "kernel":
            return f"a measured kernel of {len(profile.values)} samples"
    in_input = FWHM_PER_SIGMA / record["factors"][axis] if profile.kind == "gaussian" else 1
    return f"a Gaussian, {length(profile.width * in_input)} wide at half its height"
