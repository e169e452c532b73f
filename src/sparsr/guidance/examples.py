"""Training pairs: the scan's own slices, thickened within their plane, where the truth is known."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array
from sparsr.guidance.pair import Pair
from sparsr.physics.banded import blurred

_VOXELS = 3_000_000  # in all the examples; more add time, and next to no gain
_THICKENED = np.float32(0.6)  # of the guide's detail is removed, as the scan has lost about that
_SLAB = 36  # voxels wide, so that most of it is clear of its borders
_LEAST_SLICES = 4
_ALIKE = 2.0  # in the RMS of a guide's detail along two axes; isotropic heads differed by 1.3
_VOXELS_PER_LESION = 2000
_LESION_RADII, _LESION_CONTRASTS = (1.2, 3.5), (0.08, 0.4)
_IN_THE_GUIDE = 0.92  # the share of the lesions; the rest are the scan's
_HELD_CUBE, _HELD_EVERY = 12, 7  # voxels that are held out lie together, as neighbours are alike


@dataclass(frozen=True, eq=False)
class Example:
    """A pair with its `truth`, and masks of the voxels to learn from and to test on."""

    pair: Pair
    truth: Array
    taught: Array
    held_out: Array


def teaching_axes(pair: Pair) -> list[int]:
    """The axes within the slices along which the guide is about as sharp as it is across them.

    What is learned along any other would not hold across the slices.
    """
    slicing, shape = pair.slicing, pair.guide.shape

    def detail(axis: int) -> float:
        guide, weight = (_turned(own, axis)[:, ::3, ::3] for own in (pair.guide, pair.weight))
        unseen = slicing.over(len(guide)).unseen(np.ascontiguousarray(guide))
        return math.sqrt(np.mean(weight * unseen**2) / max(weight.mean(), 1e-9))

    across = detail(0)
    long = (axis for axis in (1, 2) if shape[axis] >= _LEAST_SLICES * slicing.axis.factor)
    return [axis for axis in long if across / _ALIKE < detail(axis) < across * _ALIKE]


def layer_step(pair: Pair, axes: list[int]) -> int:
    """Across the slices neighbours are alike, so a large scan's examples skip every other layer."""
    return 2 if len(axes) * pair.guide.size > _VOXELS else 1


def crops(pair: Pair, axes: list[int], step: int) -> Iterator[list[Array]]:
    """The scan, the thick guide and the weight in slabs, turned so that one of `axes` is first."""
    occupied = tuple(_extent(pair.weight, axis) for axis in range(3))
    guide = pair.guide - _THICKENED * pair.slicing.unseen(pair.guide)
    for axis in axes:
        window = tuple(slice(None) if own == axis else occupied[own] for own in range(3))
        volumes = pair.unguided, guide, pair.weight
        turned = [_turned(own[window], axis)[:, ::step] for own in volumes]
        for slab in _slabs(turned[0].shape[2], _VOXELS / len(axes) / turned[0].size):
            yield [np.array(own[..., slab], order="C") for own in turned]


def example(pair: Pair, crop: list[Array], rng: np.random.Generator) -> Example:
    """The crop's scan and guide, each with lesions of its own, as the scan's slices see them."""
    truth, guide, weight = crop
    _plant_lesions(truth, guide, weight, rng)
    slicing = pair.slicing.over(len(truth))
    slices = slicing.thickened(truth)
    slices += np.float32(slicing.noise) * rng.standard_normal(slices.shape, np.float32)
    i, j, k = np.ix_(*(np.arange(length) // _HELD_CUBE for length in truth.shape))
    is_held, counted = (i + 2 * j + 3 * k) % _HELD_EVERY == 0, weight > 0.5
    made = Pair(slicing.restored(slices), guide, weight, slicing)
    return Example(made, truth, counted & ~is_held, counted & is_held)


def _turned(volume: Array, axis: int) -> Array:
    """Axes: this one, the one across the slices, and the third."""
    return np.moveaxis(volume, axis, 0)


def _extent(weight: Array, axis: int) -> slice:
    found = np.flatnonzero(weight.any(axis=tuple({0, 1, 2} - {axis})))
    return slice(found[0], found[-1] + 1)


def _slabs(length: int, share: float) -> list[slice]:
    """Evenly spread, and together about this share of the length."""
    if share >= 1:
        return [slice(None)]
    count = max(round(share * length / _SLAB), 1)
    width = min(max(round(share * length / count), _SLAB // 2), length)
    starts = (round((index + 0.5) * length / count - width / 2) for index in range(count))
    return [slice(start, start + width) for start in starts]


def _plant_lesions(scan: Array, guide: Array, weight: Array, rng: np.random.Generator) -> None:
    """They teach that either may show what the other does not.

    Most go where the scan has structure, since there a lesion is hardest to tell from anatomy.
    """
    structure = blurred((scan - blurred(scan, 2, range(3))) ** 2, 2, range(3)) ** 0.7
    odds = (structure * weight).ravel().cumsum(dtype=float)
    count = round(weight.sum() / _VOXELS_PER_LESION)
    voxels = odds.searchsorted(odds[-1] * rng.random(count))
    centres = np.transpose(np.unravel_index(voxels, scan.shape)) + rng.uniform(
        -0.5, 0.5, (count, 3)
    )
    radii = rng.uniform(*_LESION_RADII, (count, 1)) * rng.uniform(0.7, 1.4, (count, 3))
    contrasts = rng.choice([-1, 1], count) * rng.uniform(*_LESION_CONTRASTS, count)
    shared = round(_IN_THE_GUIDE * count)
    for host, own in (guide, slice(shared)), (scan, slice(shared, None)):
        _add_ellipsoids(host, weight, centres[own], radii[own], contrasts[own])


@kernel
def _add_ellipsoids(
    volume: Array, weight: Array, centres: Array, radii: Array, contrasts: Array
) -> None:
    """Each has an edge about one voxel wide, and fades with the `weight`."""
    shape = np.array(volume.shape)
    for n in range(len(centres)):
        (z, y, x), (a, b, c) = centres[n], radii[n]
        low = np.maximum(centres[n] - radii[n] - 1, 0).astype(np.intp)
        high = np.minimum(centres[n] + radii[n] + 2, shape).astype(np.intp)
        for i in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for k in range(low[2], high[2]):
                    distance = math.sqrt(
                        ((i - z) / a) ** 2 + ((j - y) / b) ** 2 + ((k - x) / c) ** 2
                    )
                    inside = min(max((1 - distance) * min(a, b, c) + 0.5, 0), 1)
                    volume[i, j, k] += contrasts[n] * inside * weight[i, j, k]
