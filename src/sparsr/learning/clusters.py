"""K-means, and an orthonormal basis of principal components for each cluster."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_count
from sparsr._core.errors import SparsrError, TooLittleData
from sparsr._core.progress import track
from sparsr._core.threads import parallel_map, spans, using_threads
from sparsr._core.types import Array
from sparsr.coding.inputs import as_rows, safe_scale

_BLOCK = 2048  # points at a time, whose scores then stay in the cache


def nearest(points: Array, centroids: Array, *, either_sign: bool = False) -> Array:
    """For each of `points` (n, d), the index of the nearest of `centroids` (k, d).

    With `either_sign`, a centroid stands for its negative too.
    """
    half_energies = np.einsum("ij,ij->i", centroids, centroids) / 2

    def label(span: slice) -> Array:
        scores = points[span] @ centroids.T
        if either_sign:
            np.abs(scores, out=scores)
        scores -= half_energies
        return scores.argmax(axis=1)

    return np.concatenate([np.empty(0, np.intp), *parallel_map(label, spans(len(points), _BLOCK))])


def kmeans(
    points: ArrayLike,
    n_clusters: int,
    *,
    rounds: int = 20,
    either_sign: bool = False,
    symmetries: Array | None = None,
    rng: int | np.random.Generator | None = 0,
    threads: int | None = None,
) -> Array:
    """Cluster points by Lloyd's algorithm, from random ones.

    An empty cluster restarts at one of the points that are farthest from their centroids.

    Args:
        points: Rows of shape (n, d).
        n_clusters: How many clusters there are.
        rounds: How often the points are assigned and the centroids moved.
        either_sign: Whether a point and its negative belong together.
        symmetries: Orthogonal matrices (m, d, d) that include the identity. A point p belongs with
            each `p @ symmetries[i]`.
        rng: A seed or a `numpy.random.Generator`.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The centroids, of shape (n_clusters, d).

    >>> np.sort(kmeans([[0.0], [1.0], [10.0], [11.0]], 2), axis=0).tolist()
    [[0.5], [10.5]]
    """
    rows = as_rows(points, "points")
    check_count(n_clusters, "n_clusters")
    check_count(rounds, "rounds", 0)
    if len(rows) < n_clusters:
        raise TooLittleData(f"{len(rows)} points are too few for {n_clusters} clusters")
    if symmetries is not None and np.shape(symmetries)[1:] != (rows.shape[1],) * 2:
        raise SparsrError(f"symmetries must be matrices of shape {(rows.shape[1],) * 2}")
    scale = safe_scale(rows, "points")
    rows = rows / scale
    first = np.random.default_rng(rng).choice(len(rows), n_clusters, replace=False)
    # Distances come from products, which lose them to rounding far from the origin. Signs and
    # symmetries act about the origin, so with those it must stay where it is.
    origin = 0 if either_sign or symmetries is not None else np.median(rows[first], axis=0)
    rows -= origin
    centroids = rows[first]
    with using_threads(threads):
        for _ in track(range(rounds), "Clustering"):
            centroids = _lloyd_step(rows, centroids, symmetries, either_sign)
    return (centroids + origin) * scale


def align(
    points: Array, centroids: Array, symmetries: Array | None, *, either_sign: bool
) -> tuple[Array, Array]:
    """Each point's nearest centroid under any symmetry, and the point under that symmetry."""
    if symmetries is None:
        return nearest(points, centroids, either_sign=either_sign), points
    candidates = (centroids @ np.matrix_transpose(symmetries)).reshape(-1, points.shape[1])
    chosen, labels = np.divmod(nearest(points, candidates, either_sign=either_sign), len(centroids))
    aligned = np.empty_like(points)
    for index, symmetry in enumerate(symmetries):
        aligned[chosen == index] = points[chosen == index] @ symmetry
    return labels, aligned


def _lloyd_step(
    points: Array, centroids: Array, symmetries: Array | None, either_sign: bool
) -> Array:
    labels, points = align(points, centroids, symmetries, either_sign=either_sign)
    signs = np.ones(len(points), points.dtype)
    if either_sign:
        signs = np.copysign(signs, np.einsum("ij,ij->i", points, centroids[labels]))
    members = csr_array((signs, labels, np.arange(len(points) + 1)), (len(points), len(centroids)))
    counts = np.bincount(labels, minlength=len(centroids))
    moved = members.T @ points / np.maximum(counts, 1).astype(points.dtype)[:, None]
    if empty := np.flatnonzero(counts == 0).tolist():
        distances = np.linalg.norm(points - members @ moved, axis=1)
        moved[empty] = points[np.argsort(distances)[-len(empty) :]]
    return moved


def principal_bases(signals: ArrayLike, labels: ArrayLike, n_clusters: int) -> Array:
    """For each cluster of signals, the eigenvectors of its second moments.

    Each cluster also gets the mean moments of all the signals, as one more member, so that even an
    empty one has a sensible basis.

    Args:
        signals: Rows of shape (n, d).
        labels: Each signal's cluster, from 0 to `n_clusters - 1`.
        n_clusters: How many clusters there are.

    Returns:
        Orthonormal bases (n_clusters, d, d), with the atoms as rows, strongest first.
    """
    rows, labels = as_rows(signals, "signals"), np.asarray(labels)
    check_count(n_clusters, "n_clusters")
    if labels.shape != (len(rows),) or not np.isin(labels, np.arange(n_clusters)).all():
        raise SparsrError(f"labels must give each signal a cluster from 0 to {n_clusters - 1}")
    scale = safe_scale(rows)
    with using_threads(None):
        members = (rows[labels == cluster].astype(float) / scale for cluster in range(n_clusters))
        moments = np.array([part.T @ part for part in members])
        vectors = np.linalg.eigh(moments + moments.sum(axis=0) / max(len(rows), 1))[1]
    return vectors.mT[:, ::-1].astype(rows.dtype, order="C")
