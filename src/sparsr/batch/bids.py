"""A BIDS data set in, a BIDS derivative out."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsr import __version__, io
from sparsr._core.errors import SparsrError
from sparsr.batch.jobs import Job
from sparsr.batch.sources import Found, Source

DESCRIPTION = "dataset_description.json"
SUFFIXES = (".nii", ".nii.gz")
_LABEL_MAPS = ("mask", "defacemask", "dseg")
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


def is_dataset(path: Path) -> bool:
    return os.path.lexists(path / DESCRIPTION)


def find_scans(root: Path, participants: Sequence[str], *, labels: bool) -> Found:
    """The magnitude images under `anat`, or with `labels` the label maps there."""
    subjects = [root / f"sub-{label.removeprefix('sub-')}" for label in participants]
    if missing := [subject.name for subject in subjects if not subject.is_dir()]:
        raise SparsrError(f"{root}: has no {', '.join(missing)}")
    found = Found()
    for subject in sorted(set(subjects or root.glob("sub-*/"))):
        for path in sorted([*subject.glob("*/sub-*"), *subject.glob("ses-*/*/sub-*")]):
            if io.split_name(path)[1].lower() not in SUFFIXES:
                continue
            if reason := _reason_to_pass(path, labels):
                found.passed_over[path] = reason
            else:
                found.sources.append(Source(path, path.relative_to(root)))
    if not found.sources:
        wanted = "label map" if labels else "magnitude image"
        raise SparsrError(f"{root}: no {wanted} under anat in this BIDS data set")
    return found


def job_for(root: Path, source: Source, folder: Path, suffix: str | None) -> Job:
    """The result keeps the source's entities, and gains `res-` and `desc-`."""
    entities, kind = _parse(source.path)
    last = {key: entities.pop(key) for key in ("den", "label") if key in entities}
    mark = entities.pop("desc") + "Sr" if "desc" in entities else "sr"
    entities = entities | {"res": "high"} | last | {"desc": mark}
    stem = "_".join([*(f"{key}-{value}" for key, value in entities.items()), kind])
    output = folder / source.name.with_name(stem + (suffix or io.split_name(source.path)[1]))
    try:
        inherited = _inherited_fields(root, source)
    except SparsrError as error:
        return Job(source, output, problem=str(error))
    sidecar = {"SkullStripped": False, "Sources": [f"bids:raw:{source.name.as_posix()}"]}
    sidecar |= {key: inherited[key] for key in _KEPT_FIELDS if key in inherited}
    if isinstance(thickness := inherited.get("SliceThickness"), int | float) and thickness > 0:
        source = replace(source, thickness=thickness)
    return Job(source, output, sidecar=sidecar)


def sidecar_text(fields: Mapping[str, Any], record: Mapping[str, Any]) -> str:
    spacing = " x ".join(f"{length:.4g}" for length in record["output_spacing"])
    resolution = f"{spacing} {record['unit']}"
    return _text({**fields, "Resolution": resolution, "SuperResolution": record})


def description(root: Path, folder: Path) -> str:
    """The text of the derivative's description. `folder` may hold no other data set."""
    link = Path(os.path.relpath(root.resolve(), folder.resolve())).as_posix()
    if is_dataset(folder):
        match _read(folder / DESCRIPTION):
            case {"GeneratedBy": [{"Name": "sparsr"}, *_], "DatasetLinks": {"raw": str(old)}}:
                if old != link and is_dataset(folder / old):
                    raise SparsrError(f"{folder}: is derived from {old}; choose a new folder")
            case _:
                raise SparsrError(f"{folder}: holds another BIDS data set; choose a new folder")
    return _text(
        {
            "Name": "Super-resolved anatomical images",
            "BIDSVersion": "1.10.0",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "sparsr", "Version": __version__}],
            "DatasetLinks": {"raw": link},
        }
    )


def _parse(path: Path) -> tuple[dict[str, str], str]:
    """A name's entities, and the suffix that says what kind of image it is."""
    *pairs, kind = path.name.partition(".")[0].split("_")
    return dict(pair.partition("-")[::2] for pair in pairs), kind


def _reason_to_pass(path: Path, labels: bool) -> str | None:
    entities, kind = _parse(path)
    if path.parent.name != "anat":
        return "not under anat"
    if labels != (kind in _LABEL_MAPS):
        return "not a label map" if labels else "a label map, which needs --labels"
    if entities.get("part", "mag") != "mag" or kind == "probseg":
        return "not a magnitude image"
    return None


def _inherited_fields(root: Path, source: Source) -> dict[str, Any]:
    """Merge the sidecars that apply, from the root down, as the inheritance principle says."""
    entities, kind = _parse(source.path)
    fields: dict[str, Any] = {}
    for level in reversed(source.name.parents):
        for path in sorted((root / level).glob(f"*{kind}.json"), key=lambda path: len(path.name)):
            own, own_kind = _parse(path)
            if own_kind == kind and own.items() <= entities.items():
                fields |= _read(path)
    return fields


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise SparsrError(f"{path.name} is not a readable JSON object") from error


def _text(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, indent=2) + "\n"
