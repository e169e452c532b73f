"""Images that nibabel and SimpleITK hold in memory, and bare arrays."""

import subprocess
import sys

import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
from nibabel.affines import from_matvec

from sparsr import SparsrError, io
from sparsr.io.interchange import is_foreign, like, to_image

VOXELS = np.random.default_rng(0).integers(0, 999, (6, 5, 4)).astype("i2")
HALVED = from_matvec(np.eye(3) / 2, [-0.25] * 3)


@pytest.mark.parametrize(
    "kind", ["Nifti1Image", "Nifti2Image", "Nifti1Pair", "MGHImage", "AnalyzeImage"]
)
def test_a_nibabel_image_comes_back_as_its_own_class(scanner, repeated, kind):
    given = getattr(nibabel, kind)(VOXELS, scanner.affine)
    field, value = ("te", 80) if kind == "MGHImage" else ("descrip", b"mine")
    given.header[field] = value
    made = like(given, repeated(to_image(given)))
    assert type(made) is type(given)
    assert (made.header[field], made.get_data_dtype().name) == (value, "float32")
    np.testing.assert_allclose(made.affine, scanner.affine @ HALVED, atol=1e-4)
    np.testing.assert_array_equal(made.get_fdata()[::2, ::2, ::2], VOXELS)
    assert given.shape == given.header.get_data_shape() == VOXELS.shape


def test_a_loaded_nibabel_image_is_described_as_its_file_is(tmp_path):
    volume = nibabel.Nifti1Image(VOXELS, np.diag([1, 1, 4, 1]))
    volume.header.set_slope_inter(0.5, 3)
    volume.to_filename(tmp_path / "in.nii")
    (tmp_path / "in.json").write_text('{"SliceThickness": 3}')
    image = to_image(nibabel.load(tmp_path / "in.nii"))
    assert image.thickness == 3
    np.testing.assert_array_equal(image.pixels, VOXELS / 2 + 3)


@pytest.mark.parametrize("size", [(6, 5), (6, 5, 4), (6, 5, 1), (6, 5, 4, 2)])
@pytest.mark.parametrize("components", [0, 1, 3])
def test_a_simpleitk_image_keeps_its_axes_and_its_place(repeated, size, components):
    shape = size[::-1] + (components,) * bool(components)
    values = np.random.default_rng(0).integers(0, 255, shape).astype("u1")
    given = SimpleITK.GetImageFromArray(values, isVector=bool(components))
    given.SetSpacing([0.5, 2, 4, 3][: len(size)])
    given.SetOrigin([7, -3, 9, 5][: len(size)])
    given.SetDirection(np.eye(len(size))[[1, 0, 2, 3][: len(size)]].ravel())
    given.SetMetaData("note", "mine")
    made = like(given, repeated(to_image(given), X=2))
    assert made.GetSize() == (12, *size[1:])
    assert made.GetMetaData("note") == "mine"
    index = (3, 2, 0, 1)[: len(size)]
    place = made.TransformContinuousIndexToPhysicalPoint((6.5, *index[1:]))
    assert place == pytest.approx(given.TransformIndexToPhysicalPoint(index))
    assert made[(6, *index[1:])] == given[index]


def test_a_mask_in_memory_keeps_its_type(repeated):
    values = np.zeros((8, 8, 8), "u2")
    values[2:6, 2:6, 2:6] = 7
    given = SimpleITK.GetImageFromArray(values)
    assert like(given, repeated(to_image(given))).GetPixelID() == SimpleITK.sitkUInt16
    assert to_image(given, labels=False).dtype == np.float32


def test_telling_foreign_images_imports_neither_library():
    assert is_foreign(SimpleITK.Image(2, 2, SimpleITK.sitkUInt8))
    assert is_foreign(nibabel.Nifti1Image(VOXELS, None))
    assert not any(map(is_foreign, (VOXELS, "a.nii", PIL.Image.new("L", (2, 2)))))
    script = (
        "import sys; from sparsr.io.interchange import is_foreign; is_foreign(1);"
        "assert not {'nibabel', 'SimpleITK'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("shape", "name", "read"),
    [
        ((6, 5), "a.png", PIL.Image.open),
        ((6, 5, 3), "a.png", PIL.Image.open),
        ((6, 5, 4), "a.tif", tifffile.imread),
        ((6, 5, 7), "a.tif", tifffile.imread),
        ((6, 5), "a.nii", lambda path: nibabel.load(path).dataobj),
        ((6, 5, 4), "a.nii.gz", lambda path: nibabel.load(path).dataobj),
    ],
)
def test_a_bare_array_is_saved_with_its_axes_in_order(shape, name, read, tmp_path):
    array = np.random.default_rng(0).integers(0, 255, shape).astype("u1")
    io.save(array, tmp_path / name)
    np.testing.assert_array_equal(np.asarray(read(tmp_path / name)), array)
    np.testing.assert_array_equal(io.load(tmp_path / name).pixels, array)


def test_an_array_of_four_axes_has_to_name_them(tmp_path):
    with pytest.raises(SparsrError, match=r"sparsr\.Image"):
        io.save(np.zeros((2, 2, 2, 2)), tmp_path / "a.nii")
