"""The first level of the hierarchy: clusters of patches, each with an orthonormal basis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsr._core.errors import SparsrError, TooLittleData
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array
from sparsr.geometry.patches import CHUNK, Patches, sample_patches
from sparsr.learning.clusters import kmeans, nearest, principal_bases
from sparsr.methods.iterative.parameters import Common
from sparsr.model import Model
from sparsr.physics.banded import blurred

_DEVIATION = 3.0  # in samples, of the blur whose removal leaves edges and texture to cluster on
REACH = 9  # where that blur is cut off: three deviations
_FAINT = 0.004  # one 8-bit level; normalising a patch of less contrast would only amplify noise
_FLAT = 1e-4  # patches of less contrast are never trained on, however many there are
_KEPT = 0.4  # of the sampled patches; the flatter ones would waste clusters
_FEWEST_MEMBERS = 4  # patches to a cluster, below which training is refused
_MOST_MEMBERS = 1500  # patches to a cluster that k-means sees, which bounds its time


@dataclass(frozen=True, eq=False)
class Clusters:
    """Centroids of high-pass patches. `by_shape` ignores a patch's contrast and its sign."""

    centroids: Array
    by_shape: bool

    @classmethod
    def learn(
        cls, details: Array, count: int, rng: np.random.Generator, *, by_shape: bool
    ) -> Clusters:
        if len(details) < _FEWEST_MEMBERS * count:
            raise TooLittleData(f"{len(details)} detailed patches are too few for {count} clusters")
        features = _features(details[: _MOST_MEMBERS * count], by_shape)
        return cls(kmeans(features, count, either_sign=by_shape, rng=rng), by_shape)

    @classmethod
    def load(cls, model: Model, given: Common) -> Clusters:
        count, side = given.clusters, given.patch_size
        found = model.array("centroids", None, None)
        if found.shape != (count, side**2):
            raise SparsrError(
                f"the model has {len(found)} clusters of patch_size {math.isqrt(found.shape[1])}, "
                f"not {count} of {side}; train one with these parameters"
            )
        return cls(found.astype(np.float32), bool(model.array("by_shape")))

    def arrays(self) -> dict[str, Array]:
        return {"centroids": self.centroids, "by_shape": np.array(self.by_shape, np.uint8)}

    def label(self, details: Array) -> Array:
        return nearest(_features(details, self.by_shape), self.centroids, either_sign=self.by_shape)

    def assign(self, image: Array, patches: Patches) -> Array:
        """The cluster of each patch of an image."""
        detail, parts = _high_pass(image), spans(len(patches), CHUNK)
        labels = parallel_map(lambda span: self.label(patches[span].extract(detail)), parts)
        return np.concatenate(labels)


def _high_pass(image: Array) -> Array:
    return image - blurred(image, _DEVIATION, (0, 1))


def _features(details: Array, by_shape: bool) -> Array:
    centred = details - row_means(details)
    if by_shape:
        energies = np.einsum("ij,ij->i", centred, centred) + centred.shape[1] * _FAINT**2
        centred /= np.sqrt(energies)[:, None]
    return centred


def oriented(rows: Array, symmetry: int) -> Array:
    """Square patches, flat along the last axis, under one of the square's eight symmetries."""
    square = np.arange(rows.shape[-1]).reshape(math.isqrt(rows.shape[-1]), -1)
    return rows.take(np.rot90(square if symmetry % 8 < 4 else square.T, symmetry).ravel(), axis=-1)


def row_means(rows: Array) -> Array:
    """The means, as a column. On short rows, a product is several times as quick as `mean`."""
    return rows @ np.full((rows.shape[1], 1), 1 / rows.shape[1], rows.dtype)


def training_patches(
    images: Sequence[Array], given: Common, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The more detailed of `samples` random patches: less their means, and high-passed.

    They come in random order, each under one of the eight symmetries.
    """
    side = given.patch_size
    chosen = sample_patches([image.shape for image in images], (side, side), given.samples, rng)
    rows, details = [], []
    for image, patches in zip(images, chosen, strict=True):
        if len(patches):
            rows.append(patches.extract(image))
            details.append(patches.extract(_high_pass(image)))
    pairs = np.stack([np.concatenate(rows), np.concatenate(details)])
    contrasts = pairs[0].std(axis=1)
    kept = np.flatnonzero(contrasts >= max(np.quantile(contrasts, 1 - _KEPT), _FLAT))
    pairs = pairs[:, rng.permutation(kept)]
    for symmetry in range(1, 8):
        pairs[:, symmetry::8] = oriented(pairs[:, symmetry::8], symmetry)
    return pairs[0] - row_means(pairs[0]), pairs[1]


def learn_bases(
    images: Sequence[Array], given: Common, rng: np.random.Generator, *, by_shape: bool
) -> dict[str, Array]:
    """A model's arrays: the clusters, and their principal components without the constant one.

    Eight bits are enough for the components, as loading makes them orthonormal again.
    """
    rows, details = training_patches(images, given, rng)
    clusters = Clusters.learn(details, given.clusters, rng, by_shape=by_shape)
    if by_shape:
        # Most of the error lies at strong edges, so they count for more.
        rows *= np.sqrt(np.linalg.norm(rows, axis=1, keepdims=True))
    bases = principal_bases(rows, clusters.label(details), given.clusters)[:, :-1]
    return clusters.arrays() | {"bases": np.round(127 * bases).astype(np.int8)}


def load_bases(model: Model, given: Common) -> tuple[Clusters, Array]:
    """The clusters, and bases (count, side^2, side^2) of atoms as rows, the constant first."""
    clusters, count, side = Clusters.load(model, given), given.clusters, given.patch_size
    stored = model.array("bases", count, side**2 - 1, side**2)
    atoms = np.concatenate([np.ones((count, 1, side**2)), stored], axis=1)
    return clusters, np.linalg.qr(atoms.mT)[0].mT.astype(np.float32, order="C")
