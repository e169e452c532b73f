from dataclasses import replace

import numpy as np
import pytest
from commands import texture, upscale, write_picture
from pages import interpolated

import sparsr
from sparsr.report import facts
from sparsr.report.entry import Entry
from sparsr.report.findings import added_detail, findings
from sparsr.report.flags import ranked

SCAN = sparsr.Image(texture((12, 14, 6)), "XYZ", np.diag([1.0, 1, 3, 1]), "mm", "scan")
PICTURE = sparsr.Image(texture((20, 30)).astype(np.uint8), "YX")


def entry(name, image=SCAN, **changes):
    subject = interpolated(image)
    record = subject.record | {"white": 100, "noise": 2, "agreement_rms": 2} | changes
    return Entry(name, name, record, findings(subject, name), "0")


def labels(entries):
    rows = ranked(entries)
    return [(row.entry.name, [flag.label for flag in row.faults + row.remarks]) for row in rows]


@pytest.mark.parametrize(
    "image",
    [
        SCAN,
        replace(SCAN, pixels=texture((12, 14, 6, 2)), axes="XYZT"),
        replace(SCAN, pixels=texture((12, 14, 1))),
        replace(SCAN, pixels=texture((6, 2, 12, 14)), axes="ZCYX", kind="microscopy"),
        replace(SCAN, uneven_slices=np.column_stack([[0, 0.6, 1.2, 2.6, 3.8, 5], [2] * 6])),
        sparsr.Image(texture((20, 30, 3)), "YXS", colour="RGB"),
        sparsr.Image(np.full((2, 20, 30, 2), 90, np.uint16), "TYXS", colour="LA"),
        sparsr.Image(np.ones((1, 1), np.float32), "YX"),
    ],
)
def test_interpolation_adds_no_detail(image):
    assert added_detail(interpolated(image, scale=2.5)) < 0.3  # of 255


def test_added_detail_is_a_share_of_the_data_range_as_noise_is():
    subject = interpolated(SCAN)
    subject = replace(subject, result=replace(subject.result, pixels=subject.result.pixels + 5))
    found = Entry("", "", subject.record | {"noise": 5}, findings(subject, ""))
    assert found.measure("detail") == pytest.approx(found.measure("noise"), rel=0.01)


def test_failures_faults_and_outliers_come_first():
    usual = [entry(f"usual{n + 8}", noise=2 + n / 10, agreement_rms=2 - n / 10) for n in range(6)]
    odd = [entry("noisy", noise=6), entry("exact", agreement_rms=0), entry("far", agreement_rms=20)]
    warned = entry("warned", warnings=["a residual in any words"], warning_kinds=["self-check"])
    assert labels([*usual, *odd, warned, Entry("broken", "", error="empty")])[:8] == [
        ("broken", []),
        ("warned", ["failed self-check"]),
        ("far", ["poor agreement"]),
        ("noisy", ["noisy"]),
        *((name, []) for name in ("exact", "usual8", "usual9", "usual10")),
    ]


@pytest.mark.parametrize(
    "other",
    [
        entry("picture", PICTURE, noise=0),
        entry("ct", replace(SCAN, modality="CT"), noise=0),
        entry("knee", replace(SCAN, affine=np.diag([0.4, 0.4, 3, 1])), noise=0),
        entry("sub-01_FLAIR.nii", noise=0),
    ],
)
def test_only_like_is_compared_with_like(other):
    rows = ranked([other] * 6 + [entry("scan")] * 2)
    assert not any(row.remarks for row in rows)
    assert {row.entry.name for row in rows if row.is_compared} == {other.name}


def test_a_page_does_not_claim_a_comparison_that_it_did_not_make(tmp_path):
    for seed in range(5):
        write_picture(tmp_path / f"in/{seed}.png", seed)
        upscale(tmp_path / "in", "-o", tmp_path / "out", "--report")
        page = (tmp_path / "out/sparsr-report.html").read_text()
        assert ("unlike the rest" in page) == (seed == 4)


@pytest.mark.parametrize(
    ("emptied", "value", "expected"),
    [
        ([2, 3], 0, ["empty slices"]),
        ([2], np.nan, ["empty slices"]),
        ([0, 5], 0, []),
        (slice(6), 7, ["blank"]),
    ],
)
def test_empty_slices_are_a_fault_but_not_at_the_ends(emptied, value, expected):
    pixels = SCAN.pixels.copy()
    pixels[:, :, emptied] = value
    assert labels([entry("a", replace(SCAN, pixels=pixels))]) == [("a", expected)]


@pytest.mark.parametrize(
    ("image", "blur", "words"),
    [
        (SCAN, "slice:0.8", "slices 2.4 mm thick"),
        (SCAN, "gaussian:1", "a Gaussian, 2.35 mm wide at half its height"),
        (PICTURE, "fwhm:1.5", "a Gaussian, 1.5 input pixels wide"),
    ],
)
def test_a_blur_is_told_in_words_with_units(image, blur, words):
    found = entry("a", image, method="cascade", blur=blur, blur_reason="stated")
    assert words in dict(facts.assumed(found))["Blur"]


def test_a_scan_that_covers_little_is_flagged_and_a_cropped_mask_is_not():
    scan, mask = entry("scan", coverage=0.2), entry("mask", coverage=0.2, method="labels")
    assert labels([scan, mask]) == [("scan", ["covers little"]), ("mask", [])]
