import json
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from commands import contents, texture, visible, write_picture, write_scan
from commands import sparsr as command
from dicom_builders import slices, write

import sparsr


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scan(Path("in/a.nii.gz"))


def upscale(*arguments):
    return command("upscale", "--quality", "fast", *arguments)


def in_python(path):
    return sparsr.plan(path, quality="fast").run_with_uncertainty()[1].pixels


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mgz", ".tif", ".mha"])
def test_the_map_lies_beside_its_result_in_the_same_format(suffix):
    run = upscale("in/a.nii.gz", "-o", f"b{suffix}", "--uncertainty")
    assert "Uncertainty" in run.out
    result, errors = (sparsr.load(name + suffix) for name in ("b", "b_uncertainty"))
    assert errors.shape == result.shape and np.array_equal(errors.affine, result.affine)
    written = errors.pixels.transpose([errors.axes.index(letter) for letter in "XYZ"])
    np.testing.assert_array_equal(written, in_python("in/a.nii.gz"))


def test_a_dicom_map_is_a_series_that_cannot_pass_for_the_result():
    datasets = slices(WindowCenter=500, WindowWidth=1000)
    write(Path("series"), datasets)
    assert upscale("series", "-o", "out", "--uncertainty").status == 0
    result, errors = (pydicom.dcmread(f"{name}/0001.dcm") for name in ("out", "out_uncertainty"))
    for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "SeriesNumber", "WindowWidth"):
        assert errors[keyword] != result[keyword]
    assert errors.SeriesDescription.endswith("uncertainty")
    expected = in_python("series")
    assert np.abs(sparsr.load("out_uncertainty").pixels - expected).max() < expected.max() / 250
    assert upscale("series", "-o", "out", "--uncertainty", "--overwrite").status == 0


def test_a_cohort_gains_its_maps_later_and_resumes():
    write_scan(Path("in/b.nii.gz"), 1)

    def statuses(*more):
        return upscale("in", "--json", *more).statuses

    assert statuses() == statuses("--uncertainty") == ["done", "done"]
    assert statuses("--uncertainty") == statuses() == ["skipped", "skipped"]
    Path("in/b_sr_uncertainty.nii.gz").unlink()
    assert statuses("--uncertainty") == ["skipped", "done"]
    sidecar = json.loads(Path("in/b_sr_uncertainty.json").read_text())
    assert sidecar["SuperResolution"]["content"] == "uncertainty"


def test_an_image_without_a_map_is_refused_alone_and_noted_in_a_cohort():
    write_picture(Path("in/b.png"))
    assert upscale("in/b.png", "--uncertainty").refuses("not for pictures")
    assert upscale("in/a.nii.gz", "--uncertainty", "--method", "bicubic").refuses("interpolates")
    run = upscale("in", "-o", "out", "--uncertainty")
    assert run.status == 0 and "no uncertainty was written" in run.out
    names = ["a.json", "a.nii.gz", "a_uncertainty.json", "a_uncertainty.nii.gz", "b.png"]
    assert visible(Path("out")) == names
    assert upscale("in", "-o", "out", "--uncertainty", "--json").statuses == ["skipped"] * 2


def test_a_file_with_the_maps_name_is_never_lost():
    write_scan(Path("in/a_uncertainty.nii.gz"), 1)
    write_scan(Path("b_uncertainty.nii.gz"), 2)
    before = contents(Path())
    assert upscale("in/a.nii.gz", "-o", "b.nii.gz", "--uncertainty").refuses("exists already")
    forced = ("--uncertainty", "--overwrite")
    assert upscale("b_uncertainty.nii.gz", "-o", "b.nii.gz", *forced).refuses("is an input")
    assert upscale("in", "-o", "out", *forced).refuses("would both become")
    assert contents(Path()) == before


def test_a_map_that_a_new_result_outdates_is_pointed_out():
    assert "out of date" not in upscale("in/a.nii.gz", "--uncertainty").out
    assert "out of date" in upscale("in/a.nii.gz", "--scale", "1,1,2", "--overwrite").out


def test_a_bids_derivative_tells_validators_to_pass_over_its_maps():
    write_scan(Path("raw/sub-01/anat/sub-01_T2w.nii.gz"))
    Path("raw/dataset_description.json").write_text("{}")
    assert upscale("raw", "-o", "out", "--uncertainty").status == 0
    (pattern,) = [line for line in Path("out/.bidsignore").read_text().split() if "unc" in line]
    stem = "sub-01_res-high_desc-sr_T2w_uncertainty"
    assert sorted(p.name for p in Path("out").rglob(pattern)) == [f"{stem}.json", f"{stem}.nii.gz"]


def test_the_map_counts_toward_the_memory_that_is_planned():
    nibabel.save(nibabel.Nifti1Image(texture((80, 80, 8)), np.diag([1, 1, 8, 1])), "b.nii")
    plain, mapped = (
        upscale("b.nii", "--dry-run", "--json", *more).results[0]["memory"]
        for more in ([], ["--uncertainty"])
    )
    assert mapped - plain == 4 * 80 * 80 * 64


def test_a_cohort_prints_each_warning():
    for name in ("b.nii", "c.nii"):
        nibabel.save(
            nibabel.Nifti1Image(texture((16, 16, 48))[..., ::4], np.diag([1, 1, 4, 1])), name
        )
    run = upscale("b.nii", "c.nii", "--blur", "slice:3", "--noise", 2)
    assert run.out.count("times the noise") == 2
