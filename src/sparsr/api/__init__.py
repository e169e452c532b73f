"""Arrays and images in and out: the output grid, intensities, colour and the choice of model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsr.api.degrading import degrade
    from sparsr.api.estimating import Estimate, check, estimate
    from sparsr.api.options import Options
    from sparsr.api.training import train
    from sparsr.api.upscaling import Result, interpolate, restore, upscale

__all__ = [
    "Estimate",
    "Options",
    "Result",
    "check",
    "degrade",
    "estimate",
    "interpolate",
    "restore",
    "train",
    "upscale",
]

# Imported on first use, so that building `Options` does not load Numba.
_HOMES = {
    "Estimate": "estimating",
    "Options": "options",
    "Result": "upscaling",
    "check": "estimating",
    "degrade": "degrading",
    "estimate": "estimating",
    "interpolate": "upscaling",
    "restore": "upscaling",
    "train": "training",
    "upscale": "upscaling",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
