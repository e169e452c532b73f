"""What the formats share.

A reader module has `parse(request) -> Parsed`, which reads headers only. A writer module has
`check(image)`, which raises if the format cannot hold the pixels, and `write(image, path)`. Both
raise `Refusal` with the cause alone; the caller adds the file's name.

Keys of `Image.metadata` that cross formats: `source` (a `Source`), `notes`, `icc`, `exif`, `dpi`
(x, y), `durations` (ms a frame), `loop`, `time_step` (s), `thickness_source`, `slice_axis` (the
letter of the axis across the acquired slices), `sidecar` (its fields), `named_as_mask`, `record`
(of the run that made a result), `derivation` (more fields for a result's sidecar), `page_sizes`,
`measurement_frame` (from the axes of vectors and tensors to RAS+), `jpeg_luma_table` and `lossy`
(WebP). What only one format understands is kept under its name.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.quiet import without_warnings
from sparsr._core.types import Array, Shape
from sparsr.image import Image

_TALKATIVE_LOGGERS = ("imagecodecs", "nibabel.global", "pydicom", "tifffile")


class Refusal(SparsrError):
    """A cause that still lacks the name of the file."""


@dataclass(frozen=True)
class Request:
    """What to read: a path, which of its series, and whether it holds labels (None: as it says)."""

    path: Path
    series: Any = None
    labels: bool | None = None


@dataclass(frozen=True)
class Parsed:
    """An image with `blank` pixels, the way to get the real ones, and the files that hold them.

    `stored` is the type in a scan's file, which it gets back if it turns out to be a label map.
    """

    image: Image
    decode: Callable[[], Array]
    format: str
    files: tuple[Path, ...]
    stored: np.dtype | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """Where an image came from, and the grid that it had there."""

    format: str
    files: tuple[Path, ...]
    shape: Shape
    affine: Array
    series: Any = field(default=None, repr=False)


def blank(shape: Shape, dtype: Any) -> Array:
    """Return read-only zeros of any shape that take no memory."""
    shape = tuple(int(length) for length in shape)
    if min(shape, default=0) < 1:
        raise Refusal("holds no pixels")
    return np.broadcast_to(np.zeros((), np.dtype(dtype).newbyteorder("=")), shape)


def noted(image: Image, note: str) -> Image:
    """Return the image with one more sentence for the user."""
    return replace(image, metadata=image.metadata | {"notes": [*image.notes, note]})


def source_files(image: Image) -> tuple[Path, ...]:
    """Return every file that the image was read from, sidecars included."""
    return image.metadata["source"].files if "source" in image.metadata else ()


def is_source_file(image: Image, *paths: Path) -> bool:
    """Tell whether the image was read from any of the files, under whatever name or link."""
    taken = {_identity(path) for path in paths} - {None}
    return bool(taken) and not taken.isdisjoint(map(_identity, source_files(image)))


def _identity(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def scan_dtype(stored: np.dtype, labels: bool | None) -> np.dtype:
    """Return the type that a scan's values load as, as far as its header tells."""
    if stored.kind not in "biuf":
        raise Refusal(f"holds {stored.name} values; save the magnitude as a real image")
    return stored if labels else np.dtype(np.float32)


def scan_values(
    stored: Array, labels: bool | None, slope: float = 1, intercept: float = 0
) -> Array:
    """Apply the scaling, and give float32 unless that would change a label."""
    if (slope, intercept) != (1, 0):
        values: Array = stored.astype(np.float64 if labels or stored.itemsize > 4 else np.float32)
        values *= slope
        values += intercept
        stored = values
    if labels:
        return as_integers(stored)
    return stored.astype(np.float64 if _needs_doubles(stored) else np.float32, copy=False)


def _needs_doubles(values: Array) -> bool:
    """float32 holds whole numbers only up to 2^24, and some atlases number regions beyond it."""
    if np.can_cast(values.dtype, np.float32):
        return False
    is_large = max(-float(values.min()), float(values.max())) > 2**24
    return is_large and (values.dtype.kind != "f" or np.array_equal(values, np.rint(values)))


def as_integers(values: Array, preferred: np.dtype | None = None) -> Array:
    """Return whole floats in the preferred integer type or else the narrowest; others as given."""
    if values.dtype.kind == "f":
        first = [preferred.newbyteorder("=")] if preferred and preferred.kind in "iu" else []
        for dtype in (*first, *map(np.dtype, ("u1", "i2", "i4", "i8"))):
            with np.errstate(invalid="ignore"):  # NaN casts to anything, and equals nothing
                whole = values.astype(dtype)
            if np.array_equal(whole, values):
                return whole
    return values


@contextmanager
def reported(path: Path, action: str) -> Iterator[None]:
    """Turn whatever a library raises into one line that names the file, and keep it quiet.

    Decoders raise every kind of exception on damaged files, and their warnings can quote a
    patient's details.
    """

    def silence(_: logging.LogRecord) -> bool:
        return False

    loggers = [logging.getLogger(name) for name in _TALKATIVE_LOGGERS]
    for logger in loggers:
        logger.addFilter(silence)
    try:
        with without_warnings():
            yield
    except Refusal as refusal:
        raise SparsrError(f"{path}: {refusal}") from refusal
    except SparsrError:
        raise
    except Exception as error:
        raise SparsrError(f"{path}: cannot {action}: {_cause(error, action)}") from error
    finally:
        for logger in loggers:
            logger.removeFilter(silence)


def _cause(error: Exception, action: str) -> str:
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    printable = "".join(letter if letter.isprintable() else " " for letter in str(error))
    detail = " ".join(printable.split())[:160] or type(error).__name__
    return f"truncated, damaged or unsupported ({detail})" if action == "read" else detail
