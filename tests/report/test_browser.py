import json
import os
import shutil

import pytest
from commands import upscale, write_picture, write_scan
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

MARKUP = '"><img src=x onerror=document.title=1> & {{7}}.png'
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1280,1600"),
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*FLAGS, *as_root, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for seed, name in enumerate(["a.png", "b9.png", "b10.png", MARKUP]):
        write_picture(folder / "in" / name, seed)
    write_scan(folder / "in/scan.nii")
    (folder / "in/z<b>.png").write_text("no picture")
    upscale(folder / "in", "-o", folder / "out", "--report")
    return folder / "out/sparsr-report.html"


@pytest.fixture
def page(browser, report):
    browser.get(report.as_uri())
    return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)


def column(page, number):
    return [cell.get_attribute("textContent") for cell in page(f"#cohort td:nth-child({number})")]


def choose(page, name):
    page("#cohort tbody tr")[column(page, 1).index(name)].click()


def test_dragging_moves_the_split_in_every_plane(browser, page):
    choose(page, "scan.nii")
    slider = page("#viewer input")[0]
    drag = ActionChains(browser, duration=0).click_and_hold(slider)
    drag.move_by_offset(slider.size["width"] // 4, 0).release().perform()
    value = float(slider.get_property("value"))
    assert value == pytest.approx(75, abs=1)
    clips = [image.value_of_css_property("clip-path") for image in page("#viewer .before")]
    assert clips == [f"inset(0px {100 - value:g}% 0px 0px)"] * 3


def test_planes_are_drawn_at_their_true_aspect_and_can_be_enlarged(page):
    choose(page, "scan.nii")
    sizes = [frame.size for frame in page("#viewer .compare")]
    aspects = [size["width"] / size["height"] for size in sizes]
    assert aspects == pytest.approx([12 / 14, 12 / 18, 14 / 18], rel=0.01)
    assert all(image.get_property("naturalWidth") for image in page("#viewer img"))
    page("#viewer figure button")[1].click()
    assert [frame.is_displayed() for frame in page("#viewer .compare")] == [False, True, False]
    assert page("#viewer .compare")[1].size["width"] > sizes[1]["width"]


def test_the_table_sorts_numbers_and_names(page):
    assert column(page, 1)[0] == "z<b>.png"
    for is_descending in (False, True):
        page("#cohort th")[6].click()
        *texts, blank = column(page, 7)
        values = [float(text.split()[0]) for text in texts]
        assert (values, blank) == (sorted(values, reverse=is_descending), "")
    page("#cohort th")[0].click()
    assert column(page, 1)[1:4] == ["a.png", "b9.png", "b10.png"]


def test_arrow_keys_step_through_the_rows(browser, page):
    page("#cohort tbody tr")[1].click()
    browser.switch_to.active_element.send_keys(Keys.ARROW_UP)
    assert page("#viewer .error")[0].text.startswith("z<b>.png: ")


def test_markup_in_a_name_stays_text(browser, page):
    choose(page, MARKUP)
    assert page("#viewer h2")[0].text == MARKUP
    assert browser.title == "Super-resolution of 6 images"
    assert not page("img[src=x], td b, .error b")


def test_nothing_is_loaded_from_outside(browser, page, report):
    browser.get_log("performance")
    browser.refresh()
    for row in page("#cohort tbody tr"):
        row.click()
    events = [json.loads(line["message"])["message"] for line in browser.get_log("performance")]
    requests = [
        e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"
    ]
    assert {r["url"] for r in requests if not r["url"].startswith("data:")} == {report.as_uri()}
    assert browser.get_log("browser") == []
