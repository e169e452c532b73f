"""Simulating an acquisition."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.api.kinds import keeps_kind
from sparsr.estimate.data_range import find_data_range
from sparsr.geometry.axes import slice_axis, spatial_shape, stacked, with_spatial_shape
from sparsr.geometry.grid import Line, times, whole_grid
from sparsr.image import Image
from sparsr.physics import Profile, Separable, noisy
from sparsr.pipeline.alpha import WITH_ALPHA
from sparsr.pipeline.factors import MOST_FACTOR, spread
from sparsr.pipeline.inputs import as_image, like, result_dtype
from sparsr.pipeline.kernels import Blur, blur_text
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import Holes, finite
from sparsr.pipeline.options import PerAxis, deviation
from sparsr.pipeline.profiles import default_profiles


@keeps_kind
def degrade(
    image: Any,
    scale: PerAxis,
    *,
    blur: Blur | None = None,
    noise: float = 0,
    rician: bool = False,
    channel_axis: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Any:
    """Simulate an acquisition, `y = Ax + n`: blur, sample more sparsely, and add noise.

    Phase is averaged on the circle, padding is missing data, and labels count as intensities.
    Uneven slices are refused.

    Args:
        image: A sharp image, of any kind that `upscale` takes.
        scale: One factor, or one per spatial axis, from 1 to 64.
        blur: The point-spread function, as for `upscale`. By default `bicubic` for a picture, and
            for a scan what `upscale` would assume.
        noise: A standard deviation, in the image's units.
        rician: Whether the noise is that of an MR magnitude image, and not Gaussian.
        channel_axis: An array's axis of channels.
        rng: A seed or a NumPy generator, which draws the noise.

    Returns:
        The kind of thing that `image` is, with the same centre. Only integer types are clipped.
            Upscaling gives the first shape back only if the factors divide it.

    >>> degrade(np.arange(8.0).reshape(2, 4), 2, blur="box").round(3)
    array([[2.5, 4.5]])
    """
    source = as_image(image, channel_axis, labels=False)
    if source.uneven_slices is not None:
        raise SparsrError("its slices are uneven: upscale them onto an even grid first")
    factors = spread(source, scale, "scale")
    if not all(1 <= factor <= MOST_FACTOR for factor in factors):
        raise SparsrError(
            f"factors to degrade by are from 1 to {MOST_FACTOR}, not {times(factors)}"
        )
    profiles = default_profiles(source, factors)
    if blur is not None:
        profiles = Profile.per_axis(blur_text(blur), len(factors))
    operator = Separable.shrinking(spatial_shape(source), factors, profiles)
    fine, generator = np.asarray(stacked(source)), np.random.default_rng(rng)
    levels = Levels.of_type(result_dtype(image, source), find_data_range(fine, source.kind))
    pixels = np.empty(with_spatial_shape(source, operator.coarse_shape), levels.dtype)
    share = deviation(noise) / levels.data_range

    def acquired(plane: Array, alpha: Array | None) -> Array:
        if source.meaning != "phase":
            return noisy(_mean(plane, alpha, operator), share, generator, rician=rician)
        low, high = (end / levels.data_range for end in source.phase_range)
        radian = (high - low) / math.tau
        sine, cosine = (_mean(part(plane / radian), alpha, operator) for part in (np.sin, np.cos))
        angle = noisy(radian * np.arctan2(sine, cosine), share, generator)
        return low + (angle - low) % (high - low)

    for frame in np.ndindex(fine.shape[: -len(factors) - 1]):
        planes = levels.normalised(Holes(source.padding).hide(fine[frame]))
        alpha = planes.pop() if source.colour in WITH_ALPHA else None
        coarse = [acquired(own, alpha) for own in planes]
        coarse += [] if alpha is None else [_mean(alpha, None, operator)]
        stacked(source, pixels)[frame] = _in_units(coarse, levels, source.padding)
    grid = whole_grid([Line(axis.fine, 1 / axis.factor, axis.coarse) for axis in operator.axes])
    return like(image, _as_acquired(grid.holding(source, pixels), operator))


def _in_units(planes: list[Array], levels: Levels, padding: tuple[float, float] | None) -> Array:
    """The planes as (..., sample), with any padding put back in their holes."""
    if padding is None:
        return levels.in_units(planes)
    holes = np.isnan(np.stack(planes, axis=-1))
    return np.where(holes, padding[0], levels.in_units(list(map(np.nan_to_num, planes))))


def _as_acquired(coarse: Image, operator: Separable) -> Image:
    """Without what described the sharp image's own making, and with its new slices' sequence."""
    metadata = {key: value for key, value in coarse.metadata.items() if key != "record"}
    across = slice_axis(coarse, operator.factors)
    if across is None or operator.factors[across] == 1:
        return replace(coarse, metadata=metadata)
    encoding = {"band": "3D", "slice": "2D"}.get(operator.profiles[across].kind)
    return replace(coarse, metadata=metadata, encoding=encoding)


def _mean(plane: Array, weights: Array | None, operator: Separable) -> Array:
    """Colours are averaged by their opacity, and a NaN spoils only the cell that it lies in."""
    holes = ~np.isfinite(plane)
    plane = finite(plane)
    coarse = operator.forward(plane)
    if weights is not None:
        cover = operator.forward(weights)
        np.divide(operator.forward(weights * plane), cover, out=coarse, where=cover > 1e-3)
    if holes.any():
        cells = Separable(tuple(replace(axis, profile=Profile("box")) for axis in operator.axes))
        coarse[cells.forward(holes) > 0] = np.nan
    return coarse
