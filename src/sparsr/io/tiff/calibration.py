"""The calibration and channel descriptions of ImageJ and OME files."""

import codecs
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from sparsr._core.units import MILLIMETRES, unit_named

_SECONDS = {
    **{"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "msec": 1e-3, "cs": 1e-2, "ds": 0.1},
    **{"s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0, "hr": 3600.0, "d": 86_400.0},
}
_IMAGEJ_DISPLAY = ("mode", "min", "max", "Ranges", "LUTs", "Info", "Labels", "Properties", "loop")
_IMAGEJ_AXES = ("finterval", "tunit", "fps", "xorigin", "yorigin", "zorigin")
_IMAGEJ_VALUES = ("cf", "c0", "c1", "c2", "c3", "c4", "vunit")
_OME_CHANNEL_KEPT = (
    "Name",
    "Color",
    "Fluor",
    "EmissionWavelength",
    "EmissionWavelengthUnit",
    "ExcitationWavelength",
    "ExcitationWavelengthUnit",
)


@dataclass(frozen=True)
class Calibration:
    """Spacing by axis letter in `unit`, seconds a frame, and the entries to write again.

    `stated` names the axes whose spacing the file gives.
    """

    spacing: dict[str, float] = field(default_factory=dict)
    unit: str | None = None
    time_step: float | None = None
    description: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    stated: str = ""


def of_imagej(tags: dict[str, Any], resolution: tuple[float, float]) -> Calibration:
    """Read ImageJ's description. Its pixel size is the inverse of the TIFF's resolution."""
    unit = _unit(tags.get("unit"))
    sizes = (*(1 / (value or 1) for value in resolution), abs(float(tags.get("spacing", 1))) or 1)
    spacing = {
        letter: _converted(size, _unit(tags.get(f"{letter.lower()}unit")), unit)
        for letter, size in zip("XYZ", sizes, strict=True)
    }
    step = float(tags.get("finterval", 0)) * _SECONDS.get(tags.get("tunit", "sec"), 0)
    kept = {
        key: tags[key] for key in _IMAGEJ_DISPLAY + _IMAGEJ_AXES + _IMAGEJ_VALUES if key in tags
    }
    drawn = "ROI" in tags or "Overlays" in tags
    notes = ("ImageJ's selections and overlays are not carried over",) if drawn else ()
    stated = "XYZ" if tags.get("spacing") else "XY"
    return Calibration(spacing, unit, step or None, kept, notes, stated)


def of_ome(xml: str, index: int) -> Calibration:
    """Read the description of one image of an OME file."""
    images = ElementTree.fromstring(xml).findall("{*}Image")
    if index >= len(images) or (pixels := images[index].find("{*}Pixels")) is None:
        return Calibration()
    stated = {
        letter: (size, _unit(pixels.get(f"PhysicalSize{letter}Unit", "µm")))
        for letter in "XYZ"
        if (size := float(pixels.get(f"PhysicalSize{letter}", 0))) > 0
    }
    unit = stated["X"][1] if "X" in stated else None
    spacing = {
        letter: _converted(size, own, unit)
        for letter, (size, own) in stated.items()
        if unit and (own == unit or {own, unit} <= MILLIMETRES.keys())
    }
    sized = "".join(spacing)
    kept = {"sized": sized, **_ome_description(images[index], pixels)}
    spacing = dict.fromkeys("XYZ", spacing.get("X", 1.0)) | spacing
    step = float(pixels.get("TimeIncrement", 0))
    step *= _SECONDS.get(pixels.get("TimeIncrementUnit", "s"), 0)
    return Calibration(spacing, unit, step or None, kept, stated=sized)


def _ome_description(image: ElementTree.Element, pixels: ElementTree.Element) -> dict[str, Any]:
    """Return the names, colours and dates that still hold for a result."""
    kept: dict[str, Any] = {}
    channels = pixels.findall("{*}Channel")
    kept["Channel"] = {
        key: [channel.get(key) for channel in channels]
        for key in _OME_CHANNEL_KEPT
        if channels and all(key in channel.attrib for channel in channels)
    }
    kept["Name"] = image.get("Name")
    for key in ("AcquisitionDate", "Description"):
        if text := image.findtext("{*}" + key):
            kept[key] = text
    return kept


def _unit(text: Any) -> str | None:
    if text in (None, "", "pixel", "pixels", "reference frame"):
        return None
    # ImageJ writes what is not ASCII as Java's escapes.
    text = codecs.decode(text, "unicode_escape") if "\\u" in str(text) else str(text)
    return unit_named(text)


def _converted(size: float, unit: str | None, target: str | None) -> float:
    if unit in MILLIMETRES and target in MILLIMETRES:
        return size * (MILLIMETRES[unit] / MILLIMETRES[target])
    return size
