"""What an exam needs to know of each of its images, from its header, its sidecar and its name."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsr import io
from sparsr._core.types import Array, Shape
from sparsr._core.units import MILLIMETRES
from sparsr.batch.sources import Source
from sparsr.exams import words
from sparsr.exams.contrast import Contrast, contrast_of, number
from sparsr.geometry.axes import THICK
from sparsr.geometry.rigid import centre_of
from sparsr.image import SPATIAL_AXES, Image
from sparsr.io.geometry import xyz_affine
from sparsr.io.sidecars import name_parts, stated_fields

_SHARP_MM = 1.6  # the coarsest that 3-D sequences and thin CT are commonly made
_SHARP_RATIO = 3.3  # zero-filling makes a 3-D scan's pixels this much finer than its slices
_DAY = 86_400
_ON_A_VOXEL = 0.05  # voxels; programs that draw masks round the header
_BIDS_SUFFIX = re.compile(
    r"(T[12]|PD|T2star|MT)w|FLAIR|PDT2|UNIT1|inplaneT[12]|angio|dwi|sbref|ADC|FA|trace|MTR|MTS|MPM|VFA"
    r"|ME(SE|GRE)|MP2RAGE|IRT1|([TR][12](star)?|PD|Chi|M0|S0)map|bold|asl|(deface)?mask|dseg"
)
_IDENTIFIERS = ("PatientID", "PatientName", "StudyInstanceUID")
_NAMED_IDENTIFIERS = {
    "subject": r"(?<![a-z])(?:sub-([a-z\d]+)|(?:subj?|subject|patient|case|^p)[_ -]?(\d+))",
    "session": r"(?<![a-z])(?:ses-([a-z\d]+)|(?:ses|session|visit|timepoint|tp|study)[_ -]?(\d+))",
    "day": r"(?<![\d.])((?:19|20)\d\d)-?([01]\d)-?([0-3]\d)(?:\d{6})?(?!\d)",
}


@dataclass(frozen=True, eq=False)
class Scan:
    """One image of an exam. Lengths are in mm, and axes in the order X, Y, Z.

    Attributes:
        volumes: How many it has, as diffusion data has several.
        resolution: The coarsest of its spacings and its slices' thickness.
        number: Its series number.
        time: When it was acquired, in seconds after midnight.
        agent_time: When a contrast agent was given, likewise.
        site: The `BodyPart` and `Laterality` that it states.
        identity: What it states of its patient and study. It is compared, and never written.
        links: The names of the files that its sidecar says it was made from.
    """

    source: Source
    files: tuple[Path, ...]
    shape: Shape
    affine: Array
    volumes: int
    resolution: float
    contrast: Contrast
    is_mask: bool
    is_reformat: bool
    number: float | None
    time: float | None
    agent_time: float | None
    site: tuple[str, str]
    identity: Mapping[str, str] = field(repr=False)
    links: str = field(repr=False)

    @property
    def name(self) -> str:
        """With the key of a DICOM series, by which the user can choose it."""
        name, key = self.source.shown_name, self.source.key
        return name if key is None or name.endswith(f"_series-{key}") else f"{name} (series {key})"

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def field_of_view(self) -> float:
        """In cubic millimetres."""
        return math.prod(self.shape) * abs(float(np.linalg.det(self.affine)))

    @property
    def is_sharp(self) -> bool:
        coarsest = self.spacing.max()
        return bool(coarsest < _SHARP_MM + 0.01 and coarsest < _SHARP_RATIO * self.spacing.min())

    @property
    def is_anatomical(self) -> bool:
        return self.contrast.is_anatomical and self.volumes == 1

    @property
    def is_stack(self) -> bool:
        """Whether it is anatomy in thick slices, which fusion or a guide can add to."""
        is_thick = self.spacing.max() >= THICK * self.spacing.min() - 1e-3
        return self.is_anatomical and is_thick and not self.is_sharp

    @property
    def precedes_its_agent(self) -> bool:
        """Some scanners name a study's agent in all its series, with the time of the injection."""
        return bool(_is_later(self.agent_time, self.time))

    def follows(self, other: Scan) -> bool:
        """By their times or, for want of those, their series numbers, unless it is a reformat."""
        if (by_time := _is_later(self.time, other.time)) is not None:
            return by_time
        return not self.is_reformat and (self.number or 0) > (other.number or math.inf)

    def absolute(self) -> Scan:
        return replace(self, source=self.source.absolute())

    def has_grid_of(self, other: Scan) -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=0.01)

    def lies_on(self, other: Scan) -> bool:
        """Whether its voxels are some of the other's, in whatever order of axes."""
        mapping = np.linalg.solve(other.affine, self.affine)[:3]
        whole = mapping.round()
        errors = np.abs(mapping - whole) @ [*self.shape, 1]
        is_permuted = np.array_equal(whole[:, :3] @ whole[:, :3].T, np.eye(3))
        return is_permuted and errors.max() < _ON_A_VOXEL and other.holds(self.centre)

    @property
    def centre(self) -> Array:
        return centre_of(self.affine, self.shape)

    def holds(self, point: Array) -> bool:
        index = np.linalg.solve(self.affine, [*point, 1])[:3]
        return bool(((index > -0.5) & (index < np.subtract(self.shape, 0.5))).all())


def scan_of(source: Source, header: Image) -> Scan:
    """`header` is a volume, or a series of them."""
    fields, affine = stated_fields(header), xyz_affine(header, "mm")
    shape = tuple(header.shape[header.axes.index(letter)] for letter in SPATIAL_AXES)
    texts = descriptions(source, fields)
    entities, suffix = bids_parts(source)
    thickness = (header.thickness or 0) * MILLIMETRES.get(header.unit or "mm", 1)
    kind = words.plain(fields.get("ImageType"))
    is_derived = "derived" in kind.split()
    return Scan(
        source=source,
        files=io.source_files(header),
        shape=shape,
        affine=affine,
        volumes=math.prod(header.shape) // math.prod(shape),
        resolution=max(thickness, *np.linalg.norm(affine[:3, :3], axis=0).tolist()),
        contrast=contrast_of(header, texts, entities, suffix),
        is_mask=header.meaning == "labels",
        is_reformat=bool(
            (is_derived and {"mpr", "reformatted"} & set(kind.split()))
            or ((is_derived or not kind) and any(map(words.REFORMAT.search, texts)))
        ),
        number=number(fields, "SeriesNumber"),
        time=_clock(fields.get("AcquisitionTime") or fields.get("AcquisitionDateTime")),
        agent_time=_clock(fields.get("ContrastBolusStartTime")),
        site=(
            words.plain(fields.get("BodyPart") or fields.get("BodyPartExamined")),
            words.plain(fields.get("Laterality")),
        ),
        identity=_identity(source, fields),
        links=str([fields.get(key) for key in ("Sources", "RawSources", "SpatialReference")]),
    )


def stem_of(source: Source) -> str:
    return io.split_name(source.name)[0]


def bids_parts(source: Source) -> tuple[dict[str, str], str | None]:
    """The entities and the suffix of a name, if it is one of BIDS's."""
    entities, suffix = name_parts(source.path)
    is_bids = source.key is None and "sub" in entities and all(entities.values())
    return (entities, suffix) if is_bids and _BIDS_SUFFIX.fullmatch(suffix) else ({}, None)


def descriptions(source: Source, fields: Mapping[str, Any]) -> tuple[str, ...]:
    """The operator's description, and then a file's name.

    A DICOM folder's name counts only for want of a description, as it may be the whole study's.
    """
    stated = fields.get("SeriesDescription") or fields.get("ProtocolName")
    entities, suffix = bids_parts(source)
    name = f"{entities.get('acq', '')} {suffix}" if suffix else stem_of(source)
    is_telling = source.key is None or not (stated or name.endswith(f"_series-{source.key}"))
    return tuple(filter(None, map(words.plain, (stated, name if is_telling else None))))


def _clock(stated: Any) -> float | None:
    """
    >>> _clock("010203.5"), _clock("2020-01-31T1:02:03.5"), _clock("anonymous")
    (3723.5, 3723.5, None)
    """
    text = str(stated).rpartition("T")[2]
    found = re.match(r"(\d\d?):(\d\d?):(\d\d?(?:\.\d+)?)", text) or re.match(
        r"(\d\d)(\d\d)(\d\d(?:\.\d+)?)", text
    )
    return found and 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3])


def _is_later(time: float | None, other: float | None) -> bool | None:
    """Also across midnight. None if it is unknown: anonymisers blank times, or make all alike."""
    if not (time and other) or time == other:
        return None
    return (time - other) % _DAY < _DAY / 2


def _identity(source: Source, fields: Mapping[str, Any]) -> dict[str, str]:
    found = {key: str(fields[key]) for key in (*_IDENTIFIERS, "StudyDate") if fields.get(key)}
    if source.key is not None:
        return found
    if day := re.match(r"\d{4}-\d\d-\d\d", str(fields.get("AcquisitionDateTime"))):
        found.setdefault("StudyDate", day[0].replace("-", ""))
    for key, pattern in _NAMED_IDENTIFIERS.items():
        if named := re.search(pattern, stem_of(source), re.IGNORECASE):
            found[key] = "".join(filter(None, named.groups()))
    return found
