"""The bundled models, under the defaults, on images that they were not trained on."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import sparsr
from sparsr.evaluation.metrics import psnr
from sparsr.methods.cascade.folding import folded
from sparsr.methods.cascade.stage import Coder, Stage
from sparsr.methods.cascade.storage import unpack
from sparsr.physics import Observation, Profile, Separable

PACKAGE = Path(sparsr.__file__).parent
PHOTO = data.chelsea()[30:270, 100:340]


def thick(voxels, factor):
    return sparsr.Image(voxels, "XYZ", np.diag([1.0, 1, factor, 1]), "mm", "scan")


def spline(voxels, factor):
    return ndimage.zoom(voxels, (1, 1, factor), mode="reflect", grid_mode=True)


def test_the_models_fit_their_budget():
    assert sum(path.stat().st_size for path in PACKAGE.glob("models/*/*.npz")) <= 60e6


@pytest.mark.parametrize("factor", [1.5, 2, 3, 4, 6])
def test_photographs_beat_bicubic_at_any_factor(factor):
    coarse = sparsr.degrade(PHOTO[..., 1], factor)
    ours, plain = (sparsr.upscale(coarse, factor, method=m) for m in ("cascade", "bicubic"))
    assert psnr(ours, PHOTO[..., 1], 255) > psnr(plain, PHOTO[..., 1], 255) + 0.4


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_leaving_out_flat_cells_costs_next_to_nothing(quality, monkeypatch):
    truth, counts = data.camera()[40:280, 150:390], []
    coarse, codes = sparsr.degrade(truth, 2), Stage.codes
    monkeypatch.setattr(Stage, "codes", lambda *a: counts.append(len(a[1].places)) or codes(*a))
    quick, restored = sparsr.upscale(coarse, 2, quality=quality), sum(counts)
    describe = Coder.describe
    monkeypatch.setattr(Coder, "describe", lambda *arguments: describe(*arguments[:4]))
    thorough = sparsr.upscale(coarse, 2, quality=quality)
    assert restored < 0.8 * (sum(counts) - restored)
    assert psnr(quick, truth, 255) > psnr(thorough, truth, 255) - 0.01


@pytest.mark.parametrize("faintest", [0.0, 0.02, 9.0])
def test_a_folded_stage_adds_the_same_detail(faintest):
    (stage,) = unpack(sparsr.Model.load(PACKAGE / "models/photo/cascade-2x2-noisy.npz"), 1)
    coarse = PHOTO[:150, :70, 1] / np.float32(255)
    seen = Observation(coarse, Separable.enlarging(coarse.shape, (2, 2), [Profile()] * 2))
    details = np.zeros((2, *seen.operator.fine_shape), np.float32)
    views = stage.coder.layout.inputs(seen, details[0])
    stage.add_detail(details[0], views, 0.02, faintest)
    assert folded(stage) is not stage
    folded(stage).add_detail(details[1], views, 0.02, faintest)
    assert details[0].any() == (faintest < 1)
    # Projecting drops the parts of an axis that are under a thousandth of it.
    assert np.std(details[0] - details[1]) <= 1e-3 * details[0].std()


@pytest.mark.parametrize("factor, other", [(3, 4), (4, 3)])
def test_best_averages_two_models_and_beats_one_alone(factor, other):
    truth = PHOTO[..., 1].astype(np.float32)
    coarse, options = (
        sparsr.degrade(truth, factor),
        {"blur": "bicubic", "data_range": 255, "noise": 0},
    )
    name, partner = (f"photo/cascade-{s}x{s}" for s in (factor, other))
    planned = sparsr.plan(coarse, factor, quality="best", **options)
    assert planned.record["model"] == f"{name} and {partner}"
    both, file = planned.run(), PACKAGE / "models" / f"{name}.npz"
    assert psnr(sparsr.degrade(both, factor), coarse, 255) > 60
    for quality in ("balanced", "best"):
        alone = sparsr.upscale(coarse, factor, model=file, quality=quality, **options)
        assert psnr(both, truth, 255) > psnr(alone, truth, 255)


def test_best_at_2x_beats_its_model_alone_and_gives_the_input_back():
    truth = PHOTO[..., 1].astype(np.float32)
    coarse = sparsr.degrade(truth, 2)
    options = {"blur": "bicubic", "data_range": 255, "noise": 0, "quality": "best"}
    both = sparsr.upscale(coarse, 2, **options)
    alone = sparsr.upscale(coarse, 2, model=PACKAGE / "models/photo/cascade-2x2.npz", **options)
    assert psnr(both, truth, 255) > psnr(alone, truth, 255)
    assert psnr(sparsr.degrade(both, 2), coarse, 255) > 60


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_a_region_at_best_is_that_of_the_whole(factor):
    planned = sparsr.plan(data.camera()[100:220, 200:320] / 255, factor, quality="best", noise=0)
    region = (slice(50 * factor, 70 * factor),) * 2
    assert psnr(planned.run(region), planned.run()[region], 1) > 55


@pytest.mark.parametrize("quality, noise", [(50, 0), (90, 0), (None, 4), (None, 10)])
def test_spoiled_photographs_beat_lanczos(quality, noise):
    file = io.BytesIO()
    coarse = Image.fromarray(sparsr.degrade(PHOTO, 2, noise=noise, channel_axis=-1))
    coarse.save(file, "JPEG" if quality else "PNG", quality=quality)
    given = Image.open(file)
    ours = sparsr.upscale(np.asarray(given), 2, channel_axis=-1)
    lanczos = np.asarray(given.resize((240, 240), Image.Resampling.LANCZOS))
    assert psnr(ours, PHOTO, 255) > psnr(lanczos, PHOTO, 255)


@pytest.mark.parametrize("factor", [2, 3, 4, 5, 6])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_thick_slices_of_a_phantom_beat_a_spline(factor, noise):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 60)), 4)
    truth = (0.6 + 0.4 * np.tanh(5 * field / field.std())).astype(np.float32)
    coarse = sparsr.degrade(truth, (1, 1, factor), blur="box", noise=noise)
    ours = sparsr.upscale(thick(coarse, factor)).pixels
    assert psnr(ours, truth, 1) > psnr(spline(coarse, factor), truth, 1) + 1
