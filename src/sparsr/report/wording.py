"""A run's record in words, the same for the terminal and for the page."""

from collections.abc import Iterable, Mapping
from typing import Any

from sparsr.methods import find_method

type Record = Mapping[str, Any]
type Facts = list[tuple[str, str]]

_UNRESTORED = {
    "labels": "label map, holding only its own values",
    "phase": "phase, interpolated on the circle",
}
_RESLICED = {
    "like": ", along the reference's axes",
    "upright": ", with the gantry's tilt undone",
    "widened": ", widened to hold every stack",
}
_MOTIONS = {
    "none": "not corrected: the headers were trusted",
    "stacks": "each stack was registered",
    "slices": "each stack was registered, and then each slice",
}


def is_fusion(record: Record) -> bool:
    """Whether the result was made from more than one stack."""
    return sum(not stack["left_out"] for stack in record.get("stacks", ())) > 1


def describe(record: Record) -> Facts:
    """A run's record in words, as the command prints it: pairs of a heading and a sentence."""
    return assumed(record) + measured(record)


def assumed(record: Record) -> Facts:
    """The grid, then what was chosen and taken for granted."""
    why = _RESLICED.get(record.get("resliced") or "", "")
    facts = [("Grid", grid(record, "input") + " -> " + grid(record, "output") + why)]
    facts.append(("Method", _method(record)))
    if is_fusion(record):
        facts.append(("Motion", _MOTIONS[record["motion"]]))
    elif _is_restored(record):
        facts.append(("Blur", f"{record['blur']} ({record['blur_reason']})"))
    return facts + [("Note", note) for note in record["notes"]]


def measured(record: Record) -> Facts:
    """The noise, how far the result lies from the input, the self-check, and any warnings."""
    facts = placed(record)
    if guide := record.get("guide"):
        facts.append(("Guide", _guide(guide)))
    if record.get("noise") is not None and not is_fusion(record):
        share = record.get("denoise") if record["noise"] else None
        removed = "" if share in (None, 1) else f"; {share:.0%} of it removed"
        facts.append(("Noise", f"{_level(record, 'noise')}, {record['noise_reason']}{removed}"))
    if record.get("agreement_rms") is not None:
        residual, decibels = _level(record, "agreement_rms"), record["agreement_db"]
        given = "stacks" if is_fusion(record) else "input"
        facts.append(("Agreement", f"gives the {given} back to {residual}: {decibels:.1f} dB"))
    if check := _self_check(record):
        facts.append(("Self-check", check))
    if record.get("uncertainty_rms") is not None:
        facts.append(("Uncertainty", f"expected error {_level(record, 'uncertainty_rms')}"))
    return facts + warnings(record)


def warnings(record: Record) -> Facts:
    return [("Warning", warning) for warning in record.get("warnings", ())]


def _guide(guide: Record) -> str:
    if not guide["used"]:
        return f"not used: {guide['reason']}"
    text = f"{guide['gain_db']:+.1f} dB on the scan's own slices, thickened within their plane"
    if guide["coverage"] < 0.95:
        text += f"; it covers {guide['coverage']:.0%} of the scan"
    return text


def _self_check(record: Record) -> str | None:
    if (decibels := record.get("self_check_db")) is None:
        return record.get("self_check_reason") and f"not run: {record['self_check_reason']}"
    text = f"{decibels:+.1f} dB over a B-spline, restoring the scan's own slices from pairs"
    if record.get("channels"):
        text += " (the worst channel)"
    if decibels < 0 and record["self_check_share"] == 1:
        text += "; no clear loss in the detail between them"
    return text


def stack_table(record: Record) -> list[list[str]]:
    """A heading, and a row for each stack of a fusion. Levels are in the result's units."""
    unit = record["unit"] or "units"
    rows = [["Stack", "Turned", "Shifted", "Gain", "Noise", "Residual", "Slices"]]
    for own in record["stacks"]:
        levels = [own[name] for name in ("gain", "noise", "residual")]
        cells = [f"{own['degrees']:.1f} deg", f"{own['shift']:.1f} {unit}"]
        cells += ["-" if level is None else f"{level:.3g}" for level in levels]
        cells = [*"-----", "left out"] if own["left_out"] else [*cells, _slices(own, unit)]
        rows.append([own["name"], *cells])
    return rows


def _slices(stack: Record, unit: str) -> str:
    """
    >>> _slices({"slices": 9, "slice_shifts": [0.2, 1.34], "rejected_slices": [0, 7]}, "mm")
    '9, moved up to 1.3 mm; rejected: 0, 7'
    """
    most, rejected = max(stack["slice_shifts"], default=0), stack["rejected_slices"]
    text = f"{stack['slices']}"
    if most > 0:
        text += f", moved up to {most:.1f} {unit}"
    if rejected:
        text += f"; rejected: {', '.join(map(str, rejected))}"
    return text


def placed(record: Record) -> Facts:
    """How the result was moved to the reference, and how much of that it fills."""
    facts = []
    if found := record.get("alignment"):
        similarity = f"similarity {found['similarity']:.2f}"
        facts.append(("Aligned", f"{motion(found, record['unit'])}, with {similarity}"))
    if record.get("resliced") in ("like", "widened") and record.get("coverage", 1) < 0.995:
        facts.append(("Coverage", f"{record['coverage']:.0%} of the grid; the rest is background"))
    return facts


def motion(pose: Record, unit: str | None) -> str:
    """
    >>> motion({"degrees": 2.04, "shift": 11.26}, "mm")
    'turned 2.0 degrees and shifted 11.3 mm'
    """
    return f"turned {pose['degrees']:.1f} degrees and shifted {pose['shift']:.1f} {unit or 'units'}"


def brief(record: Record) -> str:
    """`measured`, in a few words."""
    parts = [motion(record["alignment"], record["unit"])] if record.get("alignment") else []
    if record.get("agreement_rms") is not None:
        parts.append(f"agrees to {record['agreement_rms']:.3g} ({record['agreement_db']:.1f} dB)")
    if record.get("noise") is not None:
        parts.append(f"noise {record['noise']:.3g}")
    if record.get("self_check_db") is not None:
        parts.append(f"self-check {record['self_check_db']:+.1f} dB")
    if guide := record.get("guide"):
        parts.append("guided" if guide["used"] else "guide not used")
    return ", ".join(parts)


def grid(record: Record, side: str) -> str:
    """The shape of the `input` or `output`, with its spacing if that has a unit."""
    shape = by(record[f"{side}_shape"])
    return (
        f"{shape} at {by(record[f'{side}_spacing'])} {record['unit']}" if record["unit"] else shape
    )


def by(numbers: Iterable[float]) -> str:
    """
    >>> by([10240, 0.44921875, 5.0])
    '10240x0.449x5'
    """
    return "x".join(f"{n}" if isinstance(n, int) else f"{n:.3g}" for n in numbers)


def duration(seconds: float) -> str:
    """
    >>> duration(0.123), duration(100), duration(9000)
    ('0.1 s', '2 min', '2.5 h')
    """
    if seconds < 90:
        return f"{max(seconds, 0.1):.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def _is_restored(record: Record) -> bool:
    return record["method"] not in _UNRESTORED and not find_method(record["method"]).interpolates


def _method(record: Record) -> str:
    parts = [
        "fusion" if is_fusion(record) else _UNRESTORED.get(record["method"]) or record["method"]
    ]
    if _is_restored(record):
        parts.append(f"{record['quality']} quality")
    if model := record.get("model"):
        parts.append("model learned from the input" if model == "self" else f"model {model}")
    return ", ".join(parts)


def _level(record: Record, name: str) -> str:
    share = record[name] / record["white"]
    return f"{record[name]:.3g} RMS ({share:.2%} of the data range)" if share else "0"
