"""Learning a model from sharp images."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.progress import Progress, reporting_to
from sparsr._core.threads import using_threads
from sparsr._core.types import Array, Shape
from sparsr.acquisition import Blur
from sparsr.api import colour
from sparsr.api.assumptions import default_blur
from sparsr.api.grid import MOST_FACTOR, times
from sparsr.api.intensity import find_white, finite, normalised
from sparsr.api.layout import as_image, stacked
from sparsr.api.options import PerAxis, deviation, per_axis, positive
from sparsr.api.parameters import method_parameters
from sparsr.api.placement import placements
from sparsr.image import Image
from sparsr.methods import DEFAULT_METHOD, find_method
from sparsr.methods.base import Method, Setting
from sparsr.model import Model


def train(
    images: Iterable[Any],
    scale: PerAxis,
    *,
    method: str = DEFAULT_METHOD,
    blur: str | None = None,
    noise: float = 0,
    data_range: float | None = None,
    channel_axis: int | None = None,
    rng: int | np.random.Generator | None = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Model:
    """Learn to undo `degrade(image, scale, blur=blur, noise=noise)` on a list of sharp images.

    One factor, or two, train a 2-D model, on pictures and on the slices of volumes. Three train a
    model for volumes, such as (1, 1, 4) for thick slices. Factors are whole. Colour is learned in
    luma. `noise` is in the images' units, and the other arguments are as in `upscale`.
    """
    found = find_method(method)
    method_parameters(found, parameters)
    factors, noise = _whole_factors(scale), deviation(noise)
    white = None if data_range is None else positive("data_range", data_range)
    is_single = isinstance(images, Image) or hasattr(images, "ndim")
    by_planes = len(factors) not in found.dimensions
    arrays, whites, profile = [], [], None if blur is None else Blur.parse(blur)
    for given in [images] if is_single else images:
        image = as_image(given, channel_axis)
        profile = profile or default_blur(image, factors if len(factors) == 3 else (1, 1, 1))
        for light, own_white in _lights(image, white):
            arrays += _examples(light, factors, by_planes=by_planes)
            whites.append(own_white / colour.noise_in_luma(image.colour))
    if profile is None or not arrays:
        raise SparsrError("there are no images to train on")
    if by_planes:
        factors = tuple(sorted(factors, reverse=True))[:2]
    setting = Setting(factors, profile, noise / float(np.median(whites)))
    with using_threads(threads), reporting_to(progress):
        return learn(found, arrays, setting, parameters, rng)


def learn(
    method: Method[Any],
    arrays: Sequence[Array],
    setting: Setting,
    given: Mapping[str, Any],
    rng: int | np.random.Generator | None,
) -> Model:
    """Train on float32 arrays whose white is 1."""
    if method.train is None:
        raise SparsrError(f"{method.name} has nothing to learn, and needs no model")
    parameters = method_parameters(method, given)
    learned = method.train(arrays, setting, parameters, np.random.default_rng(rng))
    header = method.name, setting.factors, str(setting.blur), setting.noise
    return Model(*header, asdict(parameters), learned)


def _whole_factors(scale: PerAxis) -> Shape:
    given = per_axis("scale", scale)
    factors = given if isinstance(given, tuple) else (given, given)
    if (
        len(factors) not in (2, 3)
        or any(f % 1 for f in factors)
        or not 1 < max(factors) <= MOST_FACTOR
    ):
        raise SparsrError(
            f"training needs 1 to 3 whole factors, the largest from 2 to {MOST_FACTOR}, "
            f"not {times(factors)}"
        )
    return tuple(map(int, factors))


def _lights(image: Image, white: float | None) -> Iterator[tuple[Array, float]]:
    """The luma of each frame and channel with white at 1, and what that white was."""
    for channel in np.asarray(stacked(image)):
        shown = colour.visible_samples(channel, image.colour)
        own = white or find_white(shown, image.kind)
        for frame in np.ndindex(shown.shape[: -len(image.spatial_axes) - 1]):
            planes = [finite(normalised(plane, own)) for plane in np.moveaxis(shown[frame], -1, 0)]
            yield colour.luma(planes, image.colour), own


def _examples(light: Array, factors: Shape, *, by_planes: bool) -> list[Array]:
    """The array itself, or a volume's planes that are not blank."""
    if light.ndim < len(factors):
        raise SparsrError(f"a factor of {times(factors)} needs volumes, and an image is 2-D")
    if light.ndim == len(factors) and not by_planes:
        return [light]
    if by_planes:
        if not (planes := placements(factors, 2)):
            raise SparsrError(
                "this method is 2-D: train it with one factor, or with a 1 among three"
            )
        stacks = [light.transpose(3 - sum(axes), *axes) for axes in planes]
    else:
        # The planes across a thick axis are the sharp ones, and that axis is the shortest.
        normals = [axis for axis, n in enumerate(light.shape) if n < 2 * min(light.shape)]
        stacks = [np.moveaxis(light, axis, 0) for axis in normals]
    return [np.ascontiguousarray(plane) for stack in stacks for plane in stack if np.ptp(plane) > 0]
