"""Decoding the pixels of a file's frames."""

from collections.abc import Iterator, Sequence

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_modality_lut, iter_pixels, unpack_bits

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.attributes import Attributes, frame_count
from sparsr.io.dicom.values import Range, loaded, padding_of, stored_padding

# imagecodecs raises an exception on a damaged stream, where GDCM can end the process.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


def planes_in(
    dataset: Dataset, indices: Sequence[int], padding: Range | None = None
) -> Iterator[Array]:
    """Yield frames as (rows, columns) in the scan's units.

    Slices with their own rescale would each mark padding differently, so all get `padding`.
    """
    for index, stored in zip(indices, _stored(dataset, indices), strict=True):
        own = Attributes(dataset, index)
        has_table = bool(dataset.get("ModalityLUTSequence"))
        values = loaded(apply_modality_lut(stored, dataset) if has_table else stored, own)
        ends = stored_padding(own)
        if padding and ends and (has_table or padding_of(own) != padding):
            values[(ends[0] <= stored) & (stored <= ends[1])] = padding[0]
        yield values


def _stored(dataset: Dataset, indices: Sequence[int]) -> Iterator[Array]:
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    is_rle = syntax == uid.RLELossless
    if syntax in _CODECS or (is_rle and dataset.BitsAllocated == 1):
        streams = list(generate_frames(dataset.PixelData, number_of_frames=frame_count(dataset)))
        decode = _one_bit_rle if is_rle else _jpeg
        return (decode(streams[index], dataset) for index in indices)
    if syntax.is_compressed and not is_rle:
        raise Refusal(f"its compression, {syntax.name}, is not read")
    return iter_pixels(dataset, indices=indices, decoding_plugin="pydicom" if is_rle else "")


def _jpeg(stream: bytes, dataset: Dataset) -> Array:
    shape = dataset.Rows, dataset.Columns
    decode = getattr(imagecodecs, _CODECS[dataset.file_meta.TransferSyntaxUID])
    # A buffer of the stated size keeps a stream that claims more from taking memory.
    room = bytearray(shape[0] * shape[1] * max(dataset.BitsAllocated // 8, 2))
    stored = decode(stream, out=room).reshape(shape).astype(np.int64)
    # JPEG has no signed samples: the header says where the sign bit is.
    sign = 2 ** (dataset.BitsStored - 1) if dataset.PixelRepresentation else 0
    return (stored + sign) % 2**dataset.BitsStored - sign


def _one_bit_rle(stream: bytes, dataset: Dataset) -> Array:
    """pydicom decodes whole bytes only. Encoders write eight pixels to a byte, or else one."""
    count = dataset.Rows * dataset.Columns
    data = bytes(imagecodecs.dicomrle_decode(stream, np.uint8))
    bits = np.frombuffer(data, np.uint8) if len(data) >= count else np.asarray(unpack_bits(data))
    return bits[:count].reshape(dataset.Rows, dataset.Columns)
