"""A mean of the scan over those neighbours that the guide shows as the same tissue."""

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.simd import LANES, load, splat, store
from sparsr._core.types import Array


def bilateral(values: Array, guide: Array, contrast: float, reach: int) -> Array:
    """The joint bilateral filter, with the weights 1 / (1 + (d / `contrast`)^2)^2.

    d is how far a neighbour differs from the voxel in the guide. Neighbours lie up to `reach`
    voxels away across the slices, and 1 within them.
    """
    margins = (reach, reach), (1, 1), (1, LANES)
    wide, scaled = (np.pad(own, margins, "edge") for own in (values, guide / np.float32(contrast)))
    _, height, width = wide.shape
    across, down, along = np.ogrid[-reach : reach + 1, -1:2, -1:2]
    offsets = ((across * height + down) * width + along).ravel()
    out = np.empty_like(wide)
    _weighted_means(wide, scaled, offsets, reach, out)
    return out[reach:-reach, 1:-1, 1:-LANES]


@kernel
def _weighted_means(values: Array, guide: Array, offsets: Array, reach: int, out: Array) -> None:
    """Each row ends in a margin of one vector, so that the last may overhang."""
    depth, height, width = values.shape
    one = splat(1.0)
    for layer in range(reach, depth - reach):
        for row in range(1, height - 1):
            first = (layer * height + row) * width
            for at in range(first + 1, first + width - LANES, LANES):
                centre, sums, weights = load(guide, at), splat(0.0), splat(0.0)
                for offset in offsets:
                    difference = load(guide, at + offset) - centre
                    root = one / (one + difference * difference)
                    sums += root * root * load(values, at + offset)
                    weights += root * root
                store(out, at, sums / weights)
