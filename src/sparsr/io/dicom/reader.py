"""Reading a DICOM series as a volume."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_modality_lut, iter_pixels

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Parsed, Refusal, Request, blank, reported, scan_values
from sparsr.io.dicom.frames import Attributes, read_file
from sparsr.io.dicom.series import chosen
from sparsr.io.dicom.stack import Stack
from sparsr.io.dicom.template import template_of

# imagecodecs raises an exception on a damaged stream, where GDCM can end the process.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


def parse(request: Request) -> Parsed:
    series, stack = chosen(request)
    middle = stack.slices[len(stack.slices) // 2]
    datasets = {file: read_file(file, pixels=False) for file in {frame.file for frame in middle}}
    templates = [template_of(datasets[frame.file], frame.index) for frame in middle]
    repetition = Attributes(templates[0], 0).number("RepetitionTime")
    metadata = {
        "dicom": templates,
        "thickness_source": "DICOM",
        "time_step": repetition / 1000 if repetition and len(middle) > 1 else None,
    }
    unit = None if middle[0].pixel_spacing is None else "mm"
    pixels = blank(stack.shape, np.int32 if request.labels else np.float32)
    axes = "XYZT"[: pixels.ndim]
    image = Image(pixels, axes, stack.affine, unit, "scan", None, series.thickness, metadata)
    return Parsed(image, partial(_decode, stack, bool(request.labels)), "DICOM", series.files)


def _decode(stack: Stack, labels: bool) -> Array:
    places: dict[Path, dict[int, tuple[int, int]]] = defaultdict(dict)
    for z, times in enumerate(stack.slices):
        for t, frame in enumerate(times):
            places[frame.file][frame.index] = t, z
    planes = np.empty((len(stack.slices[0]), *stack.shape[2::-1]), np.float32)
    for file, wanted in places.items():
        with reported(file, "read"):
            dataset = read_file(file, pixels=True)
            indices = sorted(wanted)
            for index, stored in zip(indices, _stored(dataset, indices), strict=True):
                planes[wanted[index]] = _rescaled(stored, dataset, index)
    return scan_values(planes.T if len(planes) > 1 else planes[0].T, labels)


def _rescaled(stored: Array, dataset: Dataset, index: int) -> Array:
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    slope, intercept = Attributes(dataset, index).rescale
    return stored * slope + intercept


def _stored(dataset: Dataset, indices: list[int]) -> Iterator[Array]:
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in _CODECS:
        count = int(dataset.get("NumberOfFrames") or 1)
        streams = list(generate_frames(dataset.PixelData, number_of_frames=count))
        return (_decompressed(streams[index], dataset, _CODECS[syntax]) for index in indices)
    if syntax.is_compressed and syntax != uid.RLELossless:
        raise Refusal(f"its compression, {syntax.name}, is not read")
    return iter_pixels(dataset, indices=indices, decoding_plugin="pydicom" * syntax.is_compressed)


def _decompressed(stream: bytes, dataset: Dataset, codec: str) -> Array:
    shape = dataset.Rows, dataset.Columns
    # A buffer of the stated size keeps a stream that claims more from taking memory.
    room = bytearray(shape[0] * shape[1] * max(dataset.BitsAllocated // 8, 2))
    stored = getattr(imagecodecs, codec)(stream, out=room).reshape(shape).astype(np.int64)
    # JPEG has no signed samples: the header says where the sign bit is.
    sign = 2 ** (dataset.BitsStored - 1) if dataset.PixelRepresentation else 0
    return (stored + sign) % 2**dataset.BitsStored - sign
