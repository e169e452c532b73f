"""Writing a volume's bytes piece by piece, plain or as one gzip stream, with no whole copy."""

import struct
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from sparsr._core.threads import parallel_stream, spans, thread_count, using_threads
from sparsr._core.types import Array

# Large enough that restarting Deflate's 32 KB window costs nothing, and that a transposed piece
# uses several voxels of each cache line.
_PIECE_BYTES = 2**22
_MOST_THREADS = 8  # these outrun any disk, and more would only hold more pieces in memory
_LEVEL = 2  # of ISA-L's 0 to 3: as fast as 1, and on floats as tight as zlib
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # Deflate, with no name, date or system
_LAST_BLOCK = b"\x03\0"  # empty


def write_voxels(
    file: BinaryIO,
    voxels: Array,
    dtype: np.dtype,
    *,
    compressed: bool,
    head: bytes = b"",
    tail: bytes = b"",
) -> None:
    """Write the voxels as `dtype`, first axis fastest, between a format's head and its tail."""
    pieces = [head, *_pieces(voxels.T), tail]
    with using_threads(min(thread_count(), _MOST_THREADS)):
        if compressed:
            _write_gzip(file, parallel_stream(partial(_deflated, dtype=dtype), pieces))
        else:
            file.writelines(parallel_stream(partial(_stored, dtype=dtype), pieces))


def _pieces(array: Array) -> Iterator[Array]:
    """Cut an array into consecutive views, whose bounds depend on its size alone."""
    if array.ndim > 1 and array[0].nbytes > _PIECE_BYTES:
        for part in array:
            yield from _pieces(part)
    else:
        yield from (array[span] for span in spans(len(array), _PIECE_BYTES // array[0].nbytes))


def _stored(piece: Array | bytes, dtype: np.dtype) -> memoryview:
    if isinstance(piece, bytes):
        return memoryview(piece)
    return np.ascontiguousarray(piece, dtype).reshape(-1).view(np.uint8).data


def _deflated(piece: Array | bytes, dtype: np.dtype) -> tuple[bytes, int, int]:
    """Return Deflate blocks that end on a whole byte, so that others can follow; CRC; length."""
    data, compressor = _stored(piece, dtype), isal_zlib.compressobj(_LEVEL, wbits=-15)
    blocks = compressor.compress(data) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return blocks, isal_zlib.crc32(data), len(data)


def _write_gzip(file: BinaryIO, pieces: Iterable[tuple[bytes, int, int]]) -> None:
    file.write(_GZIP_HEADER)
    checksum = total = 0
    for blocks, crc, length in pieces:
        file.write(blocks)
        checksum, total = isal_zlib.crc32_combine(checksum, crc, length), total + length
    file.write(_LAST_BLOCK + struct.pack("<II", checksum, total % 2**32))
