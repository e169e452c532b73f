import pickle
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pytest
from problems import Bound, acquisition_of, simulated
from scipy import ndimage
from skimage import data

import sparsr
from sparsr._core.errors import SparsrError, TooLittleData
from sparsr.coding import Dictionary
from sparsr.methods import find_method
from sparsr.methods.coupled.coders import Coder
from sparsr.methods.coupled.geometry import Geometry
from sparsr.methods.coupled.parameters import RompParameters
from sparsr.methods.coupled.training import fit_details
from sparsr.model import Model

EVERY_METHOD = pytest.mark.parametrize("name", ["romp", "srkf", "zeyde", "scsr", "scdl"])
TRAINING = data.camera()[60:300, 150:390].astype("f4") / 255
UNSEEN = data.astronaut()[20:200, 140:320, 1].astype("f4") / 255
PLAIN = acquisition_of((3, 3))
ACQUISITIONS = {
    "plain": PLAIN,
    "noisy": acquisition_of((2, 2), "box", 0.05),
    "one axis": acquisition_of((1, 4), "fwhm:1"),
    "wide blur": acquisition_of((5, 2), "gaussian:1.5:6"),
}


@cache
def trained(name, acquisition=PLAIN, **changes):
    method = find_method(name)
    parameters = method.parameters(**{"samples": 20_000, "rounds": 3, **changes})
    arrays = method.train([TRAINING], acquisition, parameters, np.random.default_rng(0))
    return Model(
        name,
        acquisition.factors,
        str(acquisition.profiles[0]),
        acquisition.noise,
        asdict(parameters),
        arrays,
    )


def prepared(model, acquisition=PLAIN, quality="balanced", **changes):
    method = find_method(model.method)
    parameters = method.parameters(**{**model.parameters, **changes})
    return Bound(method.prepare(model, parameters, quality), acquisition)


def acquired(acquisition):
    return simulated(acquisition, UNSEEN, np.random.default_rng(1))


def decibels(estimate, truth):
    return -10 * np.log10(np.mean((estimate - truth) ** 2) + 1e-20)


@EVERY_METHOD
@pytest.mark.parametrize("acquisition", ACQUISITIONS.values(), ids=ACQUISITIONS)
class TestEveryAcquisition:
    @pytest.mark.parametrize("quality", ["fast", "balanced"])
    def test_it_beats_bicubic_with_data_consistency(self, name, acquisition, quality):
        truth, coarse = acquired(acquisition)
        operator = acquisition.operator(coarse.shape)
        unlearned = operator.interpolate(coarse)
        if not acquisition.noise:
            unlearned = operator.make_consistent(unlearned, coarse)
        fine = prepared(trained(name, acquisition), acquisition, quality)(coarse)
        assert decibels(fine, truth) > decibels(unlearned, truth) + 0.05

    @pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 2)])
    def test_a_constant_block_of_any_size_stays_constant(self, name, acquisition, shape):
        fine = prepared(trained(name, acquisition), acquisition)(np.full(shape, 0.7, "f4"))
        assert fine.shape == tuple(np.multiply(shape, acquisition.factors))
        np.testing.assert_allclose(fine, 0.7, atol=3e-5)

    def test_a_block_with_its_halo_matches_the_whole(self, name, acquisition):
        ready = pickle.loads(pickle.dumps(prepared(trained(name, acquisition), acquisition)))
        coarse, factor = acquired(acquisition)[1], acquisition.factors[1]
        first = 5 * ready.footprint.alignment[1]
        block = ready(np.ascontiguousarray(coarse[:, first:]))
        whole = ready(coarse)[:, first * factor :]
        seam = slice(ready.footprint.halo[1] * factor, (ready.footprint.halo[1] + 1) * factor)
        assert decibels(block[:, seam], whole[:, seam]) > 60


@EVERY_METHOD
def test_the_result_gives_a_clean_input_back(name):
    _, coarse = acquired(PLAIN)
    fine = prepared(trained(name))(coarse)
    assert decibels(PLAIN.operator(coarse.shape).forward(fine), coarse) > 80


def test_srkf_is_romp_with_other_solvers():
    alike = trained("srkf", coder="romp", training_coder=None, update="simco")
    for name, array in trained("romp").arrays.items():
        np.testing.assert_array_equal(alike.arrays[name], array)


@pytest.mark.parametrize(
    "change",
    [{"coder": "omp"}, {"coder": "oomp"}, {"update": "ksvd"}, {"prune": True}, {"whitening": 0}],
    ids=str,
)
def test_each_ablation_changes_the_atoms(change):
    ablated, usual = trained("romp", **change).arrays["atoms"], trained("romp").arrays["atoms"]
    assert not np.array_equal(ablated, usual)


@pytest.mark.parametrize(
    ("features", "taps"),
    [
        ("gradients", ([-1, 0, 1], [1, 0, -2, 0, 1])),
        ("wide-gradients", ([0, -1, 0, 0, 1, 0, 0], [0.5, 0, 0, -1, 0, 0, 0.5])),
    ],
)
def test_the_filters_are_those_of_the_papers(features, taps):
    geometry = Geometry.of(PLAIN.factors, RompParameters(features=features))
    context, rim = np.random.default_rng(0).random(geometry.context), geometry.rim[0]
    planes = [ndimage.correlate1d(context, weights, axis) for axis in (0, 1) for weights in taps]
    expected = np.array(planes)[:, rim:-rim, rim:-rim].ravel()
    np.testing.assert_allclose(context.ravel() @ geometry.filters(), expected, atol=1e-12)


def test_planted_details_are_recovered():
    rng, coder = np.random.default_rng(0), Coder(RompParameters(coder="omp", sparsity=1))
    features, atoms = rng.normal(size=(40_000, 6)), Dictionary(rng.normal(size=(9, 6)))
    features = features.astype("f4")
    design = np.hstack([coder(features, atoms).toarray(), features])
    planted = rng.normal(size=(15, 4))
    found = fit_details(features, (design @ planted).astype("f4"), atoms, coder)
    np.testing.assert_allclose(found, planted, atol=0.1)


@EVERY_METHOD
def test_a_modest_image_is_enough_to_learn_from(name):
    truth, coarse = simulated(acquisition_of((2, 2)), UNSEEN, None)
    options = {"noise": 0, "data_range": 1}
    learned = sparsr.upscale(coarse, 2, method=name, model="self", **options)
    plain = sparsr.upscale(coarse, 2, method="bicubic", **options)
    assert decibels(learned, truth) > decibels(plain, truth) + 1


@pytest.mark.parametrize(
    "image",
    [np.ones((200, 200)), TRAINING[:9, :9], TRAINING[:2], np.tile([[0, 1, 0]], (200, 70))],
    ids=["flat", "small", "thinner than a cell", "flat once shrunk"],
)
def test_hopeless_images_are_too_little_data(image):
    with pytest.raises(TooLittleData):
        find_method("romp").train([image], PLAIN, RompParameters(), np.random.default_rng(0))


@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
def test_the_bundled_models_gain_on_a_real_slice(noise):
    from matplotlib.cbook import get_sample_data

    with get_sample_data("s1045.ima.gz") as file:
        scan = np.frombuffer(file.read(), ">u2").reshape(256, 256)
    truth, coarse = simulated(
        replace(PLAIN, noise=noise), scan / scan.max(), np.random.default_rng(0)
    )
    options = {"blur": "bicubic", "noise": noise, "data_range": 1}
    restored = sparsr.upscale(coarse, 3, method="romp", model="brain", **options)
    plain = sparsr.upscale(coarse, 3, method="bicubic", **options)
    assert decibels(restored, truth) > decibels(plain, truth) + 1


def test_only_run_time_parameters_may_differ_from_training():
    model, (_, coarse) = trained("romp"), acquired(PLAIN)
    usual = prepared(model)(coarse)
    for change in ({"coder": "omp"}, {"stride": 3}, {"data_step": False}):
        assert 35 < decibels(prepared(model, **change)(coarse), usual) < 100
    with pytest.raises(SparsrError, match="trained with atoms=1024"):
        prepared(model, atoms=64)
    with pytest.raises(SparsrError, match="trained with stride"):
        prepared(trained("zeyde"), stride=1)


@pytest.mark.parametrize("name", ["projection", "centroids", "atoms", "details", "linear"])
@pytest.mark.parametrize("cut", [slice(-1), slice(0)])
def test_a_damaged_model_is_refused(name, cut):
    model = trained("scdl")
    with pytest.raises(SparsrError, match="damaged"):
        prepared(replace(model, arrays={**model.arrays, name: model.arrays[name][..., cut]}))


@pytest.mark.parametrize(
    "change",
    [
        {"coder": "lars"},
        {"atoms": 0},
        {"atoms": 2.5},
        {"patch": 1},
        {"patch": 99},
        {"penalty": 1},
        {"whitening": 2},
        {"threshold": float("nan")},
        {"prune": "maybe"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(change):
    with pytest.raises(SparsrError, match=next(iter(change))):
        RompParameters(**change)
