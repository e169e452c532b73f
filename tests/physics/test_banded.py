"""Banded products against dense ones, at widths on either side of a whole number of vectors."""

import numpy as np
import pytest

from sparsr.physics.banded import Banded


@pytest.mark.parametrize("width", [1, 15, 16, 28, 63, 64, 70, 129])
@pytest.mark.parametrize("axis", [1, 2])
def test_a_band_gives_what_its_dense_matrix_gives(width, axis):
    rng = np.random.default_rng(0)
    array = rng.random((3, 11, width), np.float32)
    columns = np.arange(2 * array.shape[axis])[:, None] // 2 + np.arange(-2, 3)
    band = Banded.mirrored(columns, rng.random(columns.shape), array.shape[axis])
    expected = np.moveaxis(np.moveaxis(array, axis, -1) @ band.dense().T, -1, axis)
    assert np.allclose(band.apply(array, axis), expected, atol=1e-5)
