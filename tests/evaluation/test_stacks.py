import numpy as np
import pytest
from anatomies import grid, scan

from sparsr import SparsrError
from sparsr.evaluation.bench.cases import volume
from sparsr.evaluation.bench.protocols import PROTOCOLS
from sparsr.evaluation.bench.run import run_protocol
from sparsr.evaluation.bench.stacks import InPlanes, least_squares
from sparsr.physics import Observation, Profile, Separable

FILES = {"head": lambda: scan(*grid(field=(60, 66, 56)), noise=0)}


def test_least_squares_solves_the_normal_equations():
    rng, shape, box = np.random.default_rng(0), (4, 6, 8), [Profile("box")] * 3
    operators = [Separable.shrinking(shape, s, box) for s in ((1, 1, 2), (1, 2, 1))]
    seen = [Observation(rng.random(own.coarse_shape, np.float32), own) for own in operators]

    def along(axis, matrix):
        x, y, z = (matrix if a == axis else np.eye(n) for a, n in enumerate(shape))
        return np.kron(x, np.kron(y, z))

    rows = [along(a, np.kron(np.eye(shape[a] // 2), [0.5, 0.5])) for a in (2, 1)]
    rows += [0.2 * along(a, np.diff(np.eye(n), axis=0)) for a, n in enumerate(shape)]
    data = np.concatenate([own.data.ravel() for own in seen])
    wanted = np.linalg.lstsq(np.vstack(rows), np.pad(data, (0, sum(map(len, rows[2:])))))[0]
    found = least_squares(seen, 0.04, np.full(shape, 0.5, np.float32))
    assert np.abs(found.ravel() - wanted).max() < 0.03


def test_each_plane_is_thick_along_its_own_axis_with_noise_of_its_own():
    trial = InPlanes(4, "slice:1", 0.02).trial(*volume("head", FILES))
    assert [own.data.shape for own in trial.observations] == [
        (60, 64, 14),
        (60, 16, 56),
        (15, 64, 56),
    ]
    for own in trial.observations:
        assert own.residual(trial.case.truth).std() == pytest.approx(0.02, rel=0.25)


def test_more_planes_and_better_methods_score_higher(tmp_path):
    results = run_protocol(PROTOCOLS["fusion"], FILES, methods=["fuse"], cache=tmp_path)
    three, two = (
        [row.figures["head_psnr"].mean for row in rows] for rows in results.rows().values()
    )
    assert three == sorted(three) and two == sorted(two)
    assert three[0] == two[0] and all(np.greater(three[1:], two[1:]))
    with pytest.raises(SparsrError, match="several stacks"):
        run_protocol(PROTOCOLS["thick"], FILES, methods=["fuse"], cache=tmp_path)
