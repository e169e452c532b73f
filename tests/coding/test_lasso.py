import numba
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

from sparsr.coding import lasso
from sparsr.coding.feature_sign import feature_sign, workspace


def violation(slopes, codes, penalty, positive=False):
    """How far the optimality conditions are from holding."""
    held = np.abs(slopes - penalty * np.sign(codes))
    return np.where(codes != 0, held, (slopes if positive else np.abs(slopes)) - penalty).max()


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-7)])
def test_it_equals_scikit_learn_on_atoms_of_any_length(dtype, tolerance):
    rng = np.random.default_rng(0)
    signals, atoms = rng.normal(size=(30, 16)), rng.normal(size=(50, 16)) * rng.random((50, 1))
    peer = Lasso(0.5 / 16, fit_intercept=False, tol=1e-13, max_iter=10**6).fit(atoms.T, signals.T)
    codes = lasso(signals.astype(dtype), atoms.astype(dtype), 0.5)
    np.testing.assert_allclose(codes.toarray(), peer.coef_, atol=tolerance)


@pytest.mark.parametrize("positive", [False, True])
@given(
    seed=st.integers(0, 999),
    count=st.integers(1, 80),
    dimension=st.integers(1, 12),
    penalty=st.sampled_from([0, 1e-6, 1e-2, 0.3, 30]),
    offset=st.sampled_from([0, 3]),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_it_is_optimal_with_coherent_zero_and_duplicate_atoms(
    positive, seed, count, dimension, penalty, offset, dtype
):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(offset, size=(count, dimension))
    atoms = np.vstack([atoms, atoms[:3], -2 * atoms[:2], 0 * atoms[:1]]).astype(dtype)
    signals = rng.normal(offset, size=(20, dimension)).astype(dtype)
    codes = lasso(signals, atoms, penalty, positive=positive).toarray().astype(float)
    assert not positive or codes.min() >= 0
    slopes = (signals - codes @ atoms) @ atoms.T
    scale = np.linalg.norm(signals, axis=1).max() * np.linalg.norm(atoms, axis=1).max()
    assert violation(slopes, codes, penalty, positive) < scale * (2e-5 if dtype == "f4" else 1e-8)


@pytest.mark.parametrize("positive", [False, True])
def test_ties_between_whole_numbers_do_not_stall_it(positive):
    rng = np.random.default_rng(0)
    signals, atoms = rng.integers(-2, 3, (500, 6)), rng.integers(-1, 2, (60, 6))
    codes = lasso(signals, atoms, 0.5, positive=positive).toarray()
    assert violation((signals - codes @ atoms) @ atoms.T, codes, 0.5, positive) < 1e-9


@numba.njit  # a cache would not notice a change to the search
def search(gram, diagonal, linear, penalty, code, scratch):
    feature_sign(gram, diagonal, linear, penalty, code, scratch)


@example(seed=13, ridge=0.0)  # it starts with more atoms than dimensions
@given(seed=st.integers(0, 999), ridge=st.sampled_from([0.0, 0.5]))
def test_the_search_is_optimal_from_any_start_and_with_a_diagonal(seed, ridge):
    rng = np.random.default_rng(seed)
    atoms, diagonal = rng.normal(size=(20, 8)), ridge * rng.random(20)
    gram, linear = atoms @ atoms.T, atoms @ rng.normal(size=8)
    code = rng.normal(size=20) * (rng.random(20) < rng.random())
    search(gram, diagonal, linear, 0.4, code, workspace(20))
    assert violation(2 * (linear - gram @ code - diagonal * code), code, 0.4) < 1e-8
