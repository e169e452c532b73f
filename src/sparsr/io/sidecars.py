"""Reading what lies beside a scan: its JSON sidecars and gradient table, and its own name."""

import json
import math
import os
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsr._core.keeping import kept
from sparsr._core.units import MILLIMETRES
from sparsr.image import Image
from sparsr.io import gradients
from sparsr.io.base import Parsed, Refusal, noted
from sparsr.io.formats import split_name
from sparsr.io.sequences import broadening_of

DATASET_DESCRIPTION = "dataset_description.json"
LABEL_SUFFIXES = ("mask", "defacemask", "dseg")
# BIDS's suffixes, and dcm2niix's `_ph`, which a letter for a repeat or a trigger time can follow.
_PHASE_NAME = re.compile(r"^sub-.*_phase(diff|1|2)?$|_ph[a-c]?(_[a-z]\d+)*$")
_KEPT_ROOTS = 4  # the raw data's, and those of a few derivatives
_LEVELS_BELOW_ROOT = 3  # subject, session and data type


def name_parts(path: Path) -> tuple[dict[str, str], str]:
    """Return a BIDS name's entities, and the suffix that says what kind of image it is.

    >>> name_parts(Path("sub-01_acq-fast_T2w.nii.gz"))
    ({'sub': '01', 'acq': 'fast'}, 'T2w')
    """
    *pairs, suffix = (split_name(path)[0] if split_name(path)[1] else path.stem).split("_")
    return dict(pair.partition("-")[::2] for pair in pairs), suffix


def stated_fields(image: Image) -> dict[str, Any]:
    """Return what a scan's sidecars or its DICOM header state, under BIDS's names and units."""
    return image.metadata.get("sidecar") or image.metadata.get("acquisition") or {}


def beside(parsed: Parsed, path: Path) -> Parsed:
    """Complete an image's description from its name and, for a scan, from its sidecars."""
    parsed = replace(parsed, image=_with_name(parsed.image, path))
    return _with_sidecars(parsed, path) if parsed.image.kind == "scan" else parsed


def _with_name(image: Image, path: Path) -> Image:
    """Take an image as a label map if its name ends in one of BIDS's suffixes for them."""
    suffix = name_parts(path)[1]
    is_exact = not image.colour and "jpeg_luma_table" not in image.metadata
    if suffix not in LABEL_SUFFIXES or not is_exact or image.meaning == "labels":
        return image
    metadata = image.metadata | {"named_as_mask": suffix == "mask"}
    return replace(image, meaning="labels", metadata=metadata)


def _with_sidecars(parsed: Parsed, path: Path) -> Parsed:
    path = Path(os.path.normpath(path.absolute()))  # links stay, as git-annex makes every file one
    image, fields = parsed.image, dict[str, Any]()
    files = _applicable(path, ".json")
    for file in files:
        if (own := read_object(file)) is not None:
            fields |= own
        elif _dataset_levels(path):
            raise Refusal(f"its sidecar {file.name} is not a readable JSON object")
        else:  # outside a data set, a file of that name need not be a sidecar at all
            image = noted(image, f"{file.name} is not a readable JSON object, so it is not used")
    image = _with_thickness(_with_fields(image, fields, path), fields.get("SliceThickness"))
    if image.gradients is None:
        tables = {kind: found[-1] for kind in ("bval", "bvec") if (found := _tables(path, kind))}
        image = gradients.with_tables(image, **tables)
        files += tables.values()
    return replace(parsed, image=image, files=(*parsed.files, *files))


def read_object(path: Path) -> dict[str, Any] | None:
    """Return the JSON object in a file, or None if it holds none."""
    try:
        data = path.read_bytes()
        # Converters copy a scanner's Latin-1 text and raw line breaks into their strings.
        text = data.decode(json.detect_encoding(data), errors="replace")
        fields = json.loads(text, strict=False)
    except OSError, ValueError:
        return None
    return fields if isinstance(fields, dict) else None


def _dataset_levels(path: Path) -> list[Path]:
    """Return the folders from a BIDS data set's root down to a file, if it is part of one."""
    levels = list(path.parents)[: _LEVELS_BELOW_ROOT + 1] if path.name.startswith("sub-") else []
    for depth, level in enumerate(levels):
        if os.path.lexists(level / DATASET_DESCRIPTION):
            return levels[depth::-1]
    return []


def _applicable(path: Path, extension: str) -> list[Path]:
    """Return the files that describe an image, the most specific last, by BIDS's inheritance."""
    entities, suffix = name_parts(path)
    found = []
    for depth, level in enumerate(_dataset_levels(path)):
        files = level.iterdir() if depth else _files_at_root(level)
        names = [file for file in files if file.name.endswith(suffix + extension)]
        for file in sorted(names, key=lambda file: (len(file.name), file.name)):
            its_entities, its_suffix = name_parts(file)
            if its_suffix == suffix and its_entities.items() <= entities.items():
                found.append(file)
    own = (path.with_name(name + extension) for name in (path.name, split_name(path)[0]))
    return found or [*filter(os.path.isfile, own)][:1]


def _files_at_root(root: Path) -> list[Path]:
    """A run lists a data set's root once, as it may hold the folders of thousands of subjects."""

    def listed() -> AbstractContextManager[list[Path]]:
        return nullcontext([path for path in root.iterdir() if not path.info.is_dir()])

    with kept("roots", root, listed, most=_KEPT_ROOTS) as files:
        return files


def _tables(path: Path, kind: str) -> list[Path]:
    """Besides BIDS's names, FSL's tools use `NAME.bvals`, and `bvals` beside `data.nii.gz`."""
    bare = [path.with_name(f"{kind}s")] if split_name(path)[0] == "data" else []
    found = _applicable(path, f".{kind}") or _applicable(path, f".{kind}s")
    return found or [*filter(os.path.isfile, bare)]


def _with_fields(image: Image, fields: dict[str, Any], path: Path) -> Image:
    metadata = image.metadata | {"sidecar": fields}
    if axis := {"i": "X", "j": "Y", "k": "Z"}.get(str(fields.get("SliceEncodingDirection"))[:1]):
        metadata["slice_axis"] = axis
    is_phase = image.meaning == "intensity" and _says_phase(fields, path)
    stated = str(fields.get("MRAcquisitionType")).strip().upper()
    encoding = stated if stated in ("2D", "3D") else image.encoding
    return replace(
        image,
        metadata=metadata,
        meaning="phase" if is_phase else image.meaning,
        modality=_modality(fields) or image.modality,
        encoding=encoding,
        broadening=broadening_of(fields, encoding),
    )


def _modality(fields: dict[str, Any]) -> str | None:
    stated = fields.get("Modality")
    return stated.strip().upper() or None if isinstance(stated, str) else None


def _says_phase(fields: dict[str, Any], path: Path) -> bool:
    """BIDS's `part` decides, then the sidecar, and last the end of the name."""
    terms = set(re.findall(r"\w+", str(fields.get("ImageType", "")).upper()))
    part = name_parts(path)[0].get("part")
    if part is not None:
        return part == "phase"
    if terms & {"P", "PHASE"} or fields.get("Units") == "rad":
        return fields.get("Units") != "Hz"
    if terms & {"M", "MAGNITUDE"} or _modality(fields) not in (None, "MR"):
        return False
    return bool(_PHASE_NAME.search(split_name(path)[0]))


def _with_thickness(image: Image, stated: Any) -> Image:
    """BIDS states the thickness in millimetres, and some converters write it as text."""
    try:
        thickness = float(stated or 0) / MILLIMETRES[image.unit or "mm"]
    except ValueError, TypeError:
        thickness = math.nan
    if thickness == 0:
        return image
    if not 0 < thickness < math.inf:
        return noted(image, "no slice thickness could be read from the sidecar")
    metadata = image.metadata | {"thickness_source": "the sidecar"}
    return replace(image, thickness=thickness, metadata=metadata)
