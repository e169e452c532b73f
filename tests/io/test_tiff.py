import numpy as np
import pytest
import tifffile

from sparsr import SparsrError, io
from sparsr.batch import find_sources

VALUES = np.random.default_rng(0).integers(0, 256, (2, 3, 4, 6, 8)).astype("u2")
PLANE = VALUES[0, 0, 0].astype("u1")


@pytest.fixture
def through(repeated, tmp_path):
    """Upscale `name`, and open the result with tifffile."""

    def run(name, **factors):
        io.save(repeated(io.load(tmp_path / name), **factors), tmp_path / f"out {name}")
        return tifffile.TiffFile(tmp_path / f"out {name}")

    return run


def test_imagej_keeps_axes_calibration_and_display(through, tmp_path):
    luts = [np.tile(np.arange(256, dtype="u1"), (3, 1))] * 4
    metadata = {"axes": "TZCYX", "unit": "micron", "spacing": 2.0, "finterval": 0.5, "LUTs": luts}
    tifffile.imwrite(tmp_path / "a.tif", VALUES, imagej=True, resolution=(4, 2), metadata=metadata)
    image = io.inspect(tmp_path / "a.tif")
    assert (image.kind, image.unit, image.spacing) == ("microscopy", "µm", (2, 0.5, 0.25))
    with through("a.tif", Z=4, X=2) as made:
        assert (made.series[0].axes, made.series[0].shape) == ("TZCYX", (2, 12, 4, 6, 16))
        assert made.pages[0].resolution == (8, 2)
        tags = made.imagej_metadata
        assert (tags["spacing"], tags["unit"], tags["finterval"]) == (0.5, "\\u00B5m", 0.5)
        assert np.array_equal(tags["LUTs"], luts)


@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX"])
def test_ome_keeps_axes_calibration_and_channels(axes, through, tmp_path):
    names = ["DAPI", "GFP & <RFP>", "Cy5", "β"][: VALUES.shape[axes.index("C")]]
    metadata = {"axes": axes, "PhysicalSizeZ": 900, "PhysicalSizeZUnit": "nm", "TimeIncrement": 3}
    metadata |= {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.3, "Channel": {"Name": names}}
    tifffile.imwrite(tmp_path / "a.ome.tif", VALUES, photometric="minisblack", metadata=metadata)
    with through("a.ome.tif", Z=3, X=2) as made:
        assert made.series[0].axes == axes
        pixels = tifffile.xml2dict(made.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx([0.1, 0.3, 0.3])
    assert (pixels["PhysicalSizeZUnit"], pixels["TimeIncrement"]) == ("µm", 3)
    assert [channel["Name"] for channel in pixels["Channel"]] == names


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}])
@pytest.mark.parametrize("shape", [(3, 6, 8), (5, 6, 3)])
def test_three_slices_or_columns_do_not_become_rgb(options, shape, through, tmp_path):
    stack = np.resize(PLANE, shape)
    tifffile.imwrite(
        tmp_path / "a.tif", stack, photometric="minisblack", metadata={"axes": "ZYX"}, **options
    )
    with through("a.tif", Y=2) as made:
        assert (made.series[0].axes, made.pages[0].samplesperpixel) == ("ZYX", 1)


@pytest.mark.parametrize("ome", [False, True])
def test_images_of_different_sizes_all_come_out(ome, through, tmp_path):
    pages = [PLANE[:3, :5], PLANE, PLANE[1:4, :5]]
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=ome) as tiff:
        for page in pages:
            tiff.write(page, metadata={} if ome else None)
    with through("a.tif", X=3, Y=2) as made:
        for page, given in zip(made.pages, pages, strict=True):
            assert np.array_equal(page.asarray(), given.repeat(2, 0).repeat(3, 1))
    with pytest.raises(SparsrError, match="different sizes"):
        io.check_output(io.inspect(tmp_path / "a.tif"), tmp_path / "a.png")


def test_unlike_pages_must_be_chosen_from_and_thumbnails_are_noted(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(PLANE, metadata=None)
        tiff.write(PLANE[:2, :2], metadata=None, subfiletype=1)
        tiff.write(np.dstack([PLANE] * 3), metadata=None)
    with pytest.raises(SparsrError, match="--series 1 to 2"):
        io.load(tmp_path / "a.tif")
    image = io.load(tmp_path / "a.tif", series=2)
    assert image.colour == "RGB"
    assert "thumbnails" in image.notes[0]


def test_an_ome_set_is_read_whole_or_else_never_padded(tmp_path):
    links = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{z}.ome.tif">urn:uuid:{z}'
        "</UUID></TiffData>"
        for z in range(2)
    )
    for z in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}"><Image><Pixels DimensionOrder="XYZCT" '
            'SizeX="8" SizeY="6" SizeZ="2" SizeC="1" SizeT="1" Type="uint8" PhysicalSizeX="2">'
            f"{links}</Pixels></Image></OME>"
        )
        tifffile.imwrite(
            tmp_path / f"{z}.ome.tif", PLANE + z, description=xml, metadata=None, ome=False
        )
    whole = io.load(tmp_path / "0.ome.tif")
    assert np.array_equal(whole.pixels, [PLANE, PLANE + 1])
    assert len(io.source_files(whole)) == 2
    assert "no spacing along Y, Z" in whole.notes[0]
    tifffile.imwrite(tmp_path / "other.ome.tif", PLANE)
    assert [own.path.name for own in find_sources([tmp_path]).sources] == [
        "0.ome.tif",
        "other.ome.tif",
    ]
    (tmp_path / "0.ome.tif").unlink()
    alone = io.load(tmp_path / "1.ome.tif")
    assert np.array_equal(alone.pixels, PLANE + 1)
    assert alone.spacing == (2, 2)
    assert "read alone" in alone.notes[0]


STRAIGHT = np.dstack([PLANE // 5 * 5] * 3 + [np.full_like(PLANE, 51)])
INKS = np.dstack([*VALUES[0, 0], PLANE])
PREMULTIPLIED = np.dstack([PLANE // 5] * 3 + [np.full_like(PLANE, 51)])


@pytest.mark.parametrize(
    ("stored", "options", "loaded", "colour"),
    [
        (PLANE, {"photometric": "miniswhite"}, 255 - PLANE, None),
        (PLANE.astype(">i2") - 99, {"byteorder": ">"}, PLANE.astype("i2") - 99, None),
        (PLANE / 7, {}, PLANE / 7, None),
        (PREMULTIPLIED, {"photometric": "rgb", "extrasamples": [1]}, STRAIGHT, "RGBA"),
        (STRAIGHT.T, {"photometric": "rgb", "planarconfig": 2}, STRAIGHT.swapaxes(0, 1), "RGBA"),
        (INKS, {"photometric": "separated", "extrasamples": [2]}, INKS, "CMYKA"),
    ],
)
def test_samples_load_plain_and_are_stored_as_they_were(
    stored, options, loaded, colour, through, tmp_path
):
    tifffile.imwrite(tmp_path / "a.tif", stored, metadata=None, **options)
    image = io.load(tmp_path / "a.tif")
    assert image.colour == colour and image.dtype.isnative
    assert np.array_equal(image.pixels, loaded)
    with through("a.tif", X=1) as made, tifffile.TiffFile(tmp_path / "a.tif") as given:
        assert np.array_equal(made.asarray(), stored)
        for name in ("photometric", "extrasamples", "planarconfig"):
            assert getattr(made.pages[0], name) == getattr(given.pages[0], name)


def test_a_stacks_palette_is_display_only(through, tmp_path):
    fire = np.stack([np.arange(256) * 256, np.arange(256)[::-1] * 256, np.zeros(256)]).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", PLANE, imagej=True, colormap=fire)
    assert np.array_equal(io.load(tmp_path / "a.tif").pixels, PLANE)
    with through("a.tif") as made:
        assert np.array_equal(made.pages[0].colormap, fire)


def test_interleaved_channels_are_not_colour(through, tmp_path):
    channels = VALUES[0, 0].transpose(1, 2, 0)
    tifffile.imwrite(
        tmp_path / "a.tif", channels, photometric="minisblack", planarconfig="contig", metadata=None
    )
    image = io.load(tmp_path / "a.tif")
    assert (image.axes, image.colour, image.kind) == ("YXC", None, "microscopy")
    with through("a.tif", X=1) as made:
        assert np.array_equal(made.asarray(), channels)


def test_an_unreadable_imagej_description_is_not_carried_over(tmp_path):
    given, made = tmp_path / "in.tif", tmp_path / "out.tif"
    tifffile.imwrite(given, VALUES, imagej=True, metadata={"axes": "TZCYX"})
    given.write_bytes(given.read_bytes().replace(b"frames=", b"fram\x9ds="))
    io.save(io.load(given), made)
    np.testing.assert_array_equal(io.load(made).pixels.ravel(), VALUES.ravel())
