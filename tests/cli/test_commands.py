import io
import json
import logging
import re
import subprocess
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import nibabel
import numba
import numpy as np
import PIL.Image
import pytest
from commands import contents, sparsr, upscale, write_picture, write_scan
from skimage.metrics import peak_signal_noise_ratio

from sparsr import Model, __version__, load
from sparsr import upscale as upscale_in_python
from sparsr._core.progress import reporting_to, track
from sparsr.cli import main
from sparsr.cli.bars import Bars
from sparsr.cli.program import app
from sparsr.cli.progress import showing_progress


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_picture(Path("a.png"), shape=(96, 90))
    write_scan(Path("scan.nii"))
    return tmp_path


def pixels(name):
    return np.asarray(PIL.Image.open(name))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sparsr", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "upscale" in run.stdout
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "rich"}


def test_version_and_help():
    assert sparsr("--version").out == f"sparsr {__version__}\n"
    assert "Commands:" in sparsr().out
    for name in (command.callback.__name__ for command in app.registered_commands):
        assert f"Usage: sparsr {name}" in sparsr(name, "-h").out


def test_the_manual_names_every_option():
    manual = (Path(__file__).parents[2] / "docs/command.md").read_text()
    for name in (command.callback.__name__ for command in app.registered_commands):
        options = set(re.findall(r"--[a-z]+(?:-[a-z]+)*", sparsr(name, "-h").out)) - {"--help"}
        assert not [option for option in options if option not in manual]


def test_upscale_matches_python_and_says_what_it_assumed():
    run = sparsr("upscale", "a.png", "--scale", 3, "--noise", 1.5, "--method", "adaptive")
    expected = upscale_in_python(pixels("a.png"), 3, noise=1.5, method="adaptive")
    np.testing.assert_array_equal(pixels("a_sr.png"), expected)
    for words in ("96x90 -> 288x270", "adaptive", "Blur", "Agreement"):
        assert words in run.out


def test_a_nifti_run_needs_no_pydicom_but_can_still_import_it():
    script = (
        "import sys; from sparsr.cli import main; assert main() == 0; "
        "assert 'pydicom' not in sys.modules; import pydicom"
    )
    subprocess.run([sys.executable, "-c", script, "info", "scan.nii"], check=True)


def test_score_says_if_two_scans_are_stored_in_different_orders():
    nibabel.save(nibabel.load("scan.nii").slicer[::-1], "flipped.nii")
    [warning] = sparsr("score", "flipped.nii", "scan.nii").errors
    assert "LAS in flipped.nii but RAS in scan.nii" in warning
    assert not sparsr("score", "scan.nii", "scan.nii").errors


def test_degrade_upscale_and_score():
    assert sparsr("degrade", "a.png", "-o", "small.png", "--scale", 3).status == 0
    assert upscale("small.png", "-o", "back.png", "--scale", 3).status == 0
    found = json.loads(sparsr("score", "back.png", "a.png", "--json").out)
    truth = peak_signal_noise_ratio(pixels("a.png"), pixels("back.png"))
    assert found["psnr"] == pytest.approx(truth)
    assert f"{truth:.2f} dB" in sparsr("score", "back.png", "a.png").out
    assert json.loads(sparsr("score", "a.png", "a.png", "--json").out)["psnr"] is None


def test_train_describe_draw_and_use_a_model():
    settings = ("--method", "zeyde", "--set", "atoms=16", "--blur", "box")
    assert sparsr("train", "*.png", "-o", "m.npz", "--scale", 2, *settings).status == 0
    assert Model.load("m.npz").parameters["atoms"] == 16
    assert "atoms=16" in sparsr("info", "m.npz", "--atoms", "atoms.png").out
    assert pixels("atoms.png").std() > 0
    run = sparsr("upscale", "a.png", "--model", "m.npz", "--noise", 2)
    assert all(
        words in run.out for words in ("zeyde, balanced quality, model m.npz", "box", "2 RMS")
    )
    assert sparsr("upscale", "a.png", "--model", "m.npz", "--scale", 3, "-o", "b.png").refuses(
        "3x3"
    )


def test_train_passes_over_a_mask_and_degrade_blurs_it():
    PIL.Image.fromarray(np.uint8(255) * (pixels("a.png") > 99)).save("a_mask.png")
    settings = ("--method", "zeyde", "--set", "atoms=16", "--scale", 2)
    run = sparsr("train", "a.png", "a_mask.png", "-o", "m.npz", *settings)
    assert "Passed over a_mask.png: a label map" in run.out and "from 1 image" in run.out
    assert "label" not in sparsr("degrade", "a_mask.png", "-o", "small.png", "--scale", 2).out
    assert len(np.unique(pixels("small.png"))) > 2


def test_info_describes_files_and_methods():
    assert all(words in sparsr("info", "scan.nii").out for words in ("12x14x6", "1x1x3 mm", "RAS"))
    assert "atoms" in sparsr("info", "romp").out


def test_labels_keep_their_values():
    PIL.Image.fromarray(np.uint8(40) * (pixels("a.png") // 100)).save("mask.png")
    assert sparsr("upscale", "mask.png", "--labels", "--report").status == 0
    assert set(np.unique(load("mask_sr.png").pixels)) == {0, 40, 80}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("enlarge a.png", "No such command"),
        ("upscale", "INPUT"),
        ("upscale a.png --scal 3", "--scale"),
        ("upscale a.png --scale big", "scale"),
        ("upscale a.png --scale 2 --spacing 1", "not both"),
        ("upscale a.png --method rmop", "romp"),
        ("upscale a.png --method romp --set atom=3", "atoms"),
        ("upscale a.png --set atoms", "NAME=VALUE"),
        ("upscale a.png --threads 0", "--threads"),
        ("upscale a.png --model a.png", "not a sparsr model"),
        ("upscale a.png --method bicubic -o b.xyz", "b.xyz"),
        ("upscale a.png --method bicubic --scale 1,2,3", "a.png"),
        ("upscale b.png --method bicubic", "b.png: cannot read"),
        ("train a.png -o a.png --scale 2 --method romp --overwrite", ".npz"),
        ("train a.png -o m.npz --scale 2 --method bicubic", "nothing to learn"),
        ("degrade a.png -o a.png --scale 2 --overwrite", "input"),
        ("degrade a.png -o b.png", "--scale"),
        ("score a.png scan.nii", "shape"),
        ("info b.png", "b.png"),
        ("info .", "no DICOM series"),
        ("info a.png --atoms b.png", "model"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, command, words):
    before = contents(folder)
    assert sparsr(*command.split()).refuses(words)
    assert contents(folder) == before


def test_names_are_neither_markup_nor_control_codes():
    name = "[bold]\x1b[2J\n\udcff.png"
    shown = r"[bold]\x1b[2J\n\udcff.png"
    assert sparsr("info", name).refuses(shown)
    assert shown in upscale(write_picture(Path(name)), "--report").out


def test_an_ascii_terminal_survives_any_name():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as out:
        assert main(["info", str(write_picture(Path("é.png")))]) == 0
    assert out.buffer.getvalue().startswith(rb"\xe9.png")


def test_libraries_are_kept_quiet(monkeypatch, caplog, recwarn):
    def talkative(path):
        logging.getLogger("library").error("Traceback")
        warnings.warn("a patient's name", stacklevel=1)
        return load(path)

    monkeypatch.setattr("sparsr.io.load", talkative)
    assert sparsr("score", "a.png", "a.png").status == 0
    assert not caplog.records
    assert not recwarn.list


def test_a_fault_in_sparsr_is_one_line_unless_debugging(monkeypatch):
    monkeypatch.setattr("sparsr.io.load", lambda path: 1 / 0)
    assert sparsr("score", "a.png", "a.png").refuses("unexpected ZeroDivisionError")
    monkeypatch.setenv("SPARSR_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        sparsr("score", "a.png", "a.png")


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    for notices in (1, 0):
        with showing_progress():
            first(), second()
        assert capsys.readouterr().err.count("Compiling") == notices


def test_bars_follow_nested_work(monkeypatch):
    monkeypatch.setattr("sparsr.cli.bars._SECONDS_BEFORE_SHOWING", -1)
    bars, seen = Bars(), []
    with reporting_to(bars):
        for _ in track("ab", "[b]Images"):
            next(track("xyz", "Tiles"))  # abandoned, as when an image fails
            seen.append(
                [str(cell) for c in bars.live().get_renderable().columns[:3:2] for cell in c.cells]
            )
    assert seen == [["[b]Images", "Tiles", f"{done}/2", "0/3"] for done in (0, 1)]
    assert bars.live().get_renderable().row_count == 0
