"""What every method promises, through the public interface and with its real models."""

from dataclasses import fields
from functools import cache

import numpy as np
import pytest
from skimage import data

import sparsr
from sparsr.methods import METHOD_NAMES, find_method

# Enough to learn something in a fraction of a second, for the methods that have these parameters.
SMALL = {"samples": 4000, "atoms": 32, "rounds": 2, "clusters": 4, "stages": 1}
PHOTOGRAPH = data.camera()[60:252, 160:352].astype(np.float32)

pytestmark = pytest.mark.parametrize("method", METHOD_NAMES)


def trained(method, scale=3):
    found = find_method(method)
    if found.train is None:
        return None
    small = {f.name: SMALL[f.name] for f in fields(found.parameters) if f.name in SMALL}
    return sparsr.train([PHOTOGRAPH], scale, method=method, **small)


model_of = cache(trained)


@pytest.fixture
def upscale(method):
    def run(image, scale=3, **options):
        options = {"method": method, "model": model_of(method), "noise": 0} | options
        return sparsr.upscale(image, scale, **options)

    return run


@pytest.fixture(scope="module")
def coarse():
    return sparsr.degrade(PHOTOGRAPH[30:90, 40:103], 3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 2), (9, 8)])
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_shape_and_dtype(upscale, coarse, shape, dtype):
    fine = upscale(coarse[: shape[0], : shape[1]].astype(dtype))
    assert (fine.shape, fine.dtype) == ((3 * shape[0], 3 * shape[1]), dtype)
    assert np.isfinite(fine).all()


def test_the_result_is_nearer_the_truth_than_the_cells_are(upscale, coarse, decibels):
    truth = PHOTOGRAPH[30:90, 40:103]
    assert decibels(upscale(coarse), truth) > decibels(np.kron(coarse, np.ones((3, 3))), truth) + 1


def test_constants_stay_constant(upscale):
    flat = np.full((6, 50), 0.37, np.float32)
    assert (upscale(flat) == flat[0, 0]).all()
    flat[:, 0] = 0.9  # the method itself now runs
    assert np.abs(upscale(flat)[:, 90:] - 0.37).max() < 1e-3


def test_intensity_scaling(upscale, coarse, decibels):
    assert decibels(upscale(coarse * 1e4) / 1e4, upscale(coarse), 255) > 60


def test_determinism(upscale, coarse, method):
    expected = upscale(coarse, threads=1)
    assert np.array_equal(upscale(coarse, threads=2), expected)
    assert np.array_equal(upscale(coarse, model=trained(method)), expected)


def test_saving_and_loading(upscale, coarse, method, tmp_path):
    if (model := model_of(method)) is None:
        with pytest.raises(sparsr.SparsrError, match="nothing to learn"):
            sparsr.train([PHOTOGRAPH], 3, method=method)
    else:
        model.save(tmp_path / "model.npz")
        assert np.array_equal(upscale(coarse, model=tmp_path / "model.npz"), upscale(coarse))


def test_tiles_match_the_whole(upscale, decibels):
    strip, steps = sparsr.degrade(data.camera()[150:186, :510].astype(np.float32), 3), []
    tiled = upscale(strip, max_memory=11 * strip.nbytes, progress=lambda *step: steps.append(step))
    assert steps[-1][2] > 1
    assert decibels(tiled, upscale(strip), 255) > 60


def test_a_thick_axis_is_restored_on_any_axis(upscale, method, texture, decibels):
    truth = texture(6, 18, 7)
    thick = sparsr.degrade(truth, (1, 3, 1), blur="bicubic")
    fine = upscale(thick, (1, 3, 1), model=trained(method, (3, 1)), blur="bicubic")
    assert decibels(fine, truth) > decibels(thick.repeat(3, axis=1), truth)
