"""Whole runs, in the circumstances of real studies and shared machines."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nibabel
import numpy as np
import pytest
from commands import QUICK, contents, texture, upscale, visible, write_picture, write_scan

from sparsr._core.files import PARTIAL_PREFIX


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_isotropic_scan_is_passed_over_unless_it_is_all_that_was_asked_for():
    write_scan(Path("in/t2.nii"))
    nibabel.Nifti1Image(texture((9, 9, 9)), np.eye(4)).to_filename("in/t1.nii")
    run = upscale("in", "-o", "out", "--report")
    assert (run.status, run.errors) == (0, [])
    assert "Passed over in/t1.nii" in run.out
    document = json.loads(upscale("in", "-o", "out", "--json").out)
    assert [*document["passed_over"]] == ["in/t1.nii"] and len(document["results"]) == 1
    assert upscale("in/t1.nii").status == upscale("in/t1.nii", "-o", "out/").status == 1


def test_a_mask_beside_its_scan_keeps_its_values():
    scan = nibabel.load(write_scan(Path("in/t2.nii")))
    mask = np.array([0, 2, 12], "u1")[np.digitize(scan.dataobj, [100, 170])]
    nibabel.Nifti1Image(mask, scan.affine).to_filename("in/t2_dseg.nii")
    upscale("in", "-o", "out")
    upscale("in", "-o", "blurred", "--no-labels")
    assert set(np.unique(nibabel.load("out/t2_dseg.nii").dataobj)) == {0, 2, 12}
    for path in ("out/t2.nii", "blurred/t2_dseg.nii"):
        assert len(np.unique(nibabel.load(path).dataobj)) > 20


def test_the_same_command_twice_at_once_does_each_file_once():
    for seed in range(60):
        write_picture(Path(f"in/{seed}.png"), seed)
    command = ["upscale", "in", "-o", "out", "--json", *QUICK]
    # Both wait until they have imported everything, so that they really overlap.
    script = "import sys, sparsr.batch.task, sparsr.cli as c; print(); input(); sys.exit(c.main())"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, "-uc", script, *command], **pipes) for _ in "ab"]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        print(file=run.stdin, flush=True)
    results = [result for run in runs for result in json.loads(run.communicate()[0])["results"]]
    assert [run.returncode for run in runs] == [0, 0]
    assert Counter(result["status"] for result in results) == {"done": 60, "skipped": 60}
    assert not any(PARTIAL_PREFIX in name for name in contents(Path("out")))


@pytest.mark.parametrize("name", ["~scan.nii", "~root.nii.gz", "é" * 123 + ".nii"])
def test_any_legal_name_gets_a_result(name):
    write_scan(Path(name).absolute())
    assert upscale(f"./{name}", "--report").status == 0
    for status in ("done", "skipped"):
        assert upscale(".", "-o", "out", "--scale", 2, "--json").statuses == [status] * 2


def test_two_forms_of_one_scan_get_a_sidecar_each():
    write_scan(Path("in/a.nii"))
    write_scan(Path("in/a.nii.gz"))
    for status in ("done", "skipped"):
        assert upscale("in", "-o", "out", "--json").statuses == [status] * 2
    assert visible(Path("out")) == ["a.json", "a.nii", "a.nii.gz", "a.nii.gz.json"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--scale", "1x1x3"),
        ("--spacing", "1mm", "--thickness", "2500um"),
        ("--quality", "Fast"),
    ],
)
def test_options_are_taken_as_people_write_them(flags):
    [result] = upscale(write_scan(Path("a.nii")), "--json", *flags).results
    assert result["output_shape"] == [12, 14, 18]


def test_a_writer_s_copies_count_against_the_memory_limit():
    write_picture(Path("a.png"), shape=(500, 500))
    flags = ("--scale", 20, "--max-memory", "700MB", "--dry-run")
    assert upscale("a.png", "-o", "b.tif", *flags).status == 0
    assert upscale("a.png", "-o", "b.webp", *flags).refuses("writing this result")
