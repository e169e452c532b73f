"""What a notebook user passes, and gets back."""

import json
import pickle

import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

import sparsr
from sparsr import Image, SparsrError
from sparsr.api import Options, restore

pytestmark = pytest.mark.usefixtures("double")
THICK = np.diag([1.0, 1, 4, 1])


@pytest.fixture
def scan(texture):
    return Image(100 * texture(14, 15, 6), "XYZ", THICK, "mm")


def test_every_kind_of_scan_gives_the_same_result_as_its_own_kind(scan, tmp_path):
    sparsr.save(scan, path := tmp_path / "scan.nii.gz")
    expected = sparsr.upscale(scan)
    assert expected.kind == "scan" and np.asarray(expected).shape == (14, 15, 24)
    for given in (path, str(path)):
        assert np.array_equal(sparsr.upscale(given), expected)
    found = sparsr.upscale(nibabel.load(path))
    assert isinstance(found, nibabel.Nifti1Image) and np.allclose(found.affine, expected.affine)
    assert np.array_equal(found.dataobj, expected)
    found = sparsr.upscale(SimpleITK.ReadImage(path))
    assert (found.GetSize(), found.GetSpacing()) == ((14, 15, 24), (1, 1, 1))
    assert np.array_equal(SimpleITK.GetArrayFromImage(found).T, expected)


def test_degrade_and_train_take_them_too(scan, tmp_path, double):
    sparsr.save(scan, path := tmp_path / "scan.nii.gz")
    assert sparsr.degrade(SimpleITK.ReadImage(path), (2, 1, 1)).GetSize() == (7, 15, 6)
    assert sparsr.degrade(path, (2, 1, 1)).spacing == (2, 1, 4)
    for given, count in ((path, 1), ([str(path), nibabel.load(path)], 2)):
        sparsr.train(given, (1, 1, 2))
        assert len(double.trained[-1][0]) == count


def test_degrade_adds_rician_noise_and_says_how_it_sampled():
    air = Image(np.zeros((40, 40, 40), "f4"), "XYZ", encoding="3D")
    found = sparsr.degrade(air, (1, 1, 2), noise=2, rician=True)
    assert np.mean(found) == pytest.approx(2 * np.sqrt(np.pi / 2), rel=0.02)
    assert found.encoding == "2D"


@pytest.mark.parametrize("low", [-4096, 0])
def test_degrade_averages_phase_on_the_circle(low):
    def wrapped(positions):
        return np.broadcast_to(low + (1500 * positions + 100) % 8192, (4, 4, len(positions)))

    ends = (low, low + 8192)
    image = Image(wrapped(np.arange(12.0)), "XYZ", meaning="phase", phase_range=ends)
    found = sparsr.degrade(image, (1, 1, 2), blur="box")
    assert np.allclose(found, wrapped(np.arange(0.5, 12, 2)), atol=1)


def test_degrade_keeps_padding_out_of_the_field():
    values = np.full((12, 12, 4), 40, "f4")
    values[:5] = -3024
    found = sparsr.degrade(Image(values, "XYZ", padding=(-3024, -3024)), (2, 2, 1)).pixels
    assert (found[:3] == -3024).all() and np.allclose(found[3:], 40)


def test_padding_leaves_the_field_as_it_is_whatever_its_value(scan):
    def restored(padding):
        values = scan.pixels.copy()
        values[:3] = padding
        return sparsr.upscale(Image(values, "XYZ", THICK, padding=(padding, padding))).pixels

    shallow, deep = restored(-2000), restored(-32768)
    assert (deep[:3] == -32768).all() and np.array_equal(deep[3:], shallow[3:])


def test_uneven_slices_are_neither_degraded_nor_learned_from():
    slices = np.array([[0, 2], [0.75, 2], [1.75, 4], [3, 4]])
    image = Image(np.ones((8, 8, 4), "f4"), "XYZ", uneven_slices=slices)
    for function in (sparsr.degrade, sparsr.train):
        with pytest.raises(SparsrError, match="uneven"):
            function(image, (1, 1, 2))


def test_a_saved_result_carries_its_record(scan, tmp_path):
    sparsr.save(sparsr.upscale(scan), tmp_path / "fine.nii.gz")
    record = json.loads((tmp_path / "fine.json").read_text())["SuperResolution"]
    assert record["factors"] == [1, 1, 4]


def test_a_spacing_for_a_bare_array_is_refused_with_advice(scan):
    with pytest.raises(SparsrError, match=r"no spacing.*sparsr\.Image"):
        sparsr.upscale(scan.pixels, spacing=2)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": "1x1x4"},
        {"spacing": "1mm"},
        {"spacing": "1000 um", "quality": "Fast"},
        {"spacing": "1x1x1mm", "thickness": "0.4cm"},
    ],
    ids=str,
)
def test_values_are_read_as_people_write_them(scan, options):
    assert np.array_equal(sparsr.upscale(scan, **options), sparsr.upscale(scan))


@pytest.mark.parametrize("blur", ["box,gaussian:1.5", ("box", "gaussian:1.5")])
def test_each_axis_may_have_its_own_blur(texture, blur):
    truth = texture(30, 30)
    by_axis = sparsr.degrade(sparsr.degrade(truth, (3, 1), blur="box"), (1, 3), blur="gaussian:1.5")
    assert np.allclose(sparsr.degrade(truth, 3, blur=blur), by_axis, atol=1e-6)
    fine = sparsr.upscale(by_axis, 3, blur=blur, noise=0)
    assert np.allclose(sparsr.degrade(fine, 3, blur=blur), by_axis, atol=1e-4)


def test_a_measured_kernel_is_undone(texture, tmp_path):
    truth, kernel = texture(30, 30), np.outer([1.0, 4, 2], [1, 3, 6, 3, 1]).astype("f4")
    coarse = ndimage.convolve(truth, kernel / kernel.sum())[1::3, 1::3]
    sparsr.save(kernel, tmp_path / "psf.tif")
    for blur in (kernel, tmp_path / "psf.tif"):
        fine = sparsr.upscale(coarse, 3, blur=blur, noise=0)
        assert np.allclose(
            ndimage.convolve(fine, kernel / kernel.sum())[1::3, 1::3], coarse, atol=1e-3
        )


@pytest.mark.parametrize(
    "blur, message",
    [
        (np.eye(5), "not a product"),
        ((1, 2), "ambiguous"),
        ("box,box,box", "3 values"),
        (np.zeros(3), "sum"),
    ],
)
def test_a_blur_that_cannot_be_used_names_its_cause(texture, blur, message):
    with pytest.raises(SparsrError, match=message):
        sparsr.upscale(texture(9, 9), 2, blur=blur)


@pytest.mark.parametrize("scale", [3, 2.3, (0.7, 2)])
@pytest.mark.parametrize("region", [np.s_[:, :], np.s_[17:31, -9:], np.s_[:1, 40:41]], ids=str)
def test_a_plan_runs_any_region(texture, scale, region):
    image = Image(texture(60, 50), "YX")
    plan = sparsr.plan(image, scale, noise=0)
    whole, part = plan.run(), plan.run(region)
    assert whole.shape == plan.shape
    assert np.allclose(part, whole.pixels[region], atol=1e-3)
    corner = [*(own.indices(n)[0] for own, n in zip(region, whole.shape, strict=True)), 0, 1]
    assert np.allclose(part.affine[:, 3], whole.affine @ corner)


@pytest.mark.parametrize(
    "region", [np.s_[:, ::2], np.s_[5:5, :], np.s_[:, 3], (slice(4),)], ids=str
)
def test_a_malformed_region_is_refused(texture, region):
    with pytest.raises(SparsrError, match="region"):
        sparsr.plan(texture(9, 9)).run(region)


def test_a_pickled_plan_keeps_what_it_learned(texture, monkeypatch):
    monkeypatch.undo()  # the stand-in for the method cannot be pickled by name
    coarse = texture(110, 110)
    plan = sparsr.plan(coarse, 2, method="zeyde", samples=4000, atoms=16, rounds=2)
    copy = pickle.loads(pickle.dumps(plan))
    assert "channels" in vars(copy) and copy.record["model"] == "self"
    assert np.array_equal(copy.run(), plan.run())


def test_an_unstated_spacing_sets_no_factor(scan):
    unsure = Image(scan.pixels, "XYZ", THICK, "mm", unstated_spacing="Z")
    for options in ({}, {"spacing": 1}):
        with pytest.raises(SparsrError, match="no spacing along Z"):
            sparsr.upscale(unsure, **options)
    assert sparsr.upscale(unsure, (1, 1, 2)).shape == (14, 15, 12)


def test_the_thickness_belongs_to_the_slice_axis(scan):
    thin = Image(scan.pixels, "XYZ", np.diag([2.0, 2, 1, 1]), "mm", thickness=1)
    assert restore(thin, Options()).record["blur"] == "fwhm:0.75"


def test_phase_is_interpolated_on_the_circle():
    def wrapped(positions):
        return np.broadcast_to((1500 * positions + 4096) % 8192 - 4096, (4, 4, len(positions)))

    image = Image(
        wrapped(np.arange(12.0)), "XYZ", THICK, meaning="phase", phase_range=(-4096, 4096)
    )
    found = sparsr.upscale(image).pixels
    errors = (found - wrapped((np.arange(48) - 1.5) / 4) + 4096) % 8192 - 4096
    assert np.abs(found).max() <= 4096 and np.abs(errors[..., 8:-8]).max() < 40


def test_each_diffusion_volume_has_its_own_data_range(scan):
    series = np.stack([scan.pixels, scan.pixels / 20], axis=-1)
    image = Image(series, "XYZT", THICK, "mm", gradients=np.array([[0, 0, 0, 0], [1, 0, 0, 1e3]]))
    result = restore(image, Options())
    first, second = (channel["white"] for channel in result.record["channels"])
    assert first == pytest.approx(20 * second, rel=1e-4)
    assert np.array_equal(result.image.gradients, image.gradients)


@pytest.mark.parametrize("spacing", [1, (1, 1, 5)])
def test_uneven_slices_land_where_they_lay(spacing):
    centres = np.r_[1:20:2.0, 22.5:60:5]
    step = (centres[-1] - centres[0]) / (len(centres) - 1)
    affine = np.diag([1, 1, step, 1])
    affine[2, 3] = centres[0]
    uneven = np.c_[(centres - centres[0]) / step, np.where(centres < 20, 2, 5)]
    ramp = np.broadcast_to(100 + centres, (6, 6, len(centres))).astype("f4")
    fine = sparsr.upscale(Image(ramp, "XYZ", affine, "mm", uneven_slices=uneven), spacing=spacing)
    where = fine.affine[2, 2] * np.arange(fine.shape[2]) + fine.affine[2, 3]
    assert fine.uneven_slices is None and fine.shape[2] * fine.spacing[2] == pytest.approx(60)
    inner = (where > 6) & (where < 48)
    assert np.allclose(fine.pixels[3, 3, inner], 100 + where[inner], atol=0.3)
