"""Segmentation by recursive normalised cuts (Shi and Malik, 2000), on superpixels."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, ndimage
from scipy.spatial.distance import cdist
from skimage.segmentation import slic

from sparsr._core.types import Array
from sparsr.evaluation.segmentation.brain import GRAIN, Brain

# Lengths are in `Brain.unit`, and intensities in the brain's median.
_SUPERPIXEL_SIDE = 9
_SUPERPIXEL_CONTRAST = 0.15  # SLIC's compactness: the difference that weighs as much as a side
_DISTANCE_SCALE = 11  # an edge weakens by e over this distance
_INTENSITY_SCALE = 0.1  # and over this difference
_MOST_CUT_COST = 0.1  # the recursion stops at this normalised cost
_FAINTEST_LESION = 0.01  # so that a uniform brain has none


def ncut(brain: Brain) -> tuple[Array, Array]:
    """Each pixel's region's mean intensity, and the mask of the region that stands out the most.

    The cuts do not say which region is the lesion. It is taken to be the one, at any depth of
    the recursion, with the greatest (mean - brain's median) * sqrt(area).
    """
    smooth = brain.smoothed(brain.pixels, GRAIN)
    nodes = _superpixels(smooth, brain)
    sizes = np.bincount(nodes)
    excess = smooth[brain.mask] - np.median(smooth[brain.mask])
    means, *centres = (
        np.bincount(nodes, values) / sizes for values in (excess, *brain.mask.nonzero())
    )
    features = np.column_stack(
        [means / _INTENSITY_SCALE, *(np.array(centres) / (_DISTANCE_SCALE * brain.unit))]
    )
    weights = np.exp(-cdist(features, features, "sqeuclidean"))
    levels, lesion, strongest = np.empty(len(sizes)), np.empty(0, int), 0.0
    for region in regions(weights, np.arange(len(sizes))):
        levels[region] = level = np.average(means[region], weights=sizes[region])
        area = sizes[region].sum()
        if level > _FAINTEST_LESION and 2 * area < len(nodes) and level * area**0.5 > strongest:
            lesion, strongest = region, level * area**0.5
    scores, mask = np.zeros_like(smooth), np.zeros_like(brain.mask)
    scores[brain.mask], mask[brain.mask] = levels[nodes], np.isin(nodes, lesion)
    return scores, ndimage.binary_fill_holes(mask)


def regions(weights: Array, nodes: Array) -> Iterator[Array]:
    """The nodes, and then the parts of every cut of them that is cheap enough: parents first."""
    yield nodes
    if len(nodes) > 2:
        side, cost = best_cut(weights[np.ix_(nodes, nodes)])
        if cost < _MOST_CUT_COST:
            yield from regions(weights, nodes[side])
            yield from regions(weights, nodes[~side])


def best_cut(weights: Array) -> tuple[Array, float]:
    """One side of a cut, and its cost: cut(A, B) / vol(A) + cut(A, B) / vol(B).

    Every threshold is tried on the second eigenvector of W v = e D v, with D the degrees.
    """
    count, degrees = len(weights), weights.sum(axis=1)
    scale = degrees**-0.5
    _, vector = linalg.eigh(weights * np.outer(scale, scale), subset_by_index=[count - 2] * 2)
    order = np.argsort(scale * vector[:, 0])
    volumes = degrees[order].cumsum()[:-1]
    earlier = np.tril(weights[np.ix_(order, order)], -1).sum(axis=1)
    cuts = volumes - (2 * earlier + weights[order, order]).cumsum()[:-1]
    costs = cuts / volumes + cuts / (degrees.sum() - volumes)
    return np.argsort(order) <= costs.argmin(), float(costs.min())


def _superpixels(smooth: Array, brain: Brain) -> Array:
    """The node of each brain pixel, numbered from 0 without gaps."""
    count = max(smooth.size / (_SUPERPIXEL_SIDE * brain.unit) ** 2, 1)
    labels = slic(
        smooth, count, _SUPERPIXEL_CONTRAST / smooth.max(), max_num_iter=3, channel_axis=None
    )
    return np.unique(labels[brain.mask], return_inverse=True)[1]
