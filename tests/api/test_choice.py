import json
import pickle

import numpy as np
import pytest

import sparsr
from sparsr import Image, SparsrError
from sparsr.api import Options, check, restore

pytestmark = pytest.mark.usefixtures("double")


@pytest.mark.parametrize(
    ("dimensions", "options", "member"),
    [
        (2, {}, "photo/cascade-2x2"),
        (2, {"scale": 3}, "photo/cascade-3x3"),
        (2, {"scale": 2.5}, "photo/cascade-3x3"),
        (2, {"scale": 2.05}, "photo/cascade-2x2"),
        (2, {"scale": (2, 3)}, "photo/cascade-3x3"),
        (2, {"scale": 8}, "photo/cascade-4x4"),
        (2, {"scale": 3, "noise": 1e-4}, "photo/cascade-3x3-noise0.01"),
        (2, {"scale": 3, "noise": 0.04}, "photo/cascade-3x3-noise0.1"),
        (2, {"scale": 3, "parameters": {"preset": "paper"}}, "photo/cascade-3x3-a-paper"),
        (2, {"scale": 3, "parameters": {"patch": "7"}}, "self"),
        (2, {"scale": 3, "model": "brain"}, "brain/cascade-3x3"),
        (2, {"scale": 3, "model": "self"}, "self"),
        (2, {"scale": (1, 3)}, "self"),
        (3, {"scale": (1, 4, 1)}, "brain/cascade-4x1x1"),
        (3, {"scale": (1, 1, 4), "blur": "fwhm:1.1"}, "brain/cascade-4x1x1-wide"),
        (3, {"scale": (1, 1, 5.5)}, "brain/cascade-6x1x1"),
        (3, {"scale": (2, 1, 2)}, "brain/cascade-2x2"),
        (3, {"scale": (3, 2, 2)}, "brain/cascade-2x2 then brain/cascade-3x1x1"),
        (3, {"scale": (1, 1, 4), "model": "photo"}, "self"),
    ],
)
def test_the_nearest_member_is_chosen(texture, dimensions, options, member):
    coarse = texture(*{2: (40, 41), 3: (12, 13, 14)}[dimensions])
    record = restore(coarse, Options(**{"noise": 0, "data_range": 1} | options)).record
    assert record["model"] == member
    assert record["noise"] > 0 or record["agreement_db"] > 60


def test_resampling_is_told_and_keeps_the_physical_blur(texture, double):
    record = restore(texture(20, 20), Options(1.5, blur="gaussian:0.75", noise=0)).record
    assert record["notes"] == ["restored at 2x2, and resampled to 1.5x1.5"]
    assert str(double.operators[-1].profiles[0]) == "gaussian:1"


def test_a_thick_axis_is_learned_from_the_sharp_planes(texture, double):
    sparsr.upscale(texture(20, 6, 30), (1, 4, 1), model="self")
    images, acquisition = double.trained[-1]
    assert acquisition.factors == (4, 1)
    assert {image.shape for image in images} == {(20, 30), (30, 20)}


def test_too_small_an_input_is_interpolated_and_says_so(texture):
    record = restore(texture(6, 6), Options(2, model="self")).record
    assert record["model"] is None
    assert "too small" in record["notes"][0]
    assert record["agreement_db"] > 70


@pytest.mark.parametrize(
    ("in_file", "stated", "blur"),
    [
        (None, None, "slice:1"),
        (4, None, "slice:0.8"),
        (4, "3mm", "slice:0.6"),
        (90, None, "slice:1"),
    ],
)
def test_the_profile_follows_the_thickness(texture, in_file, stated, blur):
    image = Image(texture(9, 9, 5), "XYZ", np.diag([1, 1, 5, 1]), "mm", "scan", thickness=in_file)
    assert restore(image, Options(thickness=stated)).record["blur"] == blur


def test_a_model_file_brings_its_factor_and_blur(texture, tmp_path):
    path = tmp_path / "mine.npz"
    sparsr.train([texture(40, 40)], 3, blur="box", patch=7).save(path)
    record = restore(texture(9, 9), Options(model=path)).record
    assert (record["model"], record["factors"], record["blur"]) == ("mine.npz", [3, 3], "box")
    with pytest.raises(SparsrError, match="enlarges by 3x3, not by 2x2"):
        sparsr.upscale(texture(9, 9), 2, model=path)
    with pytest.raises(SparsrError, match="not for bicubic"):
        check(Options(model=path, method="bicubic"))
    sparsr.train([texture(40, 40)], 2).save(path)
    assert sparsr.upscale(texture(9, 9), model=path).shape == (18, 18)


def test_a_volume_model_serves_any_thick_axis(texture):
    model = sparsr.train([texture(12, 12, 12)], (1, 1, 3))
    assert sparsr.upscale(texture(5, 6, 7), (1, 3, 1), model=model).shape == (5, 18, 7)
    with pytest.raises(SparsrError, match="enlarges by"):
        sparsr.upscale(texture(5, 6), 3, model=model)


def test_training_sees_luma_and_slices_with_a_data_range_of_one(texture, double):
    picture = np.full((40, 40, 3), [255, 0, 0], "u1")
    model = sparsr.train([picture], 2, noise=5.1, channel_axis=-1)
    assert np.allclose(double.trained[-1][0][0], 0.299)
    assert model.noise == pytest.approx(0.02 * 0.669, rel=1e-3)  # what reaches luma
    model = sparsr.train([1000 * texture(20, 30, 6)], 2)
    images = double.trained[-1][0]
    assert [image.shape for image in images] == [(20, 30)] * 6
    assert np.max(images) == pytest.approx(1, abs=0.05)
    assert model.blur == "fwhm:0.75"


@pytest.mark.parametrize(
    ("count", "scale", "method", "message"),
    [
        (0, 2, "cascade", "no images"),
        (1, 2.5, "cascade", "whole"),
        (1, (1, 1, 2), "cascade", "needs volumes"),
        (1, 2, "bicubic", "nothing to learn"),
    ],
)
def test_bad_training_requests_name_their_cause(texture, count, scale, method, message):
    with pytest.raises(SparsrError, match=message):
        sparsr.train([texture(40, 40)] * count, scale, method=method)


def test_the_record_measures_the_agreement_in_the_inputs_units(texture):
    coarse = 1000 * texture(30, 30)
    options = pickle.loads(pickle.dumps(Options("3", noise="20")))
    result = restore(coarse, options)
    record = json.loads(json.dumps(result.record, allow_nan=False))
    error = np.sqrt(np.mean((sparsr.degrade(result.image, 3, blur=record["blur"]) - coarse) ** 2))
    assert record["agreement_rms"] == pytest.approx(error, rel=1e-3)
    assert (record["noise"], record["noise_estimated"]) == (20, False)


def test_a_2d_method_learns_a_thick_axis_from_both_planes_that_hold_it(texture):
    options = {"method": "zeyde", "atoms": 16, "rounds": 2}
    model = sparsr.train([texture(20, 20, 30)], (1, 1, 3), **options)
    assert model.factors == (3, 1)
    assert sparsr.upscale(texture(5, 6, 7), (3, 1, 1), model=model).shape == (15, 6, 7)
    with pytest.raises(SparsrError, match="2-D"):
        sparsr.train([texture(20, 20, 30)], (2, 2, 2), **options)


def test_a_model_trained_with_numpy_numbers_can_be_saved(texture, tmp_path):
    sparsr.train([texture(40, 40)], 2, patch=np.int64(7)).save(tmp_path / "mine.npz")
    assert sparsr.Model.load(tmp_path / "mine.npz").parameters["patch"] == 7
