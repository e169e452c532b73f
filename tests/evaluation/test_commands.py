import csv
import json
import re

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
from evaluation.phantoms import head
from skimage import data

from sparsr.cli import main
from sparsr.evaluation import dice

NAMES = ["=1+1", "<img src=x>[red]"]


def sparsr(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, pixels in zip(NAMES, (data.camera(), data.astronaut()), strict=True):
        PIL.Image.fromarray(pixels[100:160, 200:270]).save(folder / f"{name}.png")
    return folder


def test_bench_writes_the_same_figures_everywhere_and_names_stay_text(photos, tmp_path, capsys):
    out = tmp_path / "out"
    assert sparsr("bench", photos, "-o", out, "--methods", "adaptive, original", "--scale", 3) == 0
    with (out / "general.csv").open(newline="") as file:
        lines = [line for line in csv.DictReader(file) if line["method"] == "adaptive"]
    assert {line["image"] for line in lines} == {"'=1+1", NAMES[1]}
    mean = np.mean([float(line["psnr"]) for line in lines])
    rows = json.loads((out / "general.json").read_text(), parse_constant=pytest.fail)["means"]
    figures = {row["method"]: row["figures"]["psnr"]["mean"] for row in rows}
    assert figures["adaptive"] == pytest.approx(mean, abs=1e-3)
    assert figures["original"] is None

    printed, page = capsys.readouterr().out, (out / "general.html").read_text()
    assert f"{figures['adaptive']:.2f}" in printed
    assert f"{figures['adaptive']:.2f}" in page
    assert NAMES[1] in printed
    assert "&lt;img src=x&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert sum(source.startswith("data:image/webp") for source in sources) == 2 * 5
    assert all(source.startswith("data:") for source in sources)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--protocol", "nope"], "unknown protocol"),
        (["--scale", "1"], "above 1"),
        (["--noise", "20"], "share of the data range"),
        (["--train", "{photos}"], "both trained on and tested"),
        (["--quick"], "exists already"),
    ],
)
def test_bench_refuses_in_one_line(photos, tmp_path, capsys, flags, message):
    (tmp_path / "general-quick.json").write_text("mine")
    flags = [flag.format(photos=photos) for flag in flags]
    assert sparsr("bench", photos, "-o", tmp_path, "--methods", "adaptive", *flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.read_text() for path in tmp_path.glob("general*")] == ["mine"]


def test_segment_masks_a_colour_picture_and_scores_it(tmp_path, capsys):
    pixels, truth = head()
    given, wanted, made = (tmp_path / f"{name}.png" for name in ("slice", "truth", "mask"))
    PIL.Image.fromarray((pixels * 255).astype(np.uint8)).convert("RGB").save(given)
    PIL.Image.fromarray(truth).save(wanted)
    assert sparsr("segment", given, "-o", made, "--method", "ncut", "--truth", wanted) == 0
    overlap = dice(np.asarray(PIL.Image.open(made)) == 255, truth)
    assert overlap > 0.85
    assert f"{overlap:.3f}" in capsys.readouterr().out
    assert sparsr("segment", given, "-o", wanted, "--truth", wanted, "--overwrite") == 1


def test_segment_keeps_a_scans_grid_and_finds_its_slices(tmp_path):
    planes, truths = zip(*(head(96, (0.2, -0.25, r)) for r in (0, 0.14, 0.14, 0)), strict=True)
    affine = np.array([[0, 2, 0, -9], [0, 0, 2, 4], [6, 0, 0, 1], [0, 0, 0, 1.0]])
    nib.save(nib.Nifti1Image(np.stack(planes) * 800, affine), tmp_path / "scan.nii")
    assert sparsr("segment", tmp_path / "scan.nii", "-o", tmp_path / "mask.nii") == 0
    mask = nib.load(tmp_path / "mask.nii")
    assert np.allclose(mask.affine, affine)
    assert dice(mask.get_fdata() == 1, np.stack(truths)) > 0.85
