import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, T2, distance, grid, head, pose, scan
from commands import contents, sparsr, write_picture
from dicom_builders import image, read, write
from nibabel.affines import apply_affine

from sparsr import load, save
from sparsr.batch.fusing import find_stacks

MOTION = pose((3, -2, 4), (2, -3, 1))
MARKUP = "<img src=x>Roe_Ann.nii"


@pytest.fixture(scope="module")
def stacks():
    moved = scan(*grid(CORONAL, 4), MOTION)
    return {
        "ax.nii": scan(*grid(AXIAL, 4)),
        "cor.nii": replace(moved, pixels=2 * moved.pixels),
        MARKUP: scan(*grid(SAGITTAL, 4), contrast=T2),
    }


@pytest.fixture(autouse=True)
def exam(stacks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, stack in stacks.items():
        save(stack, name)


def fuse(*arguments):
    return sparsr("fuse", "--quality", "fast", *arguments)


def error(path):
    result = load(path)
    truth = head(apply_affine(result.affine, np.moveaxis(np.indices(result.shape), 0, -1)))
    return np.sqrt(np.mean((result.pixels - truth) ** 2))


def as_series(stack, folder, number, world="1.2.826.3"):
    affine = np.diag([-1, -1, 1, 1]) @ stack.affine
    files = [
        image(
            stack.pixels[..., k].T.round().astype("u2"),
            ImagePositionPatient=(affine[:3] @ [0, 0, k, 1]).tolist(),
            ImageOrientationPatient=affine[:3, :2].T.ravel().tolist(),
            SeriesNumber=number,
            SeriesInstanceUID=f"1.2.826.2.{number}",
            FrameOfReferenceUID=world,
            InstanceNumber=k + 1,
            InPlanePhaseEncodingDirection="ROW",
        )
        for k in range(stack.shape[2])
    ]
    return write(Path(folder), files, prefix=f"s{number}_")


def test_a_mask_or_a_preview_among_the_inputs_is_no_stack(stacks):
    def found(*arguments):
        return [source.key or source.path.name for source in find_stacks(*arguments).sources]

    assert found(["[ac]*.nii"], [], "./cor.nii") == ["ax.nii"]
    write_picture(as_series(stacks["ax.nii"], "study", 5) / "preview.jpg")
    assert found(["cor.nii", "study"], ["5"], None) == ["5", "cor.nii"]


def test_it_fuses_and_tells_of_every_stack(stacks):
    run = fuse(*stacks, "-o", "out.nii", "--report")
    sparsr("upscale", "ax.nii", "--quality", "fast")
    assert run.status == 0 and error("out.nii") < 0.9 * error("ax_sr.nii")
    assert len(run.errors) == 1 and f"{MARKUP} was left out" in run.errors[0]
    (row,) = [line.split() for line in run.out.splitlines() if line.startswith("  cor.nii")]
    assert [float(row[at]) for at in (1, 3, 5)] == pytest.approx([5.4, 3.7, 0.5], rel=0.1)
    page = Path("out-report.html").read_text()
    assert f"<td>{row[1]} deg</td>" in page and "&lt;img src=x&gt;" in page and MARKUP not in page
    sidecar = Path("out.json").read_text()
    assert "Roe_Ann" not in sidecar and "ax.nii" not in sidecar
    first, second, third = json.loads(sidecar)["SuperResolution"]["stacks"]
    assert distance(np.array(second["pose"]), MOTION) < 0.3
    assert third["left_out"] and not first["left_out"]


def test_series_are_chosen_in_order_and_give_a_derived_one(stacks):
    for number, stack in enumerate(stacks.values(), 3):
        as_series(stack, "study", 10 - number)
    run = fuse("study", "--series", "7,6", "-o", "fused", "--json", "--spacing", 2)
    assert [own["name"] for own in run.results[0]["stacks"]] == ["study_series-7", "study_series-6"]
    written = read(Path("fused"))
    assert len(written) == 30 and written[0].ImageType[0] == "DERIVED"
    assert error("fused") < 40
    related = [own.SeriesInstanceUID for own in written[0].RelatedSeriesSequence]
    assert related == ["1.2.826.2.7", "1.2.826.2.6"] and "fused" in written[0].SeriesDescription
    sources = {own.SOPInstanceUID: own for own in read(Path("study"))}
    nearest = [sources[own.ReferencedSOPInstanceUID] for own in written[0].SourceImageSequence]
    assert [(own.SeriesNumber, own.InstanceNumber) for own in nearest] == [(7, 1), (6, 9)]
    assert fuse("study", "--series", "7,9", "-o", "other").refuses("no series 9")


def test_stations_become_one_longer_series():
    for number, z in ((1, -12), (2, 12)):
        as_series(scan(*grid(AXIAL, 4, (64, 72, 36), centre=(0, 0, z))), "study", number)
    run = fuse("study", "--extent", "all", "--spacing", 2, "-o", "whole", "--report")
    assert run.status == 0 and "reference" not in run.out
    assert len(read(Path("whole"))) == 30 and error("whole") < 40


def test_an_aligned_series_takes_the_references_world(stacks):
    as_series(stacks["ax.nii"], "ax", 1)
    as_series(stacks["cor.nii"], "cor", 2, world="1.2.826.9")
    run = sparsr("upscale", "ax", "--like", "cor", "--align", "--spacing", 2, "-o", "moved")
    first = read(Path("moved"))[0]
    assert run.status == 0 and first.FrameOfReferenceUID == "1.2.826.9"
    assert first.SliceThickness == 2 and "InPlanePhaseEncodingDirection" not in first
    assert np.allclose(first.ImageOrientationPatient, [-1, 0, 0, 0, 0, 1])


def test_one_stack_gives_what_upscale_gives():
    assert fuse("ax.nii", "-o", "one.nii").status == 0
    sparsr("upscale", "ax.nii", "--quality", "fast")
    assert np.array_equal(load("one.nii").pixels, load("ax_sr.nii").pixels)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-o", "cor.nii", "--overwrite"], "never overwritten"),
        (["-o", MARKUP, "--overwrite", "--mask", MARKUP], "never overwritten"),
        (["-o", MARKUP, "--overwrite", "--like", MARKUP], "never overwritten"),
        (["-o", MARKUP, "--overwrite", "--guide", MARKUP], "never overwritten"),
        (["-o", "out.nii", "--guide", "lost.nii"], "lost.nii"),
        (["-o", MARKUP], "exists already"),
        (["-o", "out"], "no suffix"),
        (["-o", ""], "is empty"),
        (["lost.nii", "-o", "out.nii"], "sparsr: lost.nii: cannot read"),
        (["-o", "out.nii", "--motion", "some"], "motion"),
        (["-o", "out.nii", "--align"], "needs a reference"),
        (["-o", "out.nii", "--max-memory", "1MB"], "memory limit"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, arguments, message):
    before = contents(tmp_path)
    assert fuse("ax.nii", "cor.nii", *arguments).refuses(message)
    assert contents(tmp_path) == before
