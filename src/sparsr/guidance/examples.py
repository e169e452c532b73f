"""Training pairs: the scan's own slices, thickened within their plane, where the truth is known."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.geometry.tiling import box_between
from sparsr.guidance.pair import Pair
from sparsr.physics.banded import blurred

_VOXELS = 3_000_000  # in all the examples; more add time, and next to no gain
_SLAB = 36  # voxels wide, so that most of it is clear of its borders
_LEAST_SLICES = 4
_ALIKE = 2.0  # in the RMS of a guide's detail along two axes; isotropic heads differed by 1.3
_VOXELS_PER_LESION = 4000
_SITES = 4  # tried for each lesion
_LESION_RADII, _LESION_CONTRASTS = (1.2, 3.5), (0.08, 0.4)
_IN_THE_GUIDE = 0.85  # the share of the lesions; the rest are the scan's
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


def crops(pair: Pair, axes: list[int]) -> Iterator[list[Array]]:
    """The scan, the thick guide and the weight in slabs, turned so that one of `axes` is first."""
    occupied = tuple(_extent(pair.weight, axis) for axis in range(3))
    step = 2 if len(axes) * pair.guide.size > _VOXELS else 1  # across slices, neighbours are alike
    for axis in axes:
        window = tuple(slice(None) if own == axis else occupied[own] for own in range(3))
        volumes = pair.unguided, pair.thick_guide, pair.weight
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
    made = Pair.of(slicing.restored(slices), guide, weight, slicing)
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
    usual = np.average(structure, weights=weight + 1e-9)
    for voxel in rng.integers(scan.size, size=_SITES * scan.size // _VOXELS_PER_LESION):
        box, lesion = _lesion(voxel, scan.shape, rng)
        host = guide if rng.random() < _IN_THE_GUIDE else scan
        if rng.random() * _SITES * usual < structure.flat[voxel]:
            host[box] += lesion * weight[box]


def _lesion(voxel: int, shape: Shape, rng: np.random.Generator) -> tuple[tuple[slice, ...], Array]:
    """A bright or dark ellipsoid about a flat index, and the box that holds it."""
    centre = np.unravel_index(voxel, shape) + rng.uniform(-0.5, 0.5, 3)
    radii = rng.uniform(*_LESION_RADII) * rng.uniform(0.7, 1.4, 3)
    box = box_between(*np.clip([centre - radii - 1, centre + radii + 2], 0, shape))
    distances = np.linalg.norm((np.mgrid[box].T - centre) / radii, axis=-1).T
    inside = np.clip((1 - distances) * radii.min() + 0.5, 0, 1)
    return box, rng.choice([-1, 1]) * rng.uniform(*_LESION_CONTRASTS) * inside
