"""One DICOM study with all that a scanner leaves in it, from the command to the files."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from anatomies import AXIAL, CORONAL, SAGITTAL, T1, T2, distance, pose
from commands import contents, visible
from dicom_builders import image, write
from exam_builders import (
    MPRAGE,
    NOD,
    SE_T1,
    SE_T2,
    TURN,
    ball,
    enhanced,
    error,
    exam,
    made_of,
    nifti,
    passed_over,
    series,
    sharp,
    stack,
)

from sparsr import load

HOSTILE = "../../<b>Müller</b>\x1b[2J 頭部"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The folder that holds `in` and `out`, and the run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("study"))
        series("in/1", 1, stack(thickness=6), "AAHead_Scout")
        series("in/2", 2, sharp(), HOSTILE, **MPRAGE)
        series("in/3", 3, stack(AXIAL, T2, NOD), "t2_tse_tra", **SE_T2)
        series("in/4", 4, stack(CORONAL, T2, TURN), HOSTILE, **SE_T2 | {"EchoTime": 92})
        after = enhanced(stack(SAGITTAL, T1, TURN), TURN)
        series("in/5", 5, after, **SE_T1, ContrastBolusAgent="Gadovist")
        reformat = {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}
        series("in/100", 100, stack(CORONAL, T1), **MPRAGE, **reformat)
        colour = {"PhotometricInterpretation": "RGB", "SeriesInstanceUID": "1.9"}
        write(Path("in/99"), [image(np.zeros((8, 8, 3), "u1"), SeriesNumber=99, **colour)])
        nifti("in/Doe_Jane_lesion.nii.gz", ball(stack(CORONAL), TURN))
        return root, exam("in", "-o", "out", "--json")


@pytest.fixture
def copy(done):
    shutil.copytree(done[0], ".", dirs_exist_ok=True)


def test_each_contrast_gets_one_volume_and_the_rest_is_passed_over(done):
    _, run = done
    assert (run.status, run.errors) == (0, [])
    assert made_of(run) == {
        "T1w": ["2"],
        "T2w": ["3", "4"],
        "T1w_post": ["5"],
        "T2w_stack-2_lesion": ["Doe_Jane_lesion"],
    }
    assert passed_over(run) == {
        "1 (series 1)": "a localiser",
        "99 (series 99)": "a screenshot or a map in colour",
        "100 (series 100)": "a reformat of 2 (series 2)",
    }


def test_all_lies_on_the_sharp_scan_which_is_unchanged(done):
    names = ("T1w", "T2w", "T2w_stack-2_lesion")
    t1, t2, mask = (load(done[0] / f"out/{name}.nii.gz") for name in names)
    assert t1.pixels == pytest.approx(sharp().pixels.round(), abs=1e-3)
    for volume in (t1, t2, mask):
        assert volume.shape == sharp().shape and np.allclose(volume.affine, sharp().affine)
    assert error(t2, T2) < 30  # left where its header puts it, it is off by over 150
    truth = ball(t1).pixels
    assert mask.meaning == "labels" and set(np.unique(mask.pixels)) == {0, 1}
    assert 2 * (mask.pixels * truth).sum() / (mask.pixels.sum() + truth.sum()) > 0.92


@pytest.mark.parametrize(
    ("number", "name", "motion"),
    [(3, "T2w_stack-1", NOD), (4, "T2w_stack-2", TURN), (5, "T1w_post", TURN)],
)
def test_simpleitk_reproduces_the_alignment_from_the_original_series(done, number, name, motion):
    root, _ = done
    original = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(f"{root}/in/{number}"))
    result = sitk.ReadImage(root / f"out/{name.partition('_stack')[0]}.nii.gz")
    transform = sitk.ReadTransform(str(root / f"out/{name}.tfm"))

    def difference(transform):
        moved = sitk.Resample(original, result, transform, sitk.sitkBSpline, 0, sitk.sitkFloat32)
        return np.std(sitk.GetArrayFromImage(moved - result))

    assert difference(transform) < 0.35 * difference(sitk.Transform())
    corners = np.array([transform.TransformPoint(point) for point in np.eye(4)[:, :3]])
    found = np.eye(4)
    found[:3] = np.column_stack([*(corners[:3] - corners[3]), corners[3]])
    mirror = np.diag([-1, -1, 1, 1])
    assert distance(mirror @ found @ mirror, pose(*motion)) < 0.5


def test_a_fused_stacks_transform_is_the_one_that_fusion_used(done):
    root, _ = done
    record = json.loads((root / "out/T2w.json").read_text())["SuperResolution"]
    first, second = (sitk.ReadTransform(f"{root}/out/T2w_stack-{n}.tfm") for n in (1, 2))
    mirror = np.diag([-1, -1, 1, 1])
    between = mirror @ record["stacks"][1]["pose"] @ mirror
    for point in 50 * np.eye(3):
        expected = between @ [*first.TransformPoint(point), 1]
        assert second.TransformPoint(point) == pytest.approx(expected[:3], abs=1e-6)


def test_no_name_or_description_reaches_the_results(done):
    root, _ = done
    assert sorted(path.name for path in root.iterdir()) == ["in", "out"]
    for name in visible(root / "out"):
        data = name.encode() + (root / "out" / name).read_bytes() * (not name.endswith(".gz"))
        assert not any(word in data.lower() for word in (b"doe", b"patient", b"ller", b"tse"))
    sidecar = json.loads((root / "out/T2w.json").read_text())
    assert sidecar["EchoTime"] == 0.1
    assert sidecar["SuperResolution"]["exam"]["scans"] == [
        {"series": "3", "transform": "T2w_stack-1.tfm"},
        {"series": "4", "transform": "T2w_stack-2.tfm"},
    ]


def test_a_second_run_registers_and_writes_nothing(copy, monkeypatch):
    before = contents(Path("out"))
    monkeypatch.setattr("sparsr.exams.comparing.register", None)
    assert set(exam("in", "-o", "out", "--json").statuses) == {"skipped"}
    assert contents(Path("out")) == before


def test_other_options_replace_nothing_unasked(copy):
    before = contents(Path("out"))
    run = exam("in", "-o", "out", "--spacing", "2")
    assert run.status == 1 and len(run.errors) == 4
    assert all("different settings or data (spacing)" in line for line in run.errors)
    assert contents(Path("out")) == before


def test_a_changed_exam_redoes_only_what_depends_on_the_change(copy):
    shutil.rmtree("in/4")
    Path("in/Doe_Jane_lesion.nii.gz").unlink()
    run = exam("in", "-o", "out", "--json", "--overwrite")
    assert run.statuses == ["skipped", "done", "skipped"]
    assert "an earlier run's result" in passed_over(run)["T2w_stack-2_lesion.nii.gz"]
    assert [path.name for path in Path("out").glob("T2w*.tfm")] == ["T2w.tfm"]


def test_a_dry_run_shows_the_plan_and_writes_nothing(copy):
    run = exam("in", "-o", "new", "--dry-run", "--guide")
    assert run.status == 0 and not Path("new").exists()
    lines = run.out.splitlines()
    at = next(n for n, line in enumerate(lines) if line.startswith("new/T2w.nii.gz"))
    assert "fused from 2 stacks, guided by T1w.nii.gz" in lines[at]
    assert lines[at + 2].startswith("  4 (series 4)  1x1x4 mm  TR 4500 TE 92 ms")


def test_bad_series_are_named_and_the_rest_is_done(copy):
    damaged = next(Path("in/5").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-900])
    series("in/6", 6, stack(person=1), **SE_T2)
    series("in/7", 7, replace(stack(), pixels=0 * stack().pixels), **SE_T2)
    Path("out/T1w.nii.gz").unlink()
    run = exam("in", "-o", "out", "--json")
    assert run.status == 1 and run.statuses == ["done", *["skipped"] * 2, *["failed"] * 3]
    causes = {"in/5": "truncated", "in/6": "cannot be registered to 2", "in/7": "blank"}
    for (name, cause), line in zip(causes.items(), sorted(run.errors), strict=True):
        assert line.startswith(f"sparsr: {name}") and cause in line
