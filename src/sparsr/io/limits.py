"""How large an image may be. Every check needs only a shape."""

from math import prod

from sparsr._core.types import Shape
from sparsr.image import Image
from sparsr.io.base import Refusal

# Beyond any scanner or camera, so that a damaged header is refused before it fills memory.
MAX_INPUT_SAMPLES = 2_000_000_000
MAX_INPUT_PLANE = 500_000_000
MAX_OUTPUT_SAMPLES = 2**32
# What the largest input takes at 4 bytes a sample, and many times a large study's files.
MAX_UNPACKED_BYTES = 4 * MAX_INPUT_SAMPLES
MAX_UNPACKED_FILES = 1_000_000

# Deflate reaches 8,256 pixels a byte on a blank 1-bit picture. A large image that claims more has
# a damaged header, and decoders that pad missing data would fill memory with it.
_MAX_PIXELS_PER_BYTE = 10_000
_ALWAYS_PLAUSIBLE = 2**24


def check_input_size(image: Image, file_bytes: int) -> None:
    """Refuse an input that is past the limits, or that its files are too small to hold."""
    lengths = dict(zip(image.axes, image.shape, strict=True))
    size = _written(image.shape)
    if lengths["X"] * lengths["Y"] > MAX_INPUT_PLANE:
        raise Refusal(f"{size} is past the limit of {MAX_INPUT_PLANE:,} pixels in a plane")
    if prod(image.shape) > MAX_INPUT_SAMPLES:
        raise Refusal(f"{size} is past the limit of {MAX_INPUT_SAMPLES:,} samples in an input")
    pixels = prod(image.shape) // lengths.get("S", 1)
    if pixels > max(_ALWAYS_PLAUSIBLE, _MAX_PIXELS_PER_BYTE * file_bytes):
        raise Refusal(f"truncated or damaged: {file_bytes:,} bytes cannot hold {size} samples")


def check_unpacked_size(files: int, unpacked_bytes: int, archive_bytes: int) -> None:
    """Refuse an archive that would unpack to more than the limits."""
    if files > MAX_UNPACKED_FILES:
        raise Refusal(f"holds more than the limit of {MAX_UNPACKED_FILES:,} files in an archive")
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise Refusal(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
    if unpacked_bytes > max(_ALWAYS_PLAUSIBLE, _MAX_PIXELS_PER_BYTE * archive_bytes):
        raise Refusal(f"damaged: {archive_bytes:,} bytes cannot unpack to {unpacked_bytes:,}")


def check_output_size(shape: Shape) -> None:
    """Refuse a result that is past the limit."""
    if prod(int(length) for length in shape) > MAX_OUTPUT_SAMPLES:
        raise Refusal(
            f"a result of {_written(shape)} is past the limit of {MAX_OUTPUT_SAMPLES:,} samples"
        )


def _written(shape: Shape) -> str:
    return "x".join(map(str, shape))
