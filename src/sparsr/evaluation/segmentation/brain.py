"""The brain in one slice of a head, found from that slice alone."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.morphology import convex_hull_image

from sparsr._core.types import Array

# Lengths are in hundredths of the head's radius, which are close to 0.9 mm in an adult.
GRAIN = 2  # the smoothing that both segmenters start with
_SCALP = 10  # the outer layer, which is never brain
_WIDEST_FAT = 13  # a bright ridge narrower than this is fat
_WIDEST_BRIDGE = 16  # narrower links, such as those to the eyes, are cut
_WIDEST_CLEFT = 28  # narrower gaps, such as fissures, are closed
# Intensities are shares of the brain's median.
_DARKEST_TISSUE = 0.7  # bone and fluid are darker
_FAT_CONTRAST = 0.4  # how far a ridge of fat rises above its sides
_SMALLEST_HEAD = 64  # pixels


@dataclass(frozen=True, eq=False)
class Brain:
    """A slice scaled so that its brain's median is 1, the brain's mask, and a unit of length.

    `unit` is a hundredth of the head's radius, in pixels.
    """

    pixels: Array
    mask: Array
    unit: float

    def smoothed(self, values: Array, deviation: float) -> Array:
        """Gaussian smoothing that takes nothing from outside the brain, and is 0 there."""
        inside = self.mask.astype(np.float32)
        total, weight = (
            ndimage.gaussian_filter(array, deviation * self.unit, truncate=3)
            for array in (values * inside, inside)
        )
        return np.divide(total, weight, out=np.zeros_like(total), where=self.mask)


def find_brain(pixels: Array) -> Brain | None:
    """Strip the scalp, drop bone and fat, and keep the thick tissue that reaches the centre.

    Returns None if the slice shows no head.
    """
    smooth = ndimage.gaussian_filter(pixels, max(pixels.shape) / 170)
    head = _head(smooth)
    if head.sum() < _SMALLEST_HEAD:
        return None
    unit = math.sqrt(head.sum() / math.pi) / 100
    depth = _depth(head)
    inner = depth > _SCALP * unit
    if not inner.any() or (level := np.median(smooth[inner])) <= 0:
        return None
    ridges = ndimage.white_tophat(smooth, int(_WIDEST_FAT * unit) | 1)
    tissue = inner & (smooth > _DARKEST_TISSUE * level) & (ridges <= _FAT_CONTRAST * level)
    bridge, cleft = _WIDEST_BRIDGE * unit / 2, _WIDEST_CLEFT * unit / 2
    cores, _ = ndimage.label(_depth(ndimage.binary_fill_holes(tissue)) > bridge)
    central = np.isin(cores, cores[(cores > 0) & (depth > depth.max() / 2)])
    closed = ~grow(~grow(central, bridge + cleft), cleft)
    mask = inner & ndimage.binary_fill_holes(closed)
    return Brain(pixels / level, mask, unit) if mask.any() else None


def grow(mask: Array, radius: float) -> Array:
    """Dilation by a disc, in a time that does not depend on its radius."""
    return ndimage.distance_transform_edt(~mask) <= radius if mask.any() else mask


def heaviest_part(mask: Array, weights: Array) -> Array:
    """The connected part of `mask` whose weights sum to the most."""
    labels, count = ndimage.label(mask)
    if not count:
        return mask
    return labels == 1 + np.bincount(labels[mask], weights[mask])[1:].argmax()


def _head(smooth: Array) -> Array:
    """The convex hull of what is clearly brighter than the air."""
    above_mean = smooth > smooth.mean()
    if np.ptp(smooth) <= 1e-4 * np.abs(smooth).max():
        return np.zeros_like(above_mean)
    air = np.percentile(smooth, 10)
    # Without the cap, Otsu's threshold would fall between brain and fat, not air and brain.
    bright = smooth > threshold_otsu(np.minimum(smooth, np.median(smooth[above_mean])))
    solid = smooth > air + 0.4 * (np.median(smooth[bright]) - air)
    return convex_hull_image(heaviest_part(ndimage.binary_fill_holes(solid), smooth - air))


def _depth(mask: Array) -> Array:
    return ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
