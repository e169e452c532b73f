import imagecodecs
import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms, ImageOps, ImageSequence
from PIL.ExifTags import GPS, IFD, Base
from PIL.PngImagePlugin import PngInfo
from skimage import data

from sparsr import SparsrError, io
from sparsr.image import Image

NOISE = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
RGB = PIL.Image.fromarray(NOISE[..., :3])
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
WITH_EXIF = [".jpg", ".png", ".webp", ".tif"]


def camera_exif(orientation=1):
    exif = PIL.Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Make: "Acme", Base.Copyright: "A. Person"})
    exif[IFD.Exif] = {Base.ExposureTime: 0.01, Base.ExifImageWidth: 9, Base.MakerNote: b"where"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


@pytest.mark.parametrize("suffix", WITH_EXIF)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_honoured_once(suffix, orientation, tmp_path):
    given, made = tmp_path / f"in{suffix}", tmp_path / "out.png"
    RGB.save(given, exif=camera_exif(orientation))
    with PIL.Image.open(given) as picture:
        seen = np.asarray(ImageOps.exif_transpose(picture))
    assert io.inspect(given).shape == seen.shape
    io.save(io.load(given), made)
    with PIL.Image.open(made) as picture:
        assert np.array_equal(ImageOps.exif_transpose(picture), seen)


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("target", WITH_EXIF)
def test_profile_exif_and_print_size_are_carried_without_gps(source, target, repeated, tmp_path):
    given, made = tmp_path / f"in{source}", tmp_path / f"out{target}"
    RGB.save(given, exif=camera_exif(6), icc_profile=PROFILE, dpi=(300, 150))
    assert io.save(repeated(io.load(given)), made) == []
    with PIL.Image.open(made) as picture:
        exif = picture.getexif()
        assert picture.info["icc_profile"] == PROFILE
        assert (exif[Base.Make], exif[Base.Copyright]) == ("Acme", "A. Person")
        assert exif.get_ifd(IFD.Exif) == {Base.ExposureTime: 0.01, Base.ExifImageWidth: 12}
        assert not {IFD.GPSInfo, Base.Orientation} & set(exif)
        dpi = picture.info.get("dpi") or (exif[Base.XResolution], exif[Base.YResolution])
        assert tuple(map(float, dpi)) == pytest.approx((300, 600), abs=0.1)


def test_the_exif_thumbnail_is_dropped(tmp_path):
    # An empty first directory, then a second whose two tags point at the thumbnail.
    block = bytes.fromhex(
        "49492a0008000000 0100 0f0102000200000041000000 1a000000"
        "0200 010204000100000038000000 020204000100000009000000 00000000"
    )
    RGB.save(tmp_path / "in.jpg", exif=b"Exif\0\0" + block + b"THUMBNAIL")
    io.save(io.load(tmp_path / "in.jpg"), tmp_path / "out.jpg")
    assert b"THUMBNAIL" not in (tmp_path / "out.jpg").read_bytes()
    with PIL.Image.open(tmp_path / "out.jpg") as picture:
        assert picture.getexif()[Base.Make] == "A"
        assert not picture.getexif().get_ifd(IFD.IFD1)


def test_damaged_exif_does_not_cost_the_picture(tmp_path):
    for suffix in (".png", ".jpg", ".webp"):
        RGB.save(tmp_path / f"in{suffix}", exif=b"Exif\0\0not a TIFF directory")
        assert io.load(tmp_path / f"in{suffix}").shape == (6, 9, 3)


@pytest.mark.parametrize(("samples", "colour"), [(1, None), (2, "LA"), (3, "RGB"), (4, "RGBA")])
def test_16_bit_png_stays_16_bit_even_when_dark(samples, colour, tmp_path):
    pixels = NOISE[..., :samples].astype(np.uint16).squeeze()
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(pixels))
    image = io.load(tmp_path / "in.png")
    assert image.colour == colour
    io.save(image, tmp_path / "out.png")
    made = imagecodecs.png_decode((tmp_path / "out.png").read_bytes())
    assert made.dtype == np.uint16 and np.array_equal(made, pixels)


@pytest.mark.parametrize(
    ("name", "mode", "options", "loaded"),
    [
        ("a.png", "1", {}, "L"),
        ("a.png", "P", {}, "RGB"),
        ("a.png", "P", {"transparency": bytes(range(200))}, "RGBA"),
        ("a.png", "L", {"transparency": RGB.convert("L").getpixel((0, 0))}, "LA"),
        ("a.png", "RGB", {"transparency": RGB.getpixel((0, 0))}, "RGBA"),
        ("a.png", "LA", {}, "LA"),
        ("a.gif", "P", {"transparency": RGB.convert("P").getpixel((0, 0))}, "RGBA"),
        ("a.bmp", "1", {}, "L"),
        ("a.bmp", "P", {}, "RGB"),
        ("a.jpg", "CMYK", {"quality": 100}, "CMYK"),
        ("a.tif", "1", {"compression": "group4"}, "L"),
        ("a.tif", "P", {}, "RGB"),
        ("a.tif", "LA", {}, "LA"),
        ("a.tif", "CMYK", {}, "CMYK"),
    ],
)
def test_modes_load_and_save_as_pillow_shows_them(name, mode, options, loaded, tmp_path):
    RGB.convert(mode).save(tmp_path / name, **options)
    image = io.load(tmp_path / name)
    assert (image.colour or "L") == loaded
    io.save(image, tmp_path / f"out {name}")
    for path in (tmp_path / name, tmp_path / f"out {name}"):
        with PIL.Image.open(path) as picture:
            difference = np.asarray(picture.convert(loaded), int) - image.pixels
        if loaded.endswith("A"):
            difference[image.pixels[..., -1] == 0, :-1] = 0
        assert np.abs(difference).max() <= (16 if name == "a.jpg" else 0)


@pytest.mark.parametrize("source", [".gif", ".png", ".webp"])
@pytest.mark.parametrize("target", [".gif", ".png", ".webp"])
def test_animations_keep_frames_timing_and_transparency(source, target, repeated, tmp_path):
    frames = np.zeros((3, 6, 9, 4), np.uint8)
    for index, frame in enumerate(frames):
        frame[:, 3 * index : 3 * index + 3] = 200, 50 * index, 0, 255
    first, *rest = map(PIL.Image.fromarray, frames)
    options = {"duration": [40, 200, 70], "loop": 3, "lossless": True}
    options |= {"disposal": 2} if source == ".gif" else {}
    first.save(tmp_path / f"in{source}", save_all=True, append_images=rest, **options)
    io.save(repeated(io.load(tmp_path / f"in{source}")), tmp_path / f"out{target}")
    with PIL.Image.open(tmp_path / f"out{target}") as film:
        assert film.info["loop"] == 3
        shown = zip(ImageSequence.Iterator(film), frames, options["duration"], strict=True)
        for frame, expected, duration in shown:
            pixels = np.asarray(frame.convert("RGBA"))[::2, ::2]
            assert np.array_equal(pixels * (pixels[..., 3:] > 0), expected)
            assert frame.info["duration"] == duration


def test_png_keeps_gamma_and_credit_but_no_copy_of_exif(tmp_path):
    chunks = PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    chunks.add_text("Author", "A. Person")
    chunks.add_itxt("XML:com.adobe.xmp", "history " * 300_000, zip=True)
    chunks.add_text("exif:GPSLatitude", "51/1")
    RGB.save(tmp_path / "in.png", pnginfo=chunks)
    io.save(io.load(tmp_path / "in.png"), tmp_path / "out.png")
    with PIL.Image.open(tmp_path / "out.png") as picture:
        assert picture.info == {"gamma": 1.0, "Author": "A. Person"}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_palette_label_map_keeps_its_indices_and_colours(suffix, repeated, tmp_path):
    mask = RGB.quantize(5)
    mask.save(tmp_path / f"in{suffix}")
    result = repeated(io.load(tmp_path / f"in{suffix}", labels=True))
    io.save(result, tmp_path / f"out{suffix}")
    with PIL.Image.open(tmp_path / f"out{suffix}") as made:
        assert np.array_equal(np.asarray(made)[::2, ::2], mask)
        assert made.getpalette()[:15] == mask.getpalette()[:15]
    with pytest.raises(SparsrError, match="labels"):
        io.save(result, tmp_path / "out.jpg")


@pytest.mark.parametrize(
    ("image", "name", "lost"),
    [
        (Image(NOISE, "YXS", colour="RGBA"), "a.jpg", "alpha"),
        (Image(NOISE, "YXS", colour="CMYK"), "a.png", "CMYK"),
        (Image(NOISE[..., 0].astype("u2"), "YX"), "a.webp", "depth of uint16"),
        (Image(NOISE[..., 0].astype("f4"), "YX"), "a.png", "depth of float32"),
        (Image(NOISE, "TYX"), "a.jpg", "6 frames"),
        (Image(NOISE, "ZYX"), "a.png", "6 slices"),
        (Image(NOISE, "CYX"), "a.gif", "6 channels"),
    ],
)
def test_a_loss_of_pixels_is_refused_by_name(image, name, lost, tmp_path):
    with pytest.raises(SparsrError, match=lost):
        io.save(image, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_loss_of_metadata_is_named(tmp_path):
    RGB.save(tmp_path / "in.jpg", icc_profile=PROFILE)
    lost = io.save(io.load(tmp_path / "in.jpg"), tmp_path / "out.bmp")
    assert lost == ["BMP does not keep the ICC profile"]


def test_bmp_keeps_alpha_and_print_size(repeated, tmp_path):
    PIL.Image.fromarray(NOISE).save(tmp_path / "in.png", dpi=(100, 200))
    result = repeated(io.load(tmp_path / "in.png"))
    io.save(result, tmp_path / "out.bmp")
    with PIL.Image.open(tmp_path / "out.bmp") as made:
        assert np.array_equal(made, result.pixels)
        assert made.info["dpi"] == pytest.approx((200, 400), abs=0.1)
    assert io.load(tmp_path / "out.bmp").colour == "RGBA"


def test_content_counts_for_more_than_the_suffix(tmp_path):
    RGB.save(tmp_path / "download.jpg", "PNG")
    assert np.array_equal(io.load(tmp_path / "download.jpg").pixels, RGB)


def test_lossy_inputs_say_how_they_were_packed(tmp_path):
    RGB.save(tmp_path / "a.jpg", quality=50)
    RGB.save(tmp_path / "lossy.webp")
    RGB.save(tmp_path / "whole.webp", lossless=True)
    table = io.inspect(tmp_path / "a.jpg").metadata["jpeg_luma_table"]
    assert table[:2, :3].tolist() == [[16, 11, 10], [12, 12, 14]]  # Annex K of the standard
    assert io.inspect(tmp_path / "lossy.webp").metadata["lossy"]
    assert "lossy" not in io.inspect(tmp_path / "whole.webp").metadata


@pytest.mark.parametrize("suffix", [".jpg", ".gif"])
def test_lossy_output_shrinks_to_within_40_db(suffix, tmp_path):
    fine = PIL.Image.fromarray(data.astronaut()[20:180, 140:300]).resize((320, 320), 1)
    io.save(Image(np.asarray(fine), "YXS", colour="RGB"), tmp_path / f"out{suffix}")
    with PIL.Image.open(tmp_path / f"out{suffix}") as made:
        one, other = (np.asarray(p.convert("RGB").resize((160, 160)), float) for p in (fine, made))
    assert 10 * np.log10(255**2 / np.mean((one - other) ** 2)) > 43
