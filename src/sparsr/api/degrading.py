"""Simulating an acquisition."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.acquisition import Acquisition, Blur
from sparsr.api import colour
from sparsr.api.assumptions import default_blur
from sparsr.api.grid import MOST_FACTOR, Grid, Line, spread, times
from sparsr.api.intensity import find_white, finite, in_units, levels_for, normalised
from sparsr.api.layout import (
    as_image,
    like,
    result_dtype,
    spatial_shape,
    stacked,
    with_spatial_shape,
)
from sparsr.api.options import PerAxis, deviation


def degrade(
    image: Any,
    scale: PerAxis,
    *,
    blur: str | None = None,
    noise: float = 0,
    channel_axis: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Any:
    """y = Ax + n: blur, sample `scale` times more sparsely, and add Gaussian noise.

    The result has the input's centre, and its dtype. `blur` defaults to what `upscale` assumes,
    and `noise` is a standard deviation in the image's units. Only integer types are clipped.

    >>> degrade(np.arange(8.0).reshape(2, 4), 2, blur="box").round(3)
    array([[2.5, 4.5]])
    """
    source = as_image(image, channel_axis)
    factors = spread(source, scale, "scale")
    if not all(1 <= factor <= MOST_FACTOR for factor in factors):
        raise SparsrError(
            f"factors to degrade by are from 1 to {MOST_FACTOR}, not {times(factors)}"
        )
    profile = default_blur(source, factors) if blur is None else Blur.parse(blur)
    acquisition = Acquisition.shrinking(spatial_shape(source), factors, profile)
    dtype, generator = result_dtype(image, source), np.random.default_rng(rng)
    pixels = np.empty(with_spatial_shape(source, acquisition.coarse_shape), dtype)
    fine, coarse = np.asarray(stacked(source)), stacked(source, pixels)
    levels = levels_for(find_white(fine, source.kind), dtype, has_negatives=True)
    share = np.float32(deviation(noise) / levels.white)
    has_alpha = source.colour in colour.WITH_ALPHA
    for frame in np.ndindex(fine.shape[: -len(factors) - 1]):
        planes = [normalised(plane, levels.white) for plane in np.moveaxis(fine[frame], -1, 0)]
        for index, plane in enumerate(_acquired(planes, acquisition, has_alpha=has_alpha)):
            if share and index < len(planes) - has_alpha:
                plane += share * generator.standard_normal(plane.shape, np.float32)
            coarse[frame][..., index] = in_units(plane, levels, dtype)
    grid = Grid(tuple(Line(axis.fine, 1 / axis.factor, axis.coarse) for axis in acquisition.axes))
    return like(image, grid.holding(source, pixels))


def _acquired(planes: list[Array], acquisition: Acquisition, *, has_alpha: bool) -> list[Array]:
    """Colours are averaged by their opacity, and a NaN spoils only the cell that it lies in."""
    weights = [planes[-1] if has_alpha else None] * (len(planes) - 1) + [None]
    return [_mean(plane, own, acquisition) for plane, own in zip(planes, weights, strict=True)]


def _mean(plane: Array, weights: Array | None, acquisition: Acquisition) -> Array:
    holes = ~np.isfinite(plane)
    plane = finite(plane)
    coarse = acquisition.forward(plane)
    if weights is not None:
        cover = acquisition.forward(weights)
        np.divide(acquisition.forward(weights * plane), cover, out=coarse, where=cover > 1e-3)
    if holes.any():
        cells = Acquisition(tuple(replace(axis, blur=Blur("box")) for axis in acquisition.axes))
        coarse[cells.forward(holes) > 0] = np.nan
    return coarse
