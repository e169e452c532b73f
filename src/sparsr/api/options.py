"""What a user asks for, checked before any image is read."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

from sparsr._core.checks import check_choice, check_count
from sparsr._core.errors import SparsrError

if TYPE_CHECKING:
    from sparsr.methods.base import Quality
    from sparsr.model import Model

PerAxis: TypeAlias = float | Sequence[float] | str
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
    model: "str | PathLike[str] | Model | None" = None
    quality: "Quality" = "balanced"
    blur: str | None = None
    thickness: float | None = None
    noise: float | str = "auto"
    data_range: float | None = None
    labels: bool = False
    max_memory: int | str | None = None
    threads: int | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for first, second in (("scale", "spacing"), ("blur", "thickness")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise SparsrError(f"give {first} or {second}, not both")
        check_choice(self.quality, "quality", QUALITIES)
        if self.threads is not None:
            check_count(self.threads, "threads")
        checks = {
            "scale": per_axis,
            "spacing": per_axis,
            "thickness": positive,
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


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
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
    """One positive number for all axes, or a tuple with one for each."""
    if isinstance(value, str):
        value = value.split(",")
    many = isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0
    numbers = tuple(positive(name, item) for item in (value if many else [value]))
    return numbers[0] if len(numbers) == 1 else numbers


def _bytes(name: str, value: Any) -> int:
    if found := re.fullmatch(r"([\d.]+) *([kmgt])(i?)b?", str(value).strip().lower()):
        unit = (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1)
        value = positive(name, found[1]) * unit
    if not 1 <= _number(value) < math.inf:
        raise SparsrError(f"{name} must be a size such as 2GB or 512MiB, not {value!r}")
    return int(float(value))
