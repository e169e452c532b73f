"""Learning a model from sharp images."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.progress import Progress, reporting_to
from sparsr._core.threads import using_threads
from sparsr._core.types import Array, Shape
from sparsr.estimate.data_range import find_data_range
from sparsr.geometry.axes import stacked
from sparsr.geometry.grid import times
from sparsr.image import Image
from sparsr.methods import DEFAULT_METHOD, find_method
from sparsr.model import Model
from sparsr.models.placement import placements
from sparsr.physics import Acquisition, Profile
from sparsr.pipeline.alpha import without_alpha
from sparsr.pipeline.colour import luma, noise_in_luma
from sparsr.pipeline.factors import MOST_FACTOR
from sparsr.pipeline.inputs import as_image, is_array
from sparsr.pipeline.kernels import Blur, blur_text
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import Holes, finite
from sparsr.pipeline.options import PerAxis, deviation, per_axis, positive
from sparsr.pipeline.profiles import default_profiles


def train(
    images: Iterable[Any] | Any,
    scale: PerAxis,
    *,
    method: str = DEFAULT_METHOD,
    blur: Blur | None = None,
    noise: float = 0,
    data_range: float | None = None,
    channel_axis: int | None = None,
    rng: int | np.random.Generator | None = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Model:
    """Learn to undo `degrade(image, scale, blur=blur, noise=noise)` on sharp images or files.

    Args:
        images: Sharp examples, each of any kind that `upscale` takes. Colour is learned in luma.
            Label maps, phase and uneven slices are refused.
        scale: Whole factors. One, or two, train a 2-D model, on pictures and on the slices of
            volumes. Three, such as `(1, 1, 4)`, train a model for volumes, which then serves a
            thick axis in any position.
        method: One of `sparsr.methods.METHOD_NAMES` that learns.
        blur: The point-spread function, as for `degrade`.
        noise: The noise's standard deviation, in the images' units.
        data_range: The value of white, as for `upscale`.
        channel_axis: The arrays' axis of channels.
        rng: A seed or a NumPy generator, which picks the samples.
        threads: By default, every available core. The model does not depend on it.
        progress: Called with what is being done, the steps finished and the steps in all.
        **parameters: The method's parameters, which `sparsr info METHOD` lists.

    Returns:
        A model to save, or to give to `upscale`.
    """
    found = find_method(method)
    found.configure(parameters)
    factors, noise = _whole_factors(scale), deviation(noise)
    data_range = None if data_range is None else positive("data_range", data_range)
    profiles = None if blur is None else Profile.per_axis(blur_text(blur), len(factors))
    by_planes = len(factors) not in found.dimensions
    arrays, ranges = [], []
    for given in images if is_array(images) and not hasattr(images, "ndim") else [images]:
        image = as_image(given, channel_axis, labels=False)
        if flaw := flaw_for_training(image):
            raise SparsrError(f"cannot train on {flaw}")
        profiles = profiles or default_profiles(image, factors if len(factors) == 3 else (1, 1, 1))
        for light, own_range in _lights(image, data_range):
            arrays += _examples(light, factors, by_planes=by_planes)
            ranges.append(own_range / noise_in_luma(image.colour))
    if profiles is None or not arrays:
        raise SparsrError("there are no images to train on")
    axes = placements(factors, 2)[0] if by_planes else range(len(factors))
    kept = tuple(factors[axis] for axis in axes), tuple(profiles[axis] for axis in axes)
    with using_threads(threads), reporting_to(progress):
        acquisition = Acquisition(*kept, noise / float(np.median(ranges)))
        return found.learn(arrays, acquisition, parameters, rng)


def flaw_for_training(image: Image) -> str | None:
    """What the image is, if its edges would teach a model something false."""
    if image.uneven_slices is not None:
        return "a scan with uneven slices"
    return {"labels": "a label map", "phase": "a phase image"}.get(image.meaning)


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


def _lights(image: Image, data_range: float | None) -> Iterator[tuple[Array, float]]:
    """The normalised luma of each frame and channel, and the data range that it had."""
    for channel in np.asarray(stacked(image)):
        shown = Holes(image.padding).hide(without_alpha(channel, image.colour))
        levels = Levels.of_type(image.dtype, data_range or find_data_range(shown, image.kind))
        for frame in np.ndindex(shown.shape[: -len(image.spatial_axes) - 1]):
            planes = list(map(finite, levels.normalised(shown[frame])))
            yield luma(planes, image.colour), levels.data_range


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
