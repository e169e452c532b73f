"""Which axes of an input are space, colour, channels and series."""

from typing import Any

import numpy as np

from sparsr._core.checks import check_choice, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.image import SPATIAL_AXES, Image

_KINDS = ("photo", "scan", "microscopy")
_COLOURS = ("LA", "RGB", "RGBA", "CMYK", "CMYKA")


def is_lazy(pixels: Any) -> bool:
    return hasattr(pixels, "__dask_graph__")


def as_image(given: Any, channel_axis: int | None = None) -> Image:
    """An `Image` as it is, and an array as a photograph (2-D) or a scan (3-D) of spacing 1."""
    if isinstance(given, Image):
        if channel_axis is not None:
            raise SparsrError("channel_axis is for arrays: an Image names its own axes")
        return _checked_image(given)
    pixels = given if is_lazy(given) or np.ma.is_masked(given) else np.asarray(given)
    return _described(_checked(pixels), channel_axis)


def like(given: Any, image: Image) -> Any:
    """An `Image` for an `Image`, and an array for an array."""
    return image if isinstance(given, Image) else image.pixels


def result_dtype(given: Any, image: Image) -> np.dtype[Any]:
    """A scan's integers are only its storage; everything else keeps its type."""
    is_stored = isinstance(given, Image) and image.kind == "scan" and image.pixels.dtype.kind != "f"
    return np.dtype(np.float32) if is_stored else image.pixels.dtype


def spatial_shape(image: Image) -> Shape:
    return tuple(image.pixels.shape[axis] for axis in image.spatial_axes)


def with_spatial_shape(image: Image, shape: Shape) -> Shape:
    """The shape of the image's pixels once its spatial axes have these lengths."""
    lengths = dict(zip(image.spatial_axes, shape, strict=True))
    return tuple(lengths.get(axis, n) for axis, n in enumerate(image.pixels.shape))


def stacked(image: Image, pixels: Array | None = None) -> Array:
    """A view as (channel, *series, *space, sample); the first and last may have length 1."""
    pixels, axes = image.pixels if pixels is None else pixels, image.axes
    for letter in "CS":
        if letter not in axes:
            pixels, axes = pixels[..., None], axes + letter
    return pixels.transpose(_stack_order(axes))


def unstacked(image: Image, stack: Array) -> Array:
    """The inverse of `stacked`."""
    axes = image.axes + "".join(letter for letter in "CS" if letter not in image.axes)
    pixels = stack.transpose(tuple(np.argsort(_stack_order(axes))))
    return pixels.squeeze(tuple(range(len(image.axes), len(axes))))


def _stack_order(axes: str) -> list[int]:
    rank = {"C": 0, "S": 3} | dict.fromkeys(SPATIAL_AXES, 2)
    return sorted(range(len(axes)), key=lambda axis: rank.get(axes[axis], 1))


def _checked_image(image: Image) -> Image:
    """Users build these by hand, so every part of the description must fit the pixels."""
    shape, axes = _checked(image.pixels).shape, image.axes
    is_repeated = any(axes.count(letter) > 1 for letter in SPATIAL_AXES + "CS")
    if len(axes) != len(shape) or len(image.spatial_axes) not in (2, 3) or is_repeated:
        raise SparsrError(f"axes {axes!r} do not describe {shape} in 2-D or 3-D")
    check_choice(image.kind, "kind", _KINDS)
    if image.colour is not None:
        check_choice(image.colour, "colour", _COLOURS)
        if "S" not in axes or shape[axes.index("S")] != len(image.colour):
            raise SparsrError(f"{image.colour} needs an axis S of {len(image.colour)} samples")
    if getattr(image.affine, "shape", None) != (4, 4):
        raise SparsrError("an image's affine must be a 4x4 array")
    return image


def _checked(pixels: Array) -> Array:
    if pixels.dtype.kind not in "buif":
        raise SparsrError(f"an image is an Image or an array of real numbers, not {pixels.dtype}")
    if np.ma.is_masked(pixels):
        raise SparsrError("a mask would be ignored: fill the masked samples with NaN")
    if 0 in pixels.shape:
        raise SparsrError(f"the image is empty: its shape is {pixels.shape}")
    return pixels


def _described(pixels: Array, channel_axis: int | None) -> Image:
    dimensions = pixels.ndim - (channel_axis is not None)
    if dimensions not in (2, 3):
        raise SparsrError(
            f"an array needs 2 or 3 spatial axes and at most one channel_axis, not {pixels.shape}"
        )
    kind, axes = ("photo", "YX") if dimensions == 2 else ("scan", "XYZ")
    if channel_axis is None:
        if dimensions == 3 and pixels.shape[-1] in (3, 4):
            raise SparsrError(
                f"shape {pixels.shape} may be a colour picture or a volume: pass channel_axis=-1 "
                "for colour, or sparsr.Image(array, 'XYZ', kind='scan') for a volume"
            )
        return Image(pixels, axes, kind=kind)
    check_count(channel_axis, "channel_axis", -pixels.ndim, pixels.ndim - 1)
    at = channel_axis % pixels.ndim
    colour = {3: "RGB", 4: "RGBA"}.get(pixels.shape[at]) if dimensions == 2 else None
    return Image(pixels, axes[:at] + ("S" if colour else "C") + axes[at:], kind=kind, colour=colour)
