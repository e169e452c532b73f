import numpy as np
import pytest
from anatomies import T1, T2, grid, head, scan
from scipy import ndimage
from sklearn.linear_model import LinearRegression

from sparsr._core.threads import using_threads
from sparsr.geometry.warping import regridded, warped
from sparsr.guidance.bilateral import bilateral
from sparsr.guidance.distortion import undistorted
from sparsr.guidance.ferns import Ferns
from sparsr.guidance.pair import Slicing
from sparsr.guidance.stencil import Stencil
from sparsr.physics import Axis, Profile

SLICING = Slicing(Axis(16, 64, 4, Profile("box")), 0.0, restorer=None)


def samples(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((32, count), np.float32), rng.random((4, count), np.float32)


def test_one_fern_is_a_linear_regression():
    features, context = samples(100_000)
    target = np.sin(features).sum(axis=0)
    found = Ferns.fit(features, context, target, 1, np.random.default_rng(0))
    theirs = LinearRegression(fit_intercept=False).fit(features.T, target).predict(features.T)
    np.testing.assert_allclose(found.predict(features, context), theirs, rtol=0.01, atol=1e-4)


def test_ferns_find_weights_that_depend_on_the_context():
    def planted(features, context):
        return features[3] * np.cos(4 * context[1]) + features[20] * context[2]

    taught, unseen = samples(100_000), samples(1001, seed=1)
    found = Ferns.fit(*taught, planted(*taught).astype("f4"), 24, np.random.default_rng(0))
    assert np.std(found.predict(*unseen) - planted(*unseen)) < 0.2 * np.std(planted(*unseen))


def test_ferns_do_not_depend_on_the_threads():
    features, context = samples(150_000)
    found = []
    for threads in (1, 3):
        with using_threads(threads):
            rng = np.random.default_rng(0)
            found.append(Ferns.fit(features, context, features[0] * context[0], 3, rng).weights)
    np.testing.assert_array_equal(*found)


def test_ferns_learn_nothing_from_nothing():
    features, context = (np.zeros_like(own) for own in samples(500))
    found = Ferns.fit(features, context, features[0], 3, np.random.default_rng(0))
    assert not found.predict(*samples(10)).any()


def test_ferns_take_fewer_features_than_they_have_room_for():
    features, context = samples(50_000)
    found = Ferns.fit(features[:9], context, 2 * features[8], 1, np.random.default_rng(0))
    np.testing.assert_allclose(found.predict(features[:9], context), 2 * features[8], atol=0.06)


@pytest.mark.parametrize("shape", [(6, 4, 35), (2, 3, 5)])
def test_the_bilateral_filter_is_its_formula(shape):
    values, guide = np.random.default_rng(0).random((2, *shape), np.float32)
    margins = (2, 2), (1, 1), (1, 1)
    around, theirs = (
        np.lib.stride_tricks.sliding_window_view(np.pad(own, margins, "edge"), (5, 3, 3))
        for own in (values, guide)
    )
    weights = (1 + ((theirs - guide[..., None, None, None]) / 0.2) ** 2) ** -2
    wanted = np.average(around, (3, 4, 5), weights)
    np.testing.assert_allclose(bilateral(values, guide, 0.2, 2), wanted, atol=1e-5)


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_stencil_reads_neighbours_across_the_slices(share):
    volume, chances = np.random.default_rng(0).random((2, 7, 5, 6), np.float32)
    chosen = chances < share
    at = Stencil(np.flatnonzero(chosen), volume.shape)
    np.testing.assert_array_equal(at(volume), volume[chosen])
    for read, first in (at.even, 0.5), (at.odd, -0.5):
        wanted = ndimage.correlate1d(volume, [first, 0, 0, 0, 0.5], 0, mode="nearest")
        np.testing.assert_allclose(read(volume, 2), wanted[chosen], atol=1e-6)


def test_no_slice_shows_what_is_unseen():
    volume = np.random.default_rng(0).random((64, 5, 7), np.float32)
    unseen = SLICING.unseen(volume)
    assert unseen.std() > 0.2
    np.testing.assert_allclose(unseen.reshape(16, 4, 5, 7).mean(axis=1), 0, atol=1e-4)


def test_warping_reads_the_volume_where_the_shifts_point():
    def volume(x, y, z):
        return np.sin(x / 5) + np.cos(y / 7) * np.sin(z / 6)

    places = np.indices((40, 40, 40), np.float32)
    shifts = np.broadcast_to(np.float32([0.3, -0.2, 0.1])[:, None, None, None], (3, 10, 10, 10))
    wanted = volume(*(places + 4 * shifts[:, :1, :1, :1]))
    inner = np.s_[3:-3, 3:-3, 3:-3]
    np.testing.assert_allclose(warped(volume(*places), shifts)[inner], wanted[inner], atol=2e-3)


@pytest.mark.parametrize("shape", [(5, 30, 12), (40, 3, 12)])
def test_regridding_keeps_the_mean(shape):
    volume = np.random.default_rng(0).random((20, 12, 12), np.float32)
    assert regridded(volume, shape).mean() == pytest.approx(volume.mean(), abs=2e-3)


def test_a_planted_distortion_of_another_contrast_is_undone():
    affine, shape = grid()
    points = np.moveaxis(np.indices(shape), 0, -1) + affine[:3, 3]
    bent = points + 0.5 + 0.5 * np.sin(points[..., [1, 2, 0]] / 25)
    guide, straight = (head(own, contrast=T1).astype("f4") / 1000 for own in (bent, points))
    other = scan(affine, shape, contrast=T2).pixels / 1000
    inside = np.linalg.norm(points, axis=-1) < 21
    found = undistorted(guide, other, inside.astype("f4"), SLICING)
    assert np.std((found - straight)[inside]) < 0.35 * np.std((guide - straight)[inside])
