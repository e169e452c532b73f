import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sparsr import SparsrError
from sparsr.acquisition import Acquisition, Blur

BLURS = ["bicubic", "box", "gaussian:0.8", "gaussian:1.5:6", "fwhm:0.75"]


@st.composite
def acquisitions(draw):
    shape = draw(st.lists(st.integers(1, 19), min_size=1, max_size=3))
    factors = [draw(st.sampled_from([1, 2, 3, 4, 1.5, 5.5])) for _ in shape]
    return Acquisition.enlarging(tuple(shape), factors, Blur.parse(draw(st.sampled_from(BLURS))))


def random(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


@given(acquisitions())
def test_adjoint_identity(acquisition):
    x, y = random(acquisition.fine_shape), random(acquisition.coarse_shape, 1)
    assert np.sum(acquisition.forward(x) * y) == pytest.approx(
        np.sum(x * acquisition.adjoint(y)), rel=1e-4
    )


@given(acquisitions())
def test_constants_survive_both_directions(acquisition):
    assert np.allclose(acquisition.forward(np.ones(acquisition.fine_shape)), 1, atol=1e-5)
    assert np.allclose(acquisition.interpolate(np.ones(acquisition.coarse_shape)), 1, atol=1e-5)


@given(acquisitions(), st.sampled_from([0.01, 1.0]))
def test_damped_data_step_is_the_minimiser(acquisition, damping):
    x, y = random(acquisition.fine_shape), random(acquisition.coarse_shape, 1)
    z = acquisition.data_step(x, y, damping)
    gradient = acquisition.adjoint(acquisition.forward(z) - y) + damping * (z - x)
    assert np.abs(gradient).max() < 1e-4


@pytest.mark.parametrize("blur", BLURS)
@pytest.mark.parametrize("shape, factors", [((300, 7), (3, 3)), ((9, 8, 7), (1, 1, 5.5))])
def test_data_step_gives_the_input_back(blur, shape, factors):
    acquisition = Acquisition.enlarging(shape, factors, Blur.parse(blur))
    y = random(shape)
    z = acquisition.data_step(random(acquisition.fine_shape, 1), y)
    assert np.allclose(acquisition.forward(z), y, atol=1e-4)


def test_bicubic_matches_pillow_away_from_the_border():
    x = random((60, 45))
    acquisition = Acquisition.shrinking(x.shape, (3, 3), Blur("bicubic"))
    y = acquisition.forward(x)
    shrunk = np.asarray(Image.fromarray(x).resize((15, 20), Image.BICUBIC))
    enlarged = np.asarray(Image.fromarray(y).resize((45, 60), Image.BICUBIC))
    assert np.allclose(y[2:-2, 2:-2], shrunk[2:-2, 2:-2], atol=1e-5)
    assert np.allclose(acquisition.interpolate(y)[6:-6, 6:-6], enlarged[6:-6, 6:-6], atol=1e-5)


def test_even_taps_at_an_odd_factor_start_early():
    acquisition = Acquisition.enlarging((10,), (3,), Blur.parse("gaussian:1.5:6"))
    row = acquisition.adjoint(np.eye(10)[4])
    assert np.flatnonzero(row).tolist() == list(range(10, 16))
    assert np.allclose(row[10:13], [0.0692, 0.1683, 0.2625], atol=1e-4)
    ramp = np.arange(30.0)
    assert np.allclose(
        acquisition.interpolate(acquisition.forward(ramp))[9:-9], ramp[9:-9], atol=1e-4
    )


@pytest.mark.parametrize(
    "text", ["", "sinc", "box:2", "fwhm", "fwhm:0", "fwhm:nan", "gaussian:1:2.5"]
)
def test_malformed_blur_is_refused(text):
    with pytest.raises(SparsrError, match="blur"):
        Blur.parse(text)
