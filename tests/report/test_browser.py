"""A cohort's page in a browser."""

import json

import pytest
from commands import upscale, write_picture, write_scan
from pages import Page
from selenium.webdriver import Keys

MARKUP = '"><img src=x onerror=document.title=1> & {{7}} <\\script>.png'
NAMES = "#cohort td:first-child"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for seed, name in enumerate(["a.png", "b9.png", "b10.png", MARKUP]):
        write_picture(folder / "in" / name, seed)
    write_scan(folder / "in/scan.nii")
    (folder / "in/z<b>.png").write_text("no picture")
    upscale(folder / "in", "-o", folder / "out #1%", "--report")
    return folder / "out #1%/sparsr-report.html"


def choose(page, name):
    page.all(NAMES)[page.texts(NAMES).index(name)].click()
    page.settle()


def test_the_table_sorts_and_filters(visit, report):
    page = visit(report)
    assert page.texts(NAMES)[0] == "z<b>.png"
    for is_descending in (False, True):
        page.click("#cohort th:nth-last-child(2)")
        *texts, blank = page.texts("#cohort td:nth-last-child(2)")
        values = [float(text.rstrip("%")) for text in texts]
        assert (values, blank) == (sorted(values, reverse=is_descending), "")
    page.click("#cohort th")
    assert page.texts(NAMES)[1:4] == ["a.png", "b9.png", "b10.png"]
    page.press("SCAN", on="#filter")
    assert page.texts("h2") == ["scan.nii"] and len(page.all("canvas")) == 3


def test_any_rows_pictures_can_be_reached_by_keyboard(visit, report):
    page = visit(report)
    page.press(Keys.HOME, on="tr[aria-current]")
    assert page.texts(".error")[0].startswith("z<b>.png: ")
    page.press(Keys.DOWN)
    page.press(Keys.DOWN)
    page.press(Keys.TAB)
    assert page.browser.switch_to.active_element.text == "Wipe"
    assert page.texts("h2") == ["a.png"]
    page.press(Keys.ENTER, on="tr[aria-current]")
    page.press("1")
    assert page.drawn().shape == (24, 32, 4)


def test_markup_in_a_name_stays_text(visit, report):
    page = visit(report)
    choose(page, MARKUP)
    assert page.texts("h2") == [MARKUP] and page.drawn().any()
    assert page.browser.title == "Super-resolution of 6 images"
    assert not page.all("img, td b, .error b")


def test_only_the_shown_rows_files_are_loaded(chromium, report):
    def requests():
        lines = [json.loads(line["message"])["message"] for line in chromium.get_log("performance")]
        sent = [line for line in lines if line["method"] == "Network.requestWillBeSent"]
        return {line["params"]["request"]["url"] for line in sent} - {report.as_uri(), "data:,"}

    requests(), chromium.get_log("browser")
    page = Page(chromium, report)
    for name in ("scan.nii", "a.png", None):
        folder = report.with_name("sparsr-report_files") / page.one(
            "tr[aria-current]"
        ).get_attribute("data-key")
        assert {url.rpartition("/")[0] for url in requests()} == {folder.as_uri()}
        if name:
            choose(page, name)
    assert chromium.get_log("browser") == []


def test_it_fits_a_phone(visit, report):
    """A window cannot be made so narrow, but a frame can."""
    frame = report.with_name("phone.html")
    frame.write_text(f'<iframe src="{report.name}" width="360" height="700"></iframe>')
    page = visit(frame)
    page.browser.switch_to.frame(0)
    page.press("scan", on="#filter")
    overflow = "const root = document.documentElement; return root.scrollWidth - root.clientWidth"
    for mode in ("wipe", "abreast"):
        page.press(Keys.ENTER, on=f"[value={mode}]")
        assert page.browser.execute_script(overflow) == 0
        assert min(min(canvas.size.values()) for canvas in page.all("canvas")) > 140
