"""How a sharp image is degraded for a test."""

import math
import zlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePath

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.acquisition import Acquisition, Blur
from sparsr.evaluation.bench.cases import Case

_FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class Condition:
    """A degradation: of both axes of a picture, or of the last axis of a volume.

    Attributes:
        scale: The factor.
        blur: The profile.
        noise: A deviation, as a share of white. It is Rician in a volume, and otherwise
            Gaussian and clipped to [0, 1].
        stated: Whether methods are told the blur and the noise, or left to their defaults.
    """

    scale: float
    blur: str = "bicubic"
    noise: float = 0.0
    stated: bool = True

    def __post_init__(self) -> None:
        Blur.parse(self.blur)
        if not 1 < self.scale < math.inf:
            raise SparsrError(f"the scale must be above 1, not {self.scale:g}")
        if not 0 <= self.noise <= 1:
            raise SparsrError(f"the noise is a share of white, from 0 to 1, not {self.noise:g}")

    def __str__(self) -> str:
        noise = f", noise {self.noise:g}" if self.noise else ""
        return f"{self.scale:g}x, {self.blur}{noise}{'' if self.stated else ', not stated'}"

    def factors(self, dimensions: int) -> tuple[float, ...]:
        return (1, 1, self.scale) if dimensions == 3 else (self.scale, self.scale)

    def trial(self, case: Case) -> "Trial":
        """Trim the case to whole coarse samples, and degrade it. Its name seeds the noise."""
        factors = self.factors(case.truth.ndim)
        periods = [Fraction(factor).limit_denominator(10).numerator for factor in factors]
        shape = tuple(n - n % period for n, period in zip(case.truth.shape, periods, strict=True))
        if min(n / factor for n, factor in zip(shape, factors, strict=True)) < _FEWEST_SAMPLES:
            raise SparsrError(f"{case.name}: too small to shrink {self.scale:g} times and score")
        case = case.cropped(tuple(map(slice, shape)))
        acquisition = Acquisition.shrinking(shape, factors, Blur.parse(self.blur))
        coarse = acquisition.forward(case.truth)
        if self.noise:
            seed = zlib.crc32(PurePath(case.name).name.encode(errors="replace"))
            rng = np.random.default_rng(seed)
            real, imaginary = self.noise * rng.standard_normal((2, *coarse.shape), np.float32)
            coarse += real
            coarse = np.hypot(coarse, imaginary) if coarse.ndim == 3 else np.clip(coarse, 0, 1)
        return Trial(case, self, acquisition, coarse)


@dataclass(frozen=True, eq=False)
class Trial:
    """A case under a condition. Every method restores the same `coarse`."""

    case: Case
    condition: Condition
    acquisition: Acquisition
    coarse: Array

    @property
    def factors(self) -> tuple[float, ...]:
        return self.condition.factors(self.coarse.ndim)
