"""Files to layers and back, and where results lie. None of this needs a window."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import dask.array as da
import dicom_builders as dicom
import nibabel
import numpy as np
import pytest
import tifffile
from anatomies import AXIAL, CORONAL, SAGITTAL, pose
from spots import SPOT, centroid, spot_in_scanner, spot_in_viewer, spot_scan

import sparsr
from sparsr.io.formats import FORMATS

pytest.importorskip("napari", reason='needs pip install ".[napari]"')

import npe2
from napari.components import ViewerModel
from napari.layers import Layer

from sparsr.napari import files
from sparsr.napari.jobs import Upscaling
from sparsr.napari.sources import Source
from sparsr.napari.turning import turn_for, turn_to
from sparsr.napari.worlds import placement_of

NOISE = np.random.default_rng(0).integers(0, 256, (2, 3, 6, 20, 24), np.uint8)


@pytest.fixture(scope="module", autouse=True)
def _discovered():
    npe2.PluginManager.instance().discover()


@pytest.fixture
def opened(tmp_path):
    def open_image(image, name="scan.nii.gz"):
        sparsr.save(image, tmp_path / name)
        return ViewerModel().open(tmp_path / name, plugin="sparsr")

    return open_image


def upscaled(layer, kind=None, **options):
    source = Source.of(layer, kind)
    result = Upscaling(source, {"method": "bicubic", **options}).run(None)
    return [Layer.create(*own) for own in source.layers_for(result.image, "upscaled")]


def test_the_library_does_not_import_napari():
    code = "import sys, sparsr, sparsr.cli; sparsr.upscale; sys.exit('napari' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manifest_offers_every_format():
    manifest = npe2.PluginManifest.from_distribution("sparsr")
    patterns = manifest.contributions.readers[0].filename_patterns
    for suffix in (suffix for entry in FORMATS for suffix in entry.suffixes):
        assert any(suffix.endswith(pattern[1:]) for pattern in patterns), suffix


@pytest.mark.filterwarnings("error:Non-orthogonal")
@pytest.mark.parametrize("plane", [AXIAL, CORONAL, SAGITTAL])
@pytest.mark.parametrize(("degrees", "flips"), [((0, 0, 0), (1, 1, 1)), ((14, -9, 20), (-1, 1, 1))])
def test_a_scan_opens_in_its_own_plane_under_its_result(opened, tmp_path, plane, degrees, flips):
    scan = spot_scan(plane, degrees, flips)
    (layer,) = opened(scan)
    assert np.allclose(layer.scale, (3, 1, 1))
    assert layer.axis_labels[0] == {AXIAL: "S-I", CORONAL: "P-A", SAGITTAL: "R-L"}[plane]
    (result,) = upscaled(layer)
    ViewerModel().add_layer(result)
    assert np.allclose(spot_in_viewer(result), spot_in_viewer(layer), atol=0.01)

    result.save(str(tmp_path / "out.nii.gz"))
    expected = sparsr.upscale(tmp_path / "scan.nii.gz", method="bicubic")
    saved = nibabel.load(tmp_path / "out.nii.gz")
    assert np.array_equal(saved.get_fdata(), expected.pixels)
    assert np.allclose(saved.affine, expected.affine, atol=1e-5)
    assert "SuperResolution" in json.loads((tmp_path / "out.json").read_text())


def test_an_axial_scan_has_the_patients_left_on_the_right_and_the_nose_up(opened):
    (plain,) = opened(spot_scan(flips=(-1, -1, 1)))
    (moved,) = opened(spot_scan(spot=SPOT + np.array([-4, 2, 0])), "left_and_forward.nii")
    assert np.allclose(spot_in_viewer(moved) - spot_in_viewer(plain), (0, -2, 4), atol=0.01)


@pytest.mark.parametrize(
    "place",
    [
        {"scale": (3, 1, 1)},
        {"scale": (-3, 1, -1), "translate": (5, -20, 7), "rotate": (10, 20, 5)},
        {"scale": (6, 2, 2), "affine": pose((20, 0, 8), (4, 5, 6)), "units": "mm"},
        {"affine": np.array([[0, 0, 1, 2], [0, -1, 0, 0], [3, 0, 0, 1], [0, 0, 0, 1.0]])},
        {"affine": np.array([[3, 0, 0, 0], [0.6, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])},
    ],
    ids=["scaled", "flipped and turned", "with an affine", "transposed", "tilted"],
)
@pytest.mark.parametrize("held", [np.asarray, da.from_array])
def test_a_result_lies_over_an_array(place, held):
    layer = Layer.create(held(spot_scan().pixels.T), place, "image")
    (result,) = upscaled(layer)
    assert np.ptp(result.scale) < 0.03
    assert np.allclose(spot_in_viewer(result), spot_in_viewer(layer), atol=0.02)
    assert result.units == layer.units


def test_a_result_lies_over_a_turned_pyramid():
    picture = spot_scan().pixels[..., 8]
    place = {"scale": (2, -1), "rotate": 30, "translate": (9, 4), "multiscale": True}
    layer = Layer.create([picture, picture[::2, ::2]], place, "image")
    (result,) = upscaled(layer, scale=2.5)
    assert result.data.shape == (105, 120)
    assert np.allclose(spot_in_viewer(result), layer.data_to_world(centroid(picture)), atol=0.01)


@pytest.mark.parametrize(
    ("attributes", "kind", "expected"),
    [
        ({}, None, ("TZYX", "scan")),
        ({}, "photo", ("TTYX", "photo")),
        ({"axis_labels": list("ctyx")}, None, ("CTYX", "photo")),
        ({"axis_labels": list("czyx"), "units": "um"}, None, ("CZYX", "microscopy")),
    ],
)
def test_what_an_array_is_taken_for(attributes, kind, expected):
    layer = Layer.create(NOISE[0], attributes | {"scale": (7, 1, 1, 1)}, "image")
    image = Source.of(layer, kind).image
    assert (image.axes, image.kind) == expected
    (result,) = upscaled(layer, kind, scale=2)
    assert (result.data.shape[0], result.scale[0], result.data.shape[-1]) == (3, 7, 48)


def test_an_array_too_large_for_memory_is_refused_unread():
    layer = Layer.create(
        da.zeros((900_000, 200, 200), chunks=(90, 200, 200)), {"contrast_limits": (0, 1)}, "image"
    )
    with pytest.raises(sparsr.SparsrError, match=r"limit|memory"):
        upscaled(layer, scale=2)


@pytest.mark.filterwarnings("ignore:Non-orthogonal")
def test_stacks_lie_together_and_turning_changes_no_header(tmp_path):
    scans = [spot_scan(AXIAL, (9, 0, 4)), spot_scan(SAGITTAL, (0, -12, 7), (1, -1, 1))]
    paths = [str(tmp_path / f"{number}.nii") for number in range(2)]
    for scan, path in zip(scans, paths, strict=True):
        sparsr.save(scan, path)
    viewer = ViewerModel()
    first, second = viewer.open(paths, stack=True, plugin="sparsr")
    mark = viewer.add_points([spot_in_viewer(first)], units="mm")
    painted = viewer.add_labels(first.data > 500, scale=first.scale, affine=first.affine)
    for chosen, other in ((second, first), (first, second)):
        assert turn_for(chosen) is not None
        turn_to(viewer, chosen)
        assert np.count_nonzero(placement_of(chosen)[:3, :3].round(12)) == 3
        assert np.allclose(spot_in_viewer(chosen), spot_in_viewer(other), atol=0.01)
        assert np.allclose(mark.data_to_world(mark.data[0]), spot_in_viewer(first))
        for layer, path in zip((first, second), paths, strict=True):
            assert np.array_equal(Source.of(layer).image.affine, sparsr.load(path).affine)
        mask = Source.of(painted, among=viewer.layers).image
        assert np.allclose(spot_in_scanner(mask), SPOT, atol=0.3)


def test_a_layer_counts_as_it_was_edited(opened):
    (layer,) = opened(spot_scan())
    layer.data, layer.translate = layer.data * 2, (0, 0, 5)
    image = Source.of(layer).image
    assert np.array_equal(image.pixels, 2 * spot_scan().pixels)
    assert np.allclose(spot_in_scanner(image), SPOT + np.array([5, 0, 0]), atol=0.01)
    layer.data = layer.data[2:, 4:]
    assert np.allclose(spot_in_viewer(upscaled(layer)[0]), spot_in_viewer(layer), atol=0.01)


def test_labels_stay_labels_and_keep_what_was_painted(opened, tmp_path):
    scan = spot_scan(CORONAL)
    (layer,) = opened(replace(scan, pixels=(scan.pixels > 300).astype("u1") * 7), "a_mask.nii")
    layer.data[:3, :9, :9] = 4
    (result,) = upscaled(layer, method=None)
    assert type(result).__name__ == "Labels"
    result.save(str(tmp_path / "out.nii"))
    assert set(np.unique(sparsr.load(tmp_path / "out.nii").pixels)) == {0, 4, 7}


def test_time_comes_first(opened):
    scan = spot_scan(SAGITTAL)
    (layer,) = opened(replace(scan, pixels=scan.pixels[..., None] * [1, 2], axes="XYZT"))
    assert layer.axis_labels == ("t", "R-L", "S-I", "A-P")
    (result,) = upscaled(layer)
    assert result.data.shape == (2, 42, 45, 48)
    assert np.allclose(spot_in_viewer(result), spot_in_viewer(layer), atol=0.01)


def test_channels_are_shown_apart_and_saved_together(tmp_path):
    stack = NOISE.transpose(0, 2, 1, 3, 4)
    described = {"axes": "TZCYX", "spacing": 1.5, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(2, 2), metadata=described)
    layers = ViewerModel().open(tmp_path / "a.tif", plugin="sparsr")
    assert np.array_equal([layer.data for layer in layers], NOISE.swapaxes(0, 1))
    assert np.allclose(layers[1].scale, (1, 1.5, 0.5, 0.5))
    results = upscaled(layers[1])
    assert [layer.name for layer in results] == [f"a upscaled channel {n}" for n in (1, 2, 3)]
    converted = Layer.create(layers[0].data > 99, {"metadata": layers[0].metadata}, "labels")
    assert Source.of(converted).image.shape == converted.data.shape
    results[2].data = results[2].data // 2
    files.save(Source.of(results[2]), str(tmp_path / "out.tif"))
    saved = tifffile.imread(tmp_path / "out.tif")
    assert np.array_equal(saved.transpose(2, 0, 1, 3, 4), [layer.data for layer in results])


@pytest.mark.parametrize(
    ("colour", "stored", "shown"),
    [
        ("RGB", (10, 20, 30), (10, 20, 30)),
        ("RGBA", (10, 20, 30, 40), (10, 20, 30, 40)),
        ("LA", (90, 40), (90, 90, 90, 40)),
        ("CMYK", (255, 0, 55, 51), (0, 204, 160)),
    ],
)
def test_pictures_show_their_colours_and_keep_their_own(opened, tmp_path, colour, stored, shown):
    pixels = np.full((8, 12, len(colour)), stored, np.uint8)
    (layer,) = opened(sparsr.Image(pixels, "YXS", colour=colour), "picture.tif")
    (result,) = upscaled(layer)
    assert result.rgb
    assert np.array_equal(result.data, np.full((16, 24, len(shown)), shown))
    files.save(Source.of(result), str(tmp_path / "out.tif"))
    assert sparsr.load(tmp_path / "out.tif").colour == colour


@pytest.mark.parametrize("form", ["folder", "archive", "slices"])
def test_a_study_gives_a_layer_for_each_series_that_can_be_read(tmp_path, form):
    named = {"SeriesDescription": "Doe's knee"}
    study = dicom.write(tmp_path / "study", dicom.slices(**named))
    dicom.write(study, dicom.slices(volume=1, SeriesNumber=6, SeriesInstanceUID="1.6"), "b")
    dicom.write(study, dicom.slices(SeriesNumber=7, SeriesInstanceUID="1.7"), "c")
    (study / "c003.dcm").write_bytes((study / "c003.dcm").read_bytes()[:-20])
    given = {
        "folder": study,
        "archive": shutil.make_archive(tmp_path / "study", "zip", study),
        "slices": sorted(study.iterdir()),
    }[form]
    layers = ViewerModel().open(given, stack=form == "slices", plugin="sparsr")
    assert [layer.name for layer in layers] == ["series 5 axial", "series 6 axial"]
    assert np.array_equal(layers[1].data, dicom.truth(volumes=[1]).T)
    upscaled(layers[0])[0].save(str(tmp_path / "out.dcm"))
    assert len(dicom.read(tmp_path / "out.dcm")) == 32


@pytest.mark.parametrize("pixel", [1, 9], ids=["thick slices", "thin slices"])
def test_a_mask_painted_on_uneven_slices_lies_where_they_do(tmp_path, pixel):
    study = dicom.slices([0, 2, 4, 6, 12, 18, 24], PixelSpacing=[pixel, pixel])
    viewer = ViewerModel()
    (scan,) = viewer.open(dicom.write(tmp_path / "study", study), plugin="sparsr")
    place = {"scale": scan.scale, "affine": scan.affine, "units": scan.units}
    painted = Source.of(viewer.add_labels(scan.data > 0, **place), among=viewer.layers)
    mask, image = painted.image, Source.of(scan).image
    assert mask.uneven_slices is image.uneven_slices is not None
    assert np.allclose(mask.affine[:, [*map(mask.axes.index, image.axes), 3]], image.affine)
    assert Upscaling(painted, {}).run(None).image.uneven_slices is None
    with pytest.raises(sparsr.SparsrError, match="uneven slices"):
        files.save(painted, str(tmp_path / "mask.nii"))
    moved = viewer.add_labels(scan.data > 0, **place, translate=(5, 5, 5))
    assert Source.of(moved, among=viewer.layers).image.uneven_slices is None


def test_other_folders_are_left_to_other_readers(tmp_path):
    (tmp_path / "notes.txt").write_text("no scan")
    assert files.reader_for(str(tmp_path)) is None


def test_an_input_is_never_overwritten(opened, tmp_path):
    (layer,) = opened(spot_scan())
    before = (tmp_path / "scan.nii.gz").read_bytes()
    with pytest.raises(OSError, match=r"scan\.nii\.gz: .*input"):
        upscaled(layer)[0].save(str(tmp_path / "scan.nii.gz"))
    assert (tmp_path / "scan.nii.gz").read_bytes() == before
