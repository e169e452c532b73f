"""What holds for every format."""

import pickle
import shutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

from sparsr import SparsrError, io
from sparsr.image import Image
from sparsr.io.formats import format_named


def suffix_for(sample):
    return ".dcm" if sample.path.is_dir() else io.output_suffix(sample.path)


def contents(folder):
    return {
        file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def test_load_gives_what_was_written_and_inspect_agrees(sample):
    image, header = io.load(sample.path), io.inspect(sample.path)
    assert image.axes == sample.axes
    assert image.dtype == (np.float32 if image.kind == "scan" else sample.pixels.dtype)
    assert image.pixels.flags.writeable
    np.testing.assert_allclose(image.pixels.astype(float), sample.pixels, atol=sample.tolerance)
    if sample.affine is not None:
        np.testing.assert_allclose(image.affine, sample.affine, atol=1e-4)
    for name in ("shape", "dtype", "axes", "spacing", "unit", "kind", "colour", "thickness"):
        assert getattr(header, name) == getattr(image, name)
    assert not any(header.pixels.strides)


def test_a_result_comes_back_whole_under_any_name(sample, repeated, tmp_path):
    result = pickle.loads(pickle.dumps(repeated(io.load(sample.path))))
    path = tmp_path / "new földer" / f"résultat 1.5{suffix_for(sample).upper()}"
    lost = io.save(result, path)
    back = io.load(path)
    assert not lost or path.suffix == ".GIF"
    assert (back.axes, back.dtype, back.unit) == (result.axes, result.dtype, result.unit)
    np.testing.assert_allclose(back.pixels.astype(float), result.pixels, atol=2 * sample.tolerance)
    if result.kind == "scan":
        np.testing.assert_allclose(back.affine, result.affine, atol=1e-4)
    elif result.unit:
        assert back.spacing == pytest.approx(result.spacing)


def test_the_same_result_is_the_same_bytes(sample, repeated, tmp_path, monkeypatch):
    for name, now in (("first", 1e9), ("second", 2e9)):
        monkeypatch.setattr("time.time", lambda now=now: now)
        io.save(repeated(io.load(sample.path)), tmp_path / name / f"out{suffix_for(sample)}")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_nothing_is_replaced_unasked_and_an_input_never(sample, repeated, tmp_path):
    path = tmp_path / f"out{suffix_for(sample)}"
    io.save(io.load(sample.path), path)
    before, image = contents(tmp_path), io.load(path)
    (tmp_path / "link").symlink_to(tmp_path)
    for same in (path, tmp_path / "link" / path.name):
        with pytest.raises(SparsrError, match="is the input"):
            io.save(repeated(image), same, overwrite=True)
    (tmp_path / "link").unlink()
    result = repeated(io.load(sample.path))
    with pytest.raises(SparsrError, match="--overwrite"):
        io.save(result, path)
    assert contents(tmp_path) == before
    io.save(result, path, overwrite=True)
    assert io.inspect(path).shape == result.shape


def test_a_failed_write_leaves_the_old_output_and_nothing_else(
    sample, repeated, tmp_path, monkeypatch
):
    image, path = io.load(sample.path), tmp_path / f"out{suffix_for(sample)}"
    io.save(image, path)
    before = contents(tmp_path)
    writer = import_module(f"sparsr.io.{format_named(path).writer}")

    def fill_the_disk(image, staged, write=writer.write):
        write(image, staged)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writer, "write", fill_the_disk)
    with pytest.raises(SparsrError, match="No space left"):
        io.save(repeated(image), path, overwrite=True)
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "suffix",
    [".png", ".jpg", ".webp", ".bmp", ".gif", ".tif", ".ome.tif", ".nii", ".mgz", ".nrrd", ".mha"],
)
def test_converting_keeps_every_sample_or_is_refused_from_the_header(sample, suffix, tmp_path):
    path = tmp_path / f"out{suffix}"
    try:
        lost = io.check_output(io.inspect(sample.path), path)
    except SparsrError as error:
        assert "; write ." in str(error)
        assert ".tif" not in suffix
        return
    image = io.load(sample.path)
    assert io.save(image, path) == lost
    back = io.load(path)
    given, found = (np.sort(one.pixels.astype(float), axis=None) for one in (image, back))
    np.testing.assert_allclose(found, given, atol=8 if suffix == ".jpg" else 0)
    for letter in "XY":
        assert back.shape[back.axes.index(letter)] == image.shape[image.axes.index(letter)]
    if image.kind == back.kind == "scan":
        np.testing.assert_allclose(back.affine, image.affine, atol=1e-4)
    elif image.kind == "scan":
        assert any("position" in sentence for sentence in lost)


@pytest.mark.parametrize(
    "suffix", [".png", ".jpg", ".webp", ".bmp", ".gif", ".tif", ".nii", ".mha"]
)
@pytest.mark.parametrize("colour", [None, "RGB"])
def test_one_pixel(suffix, colour, tmp_path):
    pixels = np.full((1, 1, 3) if colour else (1, 1), 128, np.uint8)
    io.save(Image(pixels, "YXS"[: pixels.ndim], colour=colour), tmp_path / f"dot{suffix}")
    assert set(io.load(tmp_path / f"dot{suffix}").pixels.flat) == {128}


def test_inputs_are_recognised_once_each(sample, tmp_path):
    shutil.copytree(sample.path.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "notes.txt").write_text("not an image" * 20)
    found = {file for file in tmp_path.rglob("*") if io.is_readable(file) and file.is_file()}
    path = tmp_path / sample.path.name
    assert found == (set(path.iterdir()) if path.is_dir() else {path})
    files = {file for file in tmp_path.rglob("*") if file.is_file() and file.suffix != ".txt"}
    assert set(io.source_files(io.inspect(path))) == files


def test_a_picture_imports_no_other_formats_library(tmp_path):
    io.save(Image(np.zeros((2, 2), np.uint8), "YX"), tmp_path / "a.png")
    script = (
        "import sys, sparsr; sparsr.save(sparsr.load('a.png'), 'b.png');"
        "print({'nibabel', 'pydicom', 'tifffile', 'SimpleITK', 'scipy', 'numba'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.strip() == "set()"
