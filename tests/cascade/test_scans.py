"""The bundled models for thick slices, under the defaults, on scans as scanners make them."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import fft, ndimage, special

import sparsr
from sparsr import Image
from sparsr.api import Options, restore
from sparsr.evaluation import pairs
from sparsr.models.registry import members

EXAMPLE = Path(__file__).parents[2] / "examples" / "colin27_thick.nii.gz"
STACKS = [m for f in ("brain", "ct") for m in members(f, "cascade") if m.header.dimensions == 3]


@cache
def anatomy(width=4, shape=(48, 48, 72)):
    """Smooth bodies of 200 and 1000, with sharp edges."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), width)
    return (600 + 400 * np.tanh(1.2 * width * field / field.std())).astype(np.float32)


def excited(volume, factor, thickness=None):
    offsets = (
        np.arange(volume.shape[2])
        + 0.5
        - factor * np.arange(0.5, volume.shape[2] / factor)[:, None]
    )
    weights = special.erfc((np.abs(offsets) / (thickness or factor) - 0.5) * 6)
    return volume @ (weights / weights.sum(axis=1, keepdims=True)).T.astype("f4")


def noisy(stack, deviation=15):
    real, imaginary = np.random.default_rng(1).normal(0, deviation, (2, *stack.shape))
    return np.hypot(stack + real, imaginary).astype("f4")


def scan(stack, factor, **facts):
    return Image(stack, "XYZ", np.diag([1.0, 1, factor, 1]), "mm", **{"encoding": "2D"} | facts)


def spline(stack, factor):
    lines = ndimage.zoom(np.eye(stack.shape[2]), (1, factor), mode="reflect", grid_mode=True)
    return stack @ lines


def gain(result, plain, truth):
    return 10 * np.log10(
        np.nanmean((plain - truth) ** 2) / np.nanmean((np.asarray(result) - truth) ** 2)
    )


def test_the_example_scan_gains_on_its_own_real_slices():
    slices = pairs.real_slices(sparsr.load(EXAMPLE))
    slices = replace(slices, pixels=slices.pixels[30:150, 40:170, 4:30])
    paired, inside = pairs.in_pairs(slices), pairs.tissue(slices)
    plain, truth = spline(paired.pixels, 2)[inside], slices.pixels[inside]
    gains = [
        gain(pairs.measured_again(sparsr.upscale(paired, quality=q), slices)[inside], plain, truth)
        for q in ("fast", "balanced", "best")
    ]
    assert 0.7 < gains[0] < gains[1] - 0.5 and gains[1] < gains[2]


def test_best_does_not_depend_on_where_its_patches_fall():
    """Patches lie at every other pixel, so cropping one pixel moves them, as `best` does itself."""
    stack = noisy(excited(anatomy(), 4))

    def change(quality):
        options = {"quality": quality, "noise": 15, "data_range": 1000, "self_check": False}
        whole, cropped = (sparsr.upscale(scan(stack[n:, n:], 4), **options).pixels for n in (0, 1))
        return np.std((whole[1:, 1:] - cropped)[16:-8, 16:-8])

    assert change("best") < 0.3 * change("balanced")


@pytest.mark.parametrize("member", STACKS, ids=lambda member: member.name)
def test_every_model_gains_on_the_example_scan(member):
    """Shrunk in plane, the example is a sharp, isotropic head."""
    truth = sparsr.degrade(sparsr.load(EXAMPLE).pixels, (5, 5, 1))[:, :36].transpose(0, 2, 1)
    model, factor = member.load(), member.header.factors[0]
    noise = model.noise * truth.max()
    stack = sparsr.degrade(truth, (1, 1, factor), blur=model.blur, noise=noise)
    fine = sparsr.upscale(stack, (1, 1, factor), model=model, noise=noise)
    assert gain(fine, spline(stack, factor), truth) > (0.2 if "band" in member.name else 0.6)


@pytest.mark.parametrize("quality", ["fast", "balanced", "best"])
@pytest.mark.parametrize("spacing, noise", [(4, 0), (5, 2), (11, 2)])
def test_tiles_match_the_whole_example_scan(quality, spacing, noise):
    stack = sparsr.load(EXAMPLE).pixels[70:100, 10:200, 12:22]
    image, steps = scan(stack, spacing), []
    options = {"quality": quality, "noise": noise, "scale": (1, 1, 4)}
    whole = sparsr.upscale(image, **options).pixels
    tiled = sparsr.upscale(image, max_memory="2MB", progress=lambda *s: steps.append(s), **options)
    errors = np.sqrt(np.mean((tiled.pixels - whole) ** 2, axis=(0, 2))) / stack.max()
    assert steps[-1][2] > 1
    assert errors.max() < 1.5e-3  # even at a seam


@pytest.mark.parametrize(
    "factor, thickness, model",
    [
        (2, 2, "2x1x1-noisy"),
        (3, 1, "3x1x1-gap"),
        (4, 3.5, "4x1x1-noisy"),
        (6, 4, "6x1x1-gap"),
        (4, 8, "4x1x1-noisy"),
    ],
)
def test_the_headers_thickness_chooses_the_profile_and_the_model(factor, thickness, model):
    stack = noisy(excited(anatomy(), factor, thickness))
    result = restore(scan(stack, factor, thickness=thickness), Options())
    assert result.record["model"] == f"brain/cascade-{model}"
    assert f"slices {thickness} mm thick every {factor} mm" in result.record["blur_reason"]
    assert gain(result.image, spline(stack, factor), anatomy()) > 2


@pytest.mark.parametrize("factor, thickness", [(3, 3), (2, 4)])
@pytest.mark.parametrize("is_stated", [True, False])
def test_a_3d_sequence_gains_with_or_without_its_thickness(factor, thickness, is_stated):
    truth = anatomy(3)
    spectrum = fft.dct(truth + np.random.default_rng(2).normal(0, 20, truth.shape), norm="forward")
    stack = np.abs(fft.idct(spectrum[..., : 72 // thickness], n=72 // factor, norm="forward"))
    image = scan(
        stack.astype("f4"), factor, encoding="3D", thickness=thickness if is_stated else None
    )
    result = restore(image, Options())
    assert result.record["model"] == f"brain/cascade-{thickness}x1x1-band"
    assert ("zero-filling" in result.record["blur_reason"]) == (thickness > factor)
    assert gain(result.image, spline(stack, factor), truth) > 1


@pytest.mark.parametrize("factor", [9, 18])
def test_fine_pixels_are_restored_at_the_scale_of_the_slices(factor):
    truth = anatomy(factor, (96, 96, 12 * factor))
    stack = noisy(excited(truth, factor))
    assert gain(sparsr.upscale(scan(stack, factor)), spline(stack, factor), truth) > 3


def test_interleaved_slices_are_brought_together_in_tiles_too():
    truth = anatomy(6, (64, 150, 64))
    stack = excited(truth, 4)
    for packet, (brightness, shift) in enumerate([(1.05, 1), (0.95, -1)]):
        stack[..., packet::2] = brightness * ndimage.shift(
            stack[..., packet::2], (shift, 0, 0), mode="nearest"
        )
    result = restore(scan(noisy(stack), 4), Options())
    assert any("odd slices were" in note for note in result.record["notes"])
    still = noisy(excited(truth, 4))
    assert gain(result.image.pixels[4:-4], spline(still, 4)[4:-4], truth[4:-4]) > 2
    tiled = sparsr.upscale(scan(noisy(stack), 4), max_memory="8MB")
    assert np.std(tiled.pixels - result.image.pixels) < 1


def test_noise_stays_even_and_free_of_specks_and_means_stay():
    flat = np.full((64, 96, 16), 600.0)
    flat[:, :40], flat[:3] = 50, 1000
    stack = noisy(flat, 25)
    result = sparsr.upscale(scan(stack, 4)).pixels
    grain = result[12:, 52:, 8:-8] - result[12:, 52:, 8:-8].mean()
    by_phase = grain.reshape(-1, 4).std(axis=0)
    assert by_phase.max() < 1.25 * by_phase.min()
    assert np.mean(grain**4) / np.mean(grain**2) ** 2 < 3.3
    dark = result[12:, :28].reshape(-1, 4).mean(axis=0)
    assert np.allclose(dark, stack[12:, :28].mean(), rtol=0.01)


@pytest.mark.parametrize("shape, scale", [((64, 64, 12), (1, 1, 4)), ((96, 96, 1), (2, 2, 1))])
def test_denoise_is_the_share_of_the_noise_that_goes(shape, scale):
    image = scan(noisy(np.full(shape, 600.0), 20), 4)
    options = {"noise": 20, "data_range": 1000}
    kept = [
        np.std(sparsr.degrade(sparsr.upscale(image, scale, denoise=share, **options), scale)) / 20
        for share in (0, 0.5, 1)
    ]
    assert kept[0] == pytest.approx(1, abs=0.03) and 0.5 < kept[1] < 0.7 and kept[2] < 0.4


def test_spots_near_the_noise_keep_their_contrast():
    spots = np.zeros((96, 96, 32), "f4")
    for index, (x, y) in enumerate(np.ndindex(8, 8)):
        spots[12 * x + 6 :, 12 * y + 5 + x % 2 :, 8 + index % 16 :][:2, :2, :2] = 200
    stack = noisy(excited(500 + spots, 4), 20)
    ours, plain = sparsr.upscale(scan(stack, 4), data_range=1000).pixels, spline(stack, 4)
    assert ours[spots > 0].mean() - 500 > 0.97 * (plain[spots > 0].mean() - 500)
    assert ours[spots == 0].std() < plain[spots == 0].std()


@pytest.mark.parametrize("offset, dtype", [(0, "f4"), (-600, "f4"), (0, "i2")])
def test_a_masked_background_stays_empty(offset, dtype):
    inside = excited(anatomy(8), 4) > 500
    stack = ((noisy(excited(anatomy(), 4)) + offset) * inside).astype(dtype)
    result = sparsr.upscale(scan(stack, 4)).pixels
    assert not result[~inside.repeat(4, axis=2)].any()
    assert result.mean() == pytest.approx(stack.mean(), abs=0.01 * float(np.abs(stack).mean()))


def test_zeros_that_were_measured_are_restored_like_any_value():
    stack = np.rint(np.random.default_rng(0).normal(0, 4, (40, 40, 10))).astype("i2")
    stack[:4] = -1000
    result = sparsr.upscale(scan(stack, 4, modality="CT")).pixels
    assert np.mean(result == 0) < 0.001 < np.mean(stack == 0) / 50


def test_probabilities_stay_between_0_and_1():
    result = sparsr.upscale(scan(np.clip(excited(anatomy(), 4) / 600 - 0.5, 0, 1), 4)).pixels
    assert result.min() == 0 and result.max() == 1


@pytest.mark.parametrize("spoiled", [1e9, np.nan, np.inf])
def test_a_bad_voxel_stays_in_its_cell_and_changes_no_estimate(spoiled):
    stack = noisy(excited(anatomy(), 4))
    usual = restore(scan(stack, 4), Options())
    stack[0, 0, 0] = stack[20, 21, 9] = spoiled
    found = restore(scan(stack, 4), Options())
    for name in ("noise", "white"):
        assert found.record[name] == pytest.approx(usual.record[name], rel=0.02)
    is_bad = ~(np.abs(found.image.pixels) < 2000)
    assert is_bad.sum() == 8 and is_bad[20, 21, 36:40].all()
    assert np.std((found.image.pixels - usual.image.pixels)[~is_bad]) < 1.5


def test_a_nan_mask_leaves_the_noise_to_be_found():
    stack = noisy(excited(anatomy(10, (96, 96, 48)), 4), 20)
    stack[:40] = np.nan
    assert restore(scan(stack, 4), Options()).record["noise"] == pytest.approx(20, rel=0.2)


@pytest.mark.parametrize("facts", [{"modality": "CT"}, {"padding": (-3024, -3024)}, {}], ids=str)
def test_a_plate_in_a_padded_ct_keeps_its_density(facts):
    x, y, z = np.ogrid[:80, :32, :60]
    depth = 5.5 - np.abs(z - 24 - 0.15 * x + 0 * y)
    truth = (-1000 + 1090 * np.clip(depth + 0.5, 0, 1)).astype("f4")
    stack = excited(truth, 5) + np.random.default_rng(0).normal(0, 4, (80, 32, 12))
    stack[:, :4] = -3024
    result = restore(scan(np.rint(stack).astype("i2"), 5, encoding=None, **facts), Options())
    assert result.record["model"].startswith("ct/")
    assert (result.image.pixels[:, :4] == -3024).all()
    assert np.abs(result.image.pixels[:, 4:][depth[:, 4:] > 2] - 90).mean() < 30


def test_fluorescence_keeps_its_signal():
    rng = np.random.default_rng(0)
    beads = ndimage.gaussian_filter(4e3 * (rng.random((12, 80, 80)) < 4e-4), (0.6, 2, 2))
    counts = rng.poisson(beads + 3).astype("f4") + 100
    fine = sparsr.upscale(Image(counts, "ZYX", np.diag([0.4, 0.1, 0.1, 1]), "µm", "microscopy"))
    assert abs(np.mean(fine, dtype=float) - counts.mean(dtype=float)) < 0.01 * beads.mean()


@pytest.mark.parametrize(
    "stack, word",
    [
        (anatomy()[..., :2], "too small"),
        (np.full((9, 9, 9), 7, "f4"), "flat"),
        (np.random.default_rng(0).normal(size=(40, 40, 9)).astype("f4"), "mostly noise"),
    ],
    ids=["small", "flat", "noise"],
)
def test_a_scan_that_cannot_be_restored_is_interpolated_with_a_note(stack, word):
    record = restore(scan(stack, 4), Options()).record
    assert record["model"] is None and word in record["notes"][0]


def test_a_large_offset_does_not_hide_the_contrast():
    stack = noisy(excited(anatomy(), 4))
    plain = gain(sparsr.upscale(scan(stack, 4)), spline(stack, 4), anatomy())
    raised = sparsr.upscale(scan(stack + 30_000, 4)).pixels - 30_000
    assert gain(raised, spline(stack, 4), anatomy()) > plain - 0.5


def test_zero_filling_that_the_scan_contradicts_is_not_believed():
    stack = noisy(excited(anatomy(3), 3))
    result = restore(scan(stack, 3, encoding="3D", thickness=6), Options())
    assert result.record["blur"] == "band:1"
    assert gain(result.image, spline(stack, 3), anatomy(3)) > 0


def test_oblong_pixels_are_restored_before_the_slices():
    image = Image(noisy(anatomy()[:20, :20, ::8]), "XYZ", np.diag([0.5, 1, 4, 1]), "mm")
    assert " then brain/cascade-4x1x1" in restore(image, Options(quality="fast")).record["model"]
