"""Scans in the viewer, against landmarks that are planted at known places in the world."""

import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from commands import texture, upscale
from nibabel.affines import apply_affine, from_matvec
from pages import interpolated, report_of
from scipy.spatial.transform import Rotation
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

import sparsr
from sparsr.fusion.members import stack_record
from sparsr.report.scene import building, fitting
from sparsr.report.scene.building import Subject

MIDDLE = np.array([10.0, -20, 30])
LANDMARK = MIDDLE + np.array([7, 5, -6])  # to the patient's right, front and feet
# Each plane's letters at its left and top, and the world's axis and sign to the right and down.
PLANES = {
    "Axial": ("R", "A", (0, -1), (1, -1)),
    "Coronal": ("R", "S", (0, -1), (2, -1)),
    "Sagittal": ("A", "S", (1, -1), (2, -1)),
}
STEPS = {
    "RAS": np.diag([1.0, 1, 2]),
    "LPI": np.diag([-1.0, -1, -2]),
    "PIL": np.array([[0, 0, -2.0], [-1, 0, 0], [0, -1, 0]]),
    "SLA": np.array([[0, -1, 0], [0, 0, 2.0], [1, 0, 0]]),
    "oblique": Rotation.from_euler("xz", (12, -10), True).as_matrix() @ np.diag([-1.0, 1, 2]),
    "tilted": np.array([[-1, 0, 0], [0, -1, 0.5], [0, 0, 2.0]]),
}


def planted(steps, shape=(30, 34, 16), motion=None):
    """A dim field with one bright ball. `motion` carries the ball with it."""
    affine = from_matvec(steps, MIDDLE - steps @ (np.array(shape) - 1) / 2)
    places = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    centre = LANDMARK if motion is None else apply_affine(motion, LANDMARK)
    ball = np.exp(-((places - centre) ** 2).sum(axis=-1) / 18)
    return sparsr.Image((100 + 900 * ball).astype("f4"), "XYZ", affine, "mm", "scan")


def canvas(plane):
    return f"[data-plane={plane}] canvas"


def show_only(page, display):
    page.choose("left", display)
    page.choose("right", display)
    assert set(page.texts(".name")) == {display}
    page.press("x", *"d" * 4, on="canvas")  # no cursor over the ball, and none of it saturated


def find_landmark(page):
    """Click the brightest spot in one plane after another."""
    for plane in ("Axial", "Coronal"):
        page.do(page.pointer(canvas(plane), *page.brightest(canvas(plane))).click())
    return page.position()


def check_sides(page):
    for plane, (left, top, *ways) in PLANES.items():
        assert page.texts(f"[data-plane={plane}] :is(.side.left, .side.top)") == [left, top]
        expected = [np.sign((LANDMARK - MIDDLE)[axis]) * sign for axis, sign in ways]
        assert np.sign(page.brightest(canvas(plane))).tolist() == expected


@pytest.mark.parametrize("order", STEPS)
def test_a_landmark_is_on_its_side_and_at_its_place_however_voxels_are_stored(
    visit_once, tmp_path, order
):
    subject = interpolated(planted(STEPS[order]), keep_tilt=True)
    page = visit_once(report_of(subject, tmp_path))
    show_only(page, "Result")
    assert find_landmark(page) == pytest.approx(LANDMARK, abs=1)
    check_sides(page)
    voxel = tuple(map(int, page.reads("index")))
    assert apply_affine(subject.result.affine, voxel) == pytest.approx(page.position(), abs=0.06)
    assert page.reads("result") == pytest.approx([subject.result.pixels[voxel]], abs=0.51)


def test_a_file_goes_through_the_command_to_the_right_sides(visit, tmp_path):
    scan = planted(STEPS["PIL"])
    nibabel.Nifti1Image(scan.pixels, scan.affine).to_filename(tmp_path / "a.nii")
    upscale(tmp_path / "a.nii", "--report")
    assert sorted(path.name for path in tmp_path.glob("*report*")) == ["a_sr-report.html"]
    page = visit(tmp_path / "a_sr-report.html")
    show_only(page, "Acquired")
    assert find_landmark(page) == pytest.approx(LANDMARK, abs=1.5)
    check_sides(page)
    page.click("[data-toggles=isMirrored]")
    assert page.texts(".side.left") == ["L", "L", "A"]
    assert page.brightest(canvas("Axial"))[0] > 0 > page.brightest(canvas("Sagittal"))[0]
    assert find_landmark(page) == pytest.approx(LANDMARK, abs=1.5)


def test_moved_stacks_and_a_reference_are_shown_where_they_belong(visit_once, tmp_path):
    moves = [from_matvec(np.eye(3), shift) for shift in ([-5, 0, 3], [4, -6, 0])]
    turned = from_matvec(Rotation.from_euler("z", 8, True).as_matrix())
    first = planted(STEPS["LPI"], motion=moves[0])
    second = planted(STEPS["SLA"], motion=turned @ moves[1] @ moves[0])
    result = planted(np.eye(3), (30, 34, 32))
    stack = stack_record("a", interpolated(first).record, 16)
    record = interpolated(first).record | {
        "alignment": {"transform": moves[0].tolist(), "degrees": 0, "shift": 6, "similarity": 1},
        "motion": "stacks",
        "stacks": [stack, stack | {"pose": (turned @ moves[1]).tolist(), "gain": 0.5}],
    }
    second = replace(second, pixels=2 * second.pixels)
    subject = Subject(first, result, record, None, [second], planted(STEPS["oblique"]))
    page = visit_once(report_of(subject, tmp_path))
    for name, key in (("Stack 1", "acquired"), ("Stack 2", "stack2"), ("Reference", "reference")):
        page.browser.refresh()
        page.settle()
        show_only(page, name)
        assert find_landmark(page) == pytest.approx(LANDMARK, abs=1.5)
        assert page.reads(key) == pytest.approx([950], abs=100)


def test_a_file_without_an_orientation_is_given_no_sides(visit_once, tmp_path):
    scan = nibabel.Nifti1Image(texture((12, 14, 6)), None)
    scan.header.set_zooms((1, 1, 3))
    scan.to_filename(tmp_path / "a.nii")
    upscale(tmp_path / "a.nii", "--report")
    page = visit_once(tmp_path / "a_sr-report.html")
    assert set(page.texts(".side")) == {""}
    assert "does not say which side is left" in page.texts(".shortfalls")[0]


UNEVEN = np.column_stack([[0, 0.6, 1.2, 2.6, 3.8, 5], np.full(6, 2.0)])


@pytest.mark.parametrize("uneven", [None, UNEVEN])
def test_the_pages_interpolation_is_sparsrs_own(visit_once, tmp_path, uneven):
    scan = sparsr.Image(texture((12, 14, 6)), "XYZ", np.diag([1.0, -1, 3.3, 1]), "mm")
    subject = interpolated(replace(scan, uneven_slices=uneven), scale=(1.5, 1, 3.3))
    page = visit_once(report_of(subject, tmp_path))
    page.choose("left", "Added detail")
    page.choose("right", "Added detail")
    page.press("x", on="canvas")
    for plane in PLANES:
        assert page.drawn(canvas(plane))[2:-2, 2:-2, :3].max() < 20  # 1 of 255 would make it 24


def test_slices_zoom_window_and_wipe_follow_the_mouse(visit, tmp_path):
    scan = planted(STEPS["LPI"])
    subject = interpolated(scan)
    subject = replace(subject, result=replace(subject.result, pixels=subject.result.pixels + 300))
    page, main = visit(report_of(subject, tmp_path)), canvas("Coronal")
    height, width = page.drawn(main).shape[:2]
    assert width / height == pytest.approx(30 / 32, rel=0.01)

    page.do(page.pointer(".divider").click_and_hold().move_by_offset(100, 0).release())
    row = page.pixels(main)[height // 3, :, 0].astype(int)
    assert np.diff(row[len(row) // 2 :]).argmax() == pytest.approx(100, abs=2)

    before, origin = page.position(), ScrollOrigin.from_element(page.one(main))
    page.do(page.pointer(main).scroll_from_origin(origin, 0, 120))
    assert page.position() - before == pytest.approx([0, -1, 0])

    page.click("[value=window]")
    window = float(page.one("[data-control=width]").get_property("value"))
    page.do(page.pointer(main, -100).click_and_hold().move_by_offset(-60, 0).release())
    assert float(page.one("[data-control=width]").get_property("value")) < 0.9 * window

    page.click("[data-control=in]", "[data-control=in]", "[value=pan]", "[data-toggles=showsCross]")
    page.press("]" * 10, on=main)
    page.do(page.pointer(main, -170, -100).click_and_hold().move_by_offset(150, 0).release())
    page.do(page.pointer(main, -170, 120).click_and_hold().move_by_offset(0, -150).release())
    page.click("[value=locate]")
    page.press(*"d" * 6, on=main)
    page.do(page.pointer(main, *page.brightest(main)).click())
    assert page.position()[::2] == pytest.approx(LANDMARK[::2], abs=1)


def test_two_fingers_zoom(chromium, visit_once, tmp_path):
    page = visit_once(report_of(interpolated(planted(STEPS["RAS"])), tmp_path))
    before, place, box = (
        page.texts("[data-control=zoom]")[0],
        page.position(),
        page.one("canvas").rect,
    )
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 3
    for kind, reach in (("Start", 50), ("Move", 75), ("Move", 100), ("End", 0)):
        points = [{"x": x + way * reach, "y": y, "id": way + 1} for way in (-1, 1) if reach]
        chromium.execute_cdp_cmd(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
        )
    page.settle()
    assert int(page.texts("[data-control=zoom]")[0][:-1]) == pytest.approx(
        2 * int(before[:-1]), abs=2
    )
    assert page.position() == pytest.approx(place)


def test_keys_move_the_cursor_as_the_screen_lies(visit, tmp_path):
    page = visit(report_of(interpolated(planted(STEPS["SLA"])), tmp_path))
    start = page.position()
    page.press(Keys.RIGHT, Keys.RIGHT, Keys.UP, Keys.PAGE_DOWN * 3, on=canvas("Axial"))
    assert page.position() - start == pytest.approx([-2, 1, -3])
    slice_number = int(page.texts("[data-plane=Axial] .number")[0])
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.RIGHT)  # past the wipe and the title
    assert page.reads("index")[0] == slice_number + 1


def test_every_channel_volume_and_the_error_map_can_be_chosen(visit, tmp_path):
    levels = np.array([[10, 20, 30], [1000, 2000, 3000]], "f4")
    pixels = levels[:, None, :, None, None] + np.zeros((2, 4, 3, 6, 8), "f4")
    pixels[..., 0, 0] = 0
    stack = sparsr.Image(pixels, "CZTYX", np.diag([3.0, 1, 1, 1]), "µm", "microscopy")
    subject = interpolated(stack)
    errors = replace(subject.result, pixels=subject.result.pixels / 10)
    page = visit(report_of(replace(subject, uncertainty=errors), tmp_path))
    page.click("[value=abreast]")
    assert page.texts(".name.left")[:4] == ["Acquired", "Interpolated", "Result", "Error map"]
    page.press(Keys.END, on=".series input")
    page.press(".", on="canvas")
    assert page.reads("acquired") == page.reads("result") == [2000]
    assert page.reads("error") == pytest.approx([200], rel=0.01)


@pytest.mark.parametrize(
    ("changes", "value", "text"),
    [
        ({"modality": "CT"}, 37, "37 HU"),
        ({"meaning": "labels"}, 614454277, "614454277"),
        ({}, np.nan, "none"),
        ({}, 1e9, "≥"),
    ],
)
def test_values_are_read_as_the_file_has_them(visit_once, tmp_path, changes, value, text):
    pixels = np.rint(10 * texture((30, 30, 30)) - 1000).astype("f8" if not changes else "i4")
    pixels[14, 14, 14] = value
    scan = sparsr.Image(pixels, "XYZ", np.eye(4), "mm", **changes)
    record = interpolated(replace(scan, pixels=np.ones_like(pixels)), scale=1).record
    page = visit_once(report_of(Subject(scan, scan, record), tmp_path))
    assert page.texts("[data-reads=result]")[0].startswith(text)


def test_a_scan_too_large_for_its_page_is_whole_beside_it_and_else_thinned(
    visit_once, tmp_path, monkeypatch
):
    monkeypatch.setattr(building, "ROOM_IN_A_PAGE", 3000)
    monkeypatch.setattr(fitting, "_ROOM_OF_A_MEMBER", 0)
    subject = interpolated(planted(STEPS["PIL"]))
    page = visit_once(report := report_of(subject, tmp_path))
    assert not page.one(".reduced").is_displayed()
    assert page.one("[data-plane=Sagittal] .slice").get_attribute("max") == "31"

    shutil.rmtree(tmp_path / "report_files")
    page = visit_once(report)
    assert page.one(".reduced").is_displayed()
    assert "of the 30 \N{MULTIPLICATION SIGN} 34" in page.texts(".shortfalls")[0]
    show_only(page, "Interpolated")
    assert find_landmark(page) == pytest.approx(LANDMARK, abs=1.5)
    voxel = page.reads("index")
    assert apply_affine(subject.result.affine, voxel) == pytest.approx(page.position(), abs=0.06)
