import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import fft, ndimage, signal
from skimage import data

import sparsr
from sparsr.api import Options, restore
from sparsr.estimate.noise import picture_noise, scan_noise


def grey_levels(picture):
    return picture_noise(np.float32(picture)[None] / 255, 1 / 255).deviation * 255


@pytest.fixture(scope="module")
def clean():
    return sparsr.degrade(data.camera(), 2)[:251, :245]


@pytest.mark.parametrize("name", ["camera", "brick", "grass", "gravel", "coins", "text"])
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_shrunken_photograph_is_clean(name, scale):
    assert grey_levels(sparsr.degrade(getattr(data, name)()[:288, :288], scale)) == 0


def test_graphics_are_clean():
    page = Image.new("L", (200, 200), 255)
    for top in range(0, 200, 9):
        ImageDraw.Draw(page).text((top % 7, top), "sparse dictionaries " * 3)
    for picture in (np.asarray(page), data.checkerboard(), 255 * data.horse(), np.zeros((5, 5))):
        assert grey_levels(picture) == 0


@pytest.mark.parametrize("deviation", [2, 5, 10, 25])
def test_grain_is_measured(clean, deviation):
    noisy = np.random.default_rng(0).normal(clean, deviation).clip(0, 255).round()
    assert grey_levels(noisy) == pytest.approx(deviation, rel=0.12)
    assert grey_levels(np.pad(noisy, 40)) == pytest.approx(deviation, rel=0.12)


@pytest.mark.parametrize("quality", [30, 50, 75, 90])
@pytest.mark.parametrize("turns", range(4))
def test_jpeg_is_recognised_in_any_orientation(clean, quality, turns):
    file = io.BytesIO()
    Image.fromarray(clean).save(file, "JPEG", quality=quality)
    decoded = np.float32(Image.open(file))
    found = picture_noise(np.rot90(decoded, turns)[None] / 255, 1 / 255)
    assert abs(int(found.reason.removeprefix("JPEG at quality")) - quality) <= 1
    assert 255 * found.deviation == pytest.approx(np.std(decoded - clean), rel=0.3)


def test_jpeg_is_recognised_in_colour_and_as_floats(double):
    file = io.BytesIO()
    Image.fromarray(data.astronaut()[:128, 150:300]).save(file, "JPEG", quality=70)
    pixels = np.asarray(Image.open(file))
    for picture in (pixels, pixels / 255):
        result = restore(picture, Options(), channel_axis=-1)
        assert result.record["noise_reason"] == "JPEG at quality 70"


@pytest.fixture(scope="module")
def head():
    """Slices of two tissues with soft borders, in air."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(6, 128, 128)), (0, 4, 4))
    inside = np.hypot(*np.ogrid[-64:64, -64:64]) < 52
    return ndimage.gaussian_filter(np.where(field > 0, 0.9, 0.5) * inside, (0, 0.8, 0.8)), inside


@pytest.mark.parametrize("deviation", [0.01, 0.02, 0.05])
@pytest.mark.parametrize("kind", ["plain", "stripped", "zero-filled"])
def test_rician_noise_is_measured_in_tissue(head, kind, deviation):
    tissue, inside = head
    real, imaginary = np.random.default_rng(1).normal(0, deviation, (2, *tissue.shape))
    scan = tissue + real + 1j * imaginary
    if kind == "zero-filled":
        scan = signal.resample(signal.resample(scan, 256, axis=1), 256, axis=2)
    scan = np.abs(scan) * (inside if kind == "stripped" else 1)
    assert scan_noise(np.float32(scan)).deviation == pytest.approx(deviation, rel=0.15)


def test_a_clean_scan_has_no_noise(head):
    assert scan_noise(np.float32(head[0])).deviation == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_repeating_drawing_is_not_taken_for_jpeg(seed):
    motif = 17 * np.random.default_rng(seed).integers(16, size=(4, 4)).repeat(2, 0).repeat(2, 1)
    assert grey_levels(np.tile(motif, (4, 4))) == 0


def test_the_files_table_serves_when_the_pixels_show_too_little(double, tmp_path):
    Image.fromarray(data.camera()[100:108, 200:208]).save(tmp_path / "tiny.jpg", quality=60)
    result = restore(sparsr.load(tmp_path / "tiny.jpg"), Options())
    assert result.record["noise_reason"] == "JPEG at quality 60"


def test_colour_shows_noise_that_texture_hides(double):
    grass = sparsr.degrade(data.grass()[:200, :200], 2)[..., None] * [0.6, 0.8, 0.4] + 20
    noisy = np.random.default_rng(0).normal(grass, 3)
    records = [
        restore(np.uint8(p.round()), Options(), channel_axis=-1).record for p in (grass, noisy)
    ]
    assert records[0]["noise"] == 0
    assert records[1]["noise"] == pytest.approx(3 * 0.669, rel=0.2)


def test_filtered_noise_is_found_in_small_slices_too(head):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(6, 80, 80)), (0, 0.65, 0.65)
    )
    scan = head[0][:, 24:104, 24:104] + 0.02 * noise / noise.std()
    assert scan_noise(np.float32(scan)).deviation == pytest.approx(0.02, rel=0.3)


@pytest.mark.parametrize("quality", [40, 75, 90])
@pytest.mark.parametrize("corner", [(0, 5), (3, 3), (7, 2), (4, 4)])
def test_jpeg_is_recognised_after_a_crop(clean, quality, corner):
    Image.fromarray(clean).save(file := io.BytesIO(), "JPEG", quality=quality)
    cropped = np.float32(Image.open(file))[corner[0] : 131, corner[1] : 142]
    found = picture_noise(cropped[None] / 255, 1 / 255)
    assert abs(int(found.reason.removeprefix("JPEG at quality")) - quality) <= 1


@pytest.mark.parametrize("quality", [30, 60, 80])
@pytest.mark.parametrize("corner", [0, 1, 2])
def test_webp_is_measured_on_any_grid(clean, quality, corner):
    Image.fromarray(clean).save(file := io.BytesIO(), "WEBP", quality=quality)
    decoded = np.float32(Image.open(file).convert("L"))
    assert grey_levels(decoded[corner:, 3:]) == pytest.approx(np.std(decoded - clean), rel=0.4)


@pytest.mark.parametrize("width", [0.5, 0.8])
def test_blurred_grain_is_measured_with_its_spectrum(clean, width):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), width)
    noisy = np.round(clean + 6 * grain / grain.std())
    found = picture_noise(np.float32(noisy)[None] / 255, 1 / 255)
    blocks = (grain / grain.std())[:248, :240].reshape(31, 8, 30, 8)
    power = np.square(fft.dctn(blocks, axes=(1, 3), norm="ortho")).mean(axis=(0, 2))
    assert 255 * found.deviation == pytest.approx(6, rel=0.25)
    assert found.spectrum[:4] == pytest.approx(power[0, :4], rel=0.35)


@pytest.mark.parametrize("factor, blur", [(2, "gaussian:1.6"), (3, "fwhm:2"), (4, "gaussian:3")])
@pytest.mark.parametrize("noise", [0, 1])
def test_faint_noise_and_rounding_are_not_amplified_through_a_wide_blur(factor, blur, noise):
    truth = data.camera()[100:244, 200:344]
    coarse = sparsr.degrade(truth, factor, blur=blur, noise=noise)
    planned = sparsr.plan(coarse, factor, blur=blur)
    assert planned.record["noise"] == pytest.approx(np.hypot(noise, 12**-0.5), abs=0.15)
    smooth = sparsr.upscale(coarse, factor, method="bicubic")
    assert np.std(planned.run() - truth.astype(float)) < 0.8 * np.std(smooth - truth.astype(float))


@pytest.mark.parametrize("colours, is_found", [(1, False), (3, True)])
def test_faint_white_noise_in_a_colour_picture_is_texture_unless_chroma_has_it(colours, is_found):
    tint = np.linspace((90, 120, 60), (160, 100, 140), 128) * np.ones((128, 1, 1))
    picture = np.rint(tint + np.random.default_rng(0).normal(0, 5, (128, 128, colours)))
    assert (sparsr.plan(picture.astype("u1"), channel_axis=-1).record["noise"] > 0) == is_found
