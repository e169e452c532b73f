"""Pictures as cameras and programs make them, restored with no options by the bundled models."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage
from skimage import data

import sparsr
from sparsr.api import Options, restore
from sparsr.estimate.edges import strong_edges
from sparsr.physics import Profile, Separable
from sparsr.pipeline import colour


def in_bytes(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def shrunk(scene, factor, how=Image.BICUBIC):
    size = (round(scene.shape[1] / factor), round(scene.shape[0] / factor))
    return np.asarray(Image.fromarray(scene).resize(size, how))


def filtered(picture, how):
    return np.asarray(Image.fromarray(picture).filter(how))


def stored(picture, kind, **options):
    Image.fromarray(picture).save(file := io.BytesIO(), kind, **options)
    return np.asarray(Image.open(file).convert("RGB" if picture.ndim == 3 else "L"))


def grainy(picture):
    grain = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=picture.shape), 0.7, axes=(0, 1)
    )
    return in_bytes(picture + 8 * grain / grain.std() * np.sqrt(0.3 + picture / 180))


def dithered(picture, colours):
    image = Image.fromarray(picture).convert("RGB")
    found = image.quantize(palette=image.quantize(colours))
    return np.asarray(found.convert("RGB" if picture.ndim == 3 else "L"))


def restored(picture, factor=2, **options):
    return restore(
        picture, Options(factor, **options), channel_axis=-1 if picture.ndim == 3 else None
    )


def over_lanczos(result, picture, scene):
    lanczos = Image.fromarray(picture).resize(scene.shape[1::-1], Image.LANCZOS)
    ours, theirs = (np.mean((np.float32(own) - scene) ** 2) for own in (result, lanczos))
    return 10 * np.log10(theirs / ours)


@pytest.fixture(scope="module")
def scene():
    return data.astronaut()[:396, 60:456]


def page(scale, paper=(225, 230, 240), ink=(60, 30, 30)):
    image = Image.new("RGB", (120 * scale, 64 * scale), paper)
    for row, words in enumerate(
        ["Sparse dictionaries", "leave no halo round", "letters: 0123456789"]
    ):
        at, font = (4 * scale, (4 + 19 * row) * scale), ImageFont.load_default(12 * scale)
        ImageDraw.Draw(image).text(at, words, ink, font)
    return np.asarray(image)


LENSES = {
    "sharpened": lambda s, f: filtered(shrunk(s, f), ImageFilter.UnsharpMask(1, 90, 0)),
    "aliased": lambda s, f: s[1::3, 1::3],
    "soft": lambda s, f: filtered(shrunk(s, f), ImageFilter.GaussianBlur(0.8)),
}


@pytest.mark.parametrize(
    ("lens", "factor"),
    [("sharpened", 2), ("sharpened", 4), ("aliased", 3), ("soft", 1.5), ("soft", 2)],
)
def test_the_blur_is_named_and_restored_for(scene, lens, factor):
    picture = LENSES[lens](scene, factor)
    found, assumed = restored(picture, factor), restored(picture, factor, blur="bicubic")
    assert found.record["blur_reason"] == f"estimated: {lens}"
    gain, before = (over_lanczos(own.image, picture, scene) for own in (found, assumed))
    assert gain > before + 0.5
    assert gain > (-0.1 if lens == "aliased" else 0)  # interpolation already suits point samples
    assert found.record["agreement_db"] > 42


def test_a_picture_that_was_shrunk_bicubically_loses_little_to_the_estimate(scene):
    picture = shrunk(scene, 2)
    found, told = (restored(picture, **own).image for own in ({}, {"blur": "bicubic"}))
    assert over_lanczos(found, picture, scene) > over_lanczos(told, picture, scene) - 0.4


def test_the_recorded_blur_can_be_stated_and_gives_the_input_back(scene, decibels):
    picture = LENSES["soft"](scene[..., 1], 2) / 400 + 0.2
    found = restored(picture)
    blur = found.record["blur"]
    assert np.array_equal(sparsr.upscale(picture, blur=blur), found.image)
    assert decibels(sparsr.degrade(found.image, 2, blur=blur), picture) > 70


@pytest.mark.parametrize("contrast", [(0.5, 0.2), (1, 1.4), (1.4, 1.6)])
def test_a_profile_has_the_contrast_that_it_names(contrast):
    distance = np.arange(-80.0, 81)
    waves = np.cos(np.outer(distance, [np.pi / 8, np.pi / 4]))
    own, plain = (Profile(contrast=c).weights(distance, 4) @ waves for c in (contrast, ()))
    assert own / plain == pytest.approx(contrast, rel=0.01)


def test_a_blend_measures_between_its_parts(scene):
    plane, profiles = scene[..., 0] / 255, map(Profile.parse, ("blend:0.3", "box", "bicubic"))
    operators = (Separable.shrinking(plane.shape, (2.5, 1), [own] * 2) for own in profiles)
    blend, box, cubic = (own.forward(plane) for own in operators)
    assert np.allclose(blend, 0.3 * box + 0.7 * cubic, atol=1e-5)


def test_too_few_edges_mean_a_narrow_blur(scene):
    record = restored(scene[100:116, 100:116]).record
    assert record["blur_reason"].startswith("assumed narrow")
    assert Profile.parse(record["blur"]).response(2) > Profile().response(2)


@pytest.mark.parametrize("kind", ["scan", "microscopy"])
def test_only_pictures_have_their_blur_estimated(scene, kind):
    image = sparsr.Image(LENSES["soft"](scene[..., 1], 2), "YX", kind=kind)
    assert sparsr.plan(image).record["blur_reason"].startswith("assumed")


def test_edges_come_from_a_bounded_sample(scene):
    plane = np.tile(scene[..., 1] / np.float32(255), (5, 5))
    assert 500 < len(strong_edges(plane)) <= 1024


SPOILS = {
    "camera's grain": (grainy, 1.5),
    "dithering": (lambda picture: dithered(picture, 12), 0.8),
    "WebP": (lambda picture: stored(picture, "WEBP", quality=70), 0.3),
}


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("is_grey", [False, True])
def test_what_spoils_a_picture_is_named_and_removed(scene, spoil, is_grey):
    scene = data.camera()[60:260, 150:350] if is_grey else scene
    how, least = SPOILS[spoil]
    picture, scene = how(shrunk(scene, 2))[1:, 3:], scene[2:, 6:]
    found = restored(picture)
    assert spoil in found.record["noise_reason"]
    assert over_lanczos(found.image, picture, scene) > least


def test_a_noisy_picture_is_not_restored_for_a_box():
    scene = data.chelsea()[:300, 100:400]
    picture = shrunk(scene, 2, Image.BOX)
    picture = in_bytes(picture + np.random.default_rng(0).normal(0, 8, picture.shape))
    found, as_a_box = restored(picture), restored(picture, blur="box")
    assert "less what the noise adds" in found.record["blur_reason"]
    gains = [over_lanczos(own.image, picture, scene) for own in (found, as_a_box)]
    assert gains[0] > gains[1] + 0.05


@pytest.mark.parametrize("has_soft_chroma", [False, True])
def test_chroma_follows_luma_only_where_it_is_as_sharp(has_soft_chroma, monkeypatch):
    scene = data.rocket()[:300, 100:400]
    if has_soft_chroma:
        light = (scene @ [0.299, 0.587, 0.114])[..., None]
        scene = in_bytes(light + ndimage.gaussian_filter(scene - light, (1.5, 1.5, 0)))
    picture = shrunk(scene, 2)
    following = over_lanczos(restored(picture).image, picture, scene)
    monkeypatch.setattr(colour, "_FOLLOWED", 0)
    gain = following - over_lanczos(restored(picture).image, picture, scene)
    assert gain > (-0.01 if has_soft_chroma else 0.1)


def test_a_texture_that_chroma_does_not_share_is_not_grain(scene):
    picture = shrunk(scene, 2) // 2 + 60
    texture = grainy(np.full(picture.shape[:2], 128)) - 128.0
    assert restored(in_bytes(picture[..., 1] + texture)).record["noise"] > 5
    assert restored(in_bytes(picture + texture[..., None])).record["noise"] == 0


def test_grain_that_is_to_be_kept_is_given_back(scene):
    found = restored(grainy(shrunk(scene[..., 1] // 2 + 60, 2)), denoise=0)
    assert found.record["noise"] > 5
    assert found.record["agreement_rms"] < 1


@pytest.mark.parametrize("factor", [2, 2.5, 3, 4])
@pytest.mark.parametrize(
    "colours", [((225, 230, 240), (60, 30, 30)), ((40, 44, 52), (220, 220, 200))]
)
def test_lettering_has_no_halo(factor, colours):
    picture = shrunk(page(6, *colours), 6, Image.BOX)
    found, assumed = (restored(picture, factor, **own) for own in ({}, {"blur": "bicubic"}))
    paper, ink = np.array(colours)
    halo, before = (((own.image - paper) * np.sign(paper - ink)).max() for own in (found, assumed))
    assert "lettering" in found.record["blur_reason"]
    assert halo <= 1 < 10 < before
    scene = shrunk(page(6, *colours), 6 / factor, Image.BOX)
    assert over_lanczos(found.image, picture, scene) > 0


def cut_out(picture):
    """Opaque within a diamond, and with anything at all around it."""
    rows, columns = np.ogrid[-1 : 1 : len(picture) * 1j, -1 : 1 : picture.shape[1] * 1j]
    is_opaque = (abs(rows) + abs(columns) < 1.1)[..., None]
    return np.uint8(np.dstack([np.where(is_opaque, picture, 77), 255 * is_opaque]))


def test_what_is_transparent_does_not_count(scene):
    assert "grain" in restored(cut_out(grainy(shrunk(scene, 2)))).record["noise_reason"]
    assert restored(cut_out(LENSES["soft"](scene, 2))).record["blur_reason"] == "estimated: soft"
    rng = np.random.default_rng(0)
    shapes = ndimage.median_filter(rng.integers(6, size=(32, 32)), 2)
    sprite = cut_out(rng.integers(256, size=(6, 3))[shapes])
    squares, result = sprite.repeat(2, 0).repeat(2, 1), restored(sprite).image
    assert np.array_equal(result[..., 3], squares[..., 3])
    assert np.array_equal(result[squares[..., 3] > 0], squares[squares[..., 3] > 0])


def test_jagged_lines_are_smoothed_within_their_own_colours():
    drawn = Image.new("L", (192, 192), 200)
    ImageDraw.Draw(drawn).ellipse((20, 30, 170, 150), outline=50, width=7)
    scene = np.asarray(drawn)
    found = restored(picture := scene[1::3, 1::3], 3)
    assert (found.image.min(), found.image.max()) == (50, 200)
    assert over_lanczos(found.image, picture, scene) > 0


@pytest.mark.parametrize("block", [1, 4])
@pytest.mark.parametrize("samples", [3, 4])
def test_pixel_art_keeps_its_squares(block, samples):
    rng = np.random.default_rng(0)
    shapes = ndimage.median_filter(rng.integers(6, size=(24, 24)), 2)
    palette = np.c_[rng.integers(256, size=(6, 3)), [255] * 6][:, :samples]
    picture = np.uint8(palette[shapes]).repeat(block, 0).repeat(block, 1)
    assert np.array_equal(restored(picture, 3).image, picture.repeat(3, 0).repeat(3, 1))


@pytest.mark.parametrize("name", ["camera", "coins", "horse", "brick", "text", "chelsea"])
def test_a_photograph_is_neither_pixel_art_nor_noisy(name):
    photograph = getattr(data, name)()
    record = sparsr.plan(
        shrunk(in_bytes(photograph * (255 if name == "horse" else 1)), 2),
        channel_axis=-1 if photograph.ndim == 3 else None,
    ).record
    assert record["noise"] == 0
    assert record["model"].startswith("photo")


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_clipping_is_the_same_in_a_small_picture_and_a_large_one(quality, decibels):
    small = sparsr.degrade(page(2, (255,) * 3, (0,) * 3)[..., 0], 2, blur="fwhm:1")
    large = np.pad(small, ((0, 500), (0, 500)), "edge")
    large[100:] = large[:, 160:] = 128
    options = {"blur": "fwhm:1", "noise": 0, "quality": quality}
    alone, within = (sparsr.upscale(own, 2, **options)[:128, :240] for own in (small, large))
    assert decibels(alone, within, 255) > 60
    assert decibels(sparsr.degrade(alone, 2, blur="fwhm:1"), small, 255) > 48


@pytest.mark.parametrize("kind", ["soft", "grainy", "lettering"])
def test_a_region_matches_the_whole(scene, kind, decibels):
    made = {"soft": LENSES["soft"](scene, 2), "grainy": grainy(shrunk(scene, 2))}
    plan = sparsr.plan(made.get(kind, page(1)), 2, channel_axis=-1)
    region = np.s_[75:110, 131:190]
    assert decibels(plan.run(region), plan.run()[region], 255) > 55
