"""The text files written beside a result: a sidecar with its record, gradients and transforms."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from sparsr import __version__
from sparsr.image import Image
from sparsr.io import gradients
from sparsr.io.base import Refusal, is_source_file
from sparsr.io.formats import DICOM, NIFTI, Format, other_half, split_name
from sparsr.io.geometry import grid_change
from sparsr.io.sidecars import read_object, stated_fields
from sparsr.io.transforms import itk_text

SOFTWARE = f"sparsr {__version__}"
_RECORD = "SuperResolution"
# Only these fields are carried over, so none that describes a person or the old grid can be.
_KEPT_FIELDS = (
    *("Modality", "Manufacturer", "ManufacturersModelName", "SoftwareVersions"),
    *("MagneticFieldStrength", "ImagingFrequency", "ReceiveCoilName", "BodyPart"),
    *("MRAcquisitionType", "PulseSequenceType", "ScanningSequence", "SequenceVariant"),
    *("EchoTime", "EchoTrainLength", "InversionTime", "FlipAngle", "PixelBandwidth"),
    *("RepetitionTime", "RepetitionTimeExcitation", "RepetitionTimePreparation", "NumberShots"),
    *("MTState", "ContrastBolusIngredient", "NonlinearGradientCorrection", "Units"),
    *("SkullStripped", "SpatialReference", "Type"),
)
# Distortion correction needs these, and they hold while the phase-encoded axis keeps its voxels.
_READOUT_FIELDS = ("PhaseEncodingDirection", "TotalReadoutTime", "EffectiveEchoSpacing")


def sidecar_path(image: Image, path: Path, entry: Format) -> Path | None:
    """Return where a NIfTI result's record goes: `NAME.json`, or else `NAME.nii.gz.json`.

    The second is for when the first is a user's file, or would describe another image too.
    """
    if entry is not NIFTI or "record" not in image.metadata:
        return None
    usual, spare = _sidecar_names(path)
    if not _shares_its_stem(image, path) and _is_replaceable(usual) and not os.path.lexists(spare):
        return usual
    if not _is_replaceable(spare) or is_source_file(image, spare):
        raise Refusal(f"its sidecar would replace {spare.name}; choose another name")
    return spare


def of_earlier_result(image: Image, path: Path, entry: Format) -> set[Path]:
    """Return where the sidecar and the gradients are of a result that `image` replaces.

    Only a sidecar of sparsr's shows that they are a result's, and not the user's own.
    """
    if entry is not NIFTI:
        return set()
    usual, spare = _sidecar_names(path)
    if _is_own(spare):
        found = {spare}
    elif _is_own(usual) and not _shares_its_stem(image, path):
        found = {usual, usual.with_suffix(".bval"), usual.with_suffix(".bvec")}
    else:
        return set()
    return {file for file in found if not is_source_file(image, file)}


def _sidecar_names(path: Path) -> tuple[Path, Path]:
    return path.with_name(f"{split_name(path)[0]}.json"), path.with_name(f"{path.name}.json")


def _shares_its_stem(image: Image, path: Path) -> bool:
    """Tell whether `NAME.json` would describe another NIfTI file too, or the input."""
    stem = split_name(path)[0]
    namesakes = {path.with_name(stem + suffix) for suffix in NIFTI.suffixes}
    return any(map(os.path.lexists, namesakes - {path, other_half(path)})) or any(
        is_source_file(image, path.with_name(stem + suffix))
        for suffix in (".json", ".mgz", ".mgh", ".nrrd", ".nhdr", ".mha", ".mhd")
    )


def _is_replaceable(path: Path) -> bool:
    return not os.path.lexists(path) or _is_own(path)


def _is_own(sidecar: Path) -> bool:
    return _RECORD in (read_object(sidecar) or {})


def sidecar_text(image: Image) -> str:
    """Return the sidecar: what still holds of the input's, and how the result was made."""
    given = stated_fields(image)
    known = {"Modality": image.modality, "MRAcquisitionType": image.encoding}
    fields: dict[str, Any] = dict(image.metadata.get("derivation", {}))
    fields |= {key: value for key, value in known.items() if value}
    axis = "ijk".find(str(given.get("PhaseEncodingDirection"))[:1])
    has_readout = axis >= 0 and np.allclose(grid_change(image)[axis], np.eye(4)[axis], atol=1e-4)
    kept = _KEPT_FIELDS + _READOUT_FIELDS if has_readout else _KEPT_FIELDS
    fields |= {key: given[key] for key in kept if key in given}
    if image.meaning == "phase":
        fields["ImageType"] = ["DERIVED", "SECONDARY", "PHASE"]
    spacing = " x ".join(f"{length:.4g}" for length in image.spacing)
    fields["Resolution"] = f"{spacing} {image.unit or 'pixels'}"
    record = {key: value for key, value in image.metadata["record"].items() if key != "seconds"}
    # A reader's notes can name files, and scanners name files after the patient.
    record["notes"] = [note for note in record.get("notes", ()) if note not in image.notes]
    record = _with_numbered_stacks(record) if "stacks" in record else record
    return json.dumps(fields | {_RECORD: {"software": SOFTWARE, **record}}, indent=2) + "\n"


def _with_numbered_stacks(record: dict[str, Any]) -> dict[str, Any]:
    """Return a fusion's record with `stack N` wherever it names an input."""
    numbers = {own["name"]: f"stack {n}" for n, own in enumerate(record["stacks"], 1)}
    names = "|".join(map(re.escape, sorted(numbers, key=len, reverse=True)))

    def numbered(text: str | None) -> str | None:
        return text and re.sub(rf"(?<!\S)({names})(?![^\s:,])", lambda at: numbers[at[1]], text)

    stacks = [
        own | {"name": f"stack {n}", "left_out": numbered(own["left_out"])}
        for n, own in enumerate(record["stacks"], 1)
    ]
    return record | {"stacks": stacks, "notes": list(map(numbered, record["notes"]))}


def gradient_files(image: Image, path: Path, entry: Format) -> dict[Path, str]:
    """Return the `.bval` and `.bvec` to write, if the format itself cannot hold the table."""
    if image.gradients is None or entry is DICOM:
        return {}
    if entry.name == "NRRD" and gradients.fits_nrrd(image):
        return {}
    stem, texts = split_name(path)[0], gradients.fsl_texts(image)
    files = {path.with_name(stem + suffix): text for suffix, text in texts.items()}
    # A result named like its input, in another format, shares the input's table.
    return {
        file: text
        for file, text in files.items()
        if not (is_source_file(image, file) and gradients.holds(file, text))
    }


def transform_files(image: Image, path: Path) -> dict[Path, str]:
    """Return the text of each of `metadata["transforms"]`, which has them by their files' names."""
    transforms = image.metadata.get("transforms", {})
    return {path.with_name(name): itk_text(matrix) for name, matrix in transforms.items()}
