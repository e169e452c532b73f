import numpy as np
import pytest

from sparsr.fusion.refinement import Evidence
from sparsr.fusion.stack import Weighted
from sparsr.geometry.rigid import rigid
from sparsr.physics import Profile, Slices

PLANES = (0, 1, 2, 3), (2, 0, 1, 3), (1, 0, 2, 3)


@pytest.mark.parametrize("seed", range(12))
def test_steps_toward_faint_noise_stay_faint_at_every_edge(seed):
    rng, observations = np.random.default_rng(seed), []
    for plane in PLANES[: 1 + seed % 3]:
        motion = rigid(rng.normal(0, 0.2, 3), rng.normal(-4, 3, 3), np.full(3, 12.0))
        poses = np.array([motion[:, plane] * (4, 1, 1, 1)] * 8)
        operator = Slices(poses, (32, 32), (24, 24, 24), Profile("slice", rng.choice([0.6, 1])))
        noise = rng.normal(0, 0.01, operator.coarse_shape).astype(np.float32)
        observations.append(Weighted(noise, operator, 0.005, trust=np.ones_like(noise)))
    evidence, estimate = Evidence(observations), np.zeros((24, 24, 24), np.float32)
    for _ in range(4):
        estimate += evidence.correction(estimate, 0.25)
    assert 0.01 < np.abs(estimate).max() < 0.1
