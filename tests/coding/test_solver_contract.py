"""What holds for every solver."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from sparsr import SparsrError
from sparsr.coding import lasso, omp, oomp, romp

pytestmark = pytest.mark.parametrize("solve", [omp, oomp, romp, lasso])

SIGNALS = np.random.default_rng(0).normal(size=(5001, 9)).astype("f4")
ATOMS = np.random.default_rng(1).normal(size=(33, 9)).astype("f4")


def test_codes_are_canonical_and_the_same_on_any_threads(solve):
    one, three = (solve(SIGNALS, ATOMS, 3, threads=threads) for threads in (1, 3))
    assert isinstance(one, csr_array)
    assert one.shape == (5001, 33)
    assert one.has_canonical_format
    np.testing.assert_array_equal(one.toarray(), three.toarray())


def test_any_layout_gives_the_same_codes_and_is_left_alone(solve):
    signals, atoms = np.asfortranarray(SIGNALS[:50]), ATOMS.astype(">f4")
    signals.flags.writeable = False
    expected = solve(SIGNALS[:50], ATOMS, 3).toarray()
    np.testing.assert_array_equal(solve(signals, atoms, 3).toarray(), expected)
    np.testing.assert_array_equal(atoms, ATOMS)


def test_nothing_is_coded_as_nothing(solve):
    assert solve(SIGNALS[:0], ATOMS, 3).shape == (0, 33)
    assert solve(0 * SIGNALS[:5], ATOMS, 3).nnz == 0
    assert solve(SIGNALS[:5], 0 * ATOMS, 3).nnz == 0


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)]
)
def test_codes_scale_with_huge_and_tiny_signals(solve, dtype, scale):
    signals = SIGNALS[:50].astype(dtype)
    codes = solve(signals * scale, ATOMS, 3 * scale if solve is lasso else 3)
    expected = solve(signals, ATOMS, 3).toarray()
    np.testing.assert_allclose(codes.toarray() / scale, expected, atol=1e-4)


@pytest.mark.parametrize("scale", [1e30, 1e-30])
def test_codes_that_the_type_cannot_hold_are_refused(solve, scale):
    with pytest.raises(SparsrError, match="range"):
        solve(SIGNALS[:5] * scale, ATOMS / scale, 1)


@pytest.mark.parametrize(
    ("signals", "atoms", "message"),
    [
        (SIGNALS[0], ATOMS, "shape"),
        (SIGNALS, ATOMS.T, "one length"),
        (SIGNALS, ATOMS[:0], "1 to"),
        (SIGNALS[:, :1], np.ones((20_000, 1)), "1 to"),
        (np.r_[SIGNALS, np.full((1, 9), np.nan)], ATOMS, "signals hold NaN"),
        (SIGNALS, np.r_[ATOMS, np.full((1, 9), np.inf)], "atoms hold NaN or infinity"),
        (SIGNALS * 1j, ATOMS, "real numbers"),
        (csr_array(SIGNALS), ATOMS, "dense"),
        ([[1, 2], [3]], ATOMS, "equal length"),
    ],
)
def test_bad_arrays_are_named(solve, signals, atoms, message):
    with pytest.raises(SparsrError, match=message):
        solve(signals, atoms, 3)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "3", None])
def test_bad_numbers_are_named(solve, value):
    with pytest.raises(SparsrError, match="penalty" if solve is lasso else "sparsity"):
        solve(SIGNALS, ATOMS, value)
