"""Turning the viewer's world, so that napari can slice an oblique layer exactly."""

from typing import Any

import numpy as np
from napari.layers import Layer

from sparsr.napari.layers import shared_world
from sparsr.napari.worlds import WORLD, ZYX, placement_of, turn_onto_axes, without_rounding

_NO_TURN = 1e-5  # radians


def turn_for(layer: Layer) -> np.ndarray | None:
    """The rotation that brings a layer along the viewer's axes, unless it lies along them."""
    if layer.ndim < 3:
        return None
    turn = turn_onto_axes(placement_of(layer)[-4:-1, -4:-1])
    return None if np.allclose(turn, np.eye(3), atol=_NO_TURN) else turn


def turn_to(viewer: Any, chosen: Layer) -> None:
    """Turn all the layers together until one lies along the axes. No pixel or header changes."""
    if (turn := turn_for(chosen)) is None:
        return
    shared, point = shared_world(viewer.layers), np.array(viewer.dims.point)
    for layer in list(viewer.layers):
        world = layer.metadata.get(WORLD, ZYX if shared is None else shared)
        if layer.ndim >= 3 and len(world) == 3:
            moving = np.eye(layer.ndim + 1)
            moving[-4:-1, -4:-1] = turn
            before = placement_of(layer)
            after = without_rounding(moving @ before)
            layer.affine = after @ np.linalg.solve(before, layer.affine.affine_matrix)
            layer.metadata[WORLD] = turn @ world
    viewer.dims.point = (*point[:-3], *turn @ point[-3:])
    viewer.reset_view()
