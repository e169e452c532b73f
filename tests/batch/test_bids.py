import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from commands import contents, texture, upscale, visible, write_scan

FIRST = "sub-01/ses-a/anat/sub-01_ses-a_acq-fast_res-high_desc-sr_T2w"
SECOND = "sub-02/anat/sub-02_part-mag_res-high_desc-preprocSr_T2w"
PASSED_OVER = ("sub-02/anat/sub-02_part-real_T2w", "sub-02/func/sub-02_task-rest_bold")


@pytest.fixture
def raw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = Path("raw")
    for name in (
        "sub-01/ses-a/anat/sub-01_ses-a_acq-fast_T2w",
        "sub-02/anat/sub-02_part-mag_res-low_desc-preproc_T2w",
        "sub-02/anat/sub-02_desc-brain_mask",
        "derivatives/other/sub-01/anat/sub-01_T2w",
        *PASSED_OVER,
    ):
        write_scan(root / f"{name}.nii.gz")
    sidecars = {
        "dataset_description": {"Name": "Study", "BIDSVersion": "1.10.0"},
        "T2w": {"EchoTime": 0.1, "FlipAngle": 90, "SliceThickness": 2.4},
        "acq-slow_T2w": {"InversionTime": 2},
        "sub-01/ses-a/anat/sub-01_ses-a_acq-fast_T2w": {"FlipAngle": 30, "PatientName": "Roe^Ann"},
    }
    for name, fields in sidecars.items():
        (root / f"{name}.json").write_text(json.dumps(fields))
    return root


def test_the_derivative_holds_the_anatomical_images(raw):
    run = upscale(raw, "--no-labels")
    out = raw / "derivatives/sparsr"
    made = [f"{name}{suffix}" for name in (FIRST, SECOND) for suffix in (".json", ".nii.gz")]
    assert visible(out) == ["dataset_description.json", *made]
    assert all(f"Passed over raw/{name}" in run.out for name in PASSED_OVER)
    assert nibabel.load(out / made[1]).header.get_zooms() == (1, 1, 1)
    description = json.loads((out / "dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"
    assert description["GeneratedBy"][0]["Name"] == "sparsr"
    _, link, name = json.loads((out / made[0]).read_text())["Sources"][0].split(":")
    assert (out / description["DatasetLinks"][link] / name).is_file()
    assert upscale(raw, "--no-labels", "--json").statuses == ["skipped"] * 2


def test_diffusion_is_taken_with_the_table_that_it_inherits(raw):
    (raw / "sub-03/dwi").mkdir(parents=True)
    volumes = nibabel.Nifti1Image(texture((12, 14, 6, 2)), np.diag([1, 1, 3, 1]))
    volumes.to_filename(raw / "sub-03/dwi/sub-03_dwi.nii.gz")
    (raw / "dwi.bval").write_text("0 1000\n")
    (raw / "dwi.bvec").write_text("0 0.6\n0 0\n0 0.8\n")
    assert upscale(raw, "-o", "out", "--participant-label", "03").status == 0
    for suffix in (".bval", ".bvec"):
        made = Path(f"out/sub-03/dwi/sub-03_res-high_desc-sr_dwi{suffix}")
        assert made.read_text() == (raw / f"dwi{suffix}").read_text()


def test_a_sidecar_inherits_what_still_holds_and_no_more(raw):
    run = upscale(raw, "-o", "out", "--report")
    fields = json.loads(Path(f"out/{FIRST}.json").read_text())
    assert "2.4 mm thick" in fields.pop("SuperResolution")["blur_reason"]
    assert fields.pop("Sources")
    assert fields == {
        "EchoTime": 0.1,
        "FlipAngle": 30,
        "Resolution": "1 x 1 x 1 mm",
        "SkullStripped": False,
    }
    assert b"Roe^" not in b"".join(
        filter(None, [*contents(Path("out")).values(), run.out.encode()])
    )


def test_subjects_and_label_maps_can_be_chosen(raw):
    assert len(upscale(raw, "--participant-label", "sub-02", "--json").results) == 2
    assert len(upscale(raw, "--participant-label", "01,02", "--json").results) == 3
    assert upscale(raw, "--participant-label", "03").refuses("has no sub-03")
    (mask,) = upscale(raw, "--labels", "--json").results
    assert mask["output"].endswith("sub-02_res-high_desc-brainSr_mask.nii.gz")


def test_another_data_set_is_never_written_into(raw):
    before = contents(raw)
    assert upscale(raw, "-o", raw, "--overwrite").refuses("holds another BIDS data set")
    assert contents(raw) == before


def test_two_data_sets_do_not_share_a_derivative(raw):
    upscale(raw, "-o", "out")
    assert upscale(shutil.copytree(raw, "other"), "-o", "out").refuses("derived from ../raw")


def test_a_damaged_sidecar_fails_its_scan_alone(raw):
    next(raw.glob("sub-01/*/anat/*.json")).write_text("{")
    run = upscale(raw, "--json")
    assert run.statuses == ["failed", "done", "done"]
    assert run.refuses("T2w.json")
