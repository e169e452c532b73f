import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD

from sparsr._core.errors import SparsrError, TooLittleData
from sparsr.learning import kmeans, principal_bases
from sparsr.learning.clusters import nearest

POINTS = np.random.default_rng(0).normal(size=(3000, 5)) * [5, 4, 3, 2, 1]


def test_kmeans_takes_the_same_steps_as_scikit_learn():
    peer = KMeans(7, init=kmeans(POINTS, 7, rounds=0), max_iter=5, tol=0).fit(POINTS)
    centroids = kmeans(POINTS, 7, rounds=5)
    np.testing.assert_allclose(centroids, peer.cluster_centers_, atol=1e-9)
    np.testing.assert_array_equal(nearest(POINTS, centroids), peer.labels_)


@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1e25, 0), (1, 1e5)])
def test_clusters_are_found_at_any_scale_and_far_from_the_origin(scale, offset):
    points = np.repeat([[0, 0], [20, 0]], 1500, axis=0) + POINTS[:, 3:]
    found = (kmeans(np.float32(points * scale + offset), 2) - offset) / scale
    np.testing.assert_allclose(np.sort(found, axis=0), [[0, 0], [20, 0]], atol=0.2)


def test_either_sign_finds_lines():
    points = np.tile([[10, 0], [-10, 0], [0, 10], [0, -10]], (750, 1)) + POINTS[:, 3:] / 10
    found = np.abs(kmeans(points, 2, either_sign=True))
    np.testing.assert_allclose(found[np.argsort(found[:, 1])], 10 * np.eye(2), atol=0.05)


def test_an_empty_cluster_moves_to_what_is_left_out():
    points = np.r_[np.zeros((200, 1)), [[5.0], [9.0]]]
    assert sorted(kmeans(points, 3).ravel()) == [0, 5, 9]


def test_bases_are_the_principal_components_and_orthonormal_even_when_empty():
    signals = np.r_[POINTS, POINTS[:, ::-1]]
    bases = principal_bases(signals, np.repeat([0, 2], 3000), 3)
    np.testing.assert_allclose(bases @ bases.mT, [np.eye(5)] * 3, atol=1e-9)
    for basis, members in zip(bases[::2], np.split(signals, 2), strict=True):
        peer = TruncatedSVD(4, random_state=0).fit(members).components_
        np.testing.assert_allclose(np.abs(np.sum(basis[:4] * peer, axis=1)), 1, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_bases_are_the_same_at_any_scale(scale):
    found, expected = (principal_bases(POINTS * s, np.zeros(3000, int), 1) for s in (scale, 1))
    np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=1e-9)


def test_bad_input_is_refused():
    with pytest.raises(TooLittleData):
        kmeans(POINTS[:3], 4)
    with pytest.raises(SparsrError, match="NaN"):
        kmeans(POINTS * np.nan, 4)
    with pytest.raises(SparsrError, match="symmetries"):
        kmeans(POINTS, 4, symmetries=np.eye(5))
    with pytest.raises(SparsrError, match="labels"):
        principal_bases(POINTS, np.full(3000, 2), 2)
