import numpy as np
import pytest
from anatomies import pose
from nibabel.affines import apply_affine
from scipy import ndimage

from sparsr._core.threads import using_threads
from sparsr.geometry.resampling import resample, resample_labels, within
from sparsr.geometry.rigid import degrees, rigid

TURNED, SHAPE = pose((9, -14, 20), (12.3, -6.1, -3.7)), (60, 50, 55)


def places(mapping, shape=SHAPE):
    return apply_affine(mapping, np.moveaxis(np.indices(shape), 0, -1))


def waves(points):
    return np.sin(points @ (1.7, 0.4, -0.9)) + np.cos(points @ (0.1, -1.5, 1.1))


def test_it_is_sharper_than_a_cubic_spline():
    volume, at = waves(places(np.eye(4))), places(TURNED)
    deep = ((at > 4) & (at < np.subtract(SHAPE, 5))).all(axis=-1)
    ours, theirs = resample(volume, TURNED, SHAPE), ndimage.affine_transform(volume, TURNED)
    assert (ours - waves(at))[deep].std() < 0.5 * (theirs - waves(at))[deep].std()


def test_the_outside_is_marked_on_any_thread_count():
    at = places(TURNED)
    inside = ((at > -0.501) & (at < np.subtract(SHAPE, 0.499))).all(axis=-1)
    with using_threads(3):
        result = resample(np.full(SHAPE, 7, np.int16), TURNED, SHAPE, fill=-1)
    assert np.allclose(result, np.where(inside, 7, -1))
    assert np.array_equal(within(SHAPE, TURNED, SHAPE), inside)


@pytest.mark.parametrize("move", [resample, resample_labels])
def test_flips_and_transpositions_are_exact(move):
    volume = np.random.default_rng(0).random((50, 2, 9), np.float32)
    volume[7, 1, 3] = np.nan if move is resample else 0
    mapping = np.array([[0, -1, 0, 49], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    np.testing.assert_array_equal(
        move(volume, mapping, (9, 50, 2)), volume[::-1].transpose(2, 0, 1)
    )


def test_a_hole_does_not_spread():
    volume = np.ones(SHAPE)
    volume[20:30, 20:24, 30] = np.nan
    nearest = ndimage.affine_transform(volume, TURNED, order=0, mode="nearest")
    result = resample(volume, TURNED, SHAPE, fill=1)
    np.testing.assert_allclose(result, nearest, rtol=1e-5)


def test_labels_take_the_greatest_linear_weight():
    values = np.array([0, 3, 2**40 + 1])
    labels = values[np.digitize(waves(places(np.eye(4)) / 4), [-0.5, 0.5])]
    shares = [
        ndimage.affine_transform((labels == value) * 1.0, TURNED, order=1, mode="nearest")
        for value in values
    ]
    expected = np.where(within(SHAPE, TURNED, SHAPE), values[np.argmax(shares, axis=0)], 0)
    result = resample_labels(labels, TURNED, SHAPE)
    assert result.dtype == labels.dtype and set(np.unique(result)) == set(values)
    assert (result != expected).mean() < 1e-4


def test_rigid_matches_scipy():
    found = rigid(np.radians([9, -12, 20]), np.array([1, 2, 3]), np.zeros(3))
    assert np.allclose(found, pose((9, -12, 20), (1, 2, 3)))
    assert degrees(found) == pytest.approx(25)
