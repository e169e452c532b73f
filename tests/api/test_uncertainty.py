from dataclasses import replace

import dask.array as da
import nibabel
import numpy as np
import pytest
from anatomies import T2, grid, pose, scan
from scipy import ndimage

import sparsr
from sparsr import SparsrError, api
from sparsr.evaluation import coverage
from sparsr.physics import Profile, Separable

EXAMPLE = sparsr.load("examples/colin27_thick.nii.gz")
HEAD = replace(EXAMPLE, pixels=EXAMPLE.pixels[60:124, 70:118, 12:24].astype("f4"), encoding="2D")


def mapped(image, region=None, **options):
    plan = sparsr.plan(image, **{"quality": "fast"} | options)
    return tuple(own.pixels for own in plan.run_with_uncertainty(region))


def test_coverage_counts_planted_errors():
    truth = np.square(np.arange(1000.0))[:, None] * np.ones(10)
    errors = np.where(np.arange(1000) >= 900, 2.0, 1.0)[:, None] * np.ones(10)
    found = coverage(truth + errors, np.ones_like(truth), truth)
    assert (found.overall, found.flat, found.edges, found.contrast) == (0.9, 1, 0.5, 1)
    assert coverage(truth + errors, errors + truth / 1e9, truth).contrast == 2
    assert coverage(truth + errors, np.ones_like(truth), truth, mask=errors == 1).overall == 1
    with pytest.raises(SparsrError, match="one shape"):
        coverage(truth, errors[1:], truth)


@pytest.mark.parametrize(("factor", "noise"), [(3, 0), (4, 15), (2, 30)])
def test_the_intervals_hold_on_a_phantom_that_is_easier_than_anatomy(factor, noise):
    rng = np.random.default_rng(0)
    folds, grain = (ndimage.gaussian_filter(rng.normal(size=(72, 72, 60)), s) for s in (3, 0.6))
    truth = (600 + 300 * np.tanh(3 * folds / folds.std()) + 20 * grain / grain.std()).astype("f4")
    measuring = Separable.shrinking(truth.shape, (1, 1, factor), [Profile("slice", 1)] * 3)
    slices = measuring.forward(truth) + rng.normal(0, noise, measuring.coarse_shape)
    found = coverage(*sparsr.plan(slices, (1, 1, factor)).run_with_uncertainty(), truth)
    assert 0.85 < found.overall < 0.98 and min(found.flat, found.edges) > 0.8
    assert found.contrast > 1.2


def test_the_result_is_that_of_run_and_the_map_is_in_its_units():
    result, errors = mapped(HEAD)
    np.testing.assert_array_equal(result, sparsr.upscale(HEAD, quality="fast"))
    assert errors.shape == result.shape and errors.dtype == np.float32 and errors.min() > 0
    np.testing.assert_allclose(mapped(replace(HEAD, pixels=HEAD.pixels * 64))[1], 64 * errors, 1e-3)


def test_the_error_is_greater_in_a_gap_than_in_a_slice():
    _, errors = mapped(HEAD, thickness=1.5, noise=0)
    by_phase = errors[..., 10:-10].reshape(-1, 5).mean(axis=0)
    assert by_phase[0] > 1.3 * by_phase[2] and by_phase[0] == pytest.approx(by_phase[4], rel=0.1)


def test_tiles_and_regions_match_the_whole():
    (_, whole), region = mapped(HEAD), np.s_[20:40, :9, 25:40]
    np.testing.assert_allclose(mapped(HEAD, region)[1], whole[region], 0.03)
    tiled = mapped(HEAD, max_memory="6MB")[1]
    assert not np.array_equal(tiled, whole)
    np.testing.assert_allclose(tiled, whole, 0.03)


def test_it_follows_the_axes_channels_and_frames():
    pixels = np.stack([HEAD.pixels, 2 * HEAD.pixels]).transpose(0, 3, 1, 2)
    turned = replace(HEAD, pixels=pixels, axes="CZXY", affine=HEAD.affine[:, [2, 0, 1, 3]])
    first, second = mapped(turned)[1].transpose(0, 2, 3, 1)
    np.testing.assert_allclose(second, 2 * first, 1e-3)
    assert np.median(np.abs(first / mapped(HEAD)[1] - 1)) < 0.01
    frames = mapped(replace(turned, axes="TZXY"))[1]
    assert frames[1].mean() > 1.5 * frames[0].mean()


def test_what_is_copied_has_no_error_and_what_is_unknown_has_nan():
    pixels = HEAD.pixels.copy()
    pixels[:8], pixels[30:34, 20:24, 5], pixels[-4:] = 0, np.nan, -3000
    result, errors = mapped(replace(HEAD, pixels=pixels, padding=(-3000, -3000)))
    np.testing.assert_array_equal(np.isnan(errors), np.isnan(result))
    assert not errors[:8].any() and not errors[-4:].any() and np.nanmin(errors[8:-4]) > 0
    assert np.nanmax(errors) < 3 * mapped(HEAD)[1].max()


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 1), (2, 2, 2), (1, 1, 1.3)])
def test_other_grids_have_errors_of_the_same_size(spacing):
    result, errors = mapped(HEAD, spacing=spacing)
    assert errors.shape == result.shape
    assert 0.5 < errors.mean() / mapped(HEAD)[1].mean() < 2


def test_the_map_moves_with_its_result():
    image = replace(HEAD, pixels=HEAD.pixels * 8 - 1000, modality="CT")
    own, errors = sparsr.plan(image, quality="fast").run_with_uncertainty()
    shift = pose(shift=(10, 0, 0))
    _, moved = mapped(image, like=replace(own, affine=own.affine @ shift))
    np.testing.assert_allclose(moved[:-10], errors.pixels[10:], 0.03)
    assert not moved[-10:].any()
    affine, shape = grid(centre=own.affine[:3] @ [32, 24, 30, 1], field=(30, 30, 30))
    oblique = sparsr.Image(np.zeros(shape), "XYZ", affine @ pose((10, 5, 20)), "mm")
    assert mapped(image, like=oblique)[1].min() >= 0


def test_each_kind_of_input_gives_its_own_kind():
    array = np.clip(HEAD.pixels, 0, 255).astype("u1")
    result, errors = sparsr.plan(array, (1, 1, 3), quality="fast").run_with_uncertainty()
    assert (result.dtype, errors.dtype) == (np.uint8, np.float32)
    given = nibabel.Nifti1Image(array, HEAD.affine)
    result, errors = sparsr.plan(given, quality="fast").run_with_uncertainty()
    assert errors.get_data_dtype() == np.float32 and np.array_equal(errors.affine, result.affine)


@pytest.mark.parametrize(
    ("given", "options", "words"),
    [
        (HEAD.pixels[..., 0], {}, "pictures"),
        (HEAD, {"labels": True}, "labels"),
        (HEAD, {"method": "bicubic"}, "only interpolates"),
        (HEAD, {"scale": (2, 2, 1)}, "makes none"),
        (HEAD.pixels, {"scale": 2}, "makes none"),
        (replace(HEAD, pixels=da.from_array(HEAD.pixels)), {}, "Dask"),
    ],
)
def test_a_run_that_has_no_map_says_why(given, options, words):
    assert words in api.estimate(given, api.Options(**options)).why_no_uncertainty
    with pytest.raises(SparsrError, match=words):
        api.restore(given, api.Options(**options), uncertainty=True)


def test_a_guide_that_helps_shrinks_the_map_and_keeps_the_self_check():
    thick, sharp = scan(*grid(thickness=6), noise=15), scan(*grid(), contrast=T2)
    plain, guided = (
        api.restore(thick, api.Options(quality="fast", guide=own), uncertainty=True)
        for own in (None, sharp)
    )
    assert guided.record["guide"]["used"]
    assert guided.record["self_check_db"] == plain.record["self_check_db"] > 0
    assert guided.record["uncertainty_rms"] < 0.9 * plain.record["uncertainty_rms"]


def test_fine_pixels_are_mapped_at_every_other_one_and_alike_in_any_region(monkeypatch):
    pixels = ndimage.zoom(HEAD.pixels[:40, :24, :8], (2.125, 2.125, 1))
    fine = replace(HEAD, pixels=pixels, affine=np.diag([0.5, 0.5, 5, 1]))
    whole, region = mapped(fine)[1], np.s_[71:, 7:, :]
    np.testing.assert_allclose(mapped(fine, region)[1], whole[region], 0.03)
    monkeypatch.setattr("sparsr.estimate.uncertainty._SMOOTH_WINDOW", np.inf)
    assert 0 < np.sqrt(np.mean(np.square(whole / mapped(fine)[1] - 1))) < 0.04
