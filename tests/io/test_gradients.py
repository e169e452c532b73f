"""Diffusion directions are the same in the world, whatever the file."""

import gzip
import re
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from sparsr import SparsrError, io

VOXELS = np.random.default_rng(0).random((6, 5, 4, 4)).astype("f4")
B_VALUES = np.array([0, 500, 1000, 2000])
VECTORS = np.array([[0, 0, 0], [1, 0, 0], [0.6, 0, 0.8], [0.48, 0.6, -0.64]])
TURN = Rotation.from_euler("xyz", [0.2, -0.3, 0.5]).as_matrix()


def write_dwi(folder, handedness=1, vectors=VECTORS.T, b_values=B_VALUES):
    affine = from_matvec(TURN * [2 * handedness, 2, 5], [3, 4, 5])
    nibabel.Nifti1Image(VOXELS, affine).to_filename(folder / "dwi.nii")
    np.savetxt(folder / "dwi.bval", [b_values])
    np.savetxt(folder / "dwi.bvec", vectors)
    return folder / "dwi.nii"


def test_a_replaced_result_takes_its_table_and_sidecar_along(tmp_path):
    dwi = io.load(write_dwi(tmp_path))
    result = replace(dwi, metadata=dwi.metadata | {"record": {}})
    io.save(result, tmp_path / "out.nii")
    io.save(replace(result, gradients=None), tmp_path / "out.nii", overwrite=True)
    assert io.load(tmp_path / "out.nii").gradients is None
    io.save(VOXELS[..., 0], tmp_path / "out.nii", overwrite=True)
    assert [file.name for file in tmp_path.glob("out.*")] == ["out.nii"]
    io.save(VOXELS[..., 0], tmp_path / "dwi.nii", overwrite=True)
    assert (tmp_path / "dwi.bval").exists()  # it is the user's own


def world_table(path):
    """The directions in RAS and the b-values in a NRRD, by its specification."""
    header = path.read_bytes().partition(b"\n\n")[0].decode()
    assert "space: left-posterior-superior" in header
    assert "measurement frame: (1,0,0) (0,1,0) (0,0,1)" in header
    vectors = np.loadtxt(re.findall(r"DWMRI_gradient_\d+:=(.*)", header)) * [-1, -1, 1]
    lengths = np.linalg.norm(vectors, axis=1)
    b_values = float(re.search("DWMRI_b-value:=(.*)", header)[1]) * lengths**2
    return vectors / np.maximum(lengths, 1e-9)[:, None], b_values


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize("vectors", [VECTORS.T, VECTORS], ids=["rows", "columns"])
def test_fsl_s_table_travels_with_the_result(repeated, handedness, vectors, tmp_path):
    result = repeated(io.load(write_dwi(tmp_path, handedness, vectors)), Z=2)
    for name in ("a.nii.gz", "b.mgz", "c.mha"):
        io.save(result, tmp_path / name)
        np.testing.assert_allclose(np.loadtxt(tmp_path / f"{name[0]}.bvec").T, VECTORS, atol=1e-6)
        np.testing.assert_array_equal(np.loadtxt(tmp_path / f"{name[0]}.bval"), B_VALUES)
    io.save(result, tmp_path / "d.nrrd")
    directions, b_values = world_table(tmp_path / "d.nrrd")
    # FSL's first axis points to the patient's left, however the voxels are stored.
    np.testing.assert_allclose(directions, VECTORS * [-1, 1, 1] @ TURN.T, atol=1e-6)
    np.testing.assert_allclose(b_values, B_VALUES, atol=1e-3)
    stored = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "d.nrrd"))
    np.testing.assert_array_equal(stored[::2].transpose(2, 1, 0, 3), VOXELS)


@pytest.mark.parametrize(
    ("space", "signs"), [("right-anterior-superior", [1, 1, 1]), ("LPS", [-1, -1, 1])]
)
def test_nrrd_s_table_is_read_in_its_measurement_frame(space, signs, tmp_path):
    scaled = VECTORS * np.sqrt(B_VALUES / 2000)[:, None]
    lines = [
        *("NRRD0005", "type: float", "dimension: 4", f"space: {space}", "sizes: 4 6 5 4"),
        *("space directions: none (1,0,0) (0,1,0) (0,0,4)", "kinds: list space space space"),
        *("endian: little", "encoding: raw", "thicknesses: nan nan nan 3"),
        "measurement frame: " + " ".join("({},{},{})".format(*column) for column in TURN.T),
        *("modality:=DWMRI", "DWMRI_b-value:=2000"),
        *("DWMRI_gradient_{:04}:={} {} {}".format(n, *row) for n, row in enumerate(scaled)),
    ]
    data = VOXELS.transpose(2, 1, 0, 3).tobytes()
    (tmp_path / "in.nrrd").write_bytes("\n".join([*lines, "", ""]).encode() + data)
    image = io.load(tmp_path / "in.nrrd")
    assert (image.thickness, image.metadata["slice_axis"]) == (3, "Z")
    io.save(image, tmp_path / "out.nrrd")
    directions, b_values = world_table(tmp_path / "out.nrrd")
    np.testing.assert_allclose(directions, VECTORS @ TURN.T * signs, atol=1e-6)
    np.testing.assert_allclose(b_values, B_VALUES, atol=1e-3)
    io.save(image, tmp_path / "out.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "out.nii").dataobj, VOXELS)
    along_voxels = np.loadtxt(tmp_path / "out.bvec").T * [-1, 1, 1]
    np.testing.assert_allclose(along_voxels, VECTORS @ TURN.T, atol=1e-6)


def test_a_table_of_another_length_is_refused(tmp_path):
    with pytest.raises(SparsrError, match=r"dwi\.bval lists 3 gradients for 4 volumes"):
        io.inspect(write_dwi(tmp_path, vectors=VECTORS[1:].T, b_values=B_VALUES[1:]))


@pytest.mark.parametrize("name", ["dwi.bval", "dwi.bvec"])
def test_an_empty_table_is_named(tmp_path, name):
    scan = write_dwi(tmp_path)
    (tmp_path / name).write_text("\n")
    with pytest.raises(SparsrError, match=f"{name} is empty"):
        io.inspect(scan)


def test_no_other_table_is_replaced(tmp_path):
    image = io.load(write_dwi(tmp_path))
    before = (tmp_path / "dwi.bvec").read_bytes()
    io.save(image, tmp_path / "dwi.nii.gz")
    assert (tmp_path / "dwi.bvec").read_bytes() == before
    (tmp_path / "out.bval").write_text("mine")
    with pytest.raises(SparsrError, match=r"out\.bval exists"):
        io.save(image, tmp_path / "out.nii")


def write_field(path, values, kind, *lines):
    lines = [
        *("NRRD0005", "type: float", "dimension: 4", f"sizes: {values.shape[-1]} 6 5 4", *lines),
        *("space directions: none (1,0,0) (0,1,0) (0,0,4)", f"kinds: {kind} space space space"),
        *("endian: little", "encoding: raw"),
    ]
    path.write_bytes("\n".join([*lines, "", ""]).encode() + values.tobytes())
    return path


@pytest.mark.parametrize(
    ("space", "signs", "frame"),
    [("LPS", [1, 1, 1], TURN), ("RAS", [-1, -1, 1], TURN), ("LAS", [1, -1, 1], None)],
)
def test_vectors_point_the_same_way_in_the_result(repeated, tmp_path, space, signs, frame):
    lines = [f"space: {space}"]
    if frame is not None:
        lines.append("measurement frame: " + " ".join("({},{},{})".format(*c) for c in frame.T))
    values = np.random.default_rng(0).random((4, 5, 6, 3), "f4")
    result = repeated(io.load(write_field(tmp_path / "in.nrrd", values, "vector", *lines)), Z=2)
    assert io.save(result, tmp_path / "out.nrrd") == []
    header, _, packed = (tmp_path / "out.nrrd").read_bytes().partition(b"\n\n")
    fields = dict(re.findall(r"(.*): (.*)", header.decode()))
    assert fields["space"] == "left-posterior-superior"
    written = np.loadtxt(re.findall(r"\((.*?)\)", fields["measurement frame"]), delimiter=",").T
    np.testing.assert_allclose(written, np.diag(signs) @ (np.eye(3) if frame is None else frame))
    stored = np.frombuffer(gzip.decompress(packed), "<f4").reshape(8, 5, 6, 3)
    np.testing.assert_array_equal(stored[::2], values)
    assert "measurement frame" in " ".join(io.save(result, tmp_path / "out.nii"))


@pytest.mark.parametrize(("kind", "count"), [("symmetric", 6), ("masked-symmetric", 7)])
def test_tensors_are_refused_as_such(tmp_path, kind, count):
    values = np.ones((4, 5, 6, count), "f4")
    with pytest.raises(SparsrError, match="holds tensors"):
        io.load(write_field(tmp_path / "in.nrrd", values, f"3D-{kind}-matrix", "space: LPS"))
