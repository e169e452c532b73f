"""Telling an exam's scans and masks from all else that comes with them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparsr import io
from sparsr._core.errors import describe_error
from sparsr._core.progress import track
from sparsr.batch.sources import Source
from sparsr.exams import words
from sparsr.exams.scans import Scan, bids_parts, descriptions, scan_of
from sparsr.geometry.axes import spatial_shape
from sparsr.image import Image
from sparsr.io.formats import format_named
from sparsr.io.sidecars import stated_fields

OWN_RESULT = "a result of sparsr"
MOST_VOLUMES = 16  # of a series in time; 200 of them at 1 mm would take 8 GB
_FEWEST_SLICES = 5
_SPARSE_MM, _SPARSE_SLICES = 10, 10  # a localiser's slices are at least so far apart, and fewer
_MODALITIES = ("", "MR", "CT", "PT", "NM", "SEG", "OT")
_KINDS = {
    "a localiser": words.LOCALISER,
    "a screenshot": words.SCREENSHOT,
    "a field map": words.FIELD_MAP,
    "a projection": words.PROJECTION,
}


@dataclass
class Sifted:
    """The scans and masks, and the reason for each image that is of no use or cannot be read."""

    scans: list[Scan] = field(default_factory=list)
    passed_over: dict[Source, str] = field(default_factory=dict)
    unreadable: dict[Source, str] = field(default_factory=dict)


def sift(sources: Sequence[Source], named: Collection[Path]) -> Sifted:
    """The `named` files were asked for one by one, so they are taken even if sparsr made them."""
    found = Sifted()
    for source in track(sources, "Reading headers"):
        try:
            outcome = _by_listing(source) or _by_header(source, source.path in named)
        except Exception as error:
            found.unreadable[source] = describe_error(error)
            continue
        if isinstance(outcome, Scan):
            found.scans.append(outcome)
        else:
            found.passed_over[source] = outcome
    return found


def _by_listing(source: Source) -> str | None:
    """Reasons that need no reading, so that a damaged localiser is no failure."""
    series = source.series
    if not isinstance(series, io.Series):
        entry = format_named(source.path)
        return "a picture" if entry and "position" not in entry.keeps else None
    if not series.is_grey:
        return "a screenshot or a map in colour"
    if series.modality not in _MODALITIES:
        return "not MR, CT or PET"
    return words.first_match(_KINDS, *map(words.plain, (series.image_type, series.description)))


def _by_header(source: Source, is_named: bool) -> Scan | str:
    header = source.inspect()
    fields = stated_fields(header)
    if not is_named and _is_own_result(header):
        return OWN_RESULT
    if len(header.spatial_axes) != 3 or header.colour:
        return "a picture"
    # A converter's file name can start with the study's, so a description speaks for it.
    texts = words.plain(fields.get("ImageType")), *descriptions(source, fields)[:1]
    if header.meaning != "labels" and (reason := words.first_match(_KINDS, *texts)):
        return reason
    is_from_scanner = source.key or bids_parts(source)[1] or "EchoTime" in fields
    if not is_from_scanner and math.prod(header.shape) == math.prod(spatial_shape(header)):
        header = source.load()  # only its values can show that it is a mask
    scan = scan_of(source, header)
    return scan if scan.is_mask else _by_grid(scan, header) or scan


def _by_grid(scan: Scan, header: Image) -> str | None:
    slices = min(scan.shape)
    is_sparse = scan.spacing.max() >= _SPARSE_MM and slices < _SPARSE_SLICES
    if slices < _FEWEST_SLICES or is_sparse:
        return "a single slice" if slices == 1 else f"only {slices} slices, as a localiser has"
    if header.unstated_spacing:
        return "it does not say where its slices lie"
    if scan.volumes > MOST_VOLUMES and scan.contrast.name != "dwi":
        return f"a series of {scan.volumes} volumes in time; `upscale --like` can move it"
    return None


def _is_own_result(header: Image) -> bool:
    signature = header.metadata["nifti"]["descrip"].item() if "nifti" in header.metadata else b""
    derivation = str(stated_fields(header).get("DerivationDescription"))
    return signature.startswith(b"sparsr ") or "sparsr" in derivation
