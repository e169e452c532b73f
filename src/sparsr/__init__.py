"""Super-resolution of MRI scans and photographs with sparse dictionaries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsr._core.errors import SparsrError
    from sparsr.api import degrade, train, upscale
    from sparsr.image import Image
    from sparsr.io import load, save
    from sparsr.model import Model

__version__ = "0.1.0"
__all__ = ["Image", "Model", "SparsrError", "degrade", "load", "save", "train", "upscale"]

# Imported on first use, so that `sparsr --help` loads neither NumPy nor Numba.
_HOMES = {
    "Image": "image",
    "Model": "model",
    "SparsrError": "_core.errors",
    "degrade": "api",
    "load": "io",
    "save": "io",
    "train": "api",
    "upscale": "api",
}
_SUBPACKAGES = ("acquisition", "api", "coding", "evaluation", "io", "learning", "methods")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])
