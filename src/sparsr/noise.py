"""How noisy an image is, judged from the image alone."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array


@dataclass(frozen=True)
class Noise:
    """A standard deviation, and how it was found, in words."""

    deviation: float
    reason: str


def picture_noise(planes: Array, step: float | None) -> Noise:
    """The noise of (planes, rows, columns) with white at 1, whose grey levels are `step` apart."""
    found = scan_noise(planes)
    return found if found.deviation > 0.03 else Noise(0.0, "none found")


def scan_noise(planes: Array) -> Noise:
    """The median absolute fourth difference, where the planes are brighter than their mean."""
    detail = np.diff(np.diff(planes, 2, axis=1), 2, axis=2)[planes[:, 1:-1, 1:-1] > planes.mean()]
    return Noise(float(np.median(np.abs(detail))) / 4.05 if detail.size else 0.0, "estimated")
