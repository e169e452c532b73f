"""Where a file keeps its pixels, and decoding them without parsing its header again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import generate_frames
from pydicom.filereader import read_deferred_data_element
from pydicom.pixels import get_decoder, unpack_bits

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.attributes import Attributes, frame_count

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# The attributes that lay out the samples, by the names of pydicom's decoding options.
_LAYOUT = {
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "planar_configuration": "PlanarConfiguration",
    "photometric_interpretation": "PhotometricInterpretation",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
}
# imagecodecs raises an exception on a damaged stream, where GDCM can end the process.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


@dataclass(frozen=True, eq=False, slots=True)
class Storage:
    """`element` says where in the file the pixels are, and `layout` has pydicom's options."""

    file: Path
    syntax: uid.UID
    element: RawDataElement
    layout: dict[str, Any]

    @classmethod
    def of(cls, dataset: Dataset, file: Path, own: Attributes) -> Self:
        """`own` are the attributes of any of the file's frames."""
        keyword = next(keyword for keyword in PIXEL_KEYWORDS if keyword in dataset)
        element = cast(RawDataElement, dataset.get_item(keyword, keep_deferred=True))
        stated = {option: own.get(name) for option, name in _LAYOUT.items()}
        layout = {option: value for option, value in stated.items() if value is not None}
        layout |= {
            "number_of_frames": frame_count(dataset),
            "pixel_keyword": keyword,
            "pixel_vr": element.VR or "OW",
        }
        syntax = dataset.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
        return cls(file, syntax, element._replace(value=None), layout)

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        """Yield the stored numbers of these frames, as (rows, columns)."""
        is_rle = self.syntax == uid.RLELossless
        if self.syntax in _CODECS or (is_rle and self.layout["bits_allocated"] == 1):
            count = self.layout["number_of_frames"]
            streams = list(generate_frames(self._bytes(), number_of_frames=count))
            decode = self._one_bit_rle if is_rle else self._jpeg
            return (decode(streams[index]) for index in indices)
        if self.syntax.is_compressed and not is_rle:
            raise Refusal(f"its compression, {self.syntax.name}, is not read")
        decoded = get_decoder(self.syntax).iter_array(
            self._bytes(),
            indices=indices,
            decoding_plugin="pydicom" if is_rle else "",
            **self.layout,
        )
        return (frame for frame, _ in decoded)

    def _bytes(self) -> bytes:
        if self.syntax.is_deflated:  # the file is one stream, which must be read from its start
            return bytes(pydicom.dcmread(self.file, force=True)[self.element.tag].value)
        with self.file.open("rb") as file:
            return read_deferred_data_element(None, file, None, self.element).value or b""

    def _jpeg(self, stream: bytes) -> Array:
        shape, bits = (self.layout["rows"], self.layout["columns"]), self.layout["bits_stored"]
        decode = getattr(imagecodecs, _CODECS[self.syntax])
        # A buffer of the stated size keeps a stream that claims more from taking memory.
        room = bytearray(shape[0] * shape[1] * max(self.layout["bits_allocated"] // 8, 2))
        stored = decode(stream, out=room).reshape(shape).astype(np.int64)
        # JPEG has no signed samples: the header says where the sign bit is.
        sign = 2 ** (bits - 1) if self.layout["pixel_representation"] else 0
        return (stored + sign) % 2**bits - sign

    def _one_bit_rle(self, stream: bytes) -> Array:
        """pydicom decodes whole bytes only. Encoders write eight pixels to a byte, or else one."""
        rows, columns = self.layout["rows"], self.layout["columns"]
        data = bytes(imagecodecs.dicomrle_decode(stream, np.uint8))
        is_packed = len(data) < rows * columns
        bits = np.asarray(unpack_bits(data)) if is_packed else np.frombuffer(data, np.uint8)
        return bits[: rows * columns].reshape(rows, columns)
