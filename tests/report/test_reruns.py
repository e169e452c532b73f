"""A report after later runs: never stale, and never cut down."""

import errno
import re
import shutil
from pathlib import Path

import pytest
from commands import contents, upscale, visible, write_picture, write_scan

from sparsr.batch.outputs import Output
from sparsr.report.entry import Entry
from sparsr.report.store import Store

REPORT = Path("out/sparsr-report.html")


@pytest.fixture(autouse=True)
def _cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_picture(Path("in/a.png"))
    write_scan(Path("in/b.nii.gz"))
    write_picture(Path("in/c.png"), 1)


def rows():
    """Each row's name, and whether it failed and has pictures."""
    found = re.findall(
        r'<tr data-key(.*?)<td class="file">(.*?)</td>(.*?)</tr>', REPORT.read_text(), re.S
    )
    return {name: (">failed<" in rest, "has-pictures" in tag) for tag, name, rest in found}


GOOD, FAILED, FAILED_WITH_EARLIER = (False, True), (True, False), (True, True)


def pictures():
    files = contents(Store(REPORT).folder)
    return {name: data for name, data in files.items() if name.endswith(".js")}


@pytest.mark.parametrize("flags", [(), ("--format", "tif")])
def test_a_report_of_finished_work_equals_the_first(tmp_path, flags):
    Path("in/d.png").touch()
    command = (tmp_path / "in", "-o", tmp_path / "out", "--report", *flags)
    assert upscale(*command).out.endswith(f"Report: {REPORT.absolute()}\n")
    first, first_pictures = REPORT.read_text(), pictures()
    assert not any(tmp_path.name in str(data) for data in contents(Path("out")).values())
    shutil.rmtree(Store(REPORT).folder)
    assert "3 done already" in upscale(*command).out
    assert REPORT.read_text() == first and pictures() == first_pictures


def test_runs_on_subsets_add_up():
    upscale("in/a.png", "-o", "out/", "--report")
    assert not Store(REPORT).folder.exists()
    upscale("in/b.nii.gz", "in/c.png", "-o", "out", "--report")
    assert rows() == dict.fromkeys(["a.png", "b.nii.gz", "c.png"], GOOD)
    added_up = pictures()
    upscale("in", "-o", "out", "--report")
    assert pictures() == added_up
    shutil.rmtree("out")
    upscale("in", "-o", "out", "--report")
    assert pictures() == added_up


def test_a_rerun_in_which_all_fail_says_so_and_the_next_one_recovers():
    upscale("in", "-o", "out", "--report")
    assert upscale("in", "-o", "out", "--report", "--scale", 3).status == 1
    assert "Every input failed" in REPORT.read_text()
    assert set(rows().values()) == {FAILED_WITH_EARLIER}
    upscale("in", "-o", "out", "--report")
    assert set(rows().values()) == {GOOD}


def test_a_rerun_without_the_flag_keeps_the_report_true():
    upscale("in", "-o", "out", "--report")
    assert "Report: " in upscale("in/a.png", "-o", "out/", "--scale", 3, "--overwrite").out
    assert "48 \N{MULTIPLICATION SIGN} 36 pixels" in REPORT.read_text() and len(rows()) == 3


def test_rows_follow_what_became_of_their_files():
    for name in "de":
        Path(f"in/{name}.png").touch()
    upscale("in", "-o", "out", "--report")
    Path("out/b.nii.gz").unlink()
    write_picture(Path("out/c.png"), 7)
    Path("in/d.png").unlink()
    upscale("in/a.png", "-o", "out/", "--report")
    assert rows() == {"a.png": GOOD, "c.png": FAILED, "e.png": FAILED}
    assert len({name.partition("/")[0] for name in pictures()}) == 1


def test_a_row_that_another_run_has_just_replaced_is_left_alone():
    upscale("in", "-o", "out", "--report")
    store = Store(REPORT)
    read_earlier = store.entry("a.png")
    upscale("in", "-o", "out", "--scale", 3, "--overwrite")
    store.revise(read_earlier, Entry("a.png", "a.png", error="has changed"))
    store.remove(read_earlier)
    assert store.entry("a.png").record["factors"] == [3, 3]


def test_a_page_tells_of_a_run_that_a_full_disk_stopped(monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    upscale("in", "-o", "out", "--report")
    monkeypatch.setattr(Output, "write", fail)
    assert upscale("in", "-o", "out", "--scale", 3, "--overwrite").status == 1
    assert set(rows().values()) == {FAILED_WITH_EARLIER} and "No space left" in REPORT.read_text()


def test_a_copied_study_keeps_its_rows():
    upscale("in", "-o", "first", "--report")
    shutil.copytree("first", "out", copy_function=shutil.copyfile)
    upscale("in/a.png", "-o", "out/", "--report")
    assert list(rows().values()) == [GOOD] * 3


@pytest.mark.parametrize("names", [("a.png", "x.jpg"), ("b.nii.gz", "x.nii")])
def test_a_single_result_can_be_reported_afterwards(names):
    command, result = (f"in/{names[0]}", "-o", names[1]), Path(names[1])
    upscale(*command)
    made = result.stat().st_mtime_ns
    assert upscale(*command, "--report", "--scale", 3).refuses("exists already")
    assert not Path("x-report.html").exists()
    assert upscale(*command, "--report", "--json").statuses == ["skipped"]
    assert result.stat().st_mtime_ns == made and "part-scene" in Path("x-report.html").read_text()
    assert upscale(*command, "--report", "--scale", 3).refuses("exists already")
    assert "part-scene" in (page := Path("x-report.html").read_text()) and "exists already" in page
    assert not [name for name in contents(Path()) if "_files" in name or "partial" in name]


def test_a_page_that_is_no_report_is_kept():
    Path("in/a_sr-report.html").write_text("mine")
    assert upscale("in/a.png", "--report").refuses("--overwrite")
    assert upscale("in/a.png", "--overwrite").status == 0
    assert Path("in/a_sr-report.html").read_text() == "mine"


def test_the_reports_own_folder_is_not_searched():
    upscale("in", "--report")
    assert any("_files/" in name for name in visible(Path("in")))
    assert "_files" not in upscale("in", "--report").out


def test_files_of_one_name_are_all_counted_as_passed_over():
    for folder in ("one", "two"):
        write_picture(Path("in", folder, "a.png")).with_name("notes.txt").touch()
    upscale("in", "-o", "out", "--report")
    assert "Passed over: 2" in REPORT.read_text()
