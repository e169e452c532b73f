import os
import shutil

import pytest
from pages import Page
from selenium import webdriver

CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def programs(*names):
    found = [shutil.which(name) for name in names]
    if not all(found):
        pytest.skip(f"needs {' and '.join(names)} on PATH")
    return found


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location, driver = programs("chromium", "chromedriver")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in (*CHROMIUM_FLAGS, *as_root, profile):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.set_window_size(1000, 800)
        yield browser


@pytest.fixture(scope="session")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, driver = programs("firefox-esr", "geckodriver")
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1000, 800)
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def visit(request):
    """Opens a report in each browser."""
    return lambda path: Page(request.getfixturevalue(request.param), path)


@pytest.fixture
def visit_once(chromium):
    """For what is arithmetic, and so the same in any browser."""
    return lambda path: Page(chromium, path)
