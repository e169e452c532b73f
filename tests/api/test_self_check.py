import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import sparsr
from sparsr.api import Options, restore
from sparsr.estimate import pairs
from sparsr.evaluation import pairs as whole_test
from sparsr.physics import Profile, Separable

EXAMPLE = sparsr.load("examples/colin27_thick.nii.gz")
HEAD = replace(EXAMPLE, pixels=EXAMPLE.pixels[30:110, 60:140, 8:28].astype("f4"), encoding="2D")


def waves(width, shape=(48, 48, 64), seed=0):
    """Smooth and without edges, so that a model that looks for edges loses to interpolation."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    return (500 + 120 * field / field.std()).astype("f4")


def tissues(shape=(64, 64, 64)):
    return 500 + 300 * np.tanh((waves(2.5, shape) - 500) / 40)


def scan(truth, factor=4, width=1.0, noise=0, **facts):
    measuring = Separable.shrinking(truth.shape, (1, 1, factor), [Profile("slice", width)] * 3)
    slices = measuring.forward(truth)
    slices += np.random.default_rng(1).normal(0, noise, slices.shape)
    facts = {"encoding": "2D", "thickness": width * factor} | facts
    return sparsr.Image(slices, "XYZ", np.diag([1, 1, factor, 1]), "mm", **facts)


def error(result, truth):
    return np.sqrt(np.mean(np.square(np.asarray(result) - truth)[..., 4:-4]))


def zoomed(slices, factor):
    return ndimage.zoom(slices, (1, 1, factor), mode="reflect", grid_mode=True)


def test_the_baseline_is_scipys_b_spline():
    slices = waves(1, (16, 16, 21))
    assert pairs.spline(slices) == pytest.approx(zoomed(slices, 2), abs=0.01)


@pytest.mark.parametrize("text", ["slice:1", "slice:2", "fwhm:0.75", "gaussian:2"])
def test_the_pairs_profile_is_as_wide_as_two_slices_together(text):
    def variance(weights):
        places = np.arange(len(weights))
        return weights @ (places - weights @ places) ** 2

    distance, profile = np.arange(-40.0, 41), Profile.parse(text)
    both = (profile.weights(distance - 4, 8) + profile.weights(distance + 4, 8)) / 2
    paired = pairs.paired_profile(profile, 8).weights(distance, 16)
    assert variance(paired) == pytest.approx(variance(both), rel=0.15)


def test_it_agrees_with_the_whole_paired_slices_test():
    slices = whole_test.real_slices(HEAD)
    paired, inside = whole_test.in_pairs(slices), whole_test.tissue(slices)
    estimates = zoomed(paired.pixels, 2), whole_test.measured_again(sparsr.upscale(paired), slices)
    theirs, ours = (np.mean((own - slices.pixels)[inside] ** 2) for own in estimates)
    record = sparsr.plan(HEAD).record
    assert record["self_check_db"] == pytest.approx(10 * np.log10(theirs / ours), abs=0.4)
    assert (record["self_check_share"], record["warnings"]) == (1, [])
    assert f"{record['self_check_db']:+.1f} dB" in dict(sparsr.describe(record))["Self-check"]


def test_a_passed_check_changes_nothing():
    checked, unchecked = (sparsr.upscale(HEAD, quality="fast", self_check=s) for s in (True, False))
    np.testing.assert_array_equal(checked, unchecked)


def test_it_depends_on_neither_the_axes_nor_the_units():
    turned = replace(HEAD, pixels=HEAD.pixels.transpose(2, 0, 1) / 64)
    turned = replace(turned, affine=HEAD.affine[:, [2, 0, 1, 3]])
    first, second = (sparsr.plan(own).record["self_check_db"] for own in (HEAD, turned))
    assert first == pytest.approx(second, abs=0.05)


@pytest.mark.parametrize("noise", [0, 10])
def test_where_restoring_loses_the_result_falls_back_and_says_so(noise):
    image = scan(truth := waves(3), noise=noise)
    with pytest.warns(UserWarning, match="% interpolation"):
        result = sparsr.upscale(image)
    record = result.metadata["record"]
    assert record["self_check_db"] < 0 and record["self_check_share"] < 0.5
    assert error(result, truth) < 0.9 * error(sparsr.upscale(image, self_check=False), truth)
    assert error(result, truth) < error(zoomed(image.pixels, 4), truth)


def test_the_fallback_gives_the_input_back_and_is_alike_in_tiles_regions_and_chunks():
    image = scan(waves(3, (72, 48, 64)))
    found = restore(image, Options(noise=0))
    assert found.record["self_check_share"] < 1 and found.record["agreement_db"] > 60
    region, lazy = np.s_[20:40, :10, 30:50], replace(image, pixels=da.from_array(image.pixels, 36))
    whole, alike = found.image.pixels, {"abs": 1.0}
    assert sparsr.plan(image, noise=0).run(region).pixels == pytest.approx(whole[region], **alike)
    assert np.abs(sparsr.plan(image, noise=0, max_memory="20MB").run().pixels - whole).max() < 1
    assert np.abs(sparsr.upscale(lazy, noise=0).pixels.compute() - whole).max() < 1


def test_noise_that_was_rightly_removed_is_no_reason_to_fall_back():
    record = sparsr.plan(scan(np.full((48, 48, 64), 500, "f4"), noise=30)).record
    assert record["self_check_db"] < 0
    assert (record["self_check_share"], record["warnings"]) == (1, [])


@pytest.mark.parametrize("spoil", ["hole", "mask", "empty slice"])
def test_what_is_missing_does_not_fail_the_check(spoil):
    pixels = HEAD.pixels.copy()
    where = {"hole": np.s_[20:40, 20:40, 5:9], "mask": np.s_[:20], "empty slice": np.s_[..., 9]}
    pixels[where[spoil]] = np.nan if spoil == "hole" else 0
    record = sparsr.plan(replace(HEAD, pixels=pixels)).record
    assert record["self_check_db"] > 1 and record["self_check_share"] == 1
    json.dumps(record, allow_nan=False)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"encoding": "3D"}, {}),
        ({"encoding": "3D"}, {"blur": "band:0.7"}),
        ({"kind": "microscopy"}, {}),
        ({"pixels": HEAD.pixels * 8 - 1000, "modality": "CT"}, {}),
        ({"uneven_slices": np.c_[np.arange(20) + 0.1 * (np.arange(20) > 9), np.full(20, 5)]}, {}),
        ({}, {"spacing": 2}),
        ({}, {"spacing": (0.5, 0.5, 2.5)}),
    ],
)
def test_every_kind_of_thick_slice_run_is_checked(changes, options):
    record = sparsr.plan(replace(HEAD, **changes), quality="fast", **options).record
    assert record["self_check_db"] > 0 and record["self_check_reason"] is None


@pytest.mark.parametrize(
    ("pixels", "options", "reason"),
    [
        (HEAD.pixels[..., :7], {}, "8 slices"),
        (np.zeros_like(HEAD.pixels), {}, "too little tissue"),
        (HEAD.pixels[:4, :4], {}, "too little tissue"),
        (HEAD.pixels, {"self_check": False}, "turned off"),
    ],
)
def test_a_check_that_cannot_run_says_why(pixels, options, reason):
    record = sparsr.plan(replace(HEAD, pixels=pixels), **options).record
    assert (record["self_check_db"], record["self_check_share"]) == (None, 1)
    assert reason in dict(sparsr.describe(record))["Self-check"]


def test_other_runs_have_no_check():
    for plan in (sparsr.plan(HEAD.pixels[..., 0]), sparsr.plan(HEAD, method="bicubic")):
        assert plan.record["self_check_db"] is None
        assert "Self-check" not in dict(sparsr.describe(plan.record))


def test_each_channel_is_checked_and_the_worst_is_told():
    first, second = scan(tissues((48, 48, 64))), scan(waves(3))
    both = replace(first, pixels=np.stack([first.pixels, second.pixels], -1), axes="XYZC")
    record = sparsr.plan(both).record
    good, bad = record["channels"]
    assert good["self_check_share"] == 1 > bad["self_check_share"] == record["self_check_share"]
    assert record["self_check_db"] == bad["self_check_db"] < 0 < good["self_check_db"]
    assert record["warnings"][0].startswith("in channel 1, ")
    assert record["warning_kinds"] == bad["warning_kinds"] == ["self-check"]


@pytest.mark.parametrize(("width", "stated"), [(1, 8), (1, 12), (0.8, 6.4)])
@pytest.mark.parametrize("in_header", [True, False])
def test_a_thickness_that_the_slices_contradict_is_corrected(width, stated, in_header):
    image = scan(tissues(), width=width, noise=10)
    wrong = sparsr.plan(replace(image, thickness=stated) if in_header else image,
        thickness=None if in_header else stated)  # fmt: skip
    assert Profile.parse(wrong.record["blur"]).width == pytest.approx(width, abs=0.21)
    (warning,) = wrong.record["warnings"]
    assert f"too sharp to be {stated} mm" in warning


@pytest.mark.parametrize(("factor", "width", "noise"), [(2, 2, 0), (2, 2, 40), (4, 1.5, 10)])
def test_slices_that_do_overlap_are_believed(factor, width, noise):
    record = sparsr.plan(scan(tissues(), factor, width, noise), self_check=False).record
    assert (record["blur"], record["warnings"]) == (f"slice:{width}", [])


def test_a_residual_well_above_the_noise_is_a_warning():
    image = scan(tissues(), noise=5)
    right, wrong = (restore(image, Options(blur=b, noise=5)).record for b in ("slice:1", "slice:3"))
    assert right["residual_over_noise"] < 1 and right["warnings"] == []
    assert wrong["blur"] == "slice:3" and wrong["residual_over_noise"] > 2
    assert any("times the noise" in words for _, words in sparsr.describe(wrong))
