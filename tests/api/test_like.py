"""Results on another scan's grid, against a head that is known at every point."""

import json
import pickle
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from anatomies import AXIAL, CORONAL, T2, distance, grid, head, pose, scan
from dicom_builders import CT, slices, write
from nibabel.affines import apply_affine
from scipy import ndimage

import sparsr
from sparsr import Image, SparsrError, api
from sparsr.cli import main

OBLIQUE = pose((10, -5, 15), (1, 2, -1)) @ grid(field=(40, 44, 36))[0], (40, 44, 36)
MOTION = pose((8, -6, 10), (30, -25, 12))
FAST = {"quality": "fast", "noise": 0}


@pytest.fixture(scope="module")
def thick():
    return scan(*grid(AXIAL, 3), noise=0)


@pytest.fixture(scope="module")
def elsewhere():
    """Another contrast, after the head has moved."""
    return scan(*grid(centre=MOTION[:3, 3]), MOTION, contrast=T2)


def empty(affine, shape):
    return Image(np.zeros(shape, np.uint8), "XYZ", affine, "mm")


def points(image):
    return apply_affine(image.affine, np.moveaxis(np.indices(image.shape[:3]), 0, -1))


def error(result, motion=None):
    at = points(result) if motion is None else apply_affine(np.linalg.inv(motion), points(result))
    return np.sqrt(np.mean((result.pixels - head(at)) ** 2))


def test_it_is_nearer_the_truth_than_restoring_and_reslicing(thick):
    result, plain = (
        sparsr.upscale(thick, like=empty(*OBLIQUE), **FAST),
        sparsr.upscale(thick, **FAST),
    )
    mapping = np.linalg.solve(plain.affine, OBLIQUE[0])
    twice = ndimage.affine_transform(plain.pixels, mapping, output_shape=OBLIQUE[1])
    assert np.allclose(result.affine, OBLIQUE[0])
    assert error(result) < 1.01 * error(replace(result, pixels=twice))
    assert result.pixels.min() >= 0


def test_samples_that_coincide_are_copied(thick):
    plain = sparsr.upscale(thick, **FAST)
    turned = nibabel.Nifti1Image(plain.pixels, plain.affine).as_reoriented(
        [[2, -1], [0, 1], [1, -1]]
    )
    result = sparsr.upscale(thick, like=turned, **FAST)
    assert np.array_equal(result.pixels, turned.dataobj)


@pytest.mark.parametrize("thickness", [1, 3])
def test_a_coarser_grid_lies_where_it_should(thickness):
    ramp = scan(*grid(AXIAL, thickness))
    ramp = replace(ramp, pixels=points(ramp) @ (1, 2, 3) + 500)
    affine = np.diag([2.5, 2, 1.3, 1])
    affine[:3, 3] = -14.3, -15.1, -9.2
    result = sparsr.upscale(ramp, like=empty(affine, (12, 16, 14)), method="bicubic")
    assert np.allclose(result.pixels, points(result) @ (1, 2, 3) + 500, atol=0.1)


def test_a_spacing_keeps_the_orientation_and_the_field(thick):
    found = api.estimate(thick, api.Options(like=empty(*grid(CORONAL, 4)), spacing=2))
    assert found.shape == (32, 30, 36) and found.record["output_spacing"] == [2, 2, 2]


def test_a_region_is_that_part_of_the_whole(thick):
    plan = pickle.loads(pickle.dumps(sparsr.plan(thick, like=empty(*OBLIQUE), method="bicubic")))
    whole, part = plan.run(), plan.run(np.s_[5:20, 10:30, -9:])
    assert np.allclose(part.pixels, whole.pixels[5:20, 10:30, -9:], atol=1)
    assert np.allclose(points(part), points(whole)[5:20, 10:30, -9:])


def test_aligning_carries_a_series_and_turns_its_gradients(thick, elsewhere):
    series = replace(
        thick,
        pixels=thick.pixels[..., None] * (0.5, 1),
        axes="XYZT",
        gradients=np.array([[1, 0, 0, 1000], [0, 0, 0, 0.0]]),
    )
    found = api.restore(series, api.Options(like=elsewhere, align=True, method="bicubic"))
    assert distance(np.linalg.inv(found.record["alignment"]["transform"]), MOTION) < 0.4
    unmoved = error(sparsr.upscale(thick, method="bicubic"))
    assert error(replace(found.image, pixels=found.image.pixels[..., 1]), MOTION) < 1.05 * unmoved
    assert np.allclose(2 * found.image.pixels[..., 0], found.image.pixels[..., 1], atol=0.1)
    assert np.allclose(found.image.gradients[0], [*MOTION[:3, 0], 1000], atol=0.01)


def test_labels_move_as_their_scan_does(thick, elsewhere):
    def regions(at):
        return (np.linalg.norm(at - (5, 0, 3), axis=-1) < 14) * np.where(at[..., 0] > 2, 700, 3)

    labels = replace(thick, pixels=regions(points(thick)).astype(np.int16), meaning="labels")
    result = sparsr.upscale(labels, like=elsewhere, align=thick)
    truth = regions(apply_affine(np.linalg.inv(MOTION), points(result)))
    assert result.dtype == np.int16 and set(np.unique(result.pixels)) == {0, 3, 700}
    assert (result.pixels != truth).sum() < 0.12 * np.count_nonzero(truth)
    with pytest.raises(SparsrError, match="--align-by"):
        sparsr.upscale(labels, like=elsewhere, align=True)


def test_phase_wraps(thick):
    def turn(image):
        return np.exp(1j * points(image) @ (0.3, -0.2, 0.1))

    phase = replace(thick, pixels=np.angle(turn(thick)), meaning="phase")
    result = sparsr.upscale(phase, like=empty(*OBLIQUE))
    assert np.abs(np.exp(1j * result.pixels) - turn(result)).max() < 0.05


@pytest.mark.parametrize("padding, outside", [((-2000, -2000), -2000), (None, -1000)])
def test_a_ct_is_continued_by_its_padding_or_by_air(thick, padding, outside):
    values = np.where(points(thick)[..., 0] < -20, -2000, thick.pixels - 1000)
    ct = replace(thick, pixels=values, modality="CT", padding=padding)
    wide = empty(pose((0, 0, 20)) @ grid(field=(90, 90, 9))[0], (90, 90, 9))
    result = sparsr.upscale(ct, like=wide, method="bicubic").pixels
    assert result[0, 0, 0] == outside and result[22, 52, 4] == -2000
    assert result[result != -2000].min() >= -1100


def test_the_references_unit_and_order_of_axes_are_followed(thick):
    affine = np.diag([1e3, 1e3, 1e3, 1]) @ OBLIQUE[0][:, [2, 1, 0, 3]]
    reference = Image(np.zeros(OBLIQUE[1][::-1]), "ZYX", affine, "µm")
    result = sparsr.upscale(thick, like=reference, method="bicubic")
    assert result.shape == OBLIQUE[1] and np.allclose(result.affine, OBLIQUE[0])


def test_a_tilted_scan_becomes_one_that_itk_reads(tmp_path):
    affine, shape = grid(AXIAL, 3)
    affine[1, 2:] += 1, -10
    sparsr.save(scan(affine, shape, noise=0), tmp_path / "ct.nii")
    assert main(["upscale", str(tmp_path / "ct.nii"), "--quality", "fast"]) == 0
    read = SimpleITK.ReadImage(tmp_path / "ct_sr.nii")
    result, tilted = sparsr.load(tmp_path / "ct_sr.nii"), sparsr.load(tmp_path / "ct.nii")
    assert np.allclose(read.GetDirection(), np.diag([-1, -1, 1]).ravel())
    kept = sparsr.upscale(tilted, keep_tilt=True, quality="fast")
    assert kept.affine[1, 2] > 0.3 and error(result) < error(kept) < 20
    assert result.pixels.sum() * np.linalg.det(result.affine) == pytest.approx(
        3 * tilted.pixels.sum(), rel=0.01
    )


def test_only_a_dicom_result_keeps_a_gantrys_tilt(tmp_path):
    files = slices(**CT)
    for file in files:
        file.ImagePositionPatient[1] = file.ImagePositionPatient[2] / 4
    folder = write(tmp_path / "ct", files)
    for name, slant in (("series", -0.25), ("volume.nii", 0)):
        assert main(["upscale", str(folder), "-o", str(tmp_path / name), "--method=bicubic"]) == 0
        step = sparsr.load(tmp_path / name).affine[:3, 2]
        assert np.allclose(step / step[2], [0, slant, 1], atol=1e-3)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"like": np.zeros((9, 9, 9))}, "no grid"),
        ({"like": Image(np.zeros((9, 9)), "YX")}, "must be a volume"),
        ({"like": empty(*grid(centre=(200, 0, 0)))}, "add --align"),
        ({"like": empty(*grid()), "scale": 2}, "not both"),
        ({"like": empty(*grid()), "align": True}, "too little in common"),
        ({"align": True}, "needs a reference"),
    ],
)
def test_bad_requests_are_refused(thick, options, message):
    with pytest.raises(SparsrError, match=message):
        sparsr.upscale(thick, method="bicubic", **options)


def test_a_cohort_knows_its_reference(thick, elsewhere, tmp_path, monkeypatch, capsys):
    def run(*more):
        arguments = "upscale in -o out --like ref.nii --align --method bicubic --json"
        status = main([*arguments.split(), *more])
        return status, json.loads(capsys.readouterr().out)["results"][0]

    monkeypatch.chdir(tmp_path)
    sparsr.save(thick, "in/a.nii")
    nibabel.save(reference := nibabel.Nifti1Image(elsewhere.pixels, elsewhere.affine), "ref.nii")
    assert run("--dry-run")[1]["output_shape"] == [*elsewhere.shape]
    assert run("--report")[1]["alignment"]["degrees"] == pytest.approx(14.1, abs=0.5)
    assert "turned 14." in (tmp_path / "out/sparsr-report.html").read_text()
    written = nibabel.load("out/a.nii")
    assert np.allclose([written.get_qform(), written.get_sform()], reference.affine, atol=1e-4)
    assert run()[1]["status"] == "skipped"
    sparsr.save(replace(elsewhere, pixels=elsewhere.pixels + 1), "ref.nii", overwrite=True)
    assert "(like)" in run()[1]["error"]
    assert main(["upscale", "in/a.nii", "--like", "ref.nii", "-o", "ref.nii", "--overwrite"]) == 1
    assert "never overwritten" in capsys.readouterr().err
