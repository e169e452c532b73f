"""The forms in which users state a blur, brought to the one that records and models hold: text."""

from collections.abc import Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.physics import Profile
lazy from sparsr.io import load

type Blur = str | PathLike[str] | Array | Sequence[str | Array]

_SEPARABLE_ENOUGH = 0.1  # of a kernel's energy: an Airy disc leaves 0.01, a diagonal streak most


def blur_text(blur: Any) -> str:
    """A profile, one for each axis, a measured kernel, or its file, as `Profile.per_axis` reads it.

    >>> blur_text(["box", np.array([1, 2, 1])])
    'box,kernel:0.25:0.5:0.25'
    """
    if isinstance(blur, PathLike) or (isinstance(blur, str) and Path(blur).suffix[1:].isalpha()):
        blur = load(blur)
    if isinstance(blur, str):
        return ",".join(str(Profile.parse(text)) for text in blur.split(","))
    if isinstance(blur, Sequence) and all(isinstance(own, str | np.ndarray) for own in blur):
        return ",".join(map(blur_text, blur))
    if not hasattr(blur, "__array__") or not np.ndim(blur):
        raise SparsrError(
            f"blur {blur!r} is ambiguous: give text for each axis, such as "
            "('box', 'gaussian:1.5'), or a NumPy array for a measured kernel"
        )
    profiles = (Profile("kernel", values=tuple(own)) for own in _marginals(np.asarray(blur, float)))
    return blur_text(",".join(map(str, profiles)))


def _marginals(kernel: Array) -> list[Array]:
    """The kernel summed onto each axis. Their product must stand for it well."""
    if not 0 < kernel.sum() < np.inf:
        raise SparsrError("a measured blur must be finite, and sum to more than 0")
    kernel, axes = kernel / kernel.sum(), set(range(kernel.ndim))
    marginals = [kernel.sum(axis=tuple(axes - {axis})) for axis in range(kernel.ndim)]
    missed = np.sum((kernel - reduce(np.multiply.outer, marginals)) ** 2) / np.sum(kernel**2)
    if missed > _SEPARABLE_ENOUGH:
        raise SparsrError(
            f"the measured blur is not a product of one profile per axis ({missed:.0%} of it is "
            "left over): deconvolve the image first"
        )
    return marginals
