from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data
from sklearn.linear_model import orthogonal_mp

from sparsr.coding import Dictionary, omp, oomp, romp
from sparsr.coding.regularised import comparable_run

PURSUITS = pytest.mark.parametrize("solve", [omp, oomp, romp])


def problem(count=100, atoms=70, dimension=20, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(atoms, dimension))
    return rng.normal(size=(count, dimension)), rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fitted(signal, atoms, support):
    code = np.zeros(len(atoms))
    code[support] = np.linalg.lstsq(atoms[support].T, signal)[0]
    return code


def errors(signals, codes, atoms):
    return np.sum((signals - codes @ atoms) ** 2, axis=-1)


def best_comparable_subset(sizes):
    indices = range(len(sizes))
    subsets = (list(chosen) for n in indices for chosen in combinations(indices, n + 1))
    comparable = (s for s in subsets if sizes[s].max() <= 2 * sizes[s].min())
    return max(comparable, key=lambda s: np.sum(sizes[s] ** 2))


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-4), ("f8", 1e-11)])
def test_omp_equals_scikit_learn(dtype, tolerance):
    signals, atoms = problem(500)
    codes = omp(signals.astype(dtype), atoms.astype(dtype), 6)
    assert codes.dtype == dtype
    expected = orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=6).T
    np.testing.assert_allclose(codes.toarray(), expected, atol=tolerance)


@pytest.mark.parametrize("count", [1, 31, 33, 64, 257, 299])
def test_the_gram_matrix_is_whole_at_any_size(count):
    _, atoms = problem(1, count, 7)
    dictionary = Dictionary(atoms)
    np.testing.assert_allclose(dictionary.gram[:, :count], atoms @ atoms.T, atol=1e-6)
    assert not dictionary.gram[:, count : dictionary.columns.shape[1]].any()


def test_oomp_equals_a_search_over_every_extension():
    signals, atoms = problem(10, 40)
    for signal, code in zip(signals, oomp(signals, atoms, 5).toarray(), strict=True):
        support = []
        for _ in range(5):
            left = [errors(signal, fitted(signal, atoms, [*support, j]), atoms) for j in range(40)]
            support.append(np.argmin(left))
        np.testing.assert_allclose(code, fitted(signal, atoms, support), atol=1e-10)


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize("sparsity", [4, 11])
def test_romp_equals_the_algorithm_written_plainly(sparsity, prune):
    signals, atoms = problem(40, dimension=5 * sparsity)
    codes = romp(signals, atoms, sparsity, prune=prune).toarray()
    for signal, code in zip(signals, codes, strict=True):
        support, expected = [], np.zeros(len(atoms))
        for _ in range(sparsity):
            if len(support) < 2 * sparsity:
                sizes = np.abs(atoms @ (signal - expected @ atoms))
                leaders = np.argsort(-sizes)[:sparsity]
                support += list(leaders[slice(*comparable_run.py_func(sizes[leaders], sparsity))])
                expected = fitted(signal, atoms, support)
        if prune:
            expected = fitted(signal, atoms, np.argsort(-np.abs(expected))[:sparsity])
        np.testing.assert_allclose(code, expected, atol=1e-10)


@pytest.mark.parametrize("sparsity", [8, 9, 30])
def test_a_round_of_romp_finds_the_leaders_among_many_atoms(sparsity):
    signals, atoms = problem(30, 500, 100)
    codes = romp(
        signals, atoms, sparsity, tol=np.sum(signals**2, axis=1).min() * 0.999, prune=False
    )
    for signal, code in zip(signals, codes.toarray(), strict=True):
        sizes = np.abs(atoms @ signal)
        leaders = np.argsort(-sizes)[:sparsity]
        run = slice(*comparable_run.py_func(sizes[leaders], sparsity))
        assert code[leaders[run]].all()


@pytest.mark.parametrize("signal", [[2.0, 1.0, 0.1], [1.0, 2.0, 0.1]])
def test_half_the_greatest_correlation_is_comparable_in_either_order(signal):
    assert romp([signal], np.eye(3), 3, tol=2).indices.tolist() == [0, 1]


@given(st.lists(st.integers(1, 20), min_size=1, max_size=9))
def test_the_comparable_run_is_the_best_subset(numbers):
    sizes = np.sort(np.array(numbers, float))[::-1]
    run = sizes[slice(*comparable_run.py_func(sizes, len(sizes)))]
    assert run[0] <= 2 * run[-1]
    assert np.sum(run**2) == np.sum(sizes[best_comparable_subset(sizes)] ** 2)


@PURSUITS
def test_a_planted_code_is_recovered(solve):
    rng, (_, atoms) = np.random.default_rng(1), problem(1, 256, 128)
    planted = np.zeros((100, 256))
    for code in planted:
        code[rng.choice(256, 4, replace=False)] = rng.uniform(1, 2, 4) * rng.choice([-1, 1], 4)
    np.testing.assert_allclose(solve(planted @ atoms, atoms, 4).toarray(), planted, atol=1e-10)


@pytest.mark.parametrize("solve", [omp, oomp])
def test_coding_stops_as_soon_as_the_error_is_within_tol(solve):
    signals, atoms = problem()
    signals[0] *= 1e-3
    by_count = [errors(signals, solve(signals, atoms, count), atoms) for count in range(1, 21)]
    needed = np.argmax(np.array([np.sum(signals**2, axis=1), *by_count]) <= 4, axis=0)
    assert needed[0] == 0
    np.testing.assert_array_equal(np.diff(solve(signals, atoms, 20, tol=4).indptr), needed)


def test_unpruned_romp_meets_tol_with_fewer_atoms():
    signals, atoms = problem()
    early, full = (romp(signals, atoms, 6, tol=tol, prune=False) for tol in (8, None))
    assert errors(signals, early, atoms).max() <= 8
    assert early.nnz < full.nnz


@PURSUITS
def test_a_sparsity_above_the_dimension_fits_exactly(solve):
    signals, atoms = problem(dimension=6)
    codes = solve(signals, atoms, 10**12)
    assert np.diff(codes.indptr).max() == 6
    assert errors(signals, codes, atoms).max() < 1e-9


@PURSUITS
def test_zero_and_duplicate_atoms_are_passed_over(solve):
    signals, atoms = problem(atoms=8)
    codes = solve(signals, np.vstack([atoms, atoms, -atoms, 0 * atoms]), 20)
    np.testing.assert_allclose(codes[:, :8].toarray(), signals @ np.linalg.pinv(atoms), atol=1e-9)
    assert codes[:, 8:].nnz == 0


@PURSUITS
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_supports_on_coherent_atoms_stay_accurate(solve, dtype):
    patches = sliding_window_view(data.camera()[100:400, 150:450], (9, 9))[::11, ::11]
    rows = patches.reshape(-1, 81).astype(dtype)
    signals, atoms = rows[::2], rows[1::2]
    short, long = (errors(signals, solve(signals, atoms, k), atoms) for k in (10, 81))
    assert np.all(long <= short + 1e-4 * np.sum(signals**2, axis=1))


@PURSUITS
def test_the_lengths_of_atoms_only_scale_their_coefficients(solve):
    signals, atoms = problem()
    lengths = np.logspace(-200, 200, len(atoms))
    scaled = solve(signals, atoms * lengths[:, None], 4).toarray() * lengths
    np.testing.assert_allclose(scaled, solve(signals, Dictionary(atoms), 4).toarray(), atol=1e-10)


def bright_patches():
    """On a high pedestal, patches are so nearly parallel that float32 cannot tell them apart."""
    rows = sliding_window_view(data.moon() + 3000.0, (8, 8))[::8, ::8].reshape(-1, 64)
    return rows[5::200], rows[::64] / np.linalg.norm(rows[::64], axis=1, keepdims=True)


def test_omp_equals_scikit_learn_on_nearly_parallel_atoms():
    signals, atoms = bright_patches()
    expected = orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=6).T
    np.testing.assert_allclose(omp(signals, atoms, 6).toarray(), expected, rtol=1e-4)


@PURSUITS
def test_float64_codes_on_nearly_parallel_atoms_are_whole(solve):
    signals, atoms = bright_patches()
    for signal, code in zip(signals, solve(signals, atoms, 6).toarray(), strict=True):
        assert np.count_nonzero(code) == 6
        np.testing.assert_allclose(code, fitted(signal, atoms, np.flatnonzero(code)), rtol=1e-4)


@pytest.mark.parametrize("solve", [omp, oomp])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_nearly_parallel_atoms_are_told_apart_in_any_type(solve, dtype):
    rows = sliding_window_view(data.moon() + 3000.0, (8, 8))[::8, ::8].reshape(-1, 64)
    signals, atoms = rows[5::200], rows[::64]
    codes = solve(signals.astype(dtype), atoms.astype(dtype), 6)
    assert codes.dtype == np.float32
    expected = errors(signals, solve(signals, atoms, 6), atoms)
    np.testing.assert_allclose(errors(signals, codes, atoms), expected, rtol=1e-3)
