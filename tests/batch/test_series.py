from pathlib import Path

import pydicom
import pytest
from commands import contents, sparsr, upscale, visible
from pydicom.data import get_testdata_file
from pydicom.uid import generate_uid

PATIENT = "Roe^Ann"


def write_series(folder, number):
    folder.mkdir(parents=True, exist_ok=True)
    dataset = pydicom.dcmread(get_testdata_file("MR_small.dcm", download=False))
    dataset.PatientName = dataset.PatientID = dataset.SeriesDescription = PATIENT
    dataset.SeriesNumber, dataset.SeriesInstanceUID = number, generate_uid()
    for index in range(4):
        dataset.ImagePositionPatient = [0, 0, index * 0.625]
        dataset.SOPInstanceUID = generate_uid()
        dataset.save_as(folder / f"IM{number}{index}")


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, number in (("t1", 2), ("mixed", 3), ("mixed", 5)):
        write_series(Path("study", folder), number)


def test_each_series_of_a_tree_is_one_image():
    assert upscale("study", "-o", "out").status == 0
    assert visible(Path("out")) == ["mixed_series-3.nii.gz", "mixed_series-5.nii.gz", "t1.nii.gz"]
    rows = [line.split()[:3] for line in sparsr("info", "study").out.splitlines()[1:]]
    assert rows == [
        [f"study/{f}", k, "64x64x4"] for f, k in zip(["mixed"] * 2 + ["t1"], "352", strict=True)
    ]


def test_one_series_can_be_chosen():
    assert upscale("study/mixed", "-o", "a.nii").refuses("--series")
    assert upscale("study/mixed", "-o", "a.nii", "--series", 4).refuses("no series 4")
    (result,) = upscale("study/mixed", "-o", "a.nii", "--series", 5, "--json").results
    assert (result["series"], result["status"]) == ("5", "done")


def test_slices_that_the_shell_lists_are_stacked():
    (result,) = upscale(*sorted(Path("study/t1").iterdir())[:3], "--json").results
    assert (result["output"], result["input_shape"]) == ("study/t1_sr.nii.gz", [64, 64, 3])


def test_a_bare_name_is_a_new_series_and_a_used_folder_is_a_folder():
    assert upscale("study/t1", "-o", "new").status == 0
    assert upscale("study/t1", "-o", "new").refuses("--overwrite")
    assert upscale("study/t1", "-o", "new", "--scale", "1,1,3", "--overwrite").status == 0
    assert len(visible(Path("new"))) == 12
    assert upscale("study/t1", "-o", ".").status == 0
    assert Path("t1.nii.gz").exists()
    assert upscale("study/t1", "-o", "study/mixed", "--overwrite").refuses("did not write")


def test_series_written_beside_their_inputs_resume():
    command = ("study", "--format", "dcm", "--report", "--json")
    assert upscale(*command).statuses == ["done"] * 3
    assert upscale(*command).statuses == ["skipped"] * 3


def test_patient_details_stay_out_of_everything_that_a_run_writes():
    Path("study/t1/IM21").unlink()
    runs = [upscale("study", "-o", "out", "--report", *flags) for flags in ((), ("--json",))]
    assert runs[1].statuses == ["skipped", "skipped", "failed"]
    texts = [run.out + "".join(run.errors) for run in runs]
    texts += [str(data) for data in contents(Path("out")).values()]
    assert not any(PATIENT in text for text in texts)
