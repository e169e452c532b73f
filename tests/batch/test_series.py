import shutil
from pathlib import Path

import pydicom
import pytest
from commands import contents, sparsr, upscale, visible, write_picture
from dicom_builders import enhanced, item, slices, volumes, write
from pydicom.data import get_testdata_file
from pydicom.fileset import FileSet
from pydicom.uid import generate_uid

from sparsr.batch import find_sources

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
    stems = ("mixed_series-3", "mixed_series-5", "t1")
    assert visible(Path("out")) == [stem + end for stem in stems for end in (".json", ".nii.gz")]
    rows = [line.split()[:3] for line in sparsr("info", "study").out.splitlines()[1:]]
    assert rows == [
        [f"study/{f}", k, "64x64x4"] for f, k in zip(["mixed"] * 2 + ["t1"], "352", strict=True)
    ]


def test_one_series_can_be_chosen():
    assert upscale("study/mixed", "-o", "a.nii").refuses("--series")
    assert upscale("study/mixed", "-o", "a.nii", "--series", 4).refuses("no series 4")
    (result,) = upscale("study/mixed", "-o", "a.nii", "--series", 5, "--json").results
    assert (result["series"], result["status"]) == ("5", "done")


def test_choosing_a_series_passes_over_previews():
    write_picture(Path("study/mixed/preview.jpg"))
    assert upscale("study/mixed", "-o", "a.nii", "--series", 4).refuses("no series 4")
    run = upscale("study/mixed", "-o", "a.nii", "--series", 5)
    assert run.status == 0
    assert "Passed over study/mixed/preview.jpg: not series 5" in run.out


def test_a_new_series_holds_no_other_result():
    write_series(Path("study/t1/again"), 7)
    command = ("study", "-o", "out", "--format", "dcm", "--json")
    outputs = [result["output"] for result in upscale(*command).results]
    assert outputs[2:] == ["out/t1_series-2", "out/t1/again"]
    assert upscale(*command).statuses == ["skipped"] * 4


@pytest.mark.parametrize("litter", [".DS_Store", "._0001.dcm", "Thumbs.db"])
def test_a_file_manager_s_files_do_not_spoil_a_new_series(litter):
    command = ("study", "--series", 2, "-o", "out/", "--format", "dcm", "--json")
    assert upscale(*command).statuses == ["done"]
    Path("out/t1", litter).write_bytes(bytes(200))
    assert upscale(*command).statuses == ["skipped"]
    assert upscale("study/t1", "-o", "out/t1", "--scale", "1,1,3", "--overwrite").status == 0
    assert sorted(contents(Path("out/t1"))) == [f"{number:04}.dcm" for number in range(1, 13)]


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


def test_a_series_over_several_folders_is_one_image():
    write(Path("split/part1"), slices()[:4])
    write(Path("split/part2"), slices()[4:])
    for inputs, output in (
        (["split"], "split_sr"),
        (["split/part1", "split/part2"], "split/part1_sr"),
    ):
        (result,) = upscale(*inputs, "--json").results
        assert (result["output"], result["input_shape"]) == (f"{output}.nii.gz", [8, 6, 8])


def test_keys_count_within_each_subjects_folder():
    for subject in (1, 2):
        write(
            Path(f"cohort/sub-{subject}"), slices(volume=subject, SeriesInstanceUID=f"1.{subject}")
        )
    assert upscale("cohort", "--series", 5, "-o", "out").status == 0
    assert [name for name in visible(Path("out")) if ".nii" in name] == [
        "sub-1.nii.gz",
        "sub-2.nii.gz",
    ]


def test_keys_and_echo_times_are_shown():
    write(Path("echoes"), volumes({"EchoTime": 5}, {"EchoTime": 10}))
    told = "5-1, 5-2; 5-1 is TE 5 ms; 5-2 is TE 10 ms"
    assert upscale("echoes", "--series", 5).refuses(told)
    assert upscale("echoes", "-o", "a.nii").refuses(told)
    rows = sparsr("info", "echoes").out.splitlines()[1:]
    assert [row.partition("(")[2] for row in rows] == ["TE 5 ms)", "TE 10 ms)"]


def test_a_series_can_be_chosen_from_one_file():
    echo = {te: {"MREchoSequence": [item(EffectiveEchoTime=te)]} for te in (5.0, 10.0)}
    write(Path("one"), [enhanced([(h, 0, echo[te]) for h in (0, 4, 8) for te in echo])])
    (result,) = upscale("one/im000.dcm", "--series", "5-2", "--json").results
    assert (result["output"], result["status"]) == ("one/im000_series-5-2_sr.nii.gz", "done")


def test_archives_in_a_tree_are_read_passed_over_or_failed():
    shutil.make_archive("inbox/scans", "gztar", "study/mixed")
    Path("papers").mkdir()
    Path("papers/notes.txt").write_text("no image" * 50)
    shutil.make_archive("inbox/papers", "zip", "papers")
    Path("inbox/torn.zip").write_bytes(b"PK")
    results = upscale("inbox", "-o", "out", "--json").results
    assert [(one["output"], one["status"]) for one in results if one["status"] == "done"] == [
        ("out/scans_series-3.nii.gz", "done"),
        ("out/scans_series-5.nii.gz", "done"),
    ]
    assert [one["input"] for one in results if one["status"] == "failed"] == ["inbox/torn.zip"]


def test_a_dicomdir_is_its_folder_and_no_stray_file():
    disc = FileSet()
    for dataset in slices(StudyDate="20200101", StudyTime="12", StudyID="1"):
        disc.add(dataset)
    disc.write("disc")
    for given in ("disc", "disc/DICOMDIR"):
        found = find_sources([given])
        assert ([one.series.shape for one in found.sources], found.passed_over) == ([(8, 6, 8)], {})


def test_a_slice_cut_within_its_preamble_fails_its_series():
    Path("study/t1/IM23").write_bytes(bytes(60))
    assert upscale("study/t1").refuses("IM23 is truncated")
