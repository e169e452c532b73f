"""What a user asks for, checked before any image is read."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any

import numpy as np

from sparsr._core.checks import check_amount, check_choice, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.units import MILLIMETRES, unit_named
from sparsr.methods.base import Quality
from sparsr.model import Model
from sparsr.pipeline.kernels import Blur, blur_text

type PerAxis = float | Sequence[float] | str
QUALITIES = ("fast", "balanced", "best")


@dataclass(frozen=True)
class Options:
    """The arguments of `sparsr.upscale`, which explains them, as one value that can be pickled.

    >>> Options(scale=[1, 1, 4], max_memory="2GB").memory_limit
    2000000000
    """

    scale: PerAxis | None = None
    spacing: PerAxis | None = None
    method: str | None = None
    model: str | PathLike[str] | Model | None = None
    quality: Quality = "balanced"
    blur: Blur | None = None
    thickness: float | str | None = None
    noise: float | str = "auto"
    data_range: float | None = None
    labels: bool | None = None
    max_memory: int | str | None = None
    threads: int | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    denoise: float | None = None
    like: Any = None
    align: Any = False
    keep_tilt: bool = False
    guide: Any = None
    self_check: bool = True

    def __post_init__(self) -> None:
        for first, second in (("scale", "spacing"), ("scale", "like"), ("blur", "thickness")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise SparsrError(f"give {first} or {second}, not both")
        if self.align is None or isinstance(self.align, int | np.bool_):
            object.__setattr__(self, "align", bool(self.align))
        if self.align is not False and self.like is None:
            raise SparsrError("aligning needs a reference: name it with --like (like= in Python)")
        object.__setattr__(self, "quality", str(self.quality).lower())
        check_choice(self.quality, "quality", QUALITIES)
        if self.denoise is not None:
            check_amount(self.denoise, "denoise", most=1)
        if self.threads is not None:
            check_count(self.threads, "threads")
        checks = {
            "scale": per_axis,
            "spacing": _length,
            "thickness": _length,
            "blur": lambda name, value: blur_text(value),
            "data_range": positive,
            "max_memory": _bytes,
        }
        for name, check in checks.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check(name, getattr(self, name)))
        if self.noise != "auto":
            object.__setattr__(self, "noise", deviation(self.noise))

    @property
    def memory_limit(self) -> int | None:
        """`max_memory` in bytes."""
        return None if self.max_memory is None else int(self.max_memory)


OPTION_NAMES = frozenset(field.name for field in fields(Options))


def _number(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        return math.nan


def positive(name: str, value: Any) -> float:
    if not 0 < _number(value) < math.inf:
        raise SparsrError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def deviation(value: Any) -> float:
    if not 0 <= _number(value) < math.inf:
        raise SparsrError(f"noise must be a standard deviation of 0 or more, not {value!r}")
    return float(value)


def per_axis(name: str, value: Any) -> float | tuple[float, ...]:
    """One positive number for all axes, or a tuple with one for each.

    >>> per_axis("scale", "2x"), per_axis("scale", "1x1x4"), per_axis("scale", "2,3")
    (2.0, (1.0, 1.0, 4.0), (2.0, 3.0))
    >>> per_axis("scale", "x2")
    2.0
    """
    if isinstance(value, str):
        value = re.split("[,x\N{MULTIPLICATION SIGN}]", value.strip().lower().strip("x"))
    many = isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0
    numbers = tuple(positive(name, item) for item in (value if many else [value]))
    return numbers[0] if len(numbers) == 1 else numbers


def in_unit(name: str, value: Any, unit: str | None) -> float | tuple[float, ...]:
    """Lengths as `per_axis` reads them, in `unit`. Text may end in a unit of its own.

    >>> in_unit("spacing", "1x1x2mm", "µm")
    (1000.0, 1000.0, 2000.0)
    """
    found = isinstance(value, str) and re.fullmatch(
        r"([^m]*?) *([cmuµμn]?m)", value.strip().lower()
    )
    if not found:
        return per_axis(name, value)
    if unit not in MILLIMETRES:
        raise SparsrError(f"the image has no unit of length, so give the {name} without one")
    lengths = np.multiply(
        per_axis(name, found[1]), MILLIMETRES[unit_named(found[2])] / MILLIMETRES[unit]
    )
    return per_axis(name, lengths)


def _length(name: str, value: Any) -> Any:
    """Text with a unit stays text until the image's own unit is known."""
    lengths = in_unit(name, value, "mm")
    if name == "thickness":
        positive(name, lengths)
    return value if str(value).lower().rstrip().endswith("m") else lengths


def _bytes(name: str, value: Any) -> int:
    if found := re.fullmatch(r"([\d.]+) *([kmgt])(i?)b?", str(value).strip().lower()):
        unit = (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1)
        value = positive(name, found[1]) * unit
    if not 1 <= _number(value) < math.inf:
        raise SparsrError(f"{name} must be a size such as 2GB or 512MiB, not {value!r}")
    return int(float(value))
