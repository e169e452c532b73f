"""An `Image` as napari layers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels, Layer

from sparsr import Image
from sparsr.napari.worlds import WORLD, is_volume_scan, nearest_columns, without_rounding

ORIGIN = "sparsr_origin"
UNITS = {
    "meter": "m",
    "centimeter": "cm",
    "millimeter": "mm",
    "micrometer": "µm",
    "nanometer": "nm",
}

_CHANNEL_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_WINDOW_SAMPLES = 200_000


class LayerData(NamedTuple):
    """What napari makes a layer from."""

    data: np.ndarray
    attributes: dict[str, Any]
    type: str


@dataclass(frozen=True, eq=False)
class Origin:
    """What a layer was made from.

    Attributes:
        image: All of it, with its header.
        order: The image's axis behind each of the layer's: first the series, and then space.
        channel: Which one the layer shows, if each has a layer of its own.
        shown: The array that the layer was given.
    """

    image: Image
    order: tuple[int, ...]
    channel: int | None
    shown: np.ndarray


def origin_of(layer: Layer) -> Origin | None:
    """None if sparsr did not make the layer, or its metadata was copied to other pixels."""
    origin: Origin | None = layer.metadata.get(ORIGIN)
    if origin is None or origin.shown.shape != layer.data.shape:
        return None
    # Labels made from one channel are no part of the image that has the others.
    return None if isinstance(layer, Labels) and origin.channel is not None else origin


def shared_world(layers: Iterable[Layer]) -> np.ndarray | None:
    """The world of the scans among some layers, which other scans and painted masks lie in too."""
    for layer in layers:
        origin, world = origin_of(layer), layer.metadata.get(WORLD, ())
        if len(world) == 3 and (origin is None or is_volume_scan(origin.image)):
            return world
    return None


def layers_in(world: np.ndarray, image: Image, name: str) -> list[LayerData]:
    """The layers of an image, with each of its axes along the nearest of the world's."""
    count = len(image.spatial_axes)
    columns = nearest_columns(world @ image.affine[:3, :count])
    is_split = "C" in image.axes and image.shape[image.axes.index("C")] <= len(_CHANNEL_COLOURS)
    apart = "XYZSC" if is_split and image.meaning != "labels" else "XYZS"
    series = [axis for axis, letter in enumerate(image.axes) if letter not in apart]
    order = (*series, *(image.spatial_axes[column] for column in columns))
    placement = np.eye(len(order) + 1)
    placement[-count - 1 : -1, -count - 1 :] = world @ image.affine[:3, [*columns, 3]]
    labels = [image.axes[axis].lower() for axis in order]
    if is_volume_scan(image):
        labels[-3:] = map(_anatomical_name, world)
    unit = image.unit if image.unit in UNITS.values() else "pixel"
    axes = {"axis_labels": labels, "units": ["pixel"] * len(series) + [unit] * count}
    return layers_at(placement, world, image, order, {"name": name, **axes})


def layers_at(
    placement: np.ndarray,
    world: np.ndarray,
    image: Image,
    order: Sequence[int],
    attributes: dict[str, Any],
) -> list[LayerData]:
    """One layer or, if `order` leaves out an axis of channels, one for each."""
    # The spacing goes in `scale`, where other plug-ins look for it.
    scale = np.linalg.norm(placement[:-1, :-1], axis=0)
    shared = attributes | {"scale": scale, "affine": without_rounding(placement) / [*scale, 1]}
    channels = [axis for axis, c in enumerate(image.axes) if c == "C" and axis not in order]
    samples = [axis for axis, letter in enumerate(image.axes) if letter == "S"]
    arranged = image.pixels.transpose(*channels, *order, *samples)
    layers = []
    for index, pixels in enumerate(arranged if channels else [arranged]):
        data, looks, kind = _appearance(image, pixels)
        if channels and len(arranged) > 1:
            looks |= _channel_looks(attributes["name"], index)
        origin = Origin(image, tuple(order), index if channels else None, data)
        metadata = {ORIGIN: origin, WORLD: world}
        layers.append(LayerData(data, shared | looks | {"metadata": metadata}, kind))
    return layers


def window(pixels: np.ndarray) -> tuple[float, float]:
    """Contrast limits that a few extreme or missing values do not set."""
    sample = pixels.flat[np.random.default_rng(0).integers(pixels.size, size=_WINDOW_SAMPLES)]
    known = sample[np.isfinite(sample)].astype(float)
    low, high = np.percentile(known, [0.1, 99.8]) if known.size else (0, 0)
    return float(low), float(high if high > low else max(known.max(initial=low), low + 1))


def _appearance(image: Image, pixels: np.ndarray) -> LayerData:
    if image.meaning == "labels" and not image.colour:
        is_whole = pixels.dtype.kind in "bui"
        return LayerData(pixels if is_whole else np.nan_to_num(pixels).astype(int), {}, "labels")
    if image.colour:
        return LayerData(_as_rgb(pixels, image.colour), {"rgb": True}, "image")
    limits = {} if image.kind == "photo" else {"contrast_limits": window(pixels)}
    return LayerData(pixels, {"rgb": False, **limits}, "image")


def _as_rgb(pixels: np.ndarray, colour: str) -> np.ndarray:
    """napari shows no other colours."""
    if colour == "LA":
        return pixels[..., [0, 0, 0, 1]]
    if colour.startswith("CMYK"):
        full = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "ui" else 1
        light = (full - pixels[..., :3]) * (1 - pixels[..., 3:4] / np.float32(full))
        return np.concatenate([light.astype(pixels.dtype), pixels[..., 4:]], axis=-1)
    return pixels


def _channel_looks(name: str, index: int) -> dict[str, Any]:
    """The first channel hides what lies below, such as a result's input. The rest add to it."""
    return {
        "name": f"{name} channel {index + 1}",
        "colormap": _CHANNEL_COLOURS[index],
        "blending": "additive" if index else "translucent_no_depth",
    }


def _anatomical_name(direction: np.ndarray) -> str:
    """Such as `S-I` for an axis that runs from the head to the feet."""
    axis = np.abs(direction).argmax()
    name = ("L-R", "P-A", "I-S")[axis]
    return name if direction[axis] > 0 else name[::-1]
