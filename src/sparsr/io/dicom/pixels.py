"""The pixels of frames, in the scan's units."""

from collections.abc import Iterator

from pydicom.pixels import apply_modality_lut

from sparsr._core.types import Array
from sparsr.io.dicom.attributes import read_header
from sparsr.io.dicom.frames import Frame
from sparsr.io.dicom.values import Range


def planes_in(frames: list[Frame], padding: Range | None = None) -> Iterator[tuple[Frame, Array]]:
    """Yield each of these frames, which are of one file, with its (rows, columns).

    Slices with their own rescale would each mark padding differently, so all get `padding`.
    """
    first = frames[0]
    table = read_header(first.file) if first.scale.has_table else None
    decoded = first.storage.frames([frame.index for frame in frames])
    for frame, stored in zip(frames, decoded, strict=True):
        values = frame.scale.loaded(apply_modality_lut(stored, table) if table else stored)
        ends = frame.scale.stored_padding
        if padding and ends and (table or frame.scale.padding != padding):
            values[(ends[0] <= stored) & (stored <= ends[1])] = padding[0]
        yield frame, values
