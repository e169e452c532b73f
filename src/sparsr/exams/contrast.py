"""What a scan's header says of its contrast, and whether two headers can mean the same one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sparsr.exams import words
from sparsr.image import Image
from sparsr.io.sidecars import stated_fields

UNKNOWN = "scan"
_MODALITIES = {"CT": "CT", "PT": "PET", "NM": "NM"}
_ANATOMICAL = (*words.WEIGHTINGS, "PDT2", "UNIT1", "CT", UNKNOWN)
_NO_AGENT = ("", "no", "none", "n", "0", "false", "n a", "na", "without", "no contrast")
# BIDS's entities whose values, if they differ, mean another contrast or another reconstruction.
_TELLING_ENTITIES = ("ce", "trc", "rec", "echo", "flip", "inv", "mt", "part")
# The greatest ratios within one contrast. Scanners fit the repetition time to the number of slices,
# and the echo time to the bandwidth: one knee's three planes had 17, 32 and 33 ms.
_SPIN_ECHO = {"echo": 1.3, "repetition": 2.0, "inversion": 1.25, "flip": 2.0}
_GRADIENT_ECHO = {"echo": 1.2, "repetition": 1.6, "inversion": 1.15, "flip": 1.3}
_SHORT_ECHOES_APART = 0.02  # seconds, a small share of any tissue's T2
_SAME_ECHO = 1.05


@dataclass(frozen=True)
class Contrast:
    """Times are in seconds. None stands for what is not stated.

    Attributes:
        name: A BIDS suffix, such as `T2w`, or a name in that style.
        part: `phase`, `real`, `imag`, or one of a Dixon sequence's images. None for the magnitude.
        after_agent: Whether a contrast agent had been given.
        traits: Whatever else must not differ, such as the sequence or CT's kernel.
    """

    name: str = UNKNOWN
    echo: float | None = None
    repetition: float | None = None
    inversion: float | None = None
    flip: float | None = None
    is_gradient_echo: bool = False
    part: str | None = None
    is_fat_suppressed: bool | None = None
    after_agent: bool | None = None
    traits: tuple[tuple[str, object], ...] = ()

    @property
    def is_anatomical(self) -> bool:
        """Whether it shows tissue undistorted, so that it can be fused, guided, or a guide."""
        return self.name in _ANATOMICAL and self.part not in ("phase", "real", "imag")

    @property
    def is_map(self) -> bool:
        return self.name in words.MAPS or self.name.endswith("map")

    @property
    def is_stated(self) -> bool:
        return self.name == "CT" or bool(self.echo and self.repetition)

    def may_equal(self, other: Contrast, *, same_echo: bool = False) -> bool:
        """Whether nothing that both state tells them apart."""
        theirs = dict(other.traits)
        return (
            (self.name == other.name or UNKNOWN in (self.name, other.name))
            and (self.part, bool(self.after_agent)) == (other.part, bool(other.after_agent))
            and {self.is_fat_suppressed, other.is_fat_suppressed} != {True, False}
            and all(theirs.get(key, value) == value for key, value in self.traits)
            and self._is_timed_like(other)
            and (not same_echo or _ratio(self.echo, other.echo) < _SAME_ECHO)
        )

    def _is_timed_like(self, other: Contrast) -> bool:
        is_gradient_echo = self.is_gradient_echo or other.is_gradient_echo
        limits = dict(_GRADIENT_ECHO if is_gradient_echo else _SPIN_ECHO)
        if not is_gradient_echo and abs((self.echo or 0) - (other.echo or 0)) < _SHORT_ECHOES_APART:
            del limits["echo"]
        if self.name == "T2w" and not is_gradient_echo:  # by then tissue has all but recovered
            del limits["repetition"]
        return all(_ratio(getattr(self, n), getattr(other, n)) <= limits[n] for n in limits)


def _ratio(first: float | None, second: float | None) -> float:
    return max(first / second, second / first) if first and second else 1.0


def contrast_of(
    header: Image, texts: tuple[str, ...], entities: Mapping[str, str], suffix: str | None
) -> Contrast:
    """`texts` describe the scan, the most reliable first. `entities` and `suffix` are BIDS's."""
    fields = stated_fields(header)
    kind, sequence = (words.plain(fields.get(key)) for key in ("ImageType", "ScanningSequence"))
    options = words.plain(fields.get("ScanOptions"))
    repetition = _seconds(fields, "RepetitionTime", 30)
    codes = {"se", "gr", "ep"} & set(sequence.split())
    timing = Contrast(
        echo=_seconds(fields, "EchoTime", 2),
        repetition=repetition or _seconds(fields, "RepetitionTimeExcitation", 30),
        inversion=_seconds(fields, "InversionTime", 20),
        flip=number(fields, "FlipAngle"),
        is_gradient_echo=codes == {"gr"} or (not codes and (repetition or 1) < 0.1),
    )
    traits = {key: entities[key] for key in _TELLING_ENTITIES if key in entities} | {
        "sequence": " ".join(sorted(codes)),
        "encoding": header.encoding,
        "modality": header.modality,
        "kernel": words.plain(fields.get("ConvolutionKernel")),
        "voltage": number(fields, "KVP"),
    }
    is_suppressed = any(map(words.FAT_SUPPRESSED.search, (options, *texts)))
    return replace(
        timing,
        name=suffix or _name(header, timing, (kind, *texts), "ep" in codes),
        part=_part(header, kind, texts, entities),
        is_fat_suppressed=is_suppressed or (False if options else None),
        after_agent=_after_agent(fields, texts, entities),
        traits=tuple((key, value) for key, value in traits.items() if value),
    )


def number(fields: Mapping[str, Any], key: str) -> float | None:
    """A positive number, even if it is written as text. Scanners write 0 for none."""
    try:
        value = float(fields[key])
    except KeyError, TypeError, ValueError:
        return None
    return value if 0 < value < math.inf else None


def _seconds(fields: Mapping[str, Any], key: str, longest: float) -> float | None:
    """Sidecars that were written by hand often have DICOM's milliseconds."""
    value = number(fields, key)
    return value / 1000 if value and value > longest else value


def _name(header: Image, timing: Contrast, texts: tuple[str, ...], is_echo_planar: bool) -> str:
    if header.modality in _MODALITIES:
        return _MODALITIES[header.modality]
    if header.gradients is not None and len(header.gradients) > 1:
        return "dwi"
    if special := words.first_match(words.MAPS, *texts) or words.first_match(
        words.SEQUENCES, *texts
    ):
        return special
    if header.gradients is not None and header.gradients[0, 3] > 0:
        return "dwi"
    said = words.first_match(words.WEIGHTINGS, *texts[1:], texts[0])
    if is_echo_planar and not said:  # GE's single-shot spin echoes are marked so too
        return "EPI"
    if timing.is_gradient_echo:
        return said or _gradient_echo_name(timing)
    if said in ("FLAIR", "STIR") and not timing.inversion:
        return said
    return _spin_echo_name(timing) or said or UNKNOWN


def _gradient_echo_name(timing: Contrast) -> str:
    if timing.inversion:
        return "T1w"
    if not (timing.echo and timing.repetition):
        return UNKNOWN
    is_relaxed = timing.repetition > 0.03 and (timing.flip or 90) <= 30
    return "T2starw" if timing.echo > 0.013 or is_relaxed else "T1w"


def _spin_echo_name(timing: Contrast) -> str | None:
    if not (timing.echo and timing.repetition):
        return None
    is_long = timing.echo >= 0.055
    if timing.inversion:
        return "STIR" if timing.inversion < 0.3 else "FLAIR" if is_long else "T1w"
    return "T2w" if is_long else "T1w" if timing.repetition < 1.2 else "PDw"


def _part(
    header: Image, kind: str, texts: tuple[str, ...], entities: Mapping[str, str]
) -> str | None:
    terms = {*kind.split(), entities.get("part")}
    if header.meaning == "phase":
        return "phase"
    if terms & {"r", "real"}:
        return "real"
    if terms & {"i", "imag", "imaginary"}:
        return "imag"
    described = texts if any(map(words.IS_DIXON.search, (kind, *texts))) else ()
    return words.first_match(words.DIXON, kind, *described)


def _after_agent(
    fields: Mapping[str, Any], texts: tuple[str, ...], entities: Mapping[str, str]
) -> bool | None:
    """A description outranks the agent's own field, which some scanners fill for a whole study."""
    if "ce" in entities:
        said = words.plain(entities["ce"])
        return said not in _NO_AGENT and not words.BEFORE_AGENT.search(said)
    if said_to_be := words.first_match(
        {"before": words.BEFORE_AGENT, "after": words.AFTER_AGENT}, *texts
    ):
        return said_to_be == "after"
    named = (fields.get(key) for key in ("ContrastBolusAgent", "ContrastBolusIngredient"))
    return any(words.plain(agent) not in _NO_AGENT for agent in named) or None
