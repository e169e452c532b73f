"""One way in for every format."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

from sparsr.image import Image
from sparsr.io.base import Parsed, Refusal, Request, Source, reported
from sparsr.io.dicom import Series, is_dicom
from sparsr.io.formats import DICOM, FORMATS, Format, format_named, other_half
from sparsr.io.geometry import checked_affine
from sparsr.io.limits import check_input_size


def load(
    path: str | PathLike[str], *, series: Series | str | int | None = None, labels: bool = False
) -> Image:
    """Read a picture, a stack, a volume or a DICOM series.

    Scans come as float32 in their own units. Pictures and stacks keep their type.

    Args:
        path: A file, or a folder of DICOM files.
        series: Which of several to read: a `Series` from `list_series` or its key, or the number,
            from 1, of an image in a TIFF file.
        labels: Read a label map: integers stay integers, and a palette is not applied.
    """
    request = Request(Path(path), series, labels)
    with reported(request.path, "read"):
        parsed = _parse(request)
        pixels = parsed.decode()
        if pixels.shape != parsed.image.shape:
            raise Refusal("damaged: its pixels do not have the size that its header states")
        return replace(
            parsed.image, pixels=pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        )


def inspect(
    path: str | PathLike[str], *, series: Series | str | int | None = None, labels: bool = False
) -> Image:
    """Return what `load` would, from headers alone: the pixels are zeros that take no memory."""
    request = Request(Path(path), series, labels)
    with reported(request.path, "read"):
        return _parse(request).image


def _parse(request: Request) -> Parsed:
    parsed: Parsed = import_module(f"sparsr.io.{_format_of(request.path).reader}").parse(request)
    image = parsed.image
    check_input_size(image, sum(file.stat().st_size for file in parsed.files))
    affine = checked_affine(image)
    files = tuple(file.absolute() for file in parsed.files)
    source = Source(parsed.format, files, image.shape, affine.copy())
    metadata = {key: value for key, value in image.metadata.items() if value is not None}
    metadata |= {"source": source, "labels": request.labels}
    return replace(parsed, image=replace(image, affine=affine, metadata=metadata))


def _format_of(path: Path) -> Format:
    size = path.stat().st_size
    if path.is_dir():
        return DICOM
    if not path.is_file():
        raise Refusal("not a regular file")
    if size == 0:
        raise Refusal("the file is empty")
    entry, partner = format_named(path), other_half(path)
    if entry and (partner is None or partner.exists()):
        return entry
    if is_dicom(path):
        return DICOM
    if partner:
        raise Refusal(f"its other half, {partner.name}, is missing")
    names = ", ".join(entry.name for entry in FORMATS)
    raise Refusal(f"unsupported format; sparsr reads {names}")
