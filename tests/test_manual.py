"""What a strict build of the site cannot see: a page or a public name that is left out."""

import inspect
import re
import tomllib
from pathlib import Path

import sparsr

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_every_page_is_in_the_navigation():
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    pages = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
    assert set(re.findall(r"[\w/-]+\.md", str(navigation))) == pages


def test_every_public_name_has_a_docstring():
    """The reference passes over one that has none."""
    public = [getattr(sparsr, name) for name in sparsr.__all__]
    for module in list(filter(inspect.ismodule, public)):
        public += [getattr(module, name) for name in getattr(module, "__all__", ())]
    assert not [value for value in public if callable(value) and not value.__doc__]


def test_the_pages_that_list_names_list_them_all():
    text = "".join((DOCS / f"reference/{page}.md").read_text() for page in ("sparsr", "api"))
    names = {name for name in sparsr.__all__ if not inspect.ismodule(getattr(sparsr, name))}
    listed = re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE)
    assert sorted(listed) == sorted(names | set(sparsr.api.__all__))
