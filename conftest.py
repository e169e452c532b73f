"""What the examples in docstrings and in the manual need in order to run as tests."""

import shutil
from pathlib import Path

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--keep-pictures", action="store_true", help="put the pictures that a page draws beside it"
    )


@pytest.fixture(autouse=True)
def _numpy_in_examples(doctest_namespace):
    doctest_namespace["np"] = np


@pytest.fixture(autouse=True)
def _page_in_its_own_folder(request):
    """A page runs as it would in a checkout, but what it writes goes to a temporary folder."""
    if request.path.suffix != ".md":
        yield
        return
    folder, monkeypatch = map(request.getfixturevalue, ("tmp_path", "monkeypatch"))
    shutil.copytree(Path(__file__).with_name("examples"), folder / "examples")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    yield
    if request.config.getoption("--keep-pictures"):
        for picture in folder.glob("*.webp"):
            shutil.copy(picture, request.path.parent)
