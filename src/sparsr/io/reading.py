"""One way in for every format."""

import stat
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from sparsr.image import Image
from sparsr.io import meaning, sidecars
from sparsr.io.archives import is_archive
from sparsr.io.base import Parsed, Refusal, Request, Source, noted, reported
from sparsr.io.dicom import Series, is_dicom
from sparsr.io.formats import DICOM, FORMATS, Format, format_named, other_half
from sparsr.io.geometry import with_checked_grid
from sparsr.io.limits import check_input_size


def load(
    path: str | PathLike[str],
    *,
    series: Series | str | int | None = None,
    labels: bool | None = None,
) -> Image:
    """Read a picture, a stack, a volume or a DICOM series.

    Scans come as float32 in their own units. Pictures and stacks keep their type.

    Args:
        path: A file, or a folder or an archive of DICOM files.
        series: Which of several to read: a `Series` from `list_series` or its key, or the number,
            from 1, of an image in a TIFF file.
        labels: Whether it is a label map, which loads as integers. By default its header, its name
            or its values decide. With True, a palette is not applied.
    """
    request = Request(Path(path), series, labels)
    with reported(request.path, "read"):
        return decoded(_parse(request), labels)


def inspect(
    path: str | PathLike[str],
    *,
    series: Series | str | int | None = None,
    labels: bool | None = None,
) -> Image:
    """Return what `load` would, from headers alone: the pixels are zeros that take no memory.

    A label map that only its values give away, and the range of phase, show only on loading.

    Args:
        path: A file, or a folder or an archive of DICOM files.
        series: Which of several to describe, as for `load`.
        labels: Whether it is a label map. By default its header or its name decides.
    """
    request = Request(Path(path), series, labels)
    with reported(request.path, "read"):
        return _parse(request).image


def _parse(request: Request) -> Parsed:
    parsed: Parsed = import_module(f"sparsr.io.{_format_of(request.path).reader}").parse(request)
    check_input_size(parsed.image, sum(file.stat().st_size for file in parsed.files))
    if parsed.format == DICOM.name:
        return described(parsed, request.labels, request.series)
    parsed = described(sidecars.beside(parsed, request.path), request.labels, request.series)
    if letters := ", ".join(parsed.image.unstated_spacing):
        note = f"the file states no spacing along {letters}, so the one shown is only assumed"
        return replace(parsed, image=noted(parsed.image, note))
    return parsed


def described(parsed: Parsed, labels: bool | None, series: Any = None) -> Parsed:
    """Finish what a reader found: check its grid, and remember where it came from."""
    image = with_checked_grid(meaning.as_declared(parsed.image, labels, parsed.stored))
    files = tuple(file.absolute() for file in parsed.files)
    metadata = {key: value for key, value in image.metadata.items() if value is not None}
    metadata |= {"source": Source(parsed.format, files, image.shape, image.affine.copy(), series)}
    return replace(parsed, image=replace(image, metadata=metadata))


def decoded(parsed: Parsed, labels: bool | None) -> Image:
    """Return the image with its real pixels."""
    pixels = parsed.decode()
    if pixels.shape != parsed.image.shape:
        raise Refusal("damaged: its pixels do not have the size that its header states")
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    return meaning.as_decoded(replace(parsed.image, pixels=pixels), labels, parsed.stored)


def _format_of(path: Path) -> Format:
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        return DICOM
    if not stat.S_ISREG(mode):
        raise Refusal("not a regular file")
    with path.open("rb") as file:  # if that is forbidden, libraries would blame its contents
        if not file.read(1):
            raise Refusal("the file is empty")
    entry, partner = format_named(path), other_half(path)
    if entry and (partner is None or partner.exists()):
        return entry
    if is_dicom(path) or is_archive(path):
        return DICOM
    if partner:
        raise Refusal(f"its other half, {partner.name}, is missing")
    names = ", ".join(entry.name for entry in FORMATS)
    raise Refusal(f"unsupported format; sparsr reads {names}")
