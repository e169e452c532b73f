import json

import numpy as np
import pytest
from scipy import ndimage

import sparsr
from sparsr import Image, SparsrError
from sparsr.api import Options, restore

pytestmark = pytest.mark.usefixtures("double")


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "u2", ">i2", "i4", "u8", "f2", "f4", ">f4", "f8"]
)
def test_an_array_keeps_its_dtype_and_units(texture, dtype):
    coarse = (texture(12, 12) > 0.5) if dtype == "?" else (100 * texture(12, 12)).astype(dtype)
    fine = sparsr.upscale(coarse, 2)
    assert fine.dtype == np.dtype(dtype)
    assert fine.mean(dtype=float) == pytest.approx(coarse.mean(dtype=float), rel=0.05)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2"])
def test_overshoot_is_clipped_and_does_not_wrap(dtype):
    top = (np.finfo if dtype == "f2" else np.iinfo)(dtype).max
    step = np.zeros((8, 8), dtype)
    step[:, 4:] = top
    fine = sparsr.upscale(step, 3).astype(float)
    assert np.isfinite(fine).all()
    assert (fine[:, 13:] > 0.7 * float(top)).all()
    assert (np.abs(fine[:, :11]) < 0.3 * float(top)).all()


@pytest.mark.parametrize("gain", [1e-200, 1e-3, 4096, 1e200])
def test_scaling_the_input_scales_the_result(texture, gain):
    coarse = texture(30, 30).astype(float)
    assert np.allclose(sparsr.upscale(coarse * gain) / gain, sparsr.upscale(coarse), atol=1e-5)


def test_zero_is_a_floor_only_for_input_with_no_negatives():
    spike = np.zeros((9, 9))
    spike[4, 4] = 1
    assert sparsr.upscale(spike, 3).min() == 0
    spike[0, 0] = -1e-3
    assert sparsr.upscale(spike, 3).min() < -0.05


def test_clipping_does_not_spoil_the_agreement(texture, decibels):
    coarse = sparsr.degrade((texture(90, 90) > 0.5).astype(float), 3, blur="fwhm:1")
    fine = sparsr.upscale(coarse, 3, blur="fwhm:1", noise=0)
    assert fine.min() == 0
    assert decibels(sparsr.degrade(fine, 3, blur="fwhm:1"), coarse) > 50  # 33 if merely clipped


@pytest.mark.parametrize("hole", [np.nan, np.inf])
def test_a_hole_stays_in_its_cell(texture, hole):
    coarse = texture(20, 20)
    clean = sparsr.upscale(coarse, 3, noise=0)
    coarse[7, 9] = hole
    result = restore(coarse, Options(3, noise=0))
    cell = np.zeros((60, 60), bool)
    cell[21:24, 27:30] = True
    assert np.array_equal(result.image[cell], np.full(9, hole), equal_nan=True)
    assert np.abs(result.image - clean)[~cell].max() < 0.05
    json.dumps(result.record, allow_nan=False)
    assert np.array_equal(np.argwhere(np.isnan(sparsr.degrade(result.image, 3))), [[7, 9]])


@pytest.mark.parametrize("value", [0.0, 0.3, -7.0, np.nan])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (6, 7), (5, 5, 1), (5, 6, 7)])
def test_a_constant_stays_exactly_constant(shape, value):
    fine = restore(np.full(shape, value), Options(2.5)).image
    assert np.array_equal(fine, np.full_like(fine, value), equal_nan=True)


def test_the_input_is_left_as_it_was(texture):
    coarse = texture(12, 12)
    coarse.flags.writeable = False
    assert np.allclose(sparsr.upscale(coarse, 1, data_range=1), texture(12, 12), atol=1e-6)


def test_a_scan_stored_as_integers_comes_out_in_float(texture):
    image = Image((1000 * texture(8, 8)).astype("i2"), "XY", kind="scan")
    assert sparsr.upscale(image).pixels.dtype == np.float32


def test_one_plan_serves_a_series(texture, double):
    frames = np.stack([texture(40, 40, seed=seed) for seed in range(4)], axis=1)
    options = {"model": "self", "blur": "bicubic", "noise": 0}
    result = sparsr.upscale(Image(frames, "YTX"), 2, **options)
    assert len(double.trained) == 1
    assert np.allclose(result.pixels[:, 2], sparsr.upscale(frames[:, 2], 2, **options), atol=1e-5)


def test_microscopy_channels_are_restored_one_by_one(texture):
    channels = np.stack([texture(16, 16, seed=seed) * 10**seed for seed in range(3)])
    result = restore(Image(channels, "CYX", kind="microscopy"), Options(2))
    for channel, fine in zip(channels, result.image.pixels, strict=True):
        assert np.array_equal(fine, sparsr.upscale(Image(channel, "YX", kind="microscopy"), 2))
    whites = [channel["white"] for channel in result.record["channels"]]
    assert np.allclose(whites, [0.8, 8, 80], rtol=0.05)


@pytest.mark.parametrize("scale", [(1, 1, 4), 2, (0.7, 0.7, 2.5)])
def test_a_label_map_keeps_its_values_and_its_scans_grid(texture, scale):
    field = ndimage.gaussian_filter(texture(20, 20, 10), 1)
    edges, values = np.quantile(field, [0.3, 0.7]), np.array([2035, 0, 17], "i2")
    labels = sparsr.upscale(Image(values[np.digitize(field, edges)], "XYZ"), scale, labels=True)
    scan = sparsr.upscale(Image(field, "XYZ", kind="scan"), scale)
    assert labels.pixels.dtype == values.dtype
    assert set(np.unique(labels.pixels)) == set(values)
    assert np.array_equal(labels.affine, scan.affine)
    assert np.mean(labels.pixels == values[np.digitize(scan.pixels, edges)]) > 0.88


def test_a_colour_mask_holds_only_its_own_colours():
    palette = np.array([[255, 0, 0], [0, 255, 0], [255, 0, 255]], "u1")
    mask = palette[np.random.default_rng(0).integers(3, size=(9, 9))]
    fine = sparsr.upscale(mask, 3, labels=True, channel_axis=-1)
    assert np.array_equal(np.unique(fine.reshape(-1, 3), axis=0), np.unique(palette, axis=0))
    assert np.array_equal(fine[1::3, 1::3], mask)


def test_degrading_adds_the_stated_noise_reproducibly():
    flat = np.full((200, 200), 500.0)
    noisy = sparsr.degrade(flat, 2, noise=7)
    assert noisy.std() == pytest.approx(7, rel=0.03)
    assert np.array_equal(noisy, sparsr.degrade(flat, 2, noise=7))
    assert not np.array_equal(noisy, sparsr.degrade(flat, 2, noise=7, rng=1))


def test_a_small_picture_is_projected_even_if_only_its_overshoot_reaches_a_limit():
    bars = np.tile(np.uint8([45, 45, 210, 210, 45, 210]), (12, 3))
    assert restore(bars, Options(2, noise=0)).record["agreement_db"] > 50


@pytest.mark.parametrize("side", [20, 400], ids=["taken for white", "missed by the subsample"])
@pytest.mark.parametrize("function", [sparsr.upscale, sparsr.degrade])
def test_a_marker_of_missing_data_is_refused(texture, side, function):
    coarse = 100 * texture(side, side)
    coarse[1, 1] = np.finfo("f4").min
    with pytest.raises(SparsrError, match="missing data"):
        function(coarse, 2)


def test_a_mask_is_not_ignored(texture):
    with pytest.raises(SparsrError, match="masked"):
        sparsr.upscale(np.ma.masked_greater(texture(8, 8), 0.5))


def test_float_alpha_is_not_clipped_to_that_of_the_frame_planned_on(texture):
    frames = texture(5, 9, 9, 4)
    frames[..., 3] = np.reshape([0.2, 1, 0.2, 0.6, 0.2], (5, 1, 1))
    fine = sparsr.upscale(Image(frames, "TYXS", colour="RGBA"), 2).pixels
    assert np.allclose(fine[:, 9, 9, 3], frames[:, 0, 0, 3])


@pytest.mark.parametrize("absurd", [{"noise": 1e300}, {"data_range": 1e-40}])
def test_an_absurd_level_is_refused(absurd):
    with pytest.raises(sparsr.SparsrError):
        sparsr.upscale(np.eye(8, dtype=np.float32), 2, **absurd)
