"""A row's facts for the page. They are the terminal's, with its shorthand spelled out."""

from sparsr.physics.profile import FWHM_PER_SIGMA, Profile
from sparsr.report import wording
from sparsr.report.entry import Entry
from sparsr.report.wording import Facts, Record

_REASONS = {
    "assumed": "Assumed",
    "assumed narrow": "Assumed, as the file does not say",
    "stated": "As you stated",
    "the model was trained for it": "The model was trained for it",
}
_SHOWN_AS_FLAGS = ("Warning",)


def assumed(entry: Entry) -> Facts:
    record = entry.record
    facts = [("Input", _grid(record, "input")), ("Result", _grid(record, "output"))]
    for label, text in wording.assumed(record):
        if label == "Blur":
            facts.append(_blur(record))
        elif label == "Grid":
            facts[1] = ("Result", facts[1][1] + "".join(text.partition(", ")[1:]))
        elif not (label == "Note" and " was left out: " in text):
            facts.append((label, text))
    return facts


def measured(entry: Entry) -> Facts:
    facts = [fact for fact in wording.measured(entry.record) if fact[0] not in _SHOWN_AS_FLAGS]
    if (share := entry.measure("detail")) is not None:
        level = f"{entry.findings['detail']:.3g} RMS ({share:.2%} of the data range)"
        facts.append(("Added detail", f"{level} beyond bicubic interpolation"))
    unit = " HU RMS" if entry.findings["is_ct"] else " RMS"
    return [(label, text.replace(" RMS", unit)) for label, text in facts]


def voxel(record: Record) -> str:
    """The input's voxel or, if that has no unit, its size."""
    if record["unit"]:
        return f"{times(record['input_spacing'])} {record['unit']}"
    return times(record["input_shape"])


def times(numbers: list[float]) -> str:
    return wording.by(numbers).replace("x", " \N{MULTIPLICATION SIGN} ")


def _grid(record: Record, side: str) -> str:
    spacing, shape = record[f"{side}_spacing"], times(record[f"{side}_shape"])
    cells = "voxels" if len(spacing) == 3 else "pixels"
    return f"{shape}\n{cells} of {times(spacing)} {record['unit']}" if record["unit"] else shape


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
        return f"{samples:.3g} input pixel" + "s" * (samples != 1)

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
