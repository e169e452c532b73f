"""Reading the stacks, the mask and the guide, and refusing what cannot be fused."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr.geometry.axes import spatial_letters, spatial_shape
from sparsr.image import Image
from sparsr.io.geometry import affine_in
from sparsr.pipeline.inputs import as_image, is_array
from sparsr.pipeline.target import reference_volume

MOST_STACKS = 12
_FEWEST_SAMPLES = 3  # along each axis


def read_stacks(
    stacks: Sequence[Any], names: Sequence[str] | None
) -> tuple[list[tuple[str, Image]], Image]:
    """Each stack by name, as a plain volume in the first one's unit, and that one as it is."""
    if not isinstance(stacks, Sequence) or isinstance(stacks, str):
        raise SparsrError("stacks must be a list of paths or images")
    if not 1 <= len(stacks) <= MOST_STACKS:
        raise SparsrError(f"from 1 to {MOST_STACKS} stacks can be fused, not {len(stacks)}")
    names = names or [
        str(own) if isinstance(own, str | PathLike) else f"stack {number}"
        for number, own in enumerate(stacks, 1)
    ]
    images = [_read(own, name) for own, name in zip(stacks, names, strict=True)]
    named = list(zip(names, images, strict=True))
    if len(named) > 1:
        named = [(name, _stack(image, name, images[0].unit)) for name, image in named]
    return named, images[0]


def read_mask(mask: Any, first: Image) -> Image | None:
    """An array stands for a mask on the first stack's own grid."""
    if mask is None:
        return None
    if not is_array(mask):
        return _volume(as_image(mask), "the mask", first.unit)
    if np.shape(mask) != first.shape:
        raise SparsrError(f"the mask's shape is {np.shape(mask)}, not the first stack's")
    return _volume(Image(np.asarray(mask), first.axes, first.affine), "the mask", None)


def read_guide(guide: Any, first: Image) -> Image | None:
    """Once for all the stacks, and in the first one's unit."""
    if guide is None:
        return None
    image = reference_volume(guide, "guide", first.unit, pixels=True)
    return replace(image, unit=first.unit or image.unit)


def _read(given: Any, name: str) -> Image:
    if is_array(given):
        raise SparsrError(
            f"{name} is an array, which lies nowhere: wrap it as sparsr.Image(array, 'XYZ', affine)"
        )
    return as_image(given)


def _stack(image: Image, name: str, unit: str | None) -> Image:
    volume = _volume(image, name, unit)
    if image.meaning != "intensity":
        raise SparsrError(f"{name} holds {image.meaning}, and only intensities can be fused")
    if min(volume.shape) < _FEWEST_SAMPLES:
        raise SparsrError(f"{name} is too thin to fuse: its shape is {volume.shape}")
    known = volume.pixels[np.isfinite(volume.pixels)]
    if not known.size or known.min() == known.max():
        raise SparsrError(f"{name} is blank")
    return volume


def _volume(image: Image, name: str, unit: str | None) -> Image:
    shape, letters = spatial_shape(image), spatial_letters(image)
    if len(shape) != 3 or math.prod(shape) != math.prod(image.shape):
        raise SparsrError(f"{name} is not one volume of one channel: its shape is {image.shape}")
    is_placed = np.isfinite(image.affine).all() and np.linalg.matrix_rank(image.affine[:3, :3]) == 3
    if image.unstated_spacing or not is_placed:
        raise SparsrError(f"{name} does not say where its slices lie")
    affine = affine_in(image, unit)
    scale = np.linalg.norm(affine[:3, 0]) / image.spacing[0]
    return replace(
        image,
        pixels=np.asarray(image.pixels).reshape(shape),
        axes="".join(letters),
        affine=affine,
        unit=unit or image.unit,
        thickness=image.thickness and float(image.thickness * scale),
        gradients=None,
    )
