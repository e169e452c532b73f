import pickle

import numpy as np
import pytest
from scipy import ndimage

from sparsr.estimate.interleave import Interleave, find_interleave

STILL = (1.0, 0.0, 0.0, 0.0)
MOVED = [(1.05, 1.0, -0.6, 0.02), (0.95, -1.0, 0.6, -0.02)]


def scan(poses=(STILL,), spacing=(1.0, 1.0), shape=(28, 96, 104), noise=0.01):
    """Smooth anatomy, each packet with its (gain, shift down, shift across, angle)."""
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=shape), (1.5, 3, 3))
    anatomy = 0.55 + 0.3 * np.tanh(field / field.std())
    middle = (np.array(shape[1:])[:, None, None] - 1) / 2
    size = np.array(spacing)[:, None, None]
    rows, columns = (np.indices(shape[1:]) - middle) * size
    for k, plane in enumerate(anatomy):
        gain, down, across, angle = poses[k % len(poses)]
        at = np.array([rows - down + angle * columns, columns - across - angle * rows])
        anatomy[k] = gain * ndimage.map_coordinates(plane, at / size + middle, mode="reflect")
    return rng.normal(anatomy, noise).astype(np.float32)


@pytest.mark.parametrize("spacing", [(1.0, 1.0), (0.7, 1.2)])
@pytest.mark.parametrize(
    "poses",
    [
        MOVED,
        [(0.98, 0, 0, 0), (1.02, 0, 0, 0)],
        [(1, 0, 2, 0), (1, 0, -2, 0)],
        [(1.06, 1, 0, 0), (1, -1, 0, 0), (0.94, 0, 0, 0)],
        [(1, 1.5, 0, 0), (1, 0.5, 0, 0), (1, -1.5, 0, 0), (1, -0.5, 0, 0)],
    ],
)
def test_finds_planted_poses_and_leaves_the_rest_at_zero(poses, spacing):
    found = find_interleave(scan(poses, spacing), spacing)
    fitted = np.c_[found.gains, found.shifts, found.angles]
    assert (np.abs(fitted - poses) < [0.005, 0.12, 0.12, 0.003]).all()
    assert (np.ptp(fitted, axis=0) > 0).tolist() == (np.ptp(poses, axis=0) > 0).tolist()


def test_undoing_restores_the_still_scan():
    moved, still = scan(MOVED, noise=0), scan(noise=0)
    result = find_interleave(moved, (1, 1)).undo(moved, (0, 0, 0))
    assert result.dtype == np.float32
    after, before = ((x - still)[:, 8:-8, 8:-8].std() for x in (result, moved))
    assert after < before / 20


def test_a_long_stack_keeps_its_packets_numbers():
    found = find_interleave(scan(MOVED, shape=(75, 64, 64)), (1, 1))
    assert found.gains == pytest.approx((1.05, 0.95), abs=0.005)


def test_scale_masks_and_a_hot_voxel_do_not_matter():
    moved = scan(MOVED)
    plain = find_interleave(moved, (1, 1))
    np.testing.assert_allclose(find_interleave(moved * 900, (1, 1)).shifts, plain.shifts, atol=1e-3)
    moved[:, :20], moved[:, :, :20], moved[5], moved[9, 50, 50] = 0, np.nan, np.nan, 1e9
    assert find_interleave(moved, (1, 1)).gains == pytest.approx(plain.gains, abs=0.005)


def test_holes_neither_spread_nor_fill_nor_darken_their_rim():
    found = find_interleave(scan(MOVED), (1, 1))
    flat = np.ones((2, 40, 40), np.float32)
    flat[:, :10], flat[:, 20:23, 20:30] = 0, np.nan
    expected = flat / np.reshape(found.gains, (2, 1, 1))
    np.testing.assert_allclose(found.undo(flat, (0, 0, 0)), expected, rtol=1e-5)


def test_blocks_agree_with_the_whole_beyond_the_fitted_middle():
    moved = scan(MOVED, shape=(28, 128, 128))
    found = pickle.loads(pickle.dumps(find_interleave(moved[3:, 20:-20, 20:-20], (1, 1))))
    whole, halo = found.undo(moved, (-3, -20, -20)), found.halo
    block = found.undo(moved[1:6, 5:60, 70:], (-2, -15, 50))
    np.testing.assert_allclose(
        block[:, halo:-halo, halo:], whole[1:6, 5 + halo : 60 - halo, 70 + halo :], atol=1e-6
    )


def test_still_scans_are_left_alone():
    for slices in (scan(), scan(noise=0), scan(noise=0.1) - 0.5, scan()[:9]):
        assert find_interleave(slices, (1, 1)) is None


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_periodic_phantoms_are_left_alone(depth, noise):
    k, r, c = np.indices((36, 64, 64))
    stripes, board = k // depth % 2, (k // depth + r // 8 + c // 8) % 2
    sliding = np.sin((r + 2 * stripes) / 3)
    for pattern in (stripes, board, sliding, stripes + r // 8 % 2):
        slices = np.random.default_rng(0).normal(0.7 + 0.1 * pattern, noise).astype(np.float32)
        assert find_interleave(slices, (1, 1)) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "shape", [(1, 64, 64), (30, 1, 1), (8, 16, 16), (20, 16, 512), (9, 70, 70)]
)
def test_small_flat_or_empty_scans_give_nothing(shape):
    noise = np.random.default_rng(0).random(shape)
    for values in (0, 1, np.nan, noise, np.where(noise < 0.1, np.nan, noise)):
        assert find_interleave(np.full(shape, values, np.float32), (1, 1)) is None


@pytest.mark.parametrize(
    ("gains", "shift", "angle", "words"),
    [
        (
            (1.1, 1),
            1,
            0,
            "odd slices were 10% brighter than even ones, and 2.0 mm apart; both were",
        ),
        ((0.9, 1), 0, 0, "odd slices were 10% darker than even ones; this was"),
        ((1, 1), 0, 0.01, "odd and even slices were turned by 1.1 degrees; this was"),
    ],
)
def test_describes_itself(gains, shift, angle, words):
    found = Interleave(gains, ((shift, 0), (-shift, 0)), (angle, -angle), (0, 0), (1, 1), 100)
    assert found.describe("mm") == f"{words} undone"
