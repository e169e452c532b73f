"""Which scans make one volume, and which one exam."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, T1, T2, distance, pose
from exam_builders import (
    MPRAGE,
    NOD,
    PD,
    SE_T1,
    SE_T2,
    TURN,
    ball,
    enhanced,
    exam,
    made_of,
    nifti,
    passed_over,
    plan,
    series,
    sharp,
    stack,
)
from pydicom import uid

from sparsr import load
from sparsr.estimate import registration


def test_without_sidecars_the_voxels_decide():
    nifti("in/a.nii", stack(AXIAL))
    nifti("in/b.nii", stack(CORONAL, T1))
    nifti("in/c.nii", stack(SAGITTAL, motion=NOD), SE_T2)
    nifti("in/d.nii", stack(CORONAL, (1800, 500, 420)))  # as T2 in its order of tissues
    assert plan("in") == {"T2w": ["a", "c"], "scan": ["b"], "scan_2": ["d"]}


def test_alike_voxels_do_not_outweigh_the_headers():
    nifti("in/a.nii", stack(AXIAL), SE_T2)
    nifti("in/b.nii", stack(CORONAL), SE_T2 | {"EchoTime": 200})
    nifti("in/flair.nii", stack(SAGITTAL))
    assert plan("in") == {"T2w": ["a"], "T2w_2": ["b"], "FLAIR": ["flair"]}


def test_a_dual_echo_is_fused_echo_by_echo():
    for number, plane in ((3, AXIAL), (4, CORONAL)):
        series("in", number, stack(plane, PD), **SE_T2 | {"EchoTime": 15}, EchoNumbers=1)
        series("in", number, stack(plane, T2), **SE_T2, EchoNumbers=2)
    assert plan("in") == {"PDw": ["3-1", "4-1"], "T2w": ["3-2", "4-2"]}


@pytest.mark.parametrize("repetition", [4500, None])
def test_close_echoes_of_one_series_stay_apart(repetition):
    for echo in (1, 2):
        volume = replace(stack(), pixels=stack().pixels / echo)
        timing = {"EchoTime": 80 + 10 * echo, "RepetitionTime": repetition}
        series("in", 3, volume, "t2", **SE_T2 | timing, EchoNumbers=echo)
    assert plan("in") == {"T2w_echo-1": ["3-1"], "T2w_echo-2": ["3-2"]}


def test_all_that_follows_an_agent_is_after_it():
    nifti("in/a.nii", stack(AXIAL), SE_T2, AcquisitionTime="23:50:00")
    nifti("in/b.nii", stack(AXIAL, T1), SE_T1, AcquisitionTime="23:58:00", SeriesDescription="T1+C")
    nifti("in/c.nii", stack(CORONAL), SE_T2, AcquisitionTime="00:04:00")
    assert plan("in") == {"T2w": ["a"], "T1w_post": ["b"], "T2w_post": ["c"]}


@pytest.mark.parametrize("has_agent", [False, True])
def test_an_agent_that_no_header_mentions_shows_in_a_repeat(has_agent):
    given = enhanced if has_agent else lambda volume, *_: volume
    series("in", 3, stack(AXIAL, T1), **SE_T1)
    series("in", 4, given(stack(AXIAL, T1, NOD), NOD), **SE_T1)
    series("in", 5, given(stack(CORONAL, T1)), **SE_T1)
    apart = {"T1w": ["3"], "T1w_2": ["4", "5"]}
    assert plan("in") == (apart if has_agent else {"T1w": ["3", "4", "5"]})


def test_of_two_sharp_scans_the_one_before_the_agent_is_the_reference():
    nifti("in/a_post.nii", enhanced(sharp()), MPRAGE)
    nifti("in/b.nii", sharp(), MPRAGE)
    assert list(plan("in").items()) == [("T1w", ["b"]), ("T1w_post", ["a_post"])]


def test_a_sharp_slab_does_not_crop_the_exam():
    whole = sharp()
    slab = replace(
        whole, pixels=whole.pixels[..., 20:40], affine=whole.affine @ pose(shift=(0, 0, 20))
    )
    nifti("in/slab.nii", slab, MPRAGE)
    nifti("in/ax.nii", stack(AXIAL), SE_T2)
    nifti("in/cor.nii", stack(CORONAL), SE_T2)
    assert list(plan("in")) == ["T2w", "T1w"]


def test_thick_ct_slices_add_nothing_to_thin_ones_of_the_same_pass():
    ct = {"Modality": "CT", "RescaleIntercept": -500, "RescaleSlope": 0.8}
    series("in", 2, sharp(), **ct, AcquisitionTime="101500")
    series("in", 3, stack(AXIAL, T1), **ct, AcquisitionTime="101502")
    series("in", 4, stack(AXIAL, T1, NOD), **ct, AcquisitionTime="101610")
    run = exam("in", "-o", "out", "--dry-run", "--json")
    assert made_of(run) == {"CT": ["2"], "CT_2": ["4"]}
    assert passed_over(run) == {"in (series 3)": "a thicker reconstruction of in_series-2"}


def test_patients_and_studies_in_one_folder_are_never_mixed():
    series("in", 3, stack(AXIAL), **SE_T2)
    series("in", 4, stack(CORONAL), **SE_T2, study=2)
    series("in", 5, stack(SAGITTAL), **SE_T2, patient=2, StudyInstanceUID="1.2.826.1.1")
    found = plan("in")
    assert sorted(found.values()) == [["3"], ["4"], ["5"]]
    assert all(re.fullmatch(r"study-[0-9a-f]{8}(-2)?/T2w", name) for name in found)


@pytest.mark.parametrize(
    ("first", "second", "folders"),
    [
        ("a/t2_ax", "b/t2_cor", ["a", "b"]),
        ("p01_t2_ax", "p02_t2_cor", ["sub-01", "sub-02"]),
        ("visit1_ax_t2", "visit2_cor_t2", ["ses-1", "ses-2"]),
        ("x_t2_20200131101500_3", "x_t2_20210131101500_4", ["study-1", "study-2"]),
    ],
)
def test_folders_and_names_part_converted_studies(first, second, folders):
    files = nifti(f"in/{first}.nii", stack(AXIAL)), nifti(f"in/{second}.nii", stack(CORONAL))
    assert list(plan("in")) == [f"{folder}/T2w" for folder in folders]
    assert len(plan(*files)) == 2


def test_different_contrasts_named_from_several_folders_are_one_exam():
    files = nifti("a/t1.nii", sharp()), nifti("b/t2.nii", stack())
    assert plan(*files) == {"T1w": ["t1"], "T2w": ["t2"]}


@pytest.mark.parametrize("sign", ["place", "tag", "side"])
def test_another_part_of_the_body_gets_a_grid_of_its_own(sign):
    other = stack(CORONAL, person=int(sign != "side"))
    if sign == "place":
        other = replace(other, affine=pose(shift=(0, 0, -200)) @ other.affine)
    tags = {"tag": ("BodyPartExamined", "HEAD", "KNEE"), "side": ("Laterality", "L", "R")}
    tag, *values = tags.get(sign, ("BodyPartExamined", "", ""))
    series("in", 3, stack(), **SE_T2, **{tag: values[0]})
    series("in", 4, other, **SE_T2, **{tag: values[1]})
    assert plan("in") == {"T2w": ["3"], "part-2/T2w": ["4"]}


def test_a_wrong_sharp_scan_does_not_spoil_the_exam():
    nifti("in/t1.nii", stack(contrast=T1, thickness=1, person=1))
    nifti("in/t2_ax.nii", stack(AXIAL))
    nifti("in/t2_cor.nii", stack(CORONAL))
    run = exam("in", "-o", "out", "--dry-run", "--json")
    assert run.refuses("t1.nii: it cannot be registered") and made_of(run) == {
        "T2w": ["t2_ax", "t2_cor"]
    }


def test_a_mask_goes_with_its_own_patient_and_its_own_scan():
    for patient in "ab":
        nifti(f"in/{patient}/t1.nii", stack(AXIAL, T1))
        nifti(f"in/{patient}/t2.nii", stack(AXIAL, T2, NOD))
    mask = ball(stack(), NOD)
    cropped = replace(mask, pixels=mask.pixels[:9:-1], affine=mask.affine @ pose(shift=(63, 0, 0)))
    cropped.affine[:3, 0] *= -1
    nifti("in/b/drawn/T2 tumour.nii", cropped)
    nifti("in/either.nii", mask)
    nifti("in/a/atlas.nii", ball(stack(thickness=3)))
    run = exam("in", "-o", "out", "--dry-run", "--json")
    assert list(made_of(run)) == ["a/T1w", "a/T2w", "b/T1w", "b/T2w", "b/T2w_tumour"]
    assert passed_over(run) == {
        "either.nii": "a mask on the grid of scans of several exams",
        "atlas.nii": "a mask on the grid of no scan",
    }


def test_what_is_no_anatomy_is_passed_over_and_alone_is_refused():
    volume = stack()
    nifti(
        "in/rest.nii",
        replace(volume, pixels=np.repeat(volume.pixels[..., None], 20, -1), axes="XYZT"),
    )
    nifti("in/plan.nii", replace(volume, pixels=volume.pixels[..., 5:8]))
    nifti("in/tof.nii", volume, ImageType=["DERIVED", "SECONDARY", "MIP"])
    run = exam("in", "-o", "out")
    assert all(map(run.refuses, ("20 volumes in time", "only 3 slices", "a projection")))
    assert not Path("out").exists()


def test_a_reformat_is_used_if_its_source_is_missing():
    derived = {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}
    series("in", 2, sharp())
    series("in", 300, stack(CORONAL, T1), **derived)
    series("in", 400, stack(SAGITTAL, T2), **derived)
    assert plan("in") == {"scan": ["2"], "scan_2": ["400"]}


def test_a_scan_that_misses_the_reference_is_placed_by_way_of_another(monkeypatch):
    def register(fixed, moving):
        if fixed.shape == sharp().shape and moving.shape == stack(CORONAL).shape:
            raise FloatingPointError
        return registration.register(fixed, moving)

    monkeypatch.setattr("sparsr.exams.comparing.register", register)
    nifti("in/t1.nii", sharp())
    nifti("in/pd.nii", stack(CORONAL, PD, TURN))
    nifti("in/t2.nii", stack(AXIAL, T2, NOD))
    assert exam("in", "-o", "out", "--spacing", "3").status == 0
    found = json.loads(Path("out/PDw.json").read_text())["SuperResolution"]["alignment"]
    assert distance(np.array(found["transform"]), pose(*TURN)) < 0.7


def test_an_agent_named_in_every_series_counts_from_its_injection():
    agent = {"ContrastBolusAgent": "Dotarem", "ContrastBolusStartTime": "101000"}
    series("in", 3, stack(AXIAL, T1), **SE_T1, **agent, AcquisitionTime="100500")
    series("in", 4, stack(CORONAL, T1), **SE_T1, **agent, AcquisitionTime="101500")
    assert plan("in") == {"T1w": ["3"], "T1w_post": ["4"]}


def test_a_dicom_segmentation_moves_with_its_series():
    series("in", 3, sharp(), **MPRAGE)
    series("in", 4, stack(AXIAL, T2, NOD), **SE_T2)
    drawn = ball(stack(), NOD)
    cropped = replace(drawn, pixels=drawn.pixels[..., 5:12].astype("u2"))
    cropped = replace(cropped, affine=drawn.affine @ pose(shift=(0, 0, 5)))
    kind = {"SOPClassUID": uid.SegmentationStorage, "Modality": "SEG", "SegmentationType": "BINARY"}
    series("in", 900, cropped, **kind)
    assert made_of(exam("in", "-o", "out", "--spacing", "2", "--json"))["T2w_mask"] == ["900"]
    mask = load("out/T2w_mask.nii.gz")
    assert np.mean(mask.pixels != ball(mask).pixels) < 0.25 * ball(mask).pixels.mean()
