"""Learning a model: atoms for the features, then the detail that goes with each atom.

A model's arrays, for k clusters of m atoms, r features and patches of p samples:

    projection  (context, r)  from a patch with its rim to its features
    noise_gain  ()            the RMS norm of the features of noise of deviation 1
    centroids   (k, r)        of the features' directions
    atoms       (k, m, r)
    details     (k, m, p)     the detail that goes with each atom
    linear      (k, r, p)     the detail that follows from the features themselves
"""

from collections.abc import Sequence

import numpy as np

from sparsr._core.progress import track
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array
from sparsr.coding import Dictionary
from sparsr.coding.inputs import unit_rows
from sparsr.learning.clusters import kmeans, nearest
from sparsr.methods.coupled.coders import Coder
from sparsr.methods.coupled.couplings import learn_atoms
from sparsr.methods.coupled.examples import FEWEST_SAMPLES, gather
from sparsr.methods.coupled.geometry import Geometry
from sparsr.methods.coupled.parameters import RompParameters
from sparsr.physics import Acquisition, Problem

_SAMPLES_PER_ATOM = 100  # fewer samples get fewer atoms, so that their details do not overfit
_CLUSTERED_SAMPLES = 50_000  # the subsample for k-means, which bounds its time
_BLOCK = 32768  # samples in one task; each task returns a whole normal matrix, so they are large
# Ridges, in samples of average energy. An atom is used by few samples, the linear map by all.
_DETAIL_RIDGE, _LINEAR_RIDGE = 2.0, 0.01


def train(
    images: Sequence[Array],
    acquisition: Acquisition,
    parameters: RompParameters,
    rng: np.random.Generator,
) -> dict[str, Array]:
    geometry = Geometry.of(acquisition.factors, parameters)
    projection, features, details = gather(images, acquisition, geometry, parameters, rng)
    noise_gain = _noise_gain(acquisition, geometry, projection, rng)
    coder = Coder(parameters, acquisition.noise * noise_gain)
    centroids = _centroids(features, parameters.clusters, rng)
    labels = classify(features, centroids)
    count = min(parameters.atoms, max(len(features) // len(centroids) // _SAMPLES_PER_ATOM, 1))
    atoms, maps = [], []
    for label in track(range(len(centroids)), "Coupling dictionaries"):
        members = labels == label if len(centroids) > 1 else slice(None)
        pair = features[members], details[members]
        atoms.append(learn_atoms(*pair, count, parameters, rng).astype(np.float16))
        maps.append(fit_details(*pair, Dictionary(atoms[-1]), coder))
    return {
        "projection": projection,
        "noise_gain": np.array(noise_gain),
        "centroids": centroids,
        "atoms": np.array(atoms),
        "details": np.array(maps)[:, :count].astype(np.float16),
        "linear": np.array(maps)[:, count:].astype(np.float32),
    }


def classify(features: Array, centroids: Array) -> Array:
    """The cluster of each row of features, whatever its contrast."""
    if len(centroids) == 1:
        return np.zeros(len(features), np.intp)
    return nearest(unit_rows(features)[0], centroids)


def fit_details(features: Array, details: Array, dictionary: Dictionary, coder: Coder) -> Array:
    """The ridge regression of the details (n, p) on [codes, features], of shape (m + r, p)."""

    def moments(span: slice) -> Array:
        """[C F]'[C F D] for a block of codes, features and details."""
        signals, both = features[span], np.hstack([features[span], details[span]])
        codes = coder(signals, dictionary)
        mixed = codes.T @ both
        top = [(codes.T @ codes).toarray(), mixed]
        return np.block([top, [mixed[:, :width].T, signals.T @ both]]).astype(np.float64)

    count, width = dictionary.atoms.shape
    sums = np.zeros((count + width, count + width + details.shape[1]))
    for part in parallel_stream(moments, spans(len(features), _BLOCK)):
        sums += part
    normal, right = np.hsplit(sums, [count + width])
    energy = np.trace(normal[count:, count:]) / len(features)
    ridge = np.repeat([_DETAIL_RIDGE, _LINEAR_RIDGE], [count, width]) * energy
    return np.linalg.solve(normal + np.diag(ridge), right)


def _centroids(features: Array, most: int, rng: np.random.Generator) -> Array:
    """Up to `most` centroids. A cluster under an eighth of the mean size is too small to keep."""
    count = min(most, len(features) // FEWEST_SAMPLES)
    if count <= 1:
        return np.zeros((1, features.shape[1]), np.float32)
    some = unit_rows(features[rng.permutation(len(features))[:_CLUSTERED_SAMPLES]])[0]
    centroids = kmeans(some, count, rng=rng)
    sizes = np.bincount(classify(features[features.any(axis=1)], centroids), minlength=count)
    return centroids[sizes >= sizes.mean() / 8]


def _noise_gain(
    acquisition: Acquisition, geometry: Geometry, projection: Array, rng: np.random.Generator
) -> float:
    noise = rng.standard_normal((40, 40), np.float32)
    start = geometry.start.reconstruct(Problem.of(noise, acquisition.operator(noise.shape)))
    start = geometry.padded(start)
    features = geometry.patches(start).extract(start) @ projection
    return float(np.linalg.norm(features)) / len(features) ** 0.5
