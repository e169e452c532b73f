"""A BIDS data set in, a BIDS derivative out."""

import glob
import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparsr import __version__, io
from sparsr._core.errors import SparsrError
from sparsr.batch.jobs import Job
from sparsr.batch.sources import Found, Source
from sparsr.io.sidecars import DATASET_DESCRIPTION as DESCRIPTION
from sparsr.io.sidecars import LABEL_SUFFIXES, name_parts, read_object

SUFFIXES = (".nii", ".nii.gz")
_LAST_ENTITIES = ("res", "den", "label", "desc")


def is_dataset(path: Path) -> bool:
    return os.path.lexists(path / DESCRIPTION)


def find_scans(root: Path, participants: Sequence[str], *, labels: bool | None) -> Found:
    """The images under `anat` and `dwi`. `labels` keeps only the label maps, or only the rest."""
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
        wanted = "label map" if labels else "image"
        raise SparsrError(f"{root}: no {wanted} under anat or dwi in this BIDS data set")
    return found


def find_derived_masks(root: Path, subjects: Collection[str]) -> list[Source]:
    """The label maps of these subjects, such as `sub-01`, in any derivative of the data set."""
    patterns = [f"derivatives/*/{name}/**/sub-*" for name in sorted(map(glob.escape, subjects))]
    return [
        Source(path, path.relative_to(root))
        for pattern in patterns
        for path in sorted(root.glob(pattern))
        if io.split_name(path)[1].lower() in SUFFIXES and not _reason_to_pass(path, labels=True)
    ]


def job_for(source: Source, folder: Path, suffix: str | None) -> Job:
    stem = derived_stem(*name_parts(source.path))
    output = folder / source.name.with_name(stem + (suffix or io.split_name(source.path)[1]))
    return Job(source, output, derivation=derivation([source]))


def derived_stem(entities: Mapping[str, str], kind: str, mark: str = "") -> str:
    """A result keeps its source's entities, and gains `res-` and `desc-`, which ends in `mark`.

    >>> derived_stem({"sub": "01", "label": "lesion", "space": "exam"}, "mask")
    'sub-01_space-exam_res-high_label-lesion_desc-sr_mask'
    """
    described = entities["desc"] + "Sr" if "desc" in entities else "sr"
    given = {**entities, "res": "high", "desc": described + mark}
    keys = sorted(given, key=lambda key: _LAST_ENTITIES.index(key) if key in _LAST_ENTITIES else -1)
    return "_".join([*(f"{key}-{given[key]}" for key in keys), kind])


def derivation(sources: Sequence[Source]) -> dict[str, Any]:
    """The fields that a derivative's sidecar must have."""
    links = [f"bids:raw:{source.name.as_posix()}" for source in sources]
    return {"SkullStripped": False, "Sources": links}


def description(root: Path, folder: Path) -> str:
    """The text of the derivative's description. `folder` may hold no other data set."""
    link = Path(os.path.relpath(root.resolve(), folder.resolve())).as_posix()
    if is_dataset(folder):
        match read_object(folder / DESCRIPTION):
            case {"GeneratedBy": [{"Name": "sparsr"}, *_], "DatasetLinks": {"raw": str(old)}}:
                if old != link and is_dataset(folder / old):
                    raise SparsrError(f"{folder}: is derived from {old}; choose a new folder")
            case _:
                raise SparsrError(f"{folder}: holds another BIDS data set; choose a new folder")
    fields = {
        "Name": "Super-resolved images",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "sparsr", "Version": __version__}],
        "DatasetLinks": {"raw": link},
    }
    return json.dumps(fields, indent=2) + "\n"


def _reason_to_pass(path: Path, labels: bool | None) -> str | None:
    entities, kind = name_parts(path)
    if path.parent.name not in ("anat", "dwi"):
        return "not under anat or dwi"
    if labels == (kind not in LABEL_SUFFIXES):
        return "not a label map" if labels else "a label map"
    if entities.get("part") in ("real", "imag") or kind == "probseg":
        return "neither a magnitude, a phase nor a label map"
    return None
