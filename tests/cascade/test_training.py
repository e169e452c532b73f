from dataclasses import replace

import numpy as np
import pytest
from skimage import data

import sparsr
from sparsr._core.errors import TooLittleData
from sparsr.evaluation.metrics import psnr

TRAINING = [data.astronaut()[..., 1] / 255, data.coins() / 255]
UNSEEN = (data.camera()[60:300, 130:370] / 255).astype(np.float32)
QUICK = {"method": "cascade", "data_range": 1, "samples": 200_000}


@pytest.fixture(scope="module")
def model():
    return sparsr.train(TRAINING, 3, **QUICK)


def restored(coarse, **options):
    return sparsr.upscale(coarse, 3, **{"noise": 0, "data_range": 1} | options)


def test_stages_gain_on_an_unseen_image_and_give_the_input_back(model):
    coarse = sparsr.degrade(UNSEEN, 3)
    plain = restored(coarse, method="bicubic")
    one, both = (restored(coarse, model=model, quality=q) for q in ("fast", "best"))
    scores = [psnr(image, UNSEEN, 1) for image in (plain, one, both)]
    assert scores[0] + 1 < scores[1] < scores[2]
    assert psnr(sparsr.degrade(both, 3), coarse, 1) > 60


def test_turning_the_input_turns_the_result(model):
    coarse = sparsr.degrade(UNSEEN, 3)
    turned = restored(np.rot90(coarse), model=model)
    assert psnr(turned, np.rot90(restored(coarse, model=model)), 1) > 55


def test_training_does_not_depend_on_the_thread_count():
    one, two = (sparsr.train(TRAINING[1], 2, threads=n, **QUICK).arrays for n in (1, 2))
    assert one.keys() == two.keys()
    assert all(np.array_equal(one[name], two[name]) for name in one)


@pytest.mark.parametrize("image", [np.ones((200, 200)), UNSEEN[:20, :20], np.tile(UNSEEN[:2], 50)])
def test_flat_small_or_thin_images_are_refused(image):
    with pytest.raises(TooLittleData):
        sparsr.train([image], 3, **QUICK)


def test_every_misshapen_array_is_caught_before_a_kernel_reads_it(model):
    for name, array in model.arrays.items():
        cut = array[..., :-1] if array.ndim else array[None]
        with pytest.raises(sparsr.SparsrError, match="damaged"):
            restored(UNSEEN[:8, :8], model=replace(model, arrays={**model.arrays, name: cut}))


@pytest.mark.parametrize("wrong", [{"balanced": 2.5}, {"rician": "maybe"}, {"children": 3}])
def test_a_parameter_that_cannot_take_effect_is_refused(model, wrong):
    with pytest.raises(sparsr.SparsrError, match=next(iter(wrong))):
        restored(UNSEEN[:8, :8], model=model, **wrong)
