import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Lasso

from sparsr._core.errors import SparsrError
from sparsr.coding import graph_lasso
from sparsr.coding.graph import orthonormal_graph_lasso


def problem(n_atoms):
    rng = np.random.default_rng(0)
    weights = np.triu(rng.random((20, 20)) * (rng.random((20, 20)) < 0.3), 1)
    weights[0] = 0  # a signal without neighbours
    return rng.normal(size=(20, 8)), rng.normal(size=(n_atoms, 8)), weights + weights.T


def laplacian(weights):
    return np.diag(weights.sum(axis=1)) - weights


@pytest.mark.parametrize("n_atoms", [5, 14])
def test_codes_meet_the_optimality_conditions(n_atoms):
    signals, atoms, weights = problem(n_atoms)
    codes = graph_lasso(signals, atoms, weights, 0.4, 0.7, tol=1e-10).toarray()
    slopes = (codes @ atoms - signals) @ atoms.T + 0.7 * laplacian(weights) @ codes
    used = codes != 0
    assert 0 < used.mean() < 1
    np.testing.assert_allclose(slopes[used], -0.4 * np.sign(codes[used]), atol=1e-6)
    assert np.abs(slopes[~used]).max() <= 0.4 + 1e-6


def test_every_sweep_lowers_the_objective():
    signals, atoms, weights = problem(14)

    def objective(sweeps):
        codes = graph_lasso(signals, atoms, weights, 0.4, 2, sweeps=sweeps).toarray()
        smoothness = np.trace(codes.T @ laplacian(weights) @ codes)
        return np.sum((signals - codes @ atoms) ** 2) / 2 + 0.4 * abs(codes).sum() + smoothness

    assert np.all(np.diff([objective(sweeps) for sweeps in range(6)]) < 0)


def test_without_coupling_it_is_the_lasso():
    signals, atoms, weights = problem(5)
    peer = Lasso(0.4 / 8, fit_intercept=False, tol=1e-12).fit(atoms.T, signals.T)
    found = graph_lasso(signals, atoms, weights, 0.4, 0).toarray()
    np.testing.assert_allclose(found, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("sweeps", [1, 2, 500])
def test_the_closed_form_equals_the_search_on_an_orthonormal_basis(sweeps):
    signals, atoms, weights = problem(8)
    basis = np.linalg.qr(atoms)[0]
    searched = graph_lasso(signals, basis, weights, 0.3, 0.7, sweeps=sweeps)
    closed = orthonormal_graph_lasso(signals @ basis.T, csr_array(weights), 0.3, 0.7, sweeps=sweeps)
    np.testing.assert_allclose(closed, searched.toarray(), atol=1e-5)


def test_without_a_penalty_it_is_a_linear_smoother_that_ignores_the_diagonal():
    signals, _, weights = problem(8)
    graph = csr_array(weights + np.eye(20))
    expected = np.linalg.solve(np.eye(20) + 0.7 * laplacian(weights), signals)
    found = graph_lasso(signals, np.eye(8), graph, 0, 0.7).toarray()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert graph.diagonal().all()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (np.ones((3, 3)), "shape"),
        ([[0, 1], [0, 0]], "symmetric"),
        ([[0, -1], [-1, 0]], "at least 0"),
        ([[0, np.nan], [np.nan, 0]], "finite"),
        ("ring", "matrix"),
    ],
)
def test_a_bad_graph_is_refused(graph, cause):
    with pytest.raises(SparsrError, match=cause):
        graph_lasso(np.eye(2), np.eye(2), graph, 0.1, 1)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_codes_scale_with_huge_and_tiny_signals(scale):
    signals, atoms, weights = problem(14)
    codes = graph_lasso(signals * scale, atoms, weights, 0.4 * scale, 0.7).toarray()
    expected = graph_lasso(signals, atoms, weights, 0.4, 0.7).toarray()
    np.testing.assert_allclose(codes / scale, expected, atol=1e-6)
