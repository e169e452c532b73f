"""What a frame's values mean: labels, phase, padding, or a negative's grey levels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydicom import uid

from sparsr._core.types import Array
from sparsr.io.dicom.attributes import Attributes

type Range = tuple[float, float]

_LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"
_GE_COMPONENT = 0x0043102F  # GE tells magnitude from phase here, and not in the image type.
_GE_COMPONENTS: dict[Any, str] = dict(enumerate(("MAGNITUDE", "PHASE", "REAL", "IMAGINARY")))
_PHASE_WORDS = {"P", "PHASE", "PHASE MAP"}
# Their values are measurements (Hounsfield units, activity, dose), which inverting would falsify.
_QUANTITATIVE = ("CT", "PT", "RTDOSE")


@dataclass(frozen=True, slots=True)
class Scale:
    """How a frame's stored numbers become values in the scan's units, with the brightest highest.

    Attributes:
        mirror: What `mirror_of` gives.
        stored_padding: The least and greatest numbers that mark a pixel as outside the field.
        has_table: Whether a look-up table in its file comes before the slope and the intercept.
    """

    slope: float
    intercept: float
    mirror: float | None
    stored_padding: Range | None
    has_table: bool

    @classmethod
    def of(cls, own: Attributes) -> Self:
        has_table = bool(own.get("ModalityLUTSequence"))
        return cls(*own.rescale, mirror_of(own), _stored_padding(own), has_table)

    def loaded(self, stored: Array) -> Array:
        values = stored * self.slope
        values += self.intercept
        return values if self.mirror is None else self.mirror - values

    @property
    def padding(self) -> Range | None:
        """The range of padding in the values that are loaded."""
        if self.stored_padding is None:
            return None
        low, high = sorted(self.loaded(np.array(self.stored_padding)).astype(np.float32).tolist())
        return low, high


def component_of(own: Attributes) -> str:
    """Return which part of a complex MR signal a frame shows, if it says so apart from its type."""
    code = own.get(_GE_COMPONENT) if own.made_by("GE") else None
    if isinstance(code, bytes):
        code = int.from_bytes(code, "little")
    return _GE_COMPONENTS.get(code) or own.text("ComplexImageComponent")


def meaning_of(own: Attributes) -> str:
    """Return `labels`, `phase` or `intensity`."""
    if own.get("SOPClassUID") in (uid.SegmentationStorage, _LABEL_MAP_STORAGE):
        return "intensity" if own.text("SegmentationType") == "FRACTIONAL" else "labels"
    words = {component_of(own), *own.words("FrameType", "ImageType")[2:]}
    return "phase" if own.text("Modality") == "MR" and words & _PHASE_WORDS else "intensity"


def phase_range_of(own: Attributes) -> Range | None:
    """Return the values for -pi and pi, or None if only the pixels can tell.

    Siemens and Philips store phase from zero up, with an intercept that centres it.
    """
    _, intercept = own.rescale
    is_centred = intercept < 0 and not own.get("PixelRepresentation")
    return (intercept, -intercept) if is_centred else None


def _stored_padding(own: Attributes) -> Range | None:
    ends = [*own.numbers("PixelPaddingValue", "FloatPixelPaddingValue")]
    if not ends:
        return None
    ends += own.numbers("PixelPaddingRangeLimit", "FloatPixelPaddingRangeLimit")
    if own.get("PixelRepresentation"):
        # Many files write a negative value with the unsigned type.
        ends = [(end + 2**15) % 2**16 - 2**15 for end in ends]
    # MR scanners name zero, which is also the true value of air and of a zero crossing.
    return None if own.text("Modality") == "MR" and not any(ends) else (min(ends), max(ends))


def mirror_of(own: Attributes) -> float | None:
    """Return the number from which a MONOCHROME1 frame's values are subtracted, if they are.

    No other format can say that low values are white. The mirror maps the range of stored values
    onto itself.
    """
    if not is_negative(own) or own.text("Modality") in _QUANTITATIVE:
        return None
    if meaning_of(own) != "intensity":
        return None
    slope, intercept = own.rescale
    ends = -1 if own.get("PixelRepresentation") else 2 ** (own.get("BitsStored") or 0) - 1
    return ends * slope + 2 * intercept


def is_negative(own: Attributes) -> bool:
    return own.text("PhotometricInterpretation") == "MONOCHROME1"
