"""Training pairs: the features of an interpolated patch, and the detail that it lacks."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import uniform_filter

from sparsr._core.errors import TooLittleData
from sparsr._core.progress import track
from sparsr._core.threads import spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import CHUNK, Patches
from sparsr.methods.coupled.geometry import Geometry
from sparsr.methods.coupled.parameters import RompParameters
from sparsr.physics import Acquisition, Problem

FEWEST_SAMPLES = 2000  # to learn a dictionary from; at 100 samples an atom, it has only 20
_MOST_VALUES = 90_000_000  # in the contexts of all the samples: 360 MB, at any factor
_FLAT_SHARE = 0.1  # of the patches under the threshold are kept, to learn noise in flat regions
_BLANK = 1e-5  # a patch with a smaller deviation, under one 16-bit level, is constant
_KEPT_ENERGY = 0.9999  # of the features, by PCA; whitening would amplify the little that is left
_MOST_FEATURES = 64  # the time of coding grows with their number


def gather(
    images: Sequence[Array],
    acquisition: Acquisition,
    geometry: Geometry,
    parameters: RompParameters,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """Simulate the acquisition of the images, under symmetries if they are few, and sample pairs.

    Returns the projection (context, r), the features (n, r) that it gives, and details (n, size).
    """
    wanted = min(parameters.samples, _MOST_VALUES // math.prod(geometry.context))
    views: list[tuple[Array, Array]] = []
    counts: list[int] = []
    for oriented in _symmetries(images, geometry.factors):
        for image in oriented:
            views.append((image, _eligible(image, geometry, parameters.threshold, rng)))
            counts.append(int(views[-1][1].sum()))
        if sum(counts) >= max(wanted, FEWEST_SAMPLES):
            break
    if sum(counts) < FEWEST_SAMPLES:
        raise TooLittleData(
            f"the images hold {sum(counts)} patches with detail, and {FEWEST_SAMPLES} are needed"
        )
    ends = np.round(np.cumsum([0, *counts]) * min(wanted / sum(counts), 1)).astype(int)
    contexts = np.empty((ends[-1], math.prod(geometry.context)), np.float32)
    details = np.empty((ends[-1], math.prod(geometry.size)), np.float32)
    for index, (image, mask) in enumerate(track(views, "Sampling patches")):
        if count := ends[index + 1] - ends[index]:
            chosen = np.sort(rng.choice(np.flatnonzero(mask), count, replace=False))
            rows = slice(ends[index], ends[index + 1])
            cells = np.unravel_index(chosen, mask.shape)
            truth, seen = acquisition.simulate(image, rng)
            start = geometry.start.reconstruct(Problem((seen,), truth.shape))
            _fill(contexts[rows], details[rows], truth, start, cells, geometry)
    projection = _principal_features(contexts, geometry.filters(), parameters.whitening)
    return projection, contexts @ projection, details


def _symmetries(images: Sequence[Array], factors: Shape) -> Iterator[list[Array]]:
    """The images of at least one cell, then their flips and, at equal factors, their transposes."""
    usable = [image for image in images if np.all(np.greater_equal(image.shape, factors))]
    for down, across in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
        flipped = [image[::down, ::across] for image in usable]
        yield flipped
        if factors[0] == factors[1]:
            yield [image.T for image in flipped]


def _eligible(
    image: Array, geometry: Geometry, threshold: float, rng: np.random.Generator
) -> Array:
    """For each patch on the stride's grid, whether to learn from it."""
    whole_cells = np.subtract(image.shape, np.mod(image.shape, geometry.factors))
    wide = geometry.padded(image[tuple(map(slice, whole_cells))]).astype(np.float64)
    grid = zip(wide.shape, geometry.context, geometry.stride, strict=True)
    centres = tuple(slice(side // 2, n - (side - 1) // 2, step) for n, side, step in grid)
    mean, power = (uniform_filter(values, geometry.size)[centres] for values in (wide, wide**2))
    variance = power - mean**2
    by_chance = rng.random(variance.shape, np.float32) < _FLAT_SHARE
    return (variance > _BLANK**2) & ((variance > threshold**2) | by_chance)


def _fill(
    contexts: Array,
    details: Array,
    truth: Array,
    start: Array,
    cells: tuple[Array, ...],
    geometry: Geometry,
) -> None:
    """Write the training pairs of one image, at the indices `cells` of the stride's grid."""
    start, detail = geometry.padded(start), geometry.padded(truth - start)
    places = tuple(at * step for at, step in zip(cells, geometry.stride, strict=True))
    corners = np.ravel_multi_index(places, start.shape)
    inner = corners + np.ravel_multi_index(geometry.rim, start.shape)
    for span in spans(len(corners), CHUNK):
        rows = Patches(start.shape, geometry.context, corners[span]).extract(start)
        contexts[span] = rows - rows.mean(axis=1, keepdims=True)
        details[span] = Patches(start.shape, geometry.size, inner[span]).extract(detail)


def _principal_features(contexts: Array, filters: Array, whitening: float) -> Array:
    """The filters followed by their leading principal axes, scaled to a largest gain of 1."""
    parts = (contexts[span] for span in spans(len(contexts), CHUNK))
    moments = sum((part.T @ part).astype(np.float64) for part in parts) / len(contexts)
    # The same features, rotated so that there are no more of them than samples in a context.
    gains, axes = np.linalg.eigh(filters @ filters.T)
    filters = axes * np.sqrt(np.maximum(gains, 0))
    energies, axes = (array[..., ::-1] for array in np.linalg.eigh(filters.T @ moments @ filters))
    if energies[0] < _BLANK**2:
        raise TooLittleData("the images are flat once they are shrunk")
    enough = int(np.argmax(energies.cumsum() >= _KEPT_ENERGY * energies.sum())) + 1
    kept = slice(min(enough, _MOST_FEATURES))
    projection = filters @ axes[:, kept] / energies[kept] ** whitening
    return (projection / np.linalg.norm(projection, 2)).astype(np.float32)
