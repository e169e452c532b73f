from functools import cache

import numpy as np
import pytest
from scipy import fft, ndimage

from sparsr.estimate.profile import find_band, find_zero_filling


@cache
def anatomy():
    """Tissues with sharp borders at every angle, and some texture."""
    rng = np.random.default_rng(0)
    coarse, fine = (ndimage.gaussian_filter(rng.normal(size=(120, 80, 80)), s) for s in (4, 1))
    return 0.6 + 0.25 * np.tanh(5 * coarse / coarse.std()) + 0.02 * fine / fine.std()


def noisy(slices):
    return np.random.default_rng(1).normal(slices, 0.01).astype(np.float32)


def excited(factor):
    return noisy(anatomy().reshape(-1, factor, 80, 80).mean(axis=1))


def encoded(factor, share=1.0):
    count = 120 // factor
    spectrum = fft.rfft(noisy(anatomy()), axis=0, norm="forward")[: round(share * count / 2)]
    return np.abs(fft.irfft(spectrum, count, axis=0, norm="forward"))


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_tells_a_band_from_excited_slices(factor):
    assert find_band(noisy(encoded(factor)), factor) > 0.9
    assert find_band(excited(factor), factor) is None


@pytest.mark.parametrize("share", [1 / 3, 0.5, 0.8])
def test_measures_zero_filling(share):
    slices = encoded(2, share)[7:50]
    assert find_band(slices, 2) == find_zero_filling(slices) == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("sigma", [0.5, 1, 2])
def test_smoothing_is_not_a_band(sigma):
    assert find_band(ndimage.gaussian_filter1d(excited(2), sigma, axis=0), 2) is None


def test_alternating_brightness_is_not_ringing():
    assert find_band(excited(2) * np.float32([1.05, 0.95] * 30)[:, None, None], 2) is None


@pytest.mark.parametrize("scale", [1e-3, 1, -1e3])
def test_scale_masks_and_a_hot_voxel_do_not_matter(scale):
    cases = (noisy(encoded(2)), 1), (encoded(2, 0.5), pytest.approx(0.5, abs=0.04))
    for slices, expected in (*cases, (excited(2), None)):
        slices[:, :12], slices[:, :, :12], slices[20, 44, 44] = np.nan, 0, 1e9
        assert find_band(slices * scale, 2) == expected


@pytest.mark.parametrize("noise", [0, 0.02])
def test_periodic_phantoms_are_not_bands(noise):
    k, r, c = np.indices((40, 64, 64))
    waves = [np.sin(f * k + r / 2) for f in (0.3, 1, 2, 2.8)]
    for pattern in (k % 2, (k + r + c) % 2, (k // 2 + r // 4 + c // 4) % 2, r // 4 % 2, *waves):
        slices = np.random.default_rng(0).normal(0.6 + 0.3 * pattern, noise).astype(np.float32)
        assert find_band(slices, 2) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("anisotropy", [1.5, 20])
@pytest.mark.parametrize("shape", [(1, 64, 64), (30, 1, 1), (12, 8, 8), (12, 24, 24), (99, 70, 70)])
def test_small_flat_or_empty_scans_give_nothing(shape, anisotropy):
    noise = np.random.default_rng(0).random(shape)
    for values in (0, 1, np.nan, noise, np.where(noise < 0.1, np.nan, noise)):
        assert find_band(np.full(shape, values, np.float32), anisotropy) is None
