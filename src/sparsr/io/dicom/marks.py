"""The numbers by which images at one position differ: a time, a b-value and so on."""

from contextlib import suppress
from datetime import date

from pydicom.valuerep import DA, TM

from sparsr.io.dicom.attributes import Attributes, Name

type Marks = dict[str, float]

DAY_SECONDS = 86_400
DIRECTION = ("direction x", "direction y", "direction z")
# No object in the standard has more dimensions than this.
_DIMENSIONS = tuple(f"dimension {number}" for number in range(8))
# Marks that grow as the scan goes on, the most telling first.
CHRONOLOGY = ("temporal position", "philips order", *_DIMENSIONS, "time", "delay", "acquisition")
# Marks that say what an image shows, in the order in which they sort volumes.
CONTRAST = (
    *("isotropic", "philips b-value", "philips direction", "b-value", *DIRECTION),
    *("inversion time", "flip angle", "repetition time", "cardiac phase", "spin label"),
)
_STANDARD: dict[str, tuple[Name, ...]] = {
    "temporal position": ("TemporalPositionIndex", "TemporalPositionIdentifier"),
    "delay": ("NominalCardiacTriggerDelayTime", "TriggerTime", "FrameReferenceTime"),
    "acquisition": ("FrameAcquisitionNumber", "AcquisitionNumber"),
    "b-value": ("DiffusionBValue",),
    "inversion time": ("InversionTimes", "InversionTime"),
    "flip angle": ("FlipAngle",),
    "repetition time": ("RepetitionTime",),
    "cardiac phase": ("NominalPercentageOfCardiacPhase",),
}
# Philips shuffles instance numbers, and only these counters tell repeats of one gradient apart.
_PHILIPS: dict[str, tuple[Name, ...]] = {
    "philips order": (0x20051596,),
    "philips b-value": (0x20051412,),
    "philips direction": (0x20051413,),
    "cardiac phase": (0x20011008,),
}
_PHILIPS_SPIN_LABEL = 0x20051429
_SPIN_LABELS = {"C": 1.0, "L": 2.0}  # control and label, by their initials
# Siemens, GE, Philips and United Imaging keep a b-value here. Only dcm2niix interprets them.
_PRIVATE_B_VALUES = {
    "SIEMENS": 0x0019100C,
    "GE": 0x00431039,
    "PHILIPS": 0x20011003,
    "UIH": 0x00651009,
}


def marks_of(own: Attributes) -> Marks:
    """Return the marks that a frame states. `time` is in seconds, and `delay` in milliseconds."""
    names = [*_STANDARD.items(), *(_PHILIPS.items() if own.made_by("PHILIPS") else ())]
    marks = {mark: found[0] for mark, where in names if (found := own.numbers(*where))}
    marks.update(zip(_DIMENSIONS, own.numbers("DimensionIndexValues"), strict=False))
    marks.update(zip(DIRECTION, own.numbers("DiffusionGradientOrientation"), strict=False))
    if own.text("DiffusionDirectionality") == "ISOTROPIC":
        marks["isotropic"] = 1
    if label := _SPIN_LABELS.get(own.text("ASLContext", _PHILIPS_SPIN_LABEL)[:1]):
        marks["spin label"] = label
    with suppress(ValueError):  # the time is absent, or an anonymiser has garbled it
        marks["time"] = _seconds(*acquisition_moment(own))
    return marks


def acquisition_moment(own: Attributes) -> tuple[str, str]:
    """Return the date and the time of a frame's acquisition, either of which may be empty."""
    stamp = own.text("FrameAcquisitionDateTime")
    if not stamp and own.get("AcquisitionTime"):
        return own.text("AcquisitionDate"), own.text("AcquisitionTime").replace(":", "")
    stamp = (stamp or own.text("AcquisitionDateTime")).partition("+")[0].partition("-")[0]
    return stamp[:8], stamp[8:]


def _seconds(day: str, clock: str) -> float:
    if not clock:
        raise ValueError("no time")
    time, days = TM(clock), (DA(day) or date.min).toordinal()
    whole = days * DAY_SECONDS + time.hour * 3600 + time.minute * 60 + time.second
    return whole + time.microsecond / 1e6


def may_be_diffusion(own: Attributes) -> bool:
    """Tell whether a frame bears any sign, standard or private, of diffusion weighting."""
    if "DIFFUSION" in own.words("FrameType", "ImageType") or own.positive("DiffusionBValue"):
        return True
    tags = [tag for maker, tag in _PRIVATE_B_VALUES.items() if own.made_by(maker)]
    return own.text("Modality") == "MR" and any(own.numbers(*tags)[:1])
