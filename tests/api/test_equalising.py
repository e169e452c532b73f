"""What the method is told of the noise, once a picture's contrast has been equalised."""

from types import SimpleNamespace

import numpy as np
import pytest

from sparsr.physics import Profile, Separable
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.scalar import Scalar


@pytest.mark.parametrize("blur", ["bicubic", "bicubic:1.1:1.8", "bicubic:1.35:1.35"])
@pytest.mark.parametrize("factors", [(2, 2), (3, 1)])
def test_the_method_is_told_the_noise_that_is_left(blur, factors):
    plane = np.random.default_rng(0).normal(0.5, 0.04, (200, 200)).astype(np.float32)
    method = SimpleNamespace(reconstruct=lambda problem: problem.single)
    scalar = Scalar(method, Profile.per_axis(blur, 2), Levels.of_type(plane.dtype, 1), 0.04)
    (seen,) = scalar.enlarge([plane], Separable.enlarging(plane.shape, factors, [Profile()] * 2))
    assert seen.noise == pytest.approx(seen.data.std(), rel=0.02)
