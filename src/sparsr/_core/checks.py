"""Checks on the numbers and names that callers pass. Each message names the argument."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from sparsr._core.errors import SparsrError


def check_count(value: Any, name: str, least: int = 1, most: float = math.inf) -> None:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= int(value) <= most:
        raise _refusal(value, name, "a whole number", least, most)


def check_amount(value: Any, name: str, least: float = 0, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not least <= float(value) <= most or math.isinf(value):
        raise _refusal(value, name, "a finite number", least, most)


def check_choice(value: Any, name: str, choices: Iterable[Any]) -> None:
    if value not in (choices := tuple(choices)):
        known = ", ".join(map(str, choices))
        raise SparsrError(f"{name} must be one of {known}, not {value!r}")


def _refusal(value: Any, name: str, kind: str, least: float, most: float) -> SparsrError:
    bounds = (
        f"of at least {least:.10g}" if most == math.inf else f"from {least:.10g} to {most:.10g}"
    )
    return SparsrError(f"{name} must be {kind} {bounds}, not {value!r}")
