import numpy as np
import pytest

from sparsr import Image, SparsrError
from sparsr.evaluation import dice
from sparsr.evaluation.bench.conditions import Condition
from sparsr.evaluation.bench.tissues import brain_volume, measure_tissues

RADIUS = np.linalg.norm(np.indices((96, 96, 96)) - 47.5, axis=0)
T1 = (0.2, 0.7, 0.5)


def head(levels=T1, wm=28):
    """Shells of a ventricle, white matter, cortex, skull and scalp."""
    shells = [edge > RADIUS for edge in (10, wm, 34, 42, 46)]
    return np.select(shells, [*levels, 0.05, 1]).astype(np.float32)


def case_of(pixels, mask=None):
    files = {"head": lambda: Image(pixels, "XYZ")}
    if mask is not None:
        files["head_mask"] = lambda: Image(mask.astype(np.uint8), "XYZ")
    return brain_volume("head", files)[0]


def measured(result, truth):
    return measure_tissues(result, Condition(2).trial(case_of(truth, RADIUS < 34)))


def test_the_brain_is_found_with_its_ventricle_and_without_the_scalp():
    brain = case_of(head()).labels
    assert dice(brain, RADIUS < 34) > 0.9
    assert brain[RADIUS < 10].all() and not brain[RADIUS > 40].any()


def test_a_thinner_cortex_shows_as_its_volume_and_overlap():
    found = measured(head(wm=30), head())
    cortex, thinner = 34**3 - 28**3, 34**3 - 30**3
    assert found["gm_bias"] == pytest.approx(100 * (thinner / cortex - 1), abs=1)
    assert found["wm_bias"] == pytest.approx(100 * (30**3 - 28**3) / (28**3 - 10**3), abs=1)
    assert found["gm_dice"] == pytest.approx(2 * thinner / (cortex + thinner), abs=0.01)
    assert (found["csf_bias"], found["csf_dice"], found["spots"]) == (0, 1, 0)


def test_only_invented_spots_of_some_size_and_contrast_in_white_matter_count():
    truth, result = head(), head()
    result[66:68, 47:49, 47:49] += 0.15
    result[28:30, 47:49, 47:49] -= 0.15
    result[47:49, 66:68, 47:49] += 0.03  # too faint
    result[47, 28, 47] += 0.3  # too small
    result[47:49, 47:49, 78:80] += 0.3  # in the cortex
    truth[47:49, 47:49, 28:30] += 0.2  # real, and erased
    litres = 4 / 3 * np.pi * (26.3**3 - 11.7**3) / 1e6
    assert measured(result, truth)["spots"] == pytest.approx(2 / litres, rel=0.05)


@pytest.mark.parametrize(
    ("pixels", "mask", "message"),
    [
        (head((0.9, 0.3, 0.5)), RADIUS < 34, "not T1-weighted"),
        (0 * head(), None, "no brain was found"),
        (head(), (RADIUS < 34)[1:], "of another size"),
    ],
)
def test_what_has_no_three_tissues_is_refused(pixels, mask, message):
    with pytest.raises(SparsrError, match=message):
        case_of(pixels, mask)
