import tracemalloc
from dataclasses import replace
from functools import cache

import numba
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from problems import Bound, acquisition_of, simulated
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from sparsr._core.errors import SparsrError, TooLittleData
from sparsr._core.threads import using_threads
from sparsr.geometry.patches import Patches
from sparsr.methods import find_method
from sparsr.methods.iterative.matching import displacements, find_matches
from sparsr.methods.iterative.pieces import Pieces, add_patch, extract, in_pieces
from sparsr.model import Model

CAMERA = (data.camera() / 255).astype(np.float32)
TRAINING = (data.astronaut()[..., 1] / 255).astype(np.float32)
CROP = CAMERA[100:196, 200:296]
THREE = acquisition_of((3, 3), "gaussian:1.5:6")
VARIANTS = {
    "tuned": ("hcsr", {}),
    "paper": ("hcsr", {"preset": "paper"}),
    "csr": ("csr", {}),
    "two-layer": ("two-layer", {}),
}
every_variant = pytest.mark.parametrize("variant", VARIANTS)


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


def configured(variant, **changes):
    name, given = VARIANTS[variant]
    return find_method(name), find_method(name).parameters(**given | changes)


@cache
def trained(variant, patch_size=6):
    samples = 5000 if variant == "two-layer" else 60_000
    method, parameters = configured(variant, samples=samples, patch_size=patch_size)
    arrays = method.train([TRAINING], THREE, parameters, np.random.default_rng(0))
    return Model(method.name, (3, 3), "bicubic", 0, {}, arrays)


def prepared(variant, acquisition=THREE, model=None, **changes):
    method, parameters = configured(variant, **changes)
    model = model or trained(variant, parameters.patch_size)
    return Bound(
        method.prepare(replace(model, factors=acquisition.factors), parameters, "balanced"),
        acquisition,
    )


def gain(variant, acquisition=THREE, **changes):
    """Decibels over bicubic interpolation or, if it does better, that with data consistency."""
    fine, coarse = simulated(acquisition, CROP, np.random.default_rng(0))
    operator = acquisition.operator(coarse.shape)
    bicubic = operator.interpolate(coarse)
    restored = prepared(variant, acquisition, **changes)(coarse)
    images = restored, bicubic, operator.make_consistent(bicubic, coarse)
    ours, *plain = (peak_signal_noise_ratio(fine, image, data_range=1) for image in images)
    return ours - max(plain)


@every_variant
@pytest.mark.parametrize(
    "acquisition",
    [THREE, acquisition_of((1, 4), "box"), acquisition_of((2, 2), "bicubic", 0.08)],
    ids=str,
)
def test_the_prior_beats_the_linear_estimates(variant, acquisition):
    assert gain(variant, acquisition) > 0.3


@pytest.mark.parametrize("variant", ["tuned", "paper", "csr"])
def test_the_graph_term_helps(variant):
    assert gain(variant) > gain(variant, coupling=0)


@every_variant
@pytest.mark.parametrize("patch_size", [3, 8])
def test_other_patch_sizes_work(variant, patch_size):
    assert gain(variant, patch_size=patch_size, stride=2, rounds=4) > 0


@pytest.mark.parametrize("side", range(3, 17))
def test_pieces_move_whole_patches_of_any_side(side):
    canvas, corner = np.random.default_rng(0).random((40, 50), np.float32), 3 * 50 + 7
    patch, pieces = canvas[3 : 3 + side, 7 : 7 + side], Pieces.of(side, 50)
    spread = in_pieces(patch.reshape(1, -1), side)
    rows, added = np.zeros_like(spread), np.zeros_like(canvas)
    move_patch(canvas, corner, pieces, rows, spread, added)
    np.testing.assert_array_equal(rows[0, : side**2], patch.ravel())
    np.testing.assert_array_equal(added, np.pad(patch, ((3, 37 - side), (7, 43 - side))))


@numba.njit
def move_patch(canvas, corner, pieces, rows, spread, added):
    extract(canvas, corner, pieces, rows, 0)
    add_patch(spread, 0, pieces, added, corner)


def test_without_its_weights_the_paper_preset_is_data_consistency():
    coarse, operator = CROP[:12, :13], THREE.operator((12, 13))
    found = prepared("paper", penalty=0, coupling=0, rounds=2)(coarse)
    expected = operator.make_consistent(operator.interpolate(coarse), coarse)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@every_variant
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (7, 2), (9, 10)])
def test_any_block_stays_bounded_and_gives_its_input_back(variant, shape):
    coarse = np.random.default_rng(0).random(shape, np.float32)
    fine = prepared(variant)(coarse)
    operator = THREE.operator(shape)
    linear = operator.make_consistent(operator.interpolate(coarse), coarse)
    assert fine.dtype == np.float32 and np.abs(fine - linear).max() < np.ptp(linear) / 2 + 0.01
    np.testing.assert_allclose(operator.forward(fine), coarse, atol=1e-4)
    np.testing.assert_allclose(prepared(variant)(np.full(shape, 0.7, "f4")), 0.7, atol=1e-4)


@every_variant
@pytest.mark.parametrize(
    "acquisition", [THREE, acquisition_of((2, 4)), acquisition_of((2, 2), "fwhm:1", 0.05)], ids=str
)
def test_a_tile_agrees_with_the_whole(variant, acquisition):
    _, coarse = simulated(acquisition, CAMERA[150:174, 100:400], np.random.default_rng(0))
    ready, factor = prepared(variant, acquisition), acquisition.factors[1]
    halo, start = ready.footprint.halo[1], 7 * ready.footprint.alignment[1]
    whole = ready(coarse)[:, (start + halo) * factor :]
    tile = ready(coarse[:, start:])[:, halo * factor :]
    assert np.sqrt(np.mean((whole - tile)[:, :24] ** 2)) < 1e-3
    assert np.sqrt(np.mean((whole - tile) ** 2)) < 1e-3


@every_variant
def test_rounding_error_does_not_grow_even_on_white_noise(variant):
    coarse, other = np.random.default_rng(0).random((2, 24, 24), np.float32)
    first, second = (prepared(variant)(coarse + share * other) for share in (0, 3e-7))
    assert np.sqrt(np.mean((first - second) ** 2)) < 1e-4


@every_variant
def test_threads_change_nothing_and_memory_is_as_stated(variant):
    ready, coarse = prepared(variant, rounds=2, steps=2), CAMERA[:130, :130]
    with using_threads(2):
        threaded = ready(coarse)
    tracemalloc.start()
    with using_threads(1):
        serial = ready(coarse)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(serial, threaded)
    assert 0.5 < peak / (ready.footprint.bytes_per_cell * coarse.size) < 1


@pytest.mark.parametrize(
    ("side", "stride", "window", "count"),
    [(6, 3, 40, 12), (6, 2, 32, 70), (8, 3, 13, 12), (3, 1, 9, 80), (16, 4, 2, 3)],
)
def test_matches_are_those_of_a_full_search(side, stride, window, count):
    rng = np.random.default_rng(0)
    (canvas, keys), scales = rng.random((2, 90, 150), "f4"), 1 + rng.random((window, window))
    corners = np.add.outer((35 + stride * np.arange(3)) * 150, 24 + stride * np.arange(20))
    patches = Patches(canvas.shape, (side, side), rng.permutation(corners.ravel()))
    squares, matches = (
        sliding_window_view(canvas, (side, side)),
        find_matches(canvas, patches, count, scales, keys),
    )
    for corner, found, distances in zip(patches.corners, *matches, strict=True):
        own = divmod(corner, 150)
        places = tuple(displacements(window) + np.array(own)[:, None, None])
        energies = np.sum((squares[places] - squares[own]) ** 2, axis=(2, 3))
        expected = np.full(canvas.shape, np.inf)
        expected[places] = (energies + (keys[places] - keys[own]) ** 2) * scales
        expected[own] = np.inf
        assert len(set(found)) == count
        np.testing.assert_allclose(distances, np.sort(expected, axis=None)[:count], rtol=1e-3)
        np.testing.assert_allclose(distances, expected.flat[found], rtol=1e-5)


@pytest.mark.parametrize("variant", ["tuned", "csr"])
def test_each_coefficient_minimises_its_objective(variant):
    prior, canvas = (
        prepared(variant).reconstructor.prior,
        np.ascontiguousarray(CAMERA[80:180, 180:280]),
    )
    apart = Patches(canvas.shape, (6, 6), np.add.outer(np.r_[3000:6000:600], [39, 45]).ravel())
    labels = prior.clusters.assign(canvas, apart)
    band, denoised = (
        prior.band(canvas, apart, labels, 0.002),
        prior.fit(canvas, apart, 0.002)(canvas),
    )
    part = replace(apart, corners=band.matches[:, -1])
    matches = replace(part, corners=band.matches.ravel()).extract(canvas).reshape(10, -1, 36)
    rows = part.extract(canvas), np.einsum("nk,nkd->nd", band.weights, matches)
    z, m, found = np.einsum(
        "nad,tnd->tna", prior.atoms[band.labels, :32], [*rows, part.extract(denoised)]
    )
    trials = found + np.linspace(-0.02, 0.02, 401)[:, None, None]
    tie = np.abs(trials - m) if variant == "csr" else (trials - m) ** 2 / 2
    costs = (trials - z) ** 2 / 2 + band.thresholds * np.abs(trials) + band.pulls * tie
    assert np.abs(costs.argmin(axis=0) - 200).max() <= 1
    assert np.abs(found - z).max() > 0.01


def test_the_graph_of_the_paper_joins_only_a_cluster_with_the_weights_of_eq_8():
    prior, canvas = (
        prepared("paper").reconstructor.prior,
        np.ascontiguousarray(CAMERA[80:180, 180:280]),
    )
    patches = Patches(canvas.shape, (6, 6), np.add.outer(np.r_[3000:6000:200], np.r_[30:60:2]))
    patches = replace(patches, corners=patches.corners.ravel())
    labels, rows = prior.clusters.assign(canvas, patches), patches.extract(canvas)
    graph = prior.graph(canvas, patches, labels).toarray()
    first, second = graph.nonzero()
    assert len(first) > len(patches) and np.all(first != second)
    np.testing.assert_array_equal(graph, graph.T)
    np.testing.assert_array_equal(labels[first], labels[second])
    distances = np.sum((rows[first] - rows[second]) ** 2, axis=1)
    np.testing.assert_allclose(graph[first, second], np.exp(-distances / 0.25), atol=1e-3)


@every_variant
@pytest.mark.parametrize("image", [np.full((90, 90), 0.3, "f4"), CROP[:12, :12], CROP[:3]])
def test_flat_or_small_images_are_too_little_to_learn_from(variant, image):
    method, parameters = configured(variant)
    with pytest.raises(TooLittleData):
        method.train([image], THREE, parameters, np.random.default_rng(0))


@every_variant
def test_a_model_that_does_not_fit_is_refused(variant):
    model = trained(variant)
    with pytest.raises(SparsrError, match="train one"):
        prepared(variant, model=model, patch_size=5)
    for name, array in model.arrays.items():
        damaged = replace(model, arrays={**model.arrays, name: np.atleast_1d(array)[..., 1:]})
        with pytest.raises(SparsrError, match="model"):
            prepared(variant, model=damaged)


@pytest.mark.parametrize(
    "change",
    [
        {"preset": "best"},
        {"patch_size": 17},
        {"stride": 7},
        {"rounds": 0},
        {"steps": 1.5},
        {"window": 65},
        {"window": 4},
        {"window": 2, "matches": 3},
        {"similarity": 0},
        {"coupling": -1},
        {"penalty": np.nan},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(change):
    with pytest.raises(SparsrError, match=next(iter(change))):
        configured("tuned", **change)
