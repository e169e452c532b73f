"""The profiles with which a coarse sample weighs the fine samples around it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
WIDEST = {"gaussian": 64.0, "fwhm": 8.0}
_NARROWEST = 1e-6
_MOST_TAPS = 512


def keys(distance: Array) -> Array:
    """Keys's cubic convolution kernel, with a = -0.5."""
    x = np.abs(distance)
    outer = np.where(x < 2, ((-0.5 * x + 2.5) * x - 4) * x + 2, 0)
    return np.where(x <= 1, (1.5 * x - 2.5) * x * x + 1, outer)


@dataclass(frozen=True)
class Blur:
    """A separable blur: `bicubic`, `box`, `gaussian:SIGMA[:TAPS]` or `fwhm:W`.

    SIGMA and TAPS count fine samples, and W counts coarse ones.
    """

    kind: str = "bicubic"
    width: float = 0.0
    taps: int | None = None

    @classmethod
    def parse(cls, text: "str | Blur") -> "Blur":
        if isinstance(text, Blur):
            return text
        kind, *numbers = str(text).strip().lower().split(":")
        try:
            match kind, [float(number) for number in numbers]:
                case "bicubic" | "box", []:
                    return cls(kind)
                case "gaussian" | "fwhm", [width] if 0 < width <= WIDEST[kind]:
                    return cls(kind, width)
                case "gaussian", [width, taps] if (
                    0 < width <= WIDEST[kind] and taps.is_integer() and 0 < taps <= _MOST_TAPS
                ):
                    return cls(kind, width, int(taps))
        except ValueError:
            pass
        raise SparsrError(
            f"blur {text!r} is not bicubic, box, gaussian:SIGMA[:TAPS] with 0 < SIGMA <= "
            f"{WIDEST['gaussian']:g}, or fwhm:W with 0 < W <= {WIDEST['fwhm']:g}"
        )

    def __str__(self) -> str:
        return ":".join([self.kind, *(f"{n:.10g}" for n in (self.width, self.taps) if n)])

    def regridded(self, factor: float, new_factor: float) -> "Blur":
        """The same physical blur, for a fine grid of `new_factor` in place of `factor`."""
        if self.kind != "gaussian" or factor == new_factor:
            return self
        return replace(self, width=self.width * new_factor / factor, taps=None)

    def offset(self, factor: float) -> float:
        """Where the profile's centre lies from the coarse cell's, in fine samples.

        n taps start at `m * s + (s - n) // 2`, which is half a sample early when s - n is odd.
        """
        return -0.5 if self.taps and (factor - self.taps) % 2 == 1 else 0.0

    def radius(self, factor: float) -> float:
        """The distance in fine samples beyond which the weights are zero."""
        if self.taps:
            return self.taps / 2
        if self.kind in WIDEST:
            return 3 * self._sigma(factor) + 0.5
        return 2 * factor if self.kind == "bicubic" else (factor + 1) / 2

    def weights(self, distance: Array, factor: float) -> Array:
        """Weights that sum to 1 along the last axis, at distances in fine samples."""
        if self.kind == "bicubic":
            found = keys(distance / factor)
        elif self.kind == "box":
            found = np.clip(self.radius(factor) - np.abs(distance), 0, 1)
        else:
            # Counted from the nearest sample, so that a very narrow profile cannot underflow.
            excess = distance**2 - np.min(distance**2, axis=-1, keepdims=True)
            found = np.exp(-excess / (2 * max(self._sigma(factor), _NARROWEST) ** 2))
            found *= np.abs(distance) <= self.radius(factor)
        return found / found.sum(axis=-1, keepdims=True)

    def response(self, factor: float) -> float:
        """The contrast left at two thirds of the coarse Nyquist frequency, to compare by."""
        reach = math.ceil(self.radius(factor))
        distance = np.arange(-reach, reach + 1) + ((factor - 1) / 2 + self.offset(factor)) % 1
        return float(self.weights(distance, factor) @ np.cos(2 * np.pi * distance / (3 * factor)))

    def _sigma(self, factor: float) -> float:
        return self.width if self.kind == "gaussian" else self.width * factor / FWHM_PER_SIGMA
