"""Whatever users pass, described once as an `Image`, and a result as the kind that they passed."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from sparsr import io
from sparsr._core.checks import check_choice, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.image import SPATIAL_AXES, Image
from sparsr.io import interchange

_KINDS = ("photo", "scan", "microscopy")
_COLOURS = ("LA", "RGB", "RGBA", "CMYK", "CMYKA")
_MEANINGS = ("intensity", "labels", "phase")


def is_lazy(pixels: Any) -> bool:
    return hasattr(pixels, "__dask_graph__")


def is_array(given: Any) -> bool:
    """Whether it is pixels alone, with no axes or spacing of its own."""
    return not isinstance(given, Image | str | PathLike) and not interchange.is_foreign(given)


def as_image(given: Any, channel_axis: int | None = None, labels: bool | None = None) -> Image:
    """A path, an array, or an image of sparsr, nibabel or SimpleITK. `labels` overrides its own."""
    if is_array(given):
        pixels = given if is_lazy(given) or np.ma.is_masked(given) else np.asarray(given)
        image = _described(_checked(pixels), channel_axis)
    elif channel_axis is not None:
        raise SparsrError("channel_axis is for arrays: an image or a file names its own axes")
    elif isinstance(given, str | PathLike):
        image = io.load(given, labels=labels)
    else:
        image = given if isinstance(given, Image) else interchange.to_image(given, labels=labels)
    if labels is not None and labels != (image.meaning == "labels"):
        image = replace(image, meaning="labels" if labels else "intensity")
    return _checked_image(image)


def like(given: Any, image: Image) -> Any:
    """The image as the kind of thing that `given` is. A path gives an `Image`."""
    if interchange.is_foreign(given):
        return interchange.like(given, image)
    return image.pixels if is_array(given) else image


def result_dtype(given: Any, image: Image) -> np.dtype[Any]:
    """A scan's integers are only its storage; everything else keeps its type."""
    is_stored = image.kind == "scan" and image.dtype.kind != "f" and image.meaning != "labels"
    return np.dtype(np.float32) if is_stored and not is_array(given) else image.dtype


def _checked_image(image: Image) -> Image:
    """Users build these by hand, so every part of the description must fit the pixels."""
    shape, axes = _checked(image.pixels).shape, image.axes
    is_repeated = any(axes.count(letter) > 1 for letter in SPATIAL_AXES + "CS")
    if len(axes) != len(shape) or len(image.spatial_axes) not in (2, 3) or is_repeated:
        raise SparsrError(f"axes {axes!r} do not describe {shape} in 2-D or 3-D")
    check_choice(image.kind, "kind", _KINDS)
    check_choice(image.meaning, "meaning", _MEANINGS)
    if image.colour is not None:
        check_choice(image.colour, "colour", _COLOURS)
        if "S" not in axes or shape[axes.index("S")] != len(image.colour):
            raise SparsrError(f"{image.colour} needs an axis S of {len(image.colour)} samples")
    if getattr(image.affine, "shape", None) != (4, 4):
        raise SparsrError("an image's affine must be a 4x4 array")
    return image


def _checked(pixels: Array) -> Array:
    if pixels.dtype.kind not in "buif":
        raise SparsrError(
            f"an image is a path, an image object or an array of real numbers, not {pixels.dtype}"
        )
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
    axes = "YX" if dimensions == 2 else "XYZ"
    if channel_axis is None:
        if dimensions == 3 and pixels.shape[-1] in (3, 4):
            raise SparsrError(
                f"shape {pixels.shape} may be a colour picture or a volume: pass channel_axis=-1 "
                "for colour, or sparsr.Image(array, 'XYZ') for a volume"
            )
        return Image(pixels, axes)
    check_count(channel_axis, "channel_axis", -pixels.ndim, pixels.ndim - 1)
    at = channel_axis % pixels.ndim
    colour = {3: "RGB", 4: "RGBA"}.get(pixels.shape[at]) if dimensions == 2 else None
    return Image(pixels, axes[:at] + ("S" if colour else "C") + axes[at:], colour=colour)
