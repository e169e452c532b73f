from dataclasses import replace

import numpy as np
import pytest
from commands import texture, upscale, write_picture, write_scan
from nibabel.orientations import apply_orientation, inv_ornt_aff

import sparsr
from sparsr.api import Options, restore
from sparsr.report.planes import planes
from sparsr.report.preview import Preview, preview
from sparsr.report.run import Entry, ranked

SCAN = sparsr.Image(texture((12, 14, 6)), "XYZ", np.diag([1.0, 1, 3, 1]), "mm", "scan")


@pytest.mark.parametrize(
    "image",
    [
        SCAN,
        replace(SCAN, pixels=texture((12, 14, 6, 2)), axes="XYZT"),
        replace(SCAN, pixels=texture((12, 14, 1))),
        replace(SCAN, pixels=texture((6, 2, 12, 14)), axes="ZCYX", kind="microscopy"),
        sparsr.Image(texture((20, 30, 3)).astype(np.uint8), "YXS", colour="RGB"),
        sparsr.Image(np.full((20, 30, 4), 90, np.uint8), "YXS", colour="CMYK"),
        sparsr.Image(np.full((2, 20, 30, 2), 90, np.uint16), "TYXS", colour="LA"),
        sparsr.Image(np.ones((1, 1), np.float32), "YX"),
    ],
)
def test_interpolation_adds_no_detail(image):
    result = restore(image, Options(scale=2.5, method="bicubic"))
    assert preview(image, result.image.pixels, result.record["factors"]).detail < 0.003


def test_added_detail_is_measured_against_the_display_window():
    flat = sparsr.Image(np.full((8, 8), 100, np.uint8), "YX")
    assert preview(flat, np.full((16, 16), 151, np.uint8), (2, 2)).detail == pytest.approx(0.2)


@pytest.mark.parametrize("order", [[[0, 1], [1, 1], [2, 1]], [[2, -1], [0, -1], [1, 1]]])
def test_planes_are_upright_however_the_voxels_are_stored(order):
    right, front, up = np.indices((9, 11, 13), np.float32)
    affine = inv_ornt_aff(np.array(order), right.shape)
    pixels = apply_orientation(right + 10 * front + 100 * up, order)
    scan = replace(SCAN, pixels=pixels, affine=affine)
    slopes = {
        plane.title: [np.diff(plane.after, axis=axis).mean() for axis in (0, 1)]
        for plane in planes(scan, pixels, (1, 1, 1), 100)
    }
    assert slopes == {"Axial": [-10, 1], "Coronal": [-100, 1], "Sagittal": [-100, 10]}


def test_a_large_picture_gets_a_close_up_of_what_changed():
    before = sparsr.Image(np.zeros((300, 600), np.float32), "YX")
    after = np.zeros((600, 1200), np.float32)
    after[500:560, 1100:1160] = 1
    whole, close_up = planes(before, after, (2, 2), 300)
    assert (whole.after.shape, whole.aspect) == ((150, 300, 1), 2)
    assert close_up.after.sum() == 60 * 60


def test_failures_and_outliers_come_first():
    def entry(name, noise, residual):
        record = {"factors": [1, 1, 4], "white": 100, "noise": noise, "agreement_rms": residual}
        return Entry(name, "", record, Preview((), 0.02))

    usual = [entry(f"usual{n}", 2 + n / 10, 2 - n / 10) for n in range(6)]
    odd = [entry("noisy", 6, 2), entry("exact", 2, 0), entry("unfaithful", 2, 20)]
    rows = ranked([*usual, *odd, Entry("broken", "", error="empty")])
    assert [(row.entry.name, row.remarks) for row in rows[:4]] == [
        ("broken", []),
        ("unfaithful", ["poor agreement"]),
        ("noisy", ["noisy"]),
        ("usual0", []),
    ]
    assert not any(row.remarks for row in rows[3:])


@pytest.mark.parametrize("flags", [(), ("--format", "tif")])
def test_a_report_of_finished_work_equals_the_first(tmp_path, flags):
    write_picture(tmp_path / "in/a.png")
    write_scan(tmp_path / "in/b.nii.gz")
    (tmp_path / "in/c.png").touch()
    command = (tmp_path / "in", "-o", tmp_path / "out", "--report", *flags)
    report = tmp_path / "out/sparsr-report.html"
    assert upscale(*command).out.endswith(f"Report: {report}\n")
    first = report.read_text()
    assert tmp_path.name not in first
    assert "2 done already" in upscale(*command).out
    assert report.read_text() == first


def test_a_page_that_is_no_report_is_kept(tmp_path):
    (tmp_path / "a_sr-report.html").write_text("mine")
    assert upscale(write_picture(tmp_path / "a.png"), "--report").refuses("--overwrite")
    assert (tmp_path / "a_sr-report.html").read_text() == "mine"


def test_files_of_one_name_are_all_counted_as_passed_over(tmp_path):
    for folder in ("one", "two"):
        write_picture(tmp_path / "in" / folder / "a.png").with_name("notes.txt").touch()
    upscale(tmp_path / "in", "-o", tmp_path / "out", "--report")
    assert "Passed over: 2" in (tmp_path / "out/sparsr-report.html").read_text()
