"""What every page shares: templates that escape their values, and embedded pictures."""

import base64
import io
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image

from sparsr import __version__
from sparsr._core.files import atomic_path
from sparsr._core.types import Array


def embed(pixels: Array) -> str:
    """A lossless data URI of a grey or RGB uint8 picture."""
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "WEBP", lossless=True, quality=25, method=2)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def write_page(path: Path, template: str, **values: Any) -> None:
    """Render the file of that name in `templates` to `path`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparsr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["verbatim"] = _verbatim
    page = environment.get_template(template).stream(version=__version__, **values)
    with atomic_path(path) as partial:
        page.dump(str(partial), encoding="utf-8", errors="replace")


def _verbatim(name: str) -> str:
    """A script or a style sheet, whose braces are not a template's."""
    return (resources.files("sparsr.report") / "templates" / name).read_text("utf-8")
