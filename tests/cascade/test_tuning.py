"""Tuning the stages together: its gradients against finite differences, and what it gains."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import sparsr
from sparsr.evaluation.metrics import psnr
from sparsr.methods.cascade.gradients import Differentiable
from sparsr.methods.cascade.reconstruction import advance
from sparsr.methods.cascade.rounding import rounded_maps
from sparsr.methods.cascade.storage import unpack
from sparsr.methods.cascade.tree import Tree
from sparsr.physics import Acquisition, Profile

TRAINING = [data.astronaut()[..., 1] / 255, data.coins() / 255]
UNSEEN = (data.camera()[60:300, 130:370] / 255).astype(np.float32)
QUICK = {"method": "cascade", "data_range": 1, "samples": 40_000, "reach": 0}
VOLUME = np.tanh(30 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(32,) * 3), 2))


@pytest.fixture(
    scope="module",
    params=[(UNSEEN, (2, 2), 0), (UNSEEN, (3, 3), 0.005), (VOLUME, (2, 1, 1), 0.005)],
    ids=["picture", "noisy", "volume"],
)
def case(request):
    """A second stage, an observation, and the estimate that it starts from."""
    image, factors, noise = request.param
    stage = unpack(sparsr.train([image], factors, noise=noise, passes=1, **QUICK))[1]
    acquisition = Acquisition(factors, (Profile(),) * image.ndim, noise)
    _, seen = acquisition.simulate(image[:30, :27], np.random.default_rng(0))
    return stage, seen, seen.operator.interpolate(seen.data)


def test_a_differentiable_stage_gives_what_the_stage_gives(case):
    stage, seen, estimate = case
    expected = advance(seen, estimate, stage, stage.coder.layout.inputs(seen, estimate))
    found, _ = Differentiable.of(stage).forward(seen, seen, estimate)
    assert np.allclose(found, expected, atol=1e-5)


def test_gradients_are_the_adjoints_of_a_stage_whose_cells_keep_their_leaves(case, monkeypatch):
    stage, seen, estimate = Differentiable.of(case[0]), *case[1:]
    rng = np.random.default_rng(1)
    result, trace = stage.forward(seen, seen, estimate)
    probe, nudge = rng.standard_normal((2, *estimate.shape), np.float32)
    at_estimate, factors = stage.backward(seen, trace, probe)
    factors.add_to(at_maps := np.zeros_like(stage.maps))

    change = rng.standard_normal(stage.maps.shape, np.float32)
    changed, _ = replace(stage, maps=stage.maps + change).forward(seen, seen, estimate)
    assert np.vdot(changed - result, probe) == pytest.approx(np.vdot(change, at_maps), rel=2e-3)

    cells = iter(zip(trace.orientations, trace.leaves, strict=True))
    monkeypatch.setattr(
        Tree, "classify", lambda _, keys, places: np.int32([next(cells) for _ in places]).T.copy()
    )
    nudged, _ = stage.forward(seen, seen, estimate + nudge)
    assert np.vdot(nudged - result, probe) == pytest.approx(np.vdot(nudge, at_estimate), rel=2e-3)


def test_tuning_gains_on_an_unseen_image_at_every_quality():
    plain = sparsr.train(TRAINING, 2, **QUICK)
    tuned = sparsr.train(TRAINING, 2, tuning=2_000_000, extra_stages=1, **QUICK)
    assert len(unpack(tuned)) == len(unpack(plain)) + 1
    assert unpack(tuned)[-1].maps.any()
    coarse = sparsr.degrade(UNSEEN, 2)
    for quality in ("fast", "best"):
        options = {"quality": quality, "noise": 0, "blur": "bicubic", "data_range": 1}
        before, after = (sparsr.upscale(coarse, 2, model=m, **options) for m in (plain, tuned))
        assert psnr(after, UNSEEN, 1) > psnr(before, UNSEEN, 1) + 0.01


def test_rounded_maps_predict_better_than_the_nearest_integers():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 500, 12)) * 0.6 ** np.arange(12) @ rng.normal(size=(12, 12))
    maps = rng.normal(0, 1e-3, (3, 12, 32))
    integers, scales = rounded_maps(maps, features.mT @ features / 500)
    steps = maps / scales[:, None, None]
    ours, nearest = (np.std(features @ (own - steps)) for own in (integers, np.rint(steps)))
    assert ours < 0.6 * nearest


def test_extra_stages_without_tuning_are_refused():
    with pytest.raises(sparsr.SparsrError, match="give tuning too"):
        sparsr.train(TRAINING, 2, extra_stages=1, **QUICK)
