from itertools import product

import numpy as np
import pytest
from evaluation.phantoms import head
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from sparsr import SparsrError
from sparsr.evaluation import auc, dice
from sparsr.evaluation.segmentation import SEGMENTERS, segment
from sparsr.evaluation.segmentation.ncut import best_cut

each_segmenter = pytest.mark.parametrize("method", SEGMENTERS)


@each_segmenter
@pytest.mark.parametrize(("size", "noise"), [(96, 0), (192, 0.1), (600, 0.05)])
def test_a_planted_lesion_is_found_though_the_scalp_is_brighter(method, size, noise):
    pixels, truth = head(size, noise=noise)
    found = segment(pixels, method)
    assert dice(found.mask, truth) > 0.85
    assert auc(found.scores, truth) > 0.99 > auc(pixels, truth)


@each_segmenter
def test_units_do_not_matter(method):
    pixels, _ = head(noise=0.03)
    assert dice(segment(pixels * 3000, method).mask, segment(pixels, method).mask) > 0.98


@each_segmenter
@pytest.mark.parametrize(
    "pixels", [np.zeros((40, 40)), np.full((40, 40), 7), head(96, (0, 0, 0))[0]]
)
def test_a_constant_image_or_brain_has_no_lesion(method, pixels):
    assert not segment(pixels, method).mask.any()


@each_segmenter
def test_a_volume_keeps_one_connected_lesion(method):
    radii = [0, 0.1, 0.15, 0.1, 0]
    planes, truths = zip(*(head(96, (0.2, -0.25, r), 0.02) for r in radii), strict=True)
    found = segment(np.stack(planes, 1), method, axis=1)
    assert dice(found.mask, np.stack(truths, 1)) > 0.75


@each_segmenter
@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.integers(-1, 1))
def test_any_array_gets_finite_scores(method, height, width, share, offset):
    rng = np.random.default_rng(height)
    pixels = offset + rng.random((height, width)) * (rng.random((height, width)) < share)
    pixels[0, 0] = np.nan
    found = segment(pixels, method)
    assert found.mask.shape == pixels.shape
    assert np.isfinite(found.scores).all()


def test_two_weakly_joined_cliques_are_cut_at_the_brute_force_optimum():
    rng = np.random.default_rng(0)
    weights = linalg.block_diag(np.ones((3, 3)), np.ones((5, 5))) + 0.02 * rng.random((8, 8))
    order = rng.permutation(8)
    weights = (weights + weights.T)[np.ix_(order, order)]

    def cost(side):
        cut = weights[np.ix_(side, ~side)].sum()
        return cut / weights[side].sum() + cut / weights[~side].sum()

    side, found = best_cut(weights)
    sides = np.array(list(product([False, True], repeat=8))[1:-1])
    assert found == pytest.approx(min(map(cost, sides)))
    assert found == pytest.approx(cost(side))


def test_bad_requests_are_refused():
    with pytest.raises(SparsrError, match="unknown segmenter"):
        segment(np.ones((4, 4)), "watershed")
    with pytest.raises(SparsrError, match="slice or a volume"):
        segment(np.ones((4, 4, 4, 4)))
