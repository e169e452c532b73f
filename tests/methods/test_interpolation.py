import numpy as np
import pytest
from PIL import Image
from problems import Bound, acquisition_of, simulated
from scipy.special import erf

from sparsr.methods.interpolation import Adaptive, Bicubic

ACQUISITION = acquisition_of((3, 3))
NOISE = np.random.default_rng(0).random((20, 24), np.float32)


def test_bicubic_equals_pillow_away_from_the_border():
    expected = np.asarray(Image.fromarray(NOISE).resize((72, 60), Image.BICUBIC))
    np.testing.assert_allclose(
        Bound(Bicubic(), ACQUISITION)(NOISE)[6:-6, 6:-6], expected[6:-6, 6:-6], 0, 1e-5
    )


@pytest.mark.parametrize("factors", [(3, 3), (4, 1)])
@pytest.mark.parametrize("blur", ["bicubic", "gaussian:1.5:6"])
def test_adaptive_is_bicubic_on_ramps_and_level_edges(factors, blur):
    acquisition = acquisition_of(factors, blur)
    rows, columns = np.mgrid[:20, :20].astype("f4")
    for image in (rows / 20 + columns / 30, (rows > 9).astype("f4")):
        difference = Bound(Adaptive(), acquisition)(image) - Bound(Bicubic(), acquisition)(image)
        assert np.abs(difference[12:-12, 9:-9]).max() < 1e-5


def test_adaptive_beats_bicubic_on_a_diagonal_edge():
    rows, columns = np.mgrid[:90, :90]
    truth, coarse = simulated(ACQUISITION, erf(rows - columns) / 2, None)
    adaptive, bicubic = (
        np.std(Bound(kind(), ACQUISITION)(coarse) - truth) for kind in (Adaptive, Bicubic)
    )
    assert adaptive < bicubic


@pytest.mark.parametrize("kind", [Bicubic, Adaptive])
def test_a_block_with_its_halo_matches_the_whole(kind):
    ready = Bound(kind(), ACQUISITION)
    halo = ready.footprint.halo[0]
    block = ready(NOISE[8 - halo : 12 + halo])[3 * halo : -3 * halo]
    np.testing.assert_allclose(block, ready(NOISE)[24:36], atol=1e-5)
