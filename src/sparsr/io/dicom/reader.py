"""Reading a DICOM series as a volume."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.keeping import kept
from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.archives import is_archive
from sparsr.io.base import Parsed, Request, blank, noted, reported, scan_values
from sparsr.io.dicom import Series, mosaics
from sparsr.io.dicom.acquisition import acquisition_of
from sparsr.io.dicom.attributes import Attributes, read_header
from sparsr.io.dicom.diffusion import gradients_of
from sparsr.io.dicom.frames import grouped
from sparsr.io.dicom.pixels import planes_in
from sparsr.io.dicom.search import chosen, moved, unpacked_dicom
from sparsr.io.dicom.series import geometry_of
from sparsr.io.dicom.stack import Stack
from sparsr.io.dicom.template import origin_of
from sparsr.io.dicom.timing import time_step
from sparsr.io.dicom.values import Range, is_negative, meaning_of, mirror_of, phase_range_of
from sparsr.io.sequences import broadening_of

_KEPT_SERIES = 16


def parse(request: Request) -> Parsed:
    if not is_archive(request.path):
        return _parse_files(request)

    def decode() -> Array:
        with _opened(request) as parsed:
            return parsed.decode()

    with _opened(request) as parsed:
        return replace(parsed, decode=decode, files=(request.path,))


@contextmanager
def _opened(request: Request) -> Iterator[Parsed]:
    """Parse a series of an archive, whose files exist only within this block."""
    archive, series = request.path, request.series
    is_listed = isinstance(series, Series)
    with unpacked_dicom(archive, series.files if is_listed else None) as folder:
        try:
            yield _parse_files(
                Request(
                    folder, moved(series, archive, folder) if is_listed else series, request.labels
                )
            )
        except SparsrError as error:
            raise type(error)(str(error).replace(str(folder), str(archive))) from error


def _parse_files(request: Request) -> Parsed:
    """A job inspects a series before it loads it, and it is put in order only once."""
    with kept("series", request, lambda: nullcontext(_parsed(request)), most=_KEPT_SERIES) as found:
        return found


def _parsed(request: Request) -> Parsed:
    series, stack = chosen(request)
    frame = stack.middle[0]
    own = Attributes(read_header(frame.file), frame.index)
    image = _with_values(_on_grid(stack, own, series.notes, request.labels), stack, own)
    decode = partial(_decode, stack, image.padding, request.labels)
    stored = np.dtype(np.uint16 if own.get("BitsAllocated") == 16 else np.uint8)
    return Parsed(
        image, decode, "DICOM", series.files, stored if image.meaning == "labels" else None
    )


def _on_grid(stack: Stack, own: Attributes, notes: tuple[str, ...], labels: bool | None) -> Image:
    shape, affine = geometry_of(stack)
    origin = origin_of(stack)
    acquisition = acquisition_of(own, origin.templates[0])
    metadata = {
        "dicom": origin,
        "acquisition": acquisition,
        "notes": [*notes, *stack.notes],
        "slice_axis": "Z",
        "thickness_source": "DICOM",
        "time_step": time_step(stack.middle, own),
    }
    encoding = own.text("MRAcquisitionType")
    return Image(
        blank(shape, np.int32 if labels else np.float32),
        "XYZT"[: len(shape)],
        affine,
        unit=None if stack.first.pixel_spacing is None else "mm",
        kind="scan",
        thickness=stack.thickness,
        metadata=metadata,
        modality=own.text("Modality") or None,
        encoding=encoding if encoding in ("2D", "3D") else None,
        broadening=broadening_of(acquisition, encoding),
        uneven_slices=stack.uneven_slices,
        unstated_spacing=stack.unstated_spacing,
    )


def _with_values(image: Image, stack: Stack, own: Attributes) -> Image:
    """Say what the values mean."""
    gradients, notes = gradients_of(stack)
    scales = {frame.scale for place in stack.slices for frame in place}
    paddings = [scale.padding for scale in scales if scale.padding]
    image = replace(
        image, meaning=meaning_of(own), padding=min(paddings, default=None), gradients=gradients
    )
    if image.meaning == "phase":
        image = replace(image, phase_range=phase_range_of(own) or image.phase_range)
    if (mirror := mirror_of(own)) is not None:
        notes.append(f"it is MONOCHROME1, so each value is read as {mirror:g} less itself")
    elif is_negative(own):
        notes.append("it is MONOCHROME1, but keeps its units: outside DICOM it shows as a negative")
    for note in notes:
        image = noted(image, note)
    return image


def _decode(stack: Stack, padding: Range | None, labels: bool | None) -> Array:
    volumes = mosaics.decode(stack) if stack.first.is_mosaic else _volumes(stack, padding)
    return scan_values(volumes if volumes.shape[3] > 1 else volumes[..., 0], labels)


def _volumes(stack: Stack, padding: Range | None) -> Array:
    """Return (columns, rows, slices, volumes), reading each file once."""
    is_even = stack.uneven_slices is None
    depths = stack.grid.places.astype(int) if is_even else range(len(stack.slices))
    places = {
        frame: (volume, depth)
        for depth, frames in zip(depths, stack.slices, strict=True)
        for volume, frame in enumerate(frames)
    }
    planes = np.zeros((len(stack.middle), *stack.shape[2::-1]), np.float32)
    for frames in grouped(sorted(places, key=lambda one: one.index), lambda one: one.file):
        with reported(frames[0].file, "read"):
            for frame, plane in planes_in(frames, padding):
                planes[places[frame]] = plane
    return planes.T
