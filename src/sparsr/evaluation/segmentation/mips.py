"""Segmentation from a saliency map, after the MIPS method of Mehmood et al. (2013).

A reconstruction: the ROMP paper says only that the method models a radiologist's perception.
"""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from sparsr._core.types import Array
from sparsr.evaluation.segmentation.brain import GRAIN, Brain, grow, heaviest_part

# Lengths are in `Brain.unit`.
_CENTRES = (3, 12)  # the scales of small and of large lesions
_BAND = 16  # how far around the region its background is measured
_MOST_ROUNDS = 30  # in case the outline oscillates


def mips(brain: Brain) -> tuple[Array, Array]:
    """The saliency of each pixel, and the mask that grows from the most salient region."""
    smooth = brain.smoothed(brain.pixels, GRAIN)
    saliency = _saliency(brain, smooth)
    salient = saliency > threshold_otsu(saliency[brain.mask])
    mask = _refined(heaviest_part(salient, saliency), smooth, brain)
    return saliency, mask


def _saliency(brain: Brain, smooth: Array) -> Array:
    """Centre-surround contrast at several scales, plus brightness above the brain's median."""
    pairs = ([brain.smoothed(brain.pixels, r) for r in (centre, 4 * centre)] for centre in _CENTRES)
    contrast = np.sum([np.maximum(centre - surround, 0) for centre, surround in pairs], axis=0)
    abnormality = np.maximum(smooth - np.median(smooth[brain.mask]), 0)
    return _normalised(_normalised(contrast) + _normalised(abnormality))


def _normalised(values: Array) -> Array:
    """Scaled to a peak of 1, unless that is mere rounding error."""
    return values / values.max() if values.max() > 1e-4 else np.zeros_like(values)


def _refined(region: Array, pixels: Array, brain: Brain) -> Array:
    """Move the outline until it lies midway between the region's level and its surroundings'."""
    for _ in range(_MOST_ROUNDS):
        band = grow(region, _BAND * brain.unit) & brain.mask
        if not (around := band & ~region).any():
            break
        marks = band & (pixels > (pixels[region].mean() + np.median(pixels[around])) / 2)
        moved = ndimage.gaussian_filter(marks.astype(np.float32), GRAIN * brain.unit) > 0.5
        moved = heaviest_part(moved, pixels)
        if np.array_equal(moved, region):
            break
        region = moved
    return ndimage.binary_fill_holes(region)
