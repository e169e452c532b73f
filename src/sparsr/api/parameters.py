"""Filling a method's dataclass of parameters from keywords, `--set` text and model headers."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr.methods.base import Method
from sparsr.model import Model


def method_parameters(
    method: Method[Any], given: Mapping[str, Any], model: Model | None = None
) -> Any:
    """The user's values, then those that the model was trained with, then the defaults."""
    names = [field.name for field in fields(method.parameters)]
    if unknown := [name for name in given if name not in names]:
        known = f"its parameters are {', '.join(names)}" if names else "it has none"
        raise SparsrError(f"{method.name} has no parameter {unknown[0]!r}; {known}")
    values = {**(model.parameters if model else {}), **given}
    try:
        return method.parameters(**{name: parsed(values[name]) for name in names if name in values})
    except TypeError as error:
        raise SparsrError(f"a parameter of {method.name} has the wrong type: {error}") from error


def parsed(value: Any) -> Any:
    """A plain value, as a model's header can hold it. Text that spells no such value stays text.

    >>> [parsed(value) for value in ("3", "True", "None", "[5, 7]", "paper", np.int64(3))]
    [3, True, None, (5, 7), 'paper', 3]
    """
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = json.loads(value.lower().replace("none", "null"))
    elif isinstance(value, np.generic):
        value = value.item()
    return tuple(value) if isinstance(value, list) else value
