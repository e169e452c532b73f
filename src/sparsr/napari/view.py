"""Which part of a result the viewer has on its screen."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from sparsr import Image, SparsrError
from sparsr.napari.sources import Source
from sparsr.napari.worlds import without_rounding

_LONGEST_SIDE = 1536  # samples of the result; a screen shows no more of them one by one


@dataclass(frozen=True, eq=False)
class Box:
    """A result's first and past-the-last indices, along each of its layer's spatial axes."""

    start: np.ndarray
    stop: np.ndarray

    def __contains__(self, other: Box) -> bool:
        return bool((self.start <= other.start).all() and (other.stop <= self.stop).all())

    def widened(self, source: Source, result: Image, samples: int) -> Box:
        """By so many of the source's samples on every side."""
        shape = _shape(source, result)
        margin = samples * shape // _shape(source, source.image)
        return Box(np.maximum(self.start - margin, 0), np.minimum(self.stop + margin, shape))

    def region(self, source: Source) -> list[slice]:
        """As `Plan.run` takes it."""
        return source.in_image_order(
            [slice(*ends) for ends in zip(self.start, self.stop, strict=True)]
        )


def frame_in_view(viewer: Any, source: Source) -> tuple[int, ...]:
    """The layer's indices along its series."""
    layer, count = source.layer, source.layer.ndim - len(source.world)
    indices = np.round(layer.world_to_data(viewer.dims.point))[:count]
    return tuple(np.clip(indices, 0, np.subtract(layer.data.shape[:count], 1)).astype(int))


def box_in_view(viewer: Any, source: Source, result: Image) -> Box | None:
    """The middle of it, if it is very large, and None if the result is off the screen."""
    count, dims = len(source.world), viewer.dims
    on_screen = np.subtract(dims.displayed, dims.ndim - count)
    if dims.ndisplay != 2 or on_screen.min() < 0:
        raise SparsrError("the preview needs a 2-D view of the layer's spatial axes")
    placement = without_rounding(source.placement_for(result))[-count - 1 :, -count - 1 :]
    if np.delete(placement[:-1, on_screen], on_screen, axis=0).any():
        raise SparsrError("the layer is oblique: turn the view to it for a preview")
    camera = viewer.scene.camera
    reach = np.divide(viewer.canvas.size, 2 * camera.zoom)
    corners = np.tile(dims.point[-count:], (4, 1)).astype(float)
    corners[:, on_screen] = camera.center[-2:] + reach * list(product((-1, 1), repeat=2))
    if dims.units:  # among layers in several units, the viewer counts in the smallest
        corners *= (1 * dims.units[-1]).m_as(source.layer.units[-1])
    indices = np.linalg.solve(placement[:-1, :-1], (corners - placement[:-1, -1]).T)
    ends = [np.floor(indices.min(axis=1)), np.ceil(indices.max(axis=1)) + 1]
    start, stop = np.clip(ends, 0, _shape(source, result)).astype(int)
    excess = np.maximum(stop - start - _LONGEST_SIDE, 0) // 2
    return Box(start + excess, stop - excess) if (start < stop).all() else None


def _shape(source: Source, image: Image) -> np.ndarray:
    return np.take(image.shape, source.order[-len(source.world) :])
