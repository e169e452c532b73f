"""A napari layer as an `Image`, and the layers of a result that lie exactly over it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import dask.array as da
import numpy as np
from napari.layers import Labels, Layer

from sparsr import Image
from sparsr.napari.layers import UNITS, LayerData, Origin, layers_at, origin_of, shared_world
from sparsr.napari.worlds import WORLD, ZYX, placement_of

_TIME_LABELS = ("t", "time", "frame")
_CHANNEL_LABELS = ("c", "ch", "channel")
_UNMOVED = 1e-4  # of the finest spacing


@dataclass(frozen=True, eq=False)
class Source:
    """A layer as an input.

    Attributes:
        image: The layer's pixels and place, with the header of its file if sparsr read it.
        order: The image's axis behind each of the layer's: first the series, and then space.
        world: From the image's coordinates to the viewer's.
        frame: The layer's indices along its series at which the image starts.
    """

    layer: Layer
    image: Image
    order: tuple[int, ...]
    world: np.ndarray
    frame: tuple[int, ...] = ()

    @classmethod
    def of(cls, layer: Layer, kind: str | None = None, among: Collection[Layer] = ()) -> Self:
        """A layer with no header is taken for a `kind`, in the world of the scans it is `among`."""
        if origin := origin_of(layer):
            image, order = _as_edited(origin, layer), origin.order
        else:
            image = _with_slices_below(_described(layer, kind), layer, among)
            order = tuple(range(layer.ndim))
        count = len(image.spatial_axes)
        worlds = (layer.metadata.get(WORLD), shared_world(among), ZYX[-count:])
        world = next(own for own in worlds if own is not None and len(own) == count)
        return cls(layer, image, order, world)._where_it_is_shown()

    @property
    def columns(self) -> list[int]:
        """For each of the layer's spatial axes, its place among the image's."""
        spatial = self.image.spatial_axes
        return [spatial.index(axis) for axis in self.order[-len(spatial) :]]

    def _where_it_is_shown(self) -> Self:
        """A layer that was moved or scaled by hand is taken as it now lies."""
        image, count, columns = self.image, len(self.world), [*self.columns, 3]
        shown = placement_of(self.layer)[-count - 1 : -1, -count - 1 :]
        change = shown - self.world @ image.affine[:3, columns]
        if np.abs(change).max() > _UNMOVED * min(image.spacing):
            affine = np.array(image.affine, float)
            affine[:3, columns] += np.linalg.pinv(self.world) @ change
            image = replace(image, affine=affine, unstated_spacing="")
        return replace(self, image=replace(image, unit=_unit(self.layer) or image.unit))

    def in_image_order(self, values: list[Any]) -> list[Any]:
        """Values for the layer's spatial axes, as the API takes them."""
        if len(values) != len(self.columns):
            return values
        return [values[axis] for axis in np.argsort(self.columns)]

    def at(self, frame: tuple[int, ...]) -> Self:
        """One frame of a series."""
        part = [slice(None)] * len(self.image.axes)
        for axis, index in zip(self.order, frame, strict=False):
            part[axis] = slice(index, index + 1)
        image = replace(self.image, pixels=self.image.pixels[tuple(part)], gradients=None)
        return replace(self, image=image, frame=frame)

    def placement_for(self, result: Image) -> np.ndarray:
        """From the indices of a result's layer, through this layer's, to the viewer."""
        count, columns = len(self.world), [*self.columns, 3]
        to_source = np.linalg.solve(self.image.affine, result.affine)
        to_layer = np.eye(len(self.order) + 1)
        to_layer[-count - 1 :, -count - 1 :] = to_source[np.ix_(columns, columns)]
        to_layer[: len(self.frame), -1] = self.frame
        return placement_of(self.layer) @ to_layer

    def layers_for(self, result: Image, suffix: str) -> list[LayerData]:
        """A result's layers, named after this one."""
        layer, name = self.layer, self.layer.name
        if (origin := origin_of(layer)) and origin.channel is not None:
            name = name.removesuffix(f" channel {origin.channel + 1}")
        axes = {"axis_labels": layer.axis_labels, "units": layer.units}
        world = layer.metadata.get(WORLD, self.world)  # it may have been turned meanwhile
        world = world if len(world) == len(self.world) else self.world
        attributes = {"name": f"{name} {suffix}", **axes}
        return layers_at(self.placement_for(result), world, result, self.order, attributes)


def in_memory(image: Image) -> Image:
    """Other readers' layers may be read only as they are looked at."""
    return replace(image, pixels=np.asarray(image.pixels))


def _as_edited(origin: Origin, layer: Layer) -> Image:
    """The layer's own pixels count, as they may have been painted or replaced."""
    image, pixels = origin.image, _pixels(layer)
    if isinstance(layer, Labels) or image.meaning == "labels":
        is_labels = isinstance(layer, Labels) or image.colour is not None
        image = replace(image, meaning="labels" if is_labels else "intensity")
    if image.colour not in (None, "RGB", "RGBA"):  # they were converted to be shown
        if pixels is origin.shown:
            return image
        image = replace(image, colour="RGBA"[: pixels.shape[-1]])
    rest = [axis for axis, letter in enumerate(image.axes) if letter == "S"]
    if origin.channel is None:
        return replace(image, pixels=pixels.transpose(*np.argsort([*origin.order, *rest])))
    if pixels is origin.shown:
        return image
    axes = [image.axes.index("C"), *origin.order, *rest]
    channels = list(image.pixels.transpose(axes))
    channels[origin.channel] = pixels
    return replace(image, pixels=np.stack(channels).transpose(np.argsort(axes)))


def _described(layer: Layer, kind: str | None) -> Image:
    """The last axes are space: two of a picture, and three of anything else."""
    pixels, labels = _pixels(layer), [str(label).lower() for label in layer.axis_labels]
    is_colour = pixels.ndim > layer.ndim
    is_flat = layer.ndim == 2 or labels[-3] in _TIME_LABELS + _CHANNEL_LABELS
    if kind is None and _unit(layer) in ("µm", "nm"):
        kind = "microscopy"
    kind = kind or ("photo" if is_flat or is_colour else "scan")
    space = "YX" if is_flat or kind == "photo" else "ZYX"
    series = "".join("C" if label in _CHANNEL_LABELS else "T" for label in labels[: -len(space)])
    return Image(
        pixels,
        series + space + ("S" if is_colour else ""),
        kind=kind,
        colour="RGBA"[: pixels.shape[-1]] if is_colour else None,
        meaning="labels" if isinstance(layer, Labels) else "intensity",
    )


def _with_slices_below(image: Image, layer: Layer, among: Collection[Layer]) -> Image:
    """napari draws uneven slices as even ones, so what is painted on them lies where they do."""
    if len(image.spatial_axes) != 3:
        return image
    for other in among:
        origin = origin_of(other)
        if origin is None or origin.image.uneven_slices is None:
            continue
        has_its_shape = origin.shown.shape[: other.ndim] == image.shape[: layer.ndim]
        if has_its_shape and np.allclose(placement_of(other), placement_of(layer)):
            space = "".join(origin.image.axes[axis] for axis in origin.order[-3:])
            axes = image.axes.replace("ZYX", space)
            return replace(image, axes=axes, uneven_slices=origin.image.uneven_slices)
    return image


def _pixels(layer: Layer) -> Any:
    """At full resolution, and unread if they are not in memory."""
    data = layer.data[0] if layer.multiscale else layer.data
    return data if isinstance(data, np.ndarray) else da.asarray(data)


def _unit(layer: Layer) -> str | None:
    return UNITS.get(str(layer.units[-1]))
