"""Making layers fit a page: volumes are rounded more and then thinned, pictures become JPEG."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sparsr.report.scene.chunks import JPEG_QUALITY
from sparsr.report.scene.layers import Layer
from sparsr.report.scene.scales import Coloured
from sparsr.report.scene.upright import Upright

ROOM_IN_A_PAGE = 10_700_000  # bytes, which as text make 14.3 MB
ROOM_BESIDE_IT = 45_000_000
_ROOM_OF_A_MEMBER = 2_000_000  # a long series outgrows the page before it is thinned past use
# Times the finest step of rounding. The last is taken only where the noise is larger still.
_FINE, _COARSE, _UNDER_NOISE = (1, 2), 4, 8
_MOST_VOXELS = 10**8  # of one volume; a browser holds 2 bytes for each
_LONGEST_SIDE = 2048  # a plane of a volume is drawn whole
_MOST_EXACT_SAMPLES = 2**24  # of a picture; about as many as fit the page
_SPARE = 2  # samples for each acquired slice, down to which that axis alone is thinned
_MARGIN = 1.05  # on a size that is foreseen from a sample


def fittings(
    layers: Sequence[Layer], noise: float, room: int
) -> Iterator[tuple[list[Layer], float]]:
    """Ever smaller forms of the layers that should fit, each with the bytes that it may take.

    The first layer is the result, and the second what was acquired. `noise` is the latter's.
    """
    result, members = layers[0].upright, len(layers[0].scales)
    if result.is_flat:
        yield _as_pictures(layers), math.inf
        return
    is_noisy = 0 < layers[0].scales[0].coarser(_UNDER_NOISE).step <= noise
    coarse = (_COARSE, _UNDER_NOISE) if is_noisy else (_COARSE,)
    for strides in _ever_larger_strides(result, layers[1]):
        scene = result.thinned(strides)
        if math.prod(scene.shape) > _MOST_VOXELS or max(scene.shape) > _LONGEST_SIDE:
            continue
        for coarseness in _FINE + coarse if max(strides) == 1 else coarse:
            found = [layer.reduced(_strides_for(layer, scene), coarseness) for layer in layers]
            most = max(room, _ROOM_OF_A_MEMBER * members) if coarseness == coarse[-1] else room
            is_small = 3 * sum(layer.upright.pixels.size for layer in found) < most
            if is_small or _MARGIN * sum(layer.expected_bytes() for layer in found) < most:
                yield found, most


def losses(whole: Sequence[Layer], fitted: Sequence[Layer]) -> list[str]:
    """A sentence for each way in which the page holds less than the files."""
    found = []
    for full, shown in zip(whole, fitted, strict=True):
        if shown.upright.shape != full.upright.shape and shown.key != "error":
            sizes = [" \N{MULTIPLICATION SIGN} ".join(_in_file_order(own)) for own in (shown, full)]
            found.append(f"{shown.title}: {sizes[0]} of the {sizes[1]} voxels, evenly spaced.")
    if fitted[0].is_jpeg:
        found.append(f"Every pixel is here, but compressed as JPEG of quality {JPEG_QUALITY}.")
    return found


def _in_file_order(layer: Layer) -> list[str]:
    axes = np.abs(layer.upright.to_file[:3, :3]).argmax(axis=1)
    return [str(layer.upright.shape[axis]) for axis in axes]


def _as_pictures(layers: Sequence[Layer]) -> list[Layer]:
    """JPEG holds only a photograph's opaque 8-bit colours."""
    scale, upright = layers[0].scales[0], layers[0].upright
    is_photo = isinstance(scale, Coloured) and not scale.colours.opaque
    is_jpeg = is_photo and upright.image.meaning == "intensity"
    is_jpeg &= upright.pixels.size > _MOST_EXACT_SAMPLES
    return [replace(layer, is_jpeg=is_jpeg and layer.upright.is_flat) for layer in layers]


def _ever_larger_strides(result: Upright, acquired: Layer) -> Iterator[tuple[int, ...]]:
    """First along an axis that was enlarged many times, and then along the finest."""
    spacing = np.linalg.norm(result.to_world[:3, :3], axis=0)
    factors = 1 / np.linalg.norm(acquired.from_scene(result)[:3, :3], axis=0)
    strides, shape = np.ones(3, int), np.array(result.shape)
    while True:
        yield tuple(strides.tolist())
        has_spare, is_spent = factors / (strides + 1) >= _SPARE, strides + 1 >= shape
        is_long = shape / strides > _LONGEST_SIDE
        reasons = (is_spent, ~is_long, ~has_spare, (spacing * strides).round(6), -factors)
        strides[min(range(3), key=lambda axis: [reason[axis] for reason in reasons])] += 1


def _strides_for(layer: Layer, scene: Upright) -> tuple[int, ...]:
    """No layer needs to be finer than the scene."""
    steps = np.abs(layer.from_scene(scene)[:3, :3]).max(axis=1)
    return tuple(max(int(step + 1e-3), 1) for step in steps)
