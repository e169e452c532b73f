"""How a sharp image is degraded for a test."""

import math
import zlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePath

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.evaluation.bench.cases import Case
from sparsr.physics import Observation, Profile, Separable, noisy

_FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class Condition:
    """A degradation: of both axes of a picture, or of the last axis of a volume.

    Attributes:
        scale: The factor.
        blur: The profile.
        noise: A deviation, as a share of the data range. It is Rician in a volume, and otherwise
            Gaussian and clipped to [0, 1].
        stated: Whether methods are told the blur and the noise, or left to their defaults.
    """

    scale: float
    blur: str = "bicubic"
    noise: float = 0.0
    stated: bool = True

    def __post_init__(self) -> None:
        Profile.parse(self.blur)
        if not 1 < self.scale < math.inf:
            raise SparsrError(f"the scale must be above 1, not {self.scale:g}")
        if not 0 <= self.noise <= 1:
            raise SparsrError(
                f"the noise is a share of the data range, from 0 to 1, not {self.noise:g}"
            )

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
        operator = Separable.shrinking(shape, factors, Profile.per_axis(self.blur, len(shape)))
        coarse = operator.forward(case.truth)
        if self.noise:
            seed = zlib.crc32(PurePath(case.name).name.encode(errors="replace"))
            coarse = noisy(coarse, self.noise, np.random.default_rng(seed), rician=coarse.ndim == 3)
            coarse = np.clip(coarse, 0, 1 if coarse.ndim == 2 else None)
        return Trial(case, self, Observation(coarse, operator, self.noise))


@dataclass(frozen=True, eq=False)
class Trial:
    """A case under a condition. Every method restores the same `observation`."""

    case: Case
    condition: Condition
    observation: Observation[Separable]

    @property
    def coarse(self) -> Array:
        return self.observation.data

    @property
    def factors(self) -> tuple[float, ...]:
        return self.condition.factors(self.coarse.ndim)
