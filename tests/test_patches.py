import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from sparsr._core.errors import TooLittleData
from sparsr._core.threads import using_threads
from sparsr.geometry.patches import Patches, gaussian_window, sample_patches


@st.composite
def layouts(draw):
    size = tuple(draw(st.lists(st.integers(1, 4), min_size=1, max_size=3)))
    shape = tuple(side + draw(st.integers(0, 6)) for side in size)
    return shape, size, tuple(draw(st.integers(1, side)) for side in size)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(layouts())
def test_patches_are_sliding_windows_and_average_back_to_the_image(layout):
    shape, size, stride = layout
    image = np.random.default_rng(0).random(shape, np.float32)
    patches = Patches.grid(shape, size, stride)
    rows = patches.extract(image)
    windows = sliding_window_view(image, size)[np.unravel_index(patches.corners, shape)]
    np.testing.assert_array_equal(rows, windows.reshape(len(patches), -1))
    np.testing.assert_allclose(patches.average(rows, gaussian_window(size, 1.5)), image, rtol=1e-5)


def test_average_is_the_weighted_least_squares_image():
    patches = Patches.grid((5, 6), (3, 2), 2)
    rows, window = (
        np.random.default_rng(0).random((len(patches), 6)),
        gaussian_window((3, 2), 1).ravel(),
    )
    cutting = np.stack([patches.extract(unit.reshape(5, 6)).ravel() for unit in np.eye(30)], 1)
    root = np.tile(np.sqrt(window), len(patches))
    expected = np.linalg.lstsq(cutting * root[:, None], rows.ravel() * root)[0]
    np.testing.assert_allclose(patches.average(rows, window).ravel(), expected, rtol=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
def test_map_depends_on_neither_chunks_nor_threads(threads):
    first, second = np.random.default_rng(0).random((2, 20, 21), np.float32)
    patches = Patches.grid(first.shape, (4, 4), 3)
    expected = patches.average(patches.extract(first)[:, ::-1] * patches.extract(second))
    with using_threads(threads):
        found = patches.map(lambda a, b: a[:, ::-1] * b, first, second, chunk=5)
    np.testing.assert_array_equal(found, expected)


def test_misshapen_rows_are_refused_before_a_kernel_sees_them():
    patches = Patches.grid((6, 6), (3, 3))
    with pytest.raises(ValueError, match="shape"):
        patches.extract(np.zeros((5, 6)))
    with pytest.raises(ValueError, match="shape"):
        patches.average(np.zeros((3, 9)))
    with pytest.raises(ValueError, match="do not fit"):
        Patches.grid((2, 6), (3, 3))


def test_samples_are_distinct_aligned_and_shared_by_area():
    shapes = [(23, 23), (2, 50), (23, 44)]
    found = sample_patches(shapes, (5, 5), 70, np.random.default_rng(0), stride=3)
    assert [len(set(patches.corners)) for patches in found] == [23, 0, 47]
    rows, columns = np.unravel_index(found[2].corners, shapes[2])
    assert not (rows % 3).any() and not (columns % 3).any()
    assert rows.max() <= 18 and columns.max() <= 39
    assert len(sample_patches([(6, 7)], (5, 5), 70, np.random.default_rng(0))[0]) == 6
    with pytest.raises(TooLittleData):
        sample_patches([(2, 50)], (5, 5), 70, np.random.default_rng(0))


def test_coverage_counts_the_patches_that_hold_each_sample():
    patches, expected = Patches.grid((7, 9), (2, 3), 2)[1:], np.zeros((7, 9))
    for row, column in zip(*np.divmod(patches.corners, 9), strict=True):
        expected[row : row + 2, column : column + 3] += 1
    np.testing.assert_array_equal(patches.coverage(), expected)
