"""How a series was acquired, and of whom, under the names and in the units of a BIDS sidecar."""

from typing import Any

from pydicom import Dataset

from sparsr.io.dicom.attributes import Attributes
from sparsr.io.dicom.marks import acquisition_moment
from sparsr.io.dicom.values import component_of

_TEXTS = """
    PatientID PatientName StudyInstanceUID StudyDate SeriesDescription ProtocolName
    ConvolutionKernel ContrastBolusStartTime DerivationDescription
""".split()  # noqa: SIM905
_NUMBERS = ("SeriesNumber", "FlipAngle", "MagneticFieldStrength", "KVP")
_MILLISECONDS = {
    "EchoTime": ("EffectiveEchoTime", "EchoTime"),
    "RepetitionTime": ("RepetitionTime",),
    "InversionTime": ("InversionTimes", "InversionTime"),
}


def acquisition_of(own: Attributes, classic: Dataset) -> dict[str, Any]:
    """`classic` is the frame's header as a classic file has it. What is not stated is left out."""
    flattened = Attributes(classic, 0)
    fields: dict[str, Any] = {name: own.text(name) for name in _TEXTS}
    fields |= {name: own.positive(name) for name in _NUMBERS}
    fields |= {name: (own.positive(*tags) or 0) / 1000 for name, tags in _MILLISECONDS.items()}
    fields |= {
        "ImageType": [*own.words("FrameType", "ImageType"), *component_of(own).split()],
        "ScanningSequence": "\\".join(flattened.words("ScanningSequence")),
        "ScanOptions": "\\".join(flattened.words("ScanOptions")),
        "AcquisitionTime": acquisition_moment(own)[1] or own.text("SeriesTime"),
        "BodyPart": own.text("BodyPartExamined"),
        "Laterality": own.text("FrameLaterality", "ImageLaterality", "Laterality"),
        "ContrastBolusAgent": own.text("ContrastBolusAgent") or _enhanced_agent(own),
    }
    return {name: value for name, value in fields.items() if value}


def _enhanced_agent(own: Attributes) -> str:
    """An enhanced file lists the study's agents, and says of each frame whether one was given."""
    is_listed = bool(own.get("ContrastBolusAgentSequence"))
    return "given" if is_listed and own.text("ContrastBolusAgentAdministered") != "NO" else ""
