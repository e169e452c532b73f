import json
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

import sparsr
from sparsr import SparsrError, io

VOXELS = np.arange(6 * 5 * 4, dtype="i2").reshape(6, 5, 4)
HALVED = from_matvec(np.eye(3) / 2, [-0.25] * 3)


def triples(values):
    return st.tuples(values, values, values)


@pytest.mark.parametrize("suffix", [".nii.gz", ".mgz", ".nrrd", ".dcm"])
@settings(max_examples=12)
@given(
    angles=triples(st.floats(-3, 3)),
    spacing=triples(st.floats(0.3, 5)),
    shape=triples(st.integers(17, 22)),
    factors=triples(st.sampled_from([1, 2, 3, 1.5, 2.37])),
    offset=triples(st.floats(-1, 1)),
    mirrored=st.booleans(),
)
def test_a_blob_stays_in_place(scanner, suffix, angles, spacing, shape, factors, offset, mirrored):
    matrix = (
        Rotation.from_euler("xyz", angles).as_matrix() * spacing * [1, 1, -1 if mirrored else 1]
    )
    affine, centre = from_matvec(matrix, [-90, 40, 13]), (np.array(shape) - 1) / 2 + offset
    distance = np.linalg.norm(np.indices(shape).T - centre, axis=-1).T
    blob = np.rint(20_000 * np.exp(-(distance**2) / 6)).astype("i2")
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.nii"), Path(folder, "out" + suffix)
        if suffix == ".dcm":
            given = scanner.write(Path(folder, "in"), scanner.slices(blob, affine))
        else:
            nibabel.Nifti1Image(blob, affine).to_filename(given)
        scale = factors if max(factors) > 1 else 2
        sparsr.save(sparsr.upscale(sparsr.load(given), scale, method="bicubic"), made)
        back = sparsr.load(made)
    expected = apply_affine(np.linalg.solve(back.affine, affine), centre)
    np.testing.assert_allclose(ndimage.center_of_mass(back.pixels), expected, atol=0.05)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("codes", [(1, 4), (2, 0), (0, 3), (0, 0)])
def test_qform_and_sform_move_separately(scanner, repeated, kind, codes, tmp_path):
    volume = kind(VOXELS, None)
    volume.set_qform(scanner.affine, codes[0])
    volume.set_sform(from_matvec(np.eye(3) + 0.1, [1, 2, 3]) @ scanner.affine, codes[1])
    volume.to_filename(tmp_path / "in.nii")
    io.save(repeated(io.load(tmp_path / "in.nii")), tmp_path / "out.nii")
    given, made = (nibabel.load(tmp_path / name) for name in ("in.nii", "out.nii"))
    assert type(made) is kind
    assert (made.header["qform_code"], made.header["sform_code"]) == codes
    np.testing.assert_allclose(made.affine, given.affine @ HALVED, atol=1e-5)
    if codes[0]:
        np.testing.assert_allclose(made.get_qform(), scanner.affine @ HALVED, atol=1e-5)


def test_scaling_is_applied_and_timing_kept(repeated, tmp_path):
    volume = nibabel.Nifti1Image(np.stack([VOXELS] * 2, -1), np.eye(4))
    header = volume.header
    header.set_slope_inter(0.25, -3)
    header.set_xyzt_units("micron", "msec")
    header.set_zooms((1, 1, 1, 750))
    header.set_dim_info(0, 1, 2)
    header.set_slice_times([0, 2, 1, 3])
    for code in ("comment", "afni"):
        header.extensions.append(nibabel.nifti1.Nifti1Extension(code, b"text"))
    volume.to_filename(tmp_path / "in.nii")
    image = io.load(tmp_path / "in.nii")
    assert (image.pixels[..., 1] == VOXELS / 4 - 3).all()
    assert image.unit == "µm"
    for axis, timed in (("X", True), ("Z", False)):
        result = repeated(image, **{axis: 2})
        io.save(result, tmp_path / f"{axis}.nii")
        made = nibabel.load(tmp_path / f"{axis}.nii")
        assert made.get_data_dtype() == np.float32
        assert (made.get_fdata() == result.pixels).all()
        assert (made.header.get_xyzt_units(), made.header["pixdim"][4]) == (("micron", "msec"), 750)
        assert bool(made.header["slice_code"]) == timed
        assert made.header.extensions.get_codes() == [6]
    io.save(image, tmp_path / "out.mgz")
    made = nibabel.load(tmp_path / "out.mgz")
    assert made.header.get_zooms() == pytest.approx((1e-3, 1e-3, 1e-3, 750))


@pytest.mark.parametrize("suffix", [".nii.gz", ".mgz", ".nrrd"])
@pytest.mark.parametrize("labels", [False, True])
def test_labels_too_large_for_float32_are_exact(suffix, labels, tmp_path):
    atlas = VOXELS.astype("i4") + 614_454_277
    nibabel.Nifti1Image(atlas, np.eye(4)).to_filename(tmp_path / "in.nii")
    image = io.load(tmp_path / "in.nii", labels=labels)
    assert (image.pixels == atlas).all()
    if labels:
        io.save(image, tmp_path / f"out{suffix}")
        back = io.load(tmp_path / f"out{suffix}", labels=True).pixels
        assert back.dtype == np.int32 and (back == atlas).all()


def test_labels_stored_as_floats_become_integers(tmp_path):
    nibabel.Nifti1Image(VOXELS.astype("f4") * 3, np.eye(4)).to_filename(tmp_path / "in.nii")
    pixels = io.load(tmp_path / "in.nii", labels=True).pixels
    assert pixels.dtype == np.int16 and (pixels == VOXELS * 3).all()


def test_analyze_keeps_its_origin_and_both_halves_are_protected(repeated, tmp_path):
    volume = nibabel.Spm2AnalyzeImage(VOXELS, None)
    volume.header.set_zooms((1, 2, 3))
    volume.header["origin"][:3] = 2, 3, 1
    volume.to_filename(tmp_path / "in.hdr")
    result = repeated(io.load(tmp_path / "in.img"))
    io.save(result, tmp_path / "out.img")
    expected = nibabel.load(tmp_path / "in.hdr").affine @ HALVED
    np.testing.assert_allclose(nibabel.load(tmp_path / "out.hdr").affine, expected)
    (tmp_path / "out.hdr").unlink()
    with pytest.raises(SparsrError, match="exists already"):
        io.save(result, tmp_path / "out.hdr")


@pytest.mark.parametrize("shape", [(6, 20), (6, 20, 1), (6, 5, 4, 1), (6, 5, 2, 1, 2)])
def test_nifti_keeps_its_dimensions(shape, tmp_path):
    nibabel.Nifti1Image(VOXELS.reshape(shape), np.eye(4)).to_filename(tmp_path / "in.nii")
    io.save(io.load(tmp_path / "in.nii"), tmp_path / "out.nii")
    assert np.array_equal(nibabel.load(tmp_path / "out.nii").get_fdata(), VOXELS.reshape(shape))


@pytest.mark.parametrize(
    ("sidecar", "thickness", "noted"),
    [
        ("\ufeff" + json.dumps({"SliceThickness": 4.5}), 4.5, False),
        ("{}", None, False),
        ('{"SliceThickness": "n/a"}', None, True),
        *[(f'{{"SliceThickness": {odd}}}', None, True) for odd in ("NaN", "Infinity", -3)],
        ("[", None, True),
    ],
)
def test_thickness_comes_from_the_sidecar(sidecar, thickness, noted, tmp_path):
    nibabel.Nifti1Image(VOXELS, np.eye(4)).to_filename(tmp_path / "sub-01_T2w.nii.gz")
    (tmp_path / "sub-01_T2w.json").write_text(sidecar, encoding="utf-8")
    image = io.inspect(tmp_path / "sub-01_T2w.nii.gz")
    assert (image.thickness, bool(image.notes)) == (thickness, noted)


def test_complex_voxels_are_refused(tmp_path):
    nibabel.Nifti1Image(VOXELS.astype("c8"), np.eye(4)).to_filename(tmp_path / "in.nii")
    with pytest.raises(SparsrError, match="magnitude"):
        io.inspect(tmp_path / "in.nii")


def test_itk_sees_nrrd_and_nifti_results_on_one_grid(scanner, repeated, tmp_path):
    nibabel.Nifti1Image(VOXELS, scanner.affine).to_filename(tmp_path / "in.nii")
    result = repeated(io.load(tmp_path / "in.nii"), Z=3)
    for name in ("out.nii", "out.nrrd"):
        io.save(result, tmp_path / name)
    one, other = (SimpleITK.ReadImage(tmp_path / name) for name in ("out.nii", "out.nrrd"))
    corner = one.TransformIndexToPhysicalPoint((5, 4, 11))
    assert other.TransformIndexToPhysicalPoint((5, 4, 11)) == pytest.approx(corner, abs=1e-4)
    assert one[5, 3, 7] == other[5, 3, 7] == VOXELS[5, 3, 2]


def test_nrrd_without_the_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    (tmp_path / "in.nrrd").write_text("NRRD0004")
    with pytest.raises(SparsrError, match=r"pip install .*\[itk\]"):
        io.load(tmp_path / "in.nrrd")
