"""Screening in 16 bits must choose the atoms that float32 would."""

import numba
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

from sparsr._core import short_products
from sparsr._core.lanes import nth_greatest
from sparsr._core.short_products import error_bound, multiply_short, panels
from sparsr._core.simd import load
from sparsr.coding import omp, oomp, romp

PURSUITS = pytest.mark.parametrize("solve", [omp, oomp, romp])


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


@numba.njit
def short_product(left, right, rounded, out):
    multiply_short(left, right, rounded, out, len(left))


@pytest.mark.parametrize("dimension", [1, 2, 81, 1000])
def test_short_products_are_within_their_bound(dimension):
    """Equal entries round alike, which is the worst case, and a lone 1 is the largest."""
    rows = np.random.default_rng(0).normal(size=(32, dimension))
    rows[0], rows[1], rows[2] = 1, -1, np.arange(dimension) == 0
    rows, out = unit(rows), np.empty((12, 32), np.float32)
    rounded = np.zeros((12, dimension + dimension % 2), np.int16)
    short_product(rows[:7], panels(rows.T), rounded, out)
    error = np.abs(out[:7] - rows[:7].astype(float) @ rows.T).max()
    assert error <= error_bound.py_func(dimension) + 2e-7


@numba.njit
def falling(values):
    return [nth_greatest(load(values, 0), n) for n in range(1, 17)]


def test_lanes_are_ranked_ties_and_all():
    for values in np.random.default_rng(0).integers(1, 20, (200, 16)).astype(np.float32):
        assert falling(values) == sorted(values, reverse=True)


@PURSUITS
@pytest.mark.parametrize("kinds", [np.arange(200) // 10, np.arange(64) % 16], ids=["runs", "lanes"])
def test_atoms_that_16_bits_cannot_tell_apart_are_told_apart(solve, kinds):
    rng = np.random.default_rng(0)
    atoms = unit(unit(rng.normal(size=(20, 30)))[kinds] + rng.normal(0, 2e-5, (len(kinds), 30)))
    signals = unit(rng.normal(size=(24, 30)))
    sizes = np.abs(signals.astype(float) @ atoms.T)
    chosen = solve(signals, atoms, 1).indices
    assert np.all(sizes[np.arange(24), chosen] > sizes.max(axis=1) - 2e-7)


@PURSUITS
@pytest.mark.parametrize("keep_mean", [False, True])
def test_codes_are_those_of_processors_that_screen_in_float32(solve, keep_mean, monkeypatch):
    rows = sliding_window_view(data.camera()[200:400, 150:450], (7, 7))[::7, ::7].reshape(-1, 49)
    rows = np.float32(rows if keep_mean else rows - rows.mean(axis=1, keepdims=True))
    codes = []
    for short in (True, False):
        monkeypatch.setattr(short_products, "WORTHWHILE", short)
        codes.append(solve(rows[1::2], rows[::4], 6).toarray())
    np.testing.assert_array_equal(*codes)
