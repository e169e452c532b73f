import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.metrics import f1_score, roc_auc_score

from sparsr import Image, SparsrError
from sparsr.evaluation import auc, dice, psnr, score, ssim

WANG = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}


def pair(*shape):
    rng = np.random.default_rng(0)
    reference = rng.random(shape)
    return reference + rng.normal(0, 0.2, shape), reference


@pytest.mark.parametrize("shape", [(40,), (20, 30), (12, 13, 14)])
def test_psnr_and_ssim_equal_scikit_images(shape):
    result, reference = pair(*shape)
    wanted = peak_signal_noise_ratio(reference, result, data_range=1)
    assert psnr(result, reference, 1) == pytest.approx(wanted)
    wanted = structural_similarity(result, reference, **WANG)
    assert ssim(result, reference, 1) == pytest.approx(wanted)


def test_the_window_does_not_span_channels():
    result, reference = pair(20, 30, 3)
    wanted = structural_similarity(result, reference, channel_axis=-1, **WANG)
    found = score(Image(result, "YXS"), Image(reference, "YXS"), 1)
    assert found.ssim == pytest.approx(wanted)


@pytest.mark.parametrize("shape", [(1, 1), (3, 20), (20, 20, 1)])
def test_images_smaller_than_the_window_are_scored(shape):
    result, reference = pair(*shape)
    assert ssim(reference, reference, 1) == pytest.approx(1)
    assert ssim(result, reference, 1) < 1


def test_integers_do_not_wrap_and_bit_depths_are_matched():
    dark, light = np.zeros((4, 4), np.uint8), np.full((4, 4), 255, np.uint8)
    assert score(Image(dark, "YX"), Image(light, "YX")).psnr == 0
    deep = Image(light.astype(np.uint16) * 257, "YX")
    assert score(deep, Image(light, "YX")).psnr > 200


def test_missing_values_are_left_out():
    result, reference = pair(20, 20)
    wanted = psnr(result[1:], reference[1:], 1)
    reference[0] = np.nan
    assert score(Image(result, "YX"), Image(reference, "YX"), 1).psnr == pytest.approx(wanted)


def test_a_scans_data_range_follows_its_units_and_ignores_a_spike():
    result, reference = pair(100, 100)
    reference[0, 0] = result[0, 0] = 50
    small, large = (
        score(Image(result * k, "YX", kind="scan"), Image(reference * k, "YX", kind="scan"))
        for k in (1, 1000)
    )
    assert small.data_range == pytest.approx(1, abs=0.01)
    assert (large.psnr, large.ssim) == pytest.approx((small.psnr, small.ssim))


def test_auc_and_dice_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.random(500) < 0.2
    tied = rng.integers(0, 4, 500) + truth
    assert auc(tied, truth) == pytest.approx(roc_auc_score(truth, tied))
    assert auc(tied > 2, truth) == pytest.approx(roc_auc_score(truth, tied > 2))
    assert dice(tied > 2, truth) == pytest.approx(f1_score(truth, tied > 2))
    assert dice(tied < 0, tied < 0) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: psnr(np.ones((2, 3)), np.ones((3, 2)), 1),
        lambda: auc(np.arange(3), np.zeros(3)),
        lambda: score(Image(np.full((2, 2), np.nan), "YX"), Image(np.ones((2, 2)), "YX")),
        lambda: score(Image(np.ones((2, 2)), "YX"), Image(np.ones((2, 2)), "YX"), 0),
    ],
)
def test_what_cannot_be_scored_is_refused(call):
    with pytest.raises(SparsrError):
        call()
