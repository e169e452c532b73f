import errno
import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from commands import contents, sparsr, upscale, visible, write_picture, write_scan

from sparsr import io
from sparsr._core.files import PARTIAL_PREFIX

COHORT = ("in", "-o", "out")


def test_a_bad_file_does_not_stop_the_rest(tree):
    (tree / "0.png").write_bytes((tree / "a.png").read_bytes()[:60])
    run = upscale(*COHORT)
    assert run.refuses("in/0.png")
    assert "3 done, 1 failed" in run.out
    write_picture(tree / "0.png")
    assert upscale(*COHORT, "--json").statuses == ["done", "skipped", "skipped", "skipped"]


def test_finished_work_is_skipped_with_its_record(tree):
    first = upscale(*COHORT, "--json")
    again = upscale(*COHORT, "--json", "--threads", 2, "--max-memory", "2GB", "--overwrite")
    assert again.statuses == ["skipped"] * 3
    assert again.results[0]["agreement_db"] == first.results[0]["agreement_db"]


def test_small_images_side_by_side_give_the_same_files(tree):
    write_picture(tree / "large.png", shape=(1100, 1100))
    (tree / "b.png").touch()
    for threads in (1, 3):
        run = upscale("in", "-o", f"out{threads}", "--threads", threads, "--format", "bmp")
        assert run.refuses("in/b.png")
    assert contents(Path("out3")) == contents(Path("out1"))


def test_an_unforeseen_error_stops_no_other_small_image(tree, monkeypatch):
    def inspect(path, real=io.inspect, **options):
        return 1 / 0 if path.parent.name == "one" else real(path, **options)

    monkeypatch.setattr(io, "inspect", inspect)
    assert upscale(*COHORT, "--threads", 2, "--json").statuses == ["done", "failed", "done"]


def test_a_moved_study_is_still_finished(tree):
    upscale(*COHORT)
    shutil.copytree("in", "in2", copy_function=shutil.copy)
    shutil.copytree("out", "out2", copy_function=shutil.copy)
    assert upscale("in2", "-o", "out2", "--json").statuses == ["skipped"] * 3


@pytest.mark.parametrize(
    "change", [("--scale", 3), ("--method", "adaptive"), ("--noise", 2), ("--blur", "box")]
)
def test_other_settings_are_neither_skipped_nor_replaced(tree, change):
    upscale(*COHORT)
    before = contents(Path("out"))
    run = upscale(*COHORT, *change, "--json")
    assert run.statuses == ["failed"] * 3
    assert f"({change[0][2:]}" in run.errors[0]
    assert contents(Path("out")) == before
    assert upscale(*COHORT, *change, "--json", "--overwrite").statuses == ["done"] * 3


def test_a_changed_input_is_noticed_whatever_its_size_and_date(tree):
    path = write_picture(tree / "c.bmp", seed=1)
    upscale(*COHORT)
    status = path.stat()
    os.utime(write_picture(path, seed=2), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert upscale(*COHORT).refuses("(input)")


def test_a_changed_sidecar_is_noticed(tree):
    write_scan(tree / "scan.nii")
    upscale(*COHORT)
    (tree / "scan.json").write_text('{"SliceThickness": 2}')
    assert upscale(*COHORT).refuses("(input)")


def test_a_retrained_model_is_noticed(tree):
    def train(seed):
        sharp = write_picture(Path("sharp.png"), seed, shape=(96, 96))
        settings = ("--method", "zeyde", "--set", "atoms=16", "--overwrite")
        assert sparsr("train", sharp, "-o", "m.npz", "--scale", 2, *settings).status == 0

    command = ("upscale", "in/one", "-o", "out", "--model", "m.npz")
    train(seed=1)
    assert sparsr(*command).status == 0
    train(seed=2)
    assert sparsr(*command).refuses("(model)")


def test_an_edited_or_foreign_result_is_kept(tree):
    upscale(*COHORT)
    Path("out/a.png").write_text("edited")
    Path("out/one/.sparsr/b.png.json").write_text("{")
    Path("out/two/b.png").unlink()
    run = upscale(*COHORT, "--json")
    assert run.statuses == ["failed", "failed", "done"]
    assert "has changed" in run.errors[0]
    assert "exists already" in run.errors[1]
    assert Path("out/a.png").read_text() == "edited"


def test_a_foreign_companion_is_kept(tree):
    write_scan(tree / "one/scan.hdr")
    Path("out").mkdir()
    Path("out/scan.img").write_text("mine")
    assert upscale("in/one", "-o", "out").refuses("scan.img: exists")
    assert Path("out/scan.img").read_text() == "mine"


def stopped_at_rename(count, number, *arguments):
    """The exit status of a run that is sent a signal just before its `count`-th rename."""

    def child():
        renames, rename = itertools.count(), Path.replace

        def signal_then_rename(path, target):
            if next(renames) == count:
                signal.raise_signal(number)
            return rename(path, target)

        Path.replace = signal_then_rename
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.exit(upscale(*arguments).status)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_a_run_stopped_at_any_step_resumes_to_the_same_files(tree, number, flags):
    write_scan(tree / "one/scan.hdr")
    upscale("in/one", "-o", "calm")
    expected = contents(Path("calm"))
    for count in itertools.count():
        out = Path(f"out{count}")
        if flags:
            upscale("in/one", "-o", out, "--scale", 3)
        older = contents(out)
        status = stopped_at_rename(count, number, "in/one", "-o", out, *flags)
        if status == 0:
            break
        assert status == (-number if number == signal.SIGKILL else 130)
        left = contents(out)
        assert all(left[name] in (expected[name], older.get(name)) for name in visible(out))
        assert number == signal.SIGKILL or not any(PARTIAL_PREFIX in name for name in left)
        assert upscale("in/one", "-o", out, *flags).status == 0
        assert contents(out) == expected
    assert count > 5


def test_another_run_s_partial_files_are_left_alone(tree):
    stopped_at_rename(0, signal.SIGKILL, "in/a.png", "-o", "out/")
    upscale("in/one", "-o", "out")
    assert any(name.startswith(PARTIAL_PREFIX) for name in contents(Path("out")))


def test_a_full_disk_stops_the_run(tree, monkeypatch):
    def no_room(path, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", no_room)
    run = upscale(*COHORT)
    assert run.errors == ["sparsr: out/a.png: cannot write: No space left on device"]
    assert "1 failed, 2 not started" in run.out
    assert set(contents(Path("out"))) <= {".sparsr"}
