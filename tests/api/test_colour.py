import numpy as np
import pytest
from PIL import Image as Pillow
from skimage import data

import sparsr
from sparsr import Image

pytestmark = pytest.mark.usefixtures("double")


@pytest.fixture
def colours(texture):
    return lambda count: np.stack([texture(24, 30, seed=seed) for seed in range(count)], axis=-1)


@pytest.mark.parametrize("colour", ["LA", "RGB", "RGBA", "CMYK", "CMYKA"])
@pytest.mark.parametrize("scale", [3, 2.5])
def test_every_sample_gives_the_input_back(colours, decibels, colour, scale):
    image = Image(colours(len(colour)), "YXS", colour=colour)
    back = sparsr.degrade(sparsr.upscale(image, scale, blur="bicubic", noise=0), scale)
    assert decibels(back.pixels, image.pixels) > 60


def test_the_fused_kernel_for_bytes_rounds_as_the_general_path_does(colours):
    picture = (255 * colours(3)).astype("u1")
    fine = sparsr.upscale(picture, 3, channel_axis=-1, noise=0)
    exact = sparsr.upscale(picture.astype(float), 3, channel_axis=-1, noise=0, data_range=255)
    assert np.abs(fine - exact).max() < 0.501


def test_the_channel_axis_may_come_first(colours):
    last = sparsr.upscale(colours(3), 2, channel_axis=-1)
    first = sparsr.upscale(np.moveaxis(colours(3), -1, 0), 2, channel_axis=0)
    assert np.array_equal(np.moveaxis(first, 0, -1), last)


def test_grey_stays_grey(texture):
    grey = np.repeat((255 * texture(20, 20)).astype("u1")[..., None], 3, axis=-1)
    assert np.ptp(sparsr.upscale(grey, 3, channel_axis=-1), axis=-1).max() == 0


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("hidden", [0, 255])
def test_hidden_colour_leaves_no_fringe(hidden, noise):
    disc = np.hypot(*np.ogrid[-12:12, -12:12]) < 7
    sprite = np.where(disc[..., None], [250, 200, 40, 255], [hidden] * 3 + [0]).astype("u1")
    fine = sparsr.upscale(sprite, 3, channel_axis=-1, noise=noise)
    assert np.abs(fine[fine[..., 3] > 0][:, :3].astype(int) - [250, 200, 40]).max() <= 1
    assert fine[..., 3].mean() == pytest.approx(sprite[..., 3].mean(), rel=0.03)


def test_opaque_alpha_stays_opaque_and_changes_nothing(colours):
    picture = (60000 * colours(3)).astype("u2")
    fine = sparsr.upscale(np.insert(picture, 3, 65535, axis=-1), 2, channel_axis=-1)
    assert (fine[..., 3] == 65535).all()
    assert np.allclose(fine[..., :3], sparsr.upscale(picture, 2, channel_axis=-1), atol=60)


def test_noisy_chroma_comes_out_cleaner_than_by_lanczos(decibels):
    truth = data.astronaut()[:256, 100:356]
    noisy = sparsr.degrade(truth, 2, noise=10, channel_axis=-1)
    ours = sparsr.upscale(noisy, 2, channel_axis=-1)
    lanczos = np.asarray(Pillow.fromarray(noisy).resize((256, 256), Pillow.LANCZOS))
    blue = [np.diff(picture[..., 1:].astype(float)) for picture in (ours, lanczos, truth)]
    assert decibels(blue[0], blue[2]) > decibels(blue[1], blue[2]) + 2
