"""Pictures in the viewer: the pixels on the screen against those in the file."""

import shutil
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from commands import texture
from pages import interpolated, report_of
from selenium.webdriver import Keys

import sparsr
from sparsr.report import store
from sparsr.report.scene import fitting


def at_100_percent(page):
    page.choose("left", "Result")
    page.press("1", on="canvas")
    return page.drawn()


def colourful(shape):
    pixels = np.stack([texture(shape, seed) for seed in range(3)], axis=-1).astype(np.uint8)
    return sparsr.Image(pixels, "YXS", colour="RGB")


def test_the_screen_shows_the_results_own_pixels(visit, tmp_path):
    subject = interpolated(colourful((40, 301)))
    page = visit(report_of(subject, tmp_path))
    assert np.array_equal(at_100_percent(page)[..., :3], subject.result.pixels)


@pytest.mark.parametrize(("most_exact", "tolerance"), [(2**24, 0), (1000, 3)])
def test_the_far_corner_of_a_large_picture_is_there(
    visit, tmp_path, monkeypatch, most_exact, tolerance
):
    monkeypatch.setattr(fitting, "_MOST_EXACT_SAMPLES", most_exact)
    monkeypatch.setattr(store, "_ROOM_IN_A_PAGE", 60_000)
    subject = interpolated(colourful((30, 1101)))
    report = report_of(subject, tmp_path)
    page = visit(report)
    assert page.drawn()[..., :3].mean() == pytest.approx(subject.result.pixels.mean(), abs=2)
    assert page.one(".reduced").is_displayed() == bool(tolerance)
    at_100_percent(page)
    page.press(Keys.RIGHT * 12)
    shown = page.drawn()[..., :3].astype(int)
    assert np.abs(shown - subject.result.pixels[:, -shown.shape[1] :]).mean() <= tolerance

    shutil.rmtree(tmp_path / "report_files")
    page = visit(report)
    at_100_percent(page)
    assert "report_files, which must stay beside this page" in page.one(".trouble").text


def flat(values, dtype, colour=None, **metadata):
    pixels = np.full((8, 8, len(values)), values, dtype)
    image = sparsr.Image(pixels, "YXS", colour=colour, metadata=metadata)
    return image if colour else replace(image, pixels=pixels[..., 0], axes="YX")


LINEAR = imagecodecs.cms_profile("linearrgb")
LINEAR_GREY = imagecodecs.cms_profile("gray", gamma=1.0)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (flat([32896], "u2"), [128] * 3),
        (flat([32900, 32850, 32930], "u2", "RGB"), [128] * 3),
        (flat([4095, 2056, 0], "u2", "RGB"), [255, 128, 0]),
        (flat([1, 0.2, 0], "f4", "RGB"), [255, 51, 0]),
        (flat([255, 0, 0, 51], "u1", "CMYK"), [0, 204, 204]),
        # By sRGB's own curve, 21.6% of the light is 128.
        (flat([14146, 65535, 0], "u2", "RGB", icc=LINEAR), [128, 255, 0]),
        (flat([55], "u1", icc=LINEAR_GREY), [128] * 3),
        (flat([56], "u1", png=[(b"gAMA", (100_000).to_bytes(4))]), [128] * 3),
        (flat([9, 99, 199], "u1", "RGB", icc=b"damaged"), [9, 99, 199]),
    ],
)
def test_colours_are_true(visit_once, tmp_path, image, expected):
    page = visit_once(report_of(interpolated(image), tmp_path))
    assert page.drawn()[50, 50, :3].astype(int) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_logo_shows_against_its_clear_ground(visit_once, tmp_path, ink):
    pixels = np.full((16, 16, 4), [ink, ink, ink, 0], np.uint8)
    pixels[4:12, 4:12, 3] = 255
    page = visit_once(report_of(interpolated(sparsr.Image(pixels, "YXS", colour="RGBA")), tmp_path))
    shown = at_100_percent(page)[..., 0].astype(int)
    assert shown[16, 16] == ink and (np.abs(shown[:4] - ink) > 60).all()
