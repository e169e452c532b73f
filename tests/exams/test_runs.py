"""Diffusion and phase, BIDS, and where results may go."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, T1, T2, pose
from commands import contents, visible
from exam_builders import (
    EPI,
    MPRAGE,
    NOD,
    SE_T2,
    ball,
    error,
    exam,
    nifti,
    plan,
    series,
    sharp,
    stack,
)

import sparsr
from sparsr import load
from sparsr.report.store import Store


def test_diffusion_is_turned_and_its_map_and_phase_move_with_their_scans():
    b0 = stack(AXIAL, T2, NOD)
    nifti("in/t1.nii", sharp())
    nifti("in/dwi.nii", replace(b0, pixels=b0.pixels[..., None] * [0.3, 1], axes="XYZT"), EPI)
    Path("in/dwi.bval").write_text("1000 0")
    Path("in/dwi.bvec").write_text("0 0\n0.6 0\n0.8 0")
    # Neither shows any anatomy to register by.
    noise = np.random.default_rng(0).uniform(-3, 3, b0.shape)
    nifti("in/dwi_ADC.nii", replace(b0, pixels=noise + 3))
    nifti("in/dwi_ph.nii", replace(b0, pixels=noise), EPI)
    assert exam("in", "-o", "out", "--spacing", "2").status == 0
    dwi = load("out/dwi.nii.gz")
    assert dwi.shape == (32, 36, 30, 2)
    assert error(replace(dwi, pixels=dwi.pixels[..., 1]), T2) < 45
    assert dwi.gradients[0] == pytest.approx(
        [*pose(*NOD)[:3, :3].T @ [0, 0.6, 0.8], 1000], abs=0.01
    )
    assert len({Path(f"out/{name}.tfm").read_text() for name in ("dwi", "ADC", "dwi_phase")}) == 1
    assert load("out/dwi_phase.nii.gz").meaning == "phase"


def test_without_a_sharp_scan_the_grid_is_1_mm():
    volume = stack()
    nifti("in/t2.nii", replace(volume, affine=np.diag([1.4, 1.4, 1.4, 1]) @ volume.affine))
    assert exam("in", "-o", "out").status == 0
    result = load("out/T2w.nii.gz")
    assert result.spacing == pytest.approx([1, 1, 1]) and result.shape == (90, 101, 84)


@pytest.mark.parametrize("pixel, is_told", [(0.5, True), (0.9, False)])
def test_pixels_that_the_grid_is_too_coarse_for_are_told_of(pixel, is_told):
    volume = stack()
    nifti("in/t2.nii", replace(volume, affine=volume.affine @ np.diag([pixel, pixel, 1.2, 1])))
    assert (f"--spacing {pixel} keeps" in exam("in", "-o", "out", "--dry-run").out) == is_told


@pytest.mark.parametrize("output", ["in", "in/results"])
def test_results_among_the_inputs_are_not_taken_for_scans(output):
    nifti("in/ax.nii", stack(), SE_T2)
    assert exam("in", "-o", output, "--spacing", "2").status == 0
    assert exam("in", "-o", output, "--spacing", "2", "--json").statuses == ["skipped"]
    assert plan("in") == {"T2w": ["ax"]}


def test_an_input_is_never_overwritten():
    before = nifti("in/T2w.nii.gz", stack()).read_bytes()
    assert exam("in", "-o", "in", "--overwrite").refuses("is an input")
    assert Path("in/T2w.nii.gz").read_bytes() == before


def test_series_can_be_chosen():
    series("in", 3, stack(AXIAL), **SE_T2)
    series("in", 4, stack(CORONAL), **SE_T2)
    assert plan("in", "--series", "4") == {"T2w": ["4"]}
    assert exam("in", "-o", "out", "--series", "3,9").refuses("no series 9; they have 3, 4")


def test_every_session_of_a_bids_data_set_is_an_exam():
    first, second = "raw/sub-01/ses-1/anat/sub-01_ses-1", "raw/sub-01/ses-2/anat/sub-01_ses-2"
    nifti(f"{first}_T1w.nii.gz", sharp(), MPRAGE)
    nifti(f"{first}_acq-ax_T2w.nii.gz", stack(AXIAL, T2, NOD))
    nifti(f"{first}_acq-cor_T2w.nii.gz", stack(CORONAL))
    nifti(f"{second}_T1w.nii.gz", stack(AXIAL, T1))
    nifti(f"{second}_ce-gad_T1w.nii.gz", stack(CORONAL, T1))
    drawn = "raw/derivatives/manual/sub-01/ses-1/anat/sub-01_ses-1_acq-ax_label-L_mask.nii.gz"
    nifti(drawn, ball(stack(), NOD))
    Path("raw/dataset_description.json").write_text("{}")
    Path("raw/T2w.json").write_text('{"EchoTime": 0.1, "RepetitionTime": 4}')
    one, two = (name.removeprefix("raw/") for name in (first, second))
    assert list(plan("raw")) == [
        f"{one}_space-exam_res-high_desc-sr_T1w",
        f"{one}_space-exam_res-high_desc-sr_T2w",
        f"{one}_acq-ax_space-exam_res-high_label-L_desc-sr_mask",
        f"{two}_space-exam_res-high_desc-sr_T1w",
        f"{two}_ce-gad_space-exam_res-high_desc-sr_T1w",
    ]
    arguments = "raw", "-o", "raw/derivatives/sr", "--spacing", "2", "--json"
    assert exam(*arguments).status == 0
    assert exam(*arguments).statuses == ["skipped"] * 5
    out = Path("raw/derivatives/sr")
    sidecar = json.loads((out / f"{one}_space-exam_res-high_desc-sr_T2w.json").read_text())
    assert sidecar["Sources"] == [f"bids:raw:{one}_acq-{own}_T2w.nii.gz" for own in ("ax", "cor")]
    assert sidecar["SpatialReference"].removeprefix("bids::") in visible(out)
    assert (
        "dataset_description.json" in visible(out) and "*.tfm" in (out / ".bidsignore").read_text()
    )


def test_python_gives_what_the_command_gives_and_warns_of_failures():
    nifti("in/t2.nii", stack())
    Path("in/t1.nii").write_text("cut off")
    with pytest.warns(UserWarning, match="t1.nii"):
        found = sparsr.exam(Path("in"), "api", spacing=2, quality="fast")
    assert [own["output"] for own in found["results"]] == ["api/T2w.nii.gz", None]
    assert exam("in", "-o", "out", "--spacing", "2").refuses("t1.nii")
    assert contents(Path("api")) == contents(Path("out"))
    with pytest.raises(sparsr.SparsrError, match="paths"):
        sparsr.exam([stack()], "api")


def test_the_report_has_a_row_for_each_result_even_afterwards():
    nifti("in/t1.nii", sharp())
    nifti("in/t2.nii", stack(motion=NOD))
    nifti("in/t2_mask.nii", ball(stack(), NOD))
    arguments = "in", "-o", "out", "--spacing", "2", "--json"
    assert exam(*arguments).status == 0
    Path("out/T1w.nii.gz").unlink()
    assert exam(*arguments, "--report").statuses == ["done", "skipped", "skipped"]
    rows = Store(Path("out/sparsr-report.html")).entries()
    assert {row.name for row in rows if row.digest} == {
        "T1w.nii.gz",
        "T2w.nii.gz",
        "T2w_mask.nii.gz",
    }


def test_the_sharp_scan_guides_a_thick_one():
    nifti("in/t1.nii", sharp())
    nifti("in/t2.nii", stack(motion=NOD, thickness=6))
    assert exam("in", "-o", "alone").status == 0
    assert exam("in", "-o", "alone", "--guide", "--json").statuses == ["skipped", "failed"]
    assert "guided by T1w.nii.gz" in exam("in", "-o", "guided", "--guide").out
    assert error(load("guided/T2w.nii.gz"), T2) < 0.9 * error(load("alone/T2w.nii.gz"), T2)
