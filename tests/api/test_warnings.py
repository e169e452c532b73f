import warnings

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import sparsr


def test_upscale_warns_of_a_result_that_misses_its_input():
    field = gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 2)
    thick = sparsr.degrade(1000 + 400 * np.tanh(60 * field), (1, 1, 4), noise=5)
    with warnings.catch_warnings(action="error"):
        sparsr.upscale(thick, (1, 1, 4), blur="slice:1", noise=5)
    with pytest.warns(UserWarning) as caught:
        sparsr.upscale(thick, (1, 1, 4), blur="slice:3", noise=5)
    assert any("times the noise" in str(warning.message) for warning in caught)
