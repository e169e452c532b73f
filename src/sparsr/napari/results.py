"""Putting results in the viewer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from napari.layers import Layer

from sparsr import api
from sparsr.napari.layers import LayerData, origin_of, window
from sparsr.napari.sources import Source

_LOOKS = ("contrast_limits", "gamma", "colormap", "interpolation2d")


@contextmanager
def keeping_the_slice(viewer: Any) -> Iterator[None]:
    """napari's sliders jump when a layer with another spacing comes or goes."""
    point = viewer.dims.point
    yield
    if len(point) == viewer.dims.ndim:
        viewer.dims.point = point


def add_result(viewer: Any, source: Source, result: api.Result, suffix: str) -> None:
    """The result is left on top and selected. Its error map lies below it, to be uncovered."""
    errors = [] if result.uncertainty is None else source.layers_for(result.uncertainty, "error")
    with keeping_the_slice(viewer):
        for data, attributes, kind in errors:
            looks = {"colormap": "inferno", "contrast_limits": (0, window(data)[1])}
            viewer.add_layer(Layer.create(data, attributes | looks, kind))
        add_layers(viewer, source, source.layers_for(result.image, suffix))


def add_layers(viewer: Any, source: Source, layers: list[LayerData]) -> None:
    """Each looks as its input does, so that the two can be compared."""
    inputs = _channels(viewer, source.layer)
    for channel, (data, attributes, kind) in enumerate(layers):
        given = inputs.get(channel)
        names = _LOOKS if kind == "image" else ("colormap",)
        looks = {name: getattr(given, name) for name in names if hasattr(given, name)}
        viewer.add_layer(Layer.create(data, attributes | looks, kind))


def _channels(viewer: Any, layer: Layer) -> dict[int, Layer]:
    """The layers that show the same image as this one, by channel."""
    own = origin_of(layer)
    if own is None or own.channel is None:
        return {0: layer}
    origins = [(origin_of(other), other) for other in viewer.layers]
    return {o.channel or 0: other for o, other in origins if o and o.image is own.image}
