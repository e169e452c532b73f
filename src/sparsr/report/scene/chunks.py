"""A chunk of codes as bytes. `templates/viewer/chunks.js` reads them.

A chunk is a JPEG file or else, exactly: one byte with a bit for each of the axes (z, y, x, sample)
along which differences were taken, and then those differences, deflated. Each is folded to
0, -1, 1, -2... and takes a byte. The few that need more follow at the end, in two bytes each.
"""

import io
import zlib
from collections.abc import Sequence

import numpy as np
import PIL.Image

from sparsr._core.types import Array

CHUNK = (512, 512, 16)  # along x, y and z
JPEG_QUALITY = 92
_ESCAPE = 255

type Axes = tuple[int, ...]


def exact(codes: Array, axes: Axes) -> bytes:
    """`codes` are (z, y, x, sample)."""
    return bytes([sum(1 << axis for axis in axes)]) + _deflated(_differences(codes, axes))


def jpeg(codes: Array) -> bytes:
    """`codes` are (1, y, x, 1 or 3), and one more than the 8-bit values."""
    pixels, file = (codes[0] - 1).astype(np.uint8), io.BytesIO()
    picture = PIL.Image.fromarray(pixels if pixels.shape[-1] == 3 else pixels[..., 0])
    picture.save(file, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return file.getvalue()


def best_axes(sample: Array) -> Axes:
    """The differences that are smallest in a `sample` of blocks, (block, z, y, x, sample).

    Each one more makes smooth values smaller, but noise and rounding larger.
    """

    def bits(axes: Axes) -> float:
        return float(np.log1p(np.abs(_inner_differences(sample, axes), dtype=np.float32)).sum())

    colour = (3,) if sample.shape[-1] >= 3 else ()
    choices: Sequence[Axes] = ((2,), (1,), (0,), (1, 2), (0, 2), (0, 1))
    return min((axes + colour for axes in choices), key=bits)


def bytes_per_voxel(sample: Array, axes: Axes) -> float:
    differences = _inner_differences(sample, axes)
    return len(_deflated(differences)) / differences[..., 0].size


def _inner_differences(sample: Array, axes: Axes) -> Array:
    """Without each block's first plane and row, which are far more common than in a chunk."""
    z, y = (slice(int(length > 1), None) for length in sample.shape[1:3])
    return _differences(sample, tuple(axis + 1 for axis in axes))[:, z, y]


def _differences(codes: Array, axes: Axes) -> Array:
    """int16. They wrap around, and so do the sums that undo them."""
    for axis in axes:
        earlier, codes = np.moveaxis(codes, axis, 0), codes.copy()
        np.moveaxis(codes, axis, 0)[1:] -= earlier[:-1]
    return codes.view(np.int16)


def _deflated(differences: Array) -> bytes:
    folded = ((differences << 1) ^ (differences >> 15)).view(np.uint16).ravel()
    small = np.minimum(folded, _ESCAPE).astype(np.uint8)
    large = folded[folded >= _ESCAPE].astype("<u2")
    stream = zlib.compressobj(1, memLevel=9, strategy=zlib.Z_RLE)  # noise has no longer matches
    return b"".join([stream.compress(small.data), stream.compress(large.data), stream.flush()])
