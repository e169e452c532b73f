"""How a sharp image is degraded for a test."""

import math
import zlib
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import PurePath

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.api import Options
from sparsr.evaluation.bench.cases import Case
from sparsr.image import Image
from sparsr.physics import Observation, Profile, Separable, noisy

_FEWEST_SAMPLES = 8  # along an axis; with fewer, the score is mostly of the border


@dataclass(frozen=True)
class Condition:
    """A degradation: of both axes of a picture, or of the last axis of a volume.

    Attributes:
        scale: The factor.
        blur: The point-spread function or slice profile.
        noise: A deviation, as a share of the data range. It is Rician in a volume, and otherwise
            Gaussian and clipped to [0, 1].
        stated: Whether methods are told the blur and the noise, or left to their defaults.
            Either way, a volume has the header that a scanner would give such slices.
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

    @property
    def period(self) -> int:
        """The fewest fine samples that make whole coarse ones."""
        return Fraction(self.scale).limit_denominator(10).numerator

    def trial(self, case: Case) -> Trial:
        """Trim the case to whole coarse samples, and degrade it. Its name seeds the noise."""
        factors = (1, 1, self.scale) if case.truth.ndim == 3 else (self.scale, self.scale)
        periods = [1 if factor == 1 else self.period for factor in factors]
        shape = tuple(n - n % period for n, period in zip(case.truth.shape, periods, strict=True))
        if min(n / factor for n, factor in zip(shape, factors, strict=True)) < _FEWEST_SAMPLES:
            raise SparsrError(f"{case.name}: too small to shrink {self.scale:g} times and score")
        case = case.cropped(tuple(map(slice, shape)))
        operator = Separable.shrinking(shape, factors, Profile.per_axis(self.blur, len(shape)))
        coarse = operator.forward(case.truth)
        # Pictures and slices saturate at the data range, and volumes do not.
        bounds = 0, 1 if coarse.ndim == 2 else None
        if self.noise:
            rng = generator_for(case)
            coarse = np.clip(noisy(coarse, self.noise, rng, rician=coarse.ndim == 3), *bounds)
        affine = case.image.affine @ np.diag([*factors, 1, 1][:4])
        image = Image(coarse, "XYZ"[: coarse.ndim], affine, kind=case.image.kind)
        image = _with_header(image, operator.profiles[-1]) if coarse.ndim == 3 else image
        return Trial(case, self, Observation(coarse, operator, self.noise), image, bounds)


@dataclass(frozen=True, eq=False)
class Trial:
    """A case under a condition.

    The rows without learning see the `observation`, and methods get the same data as an `image`.
    Results are clipped to `bounds` before they are scored.
    """

    case: Case
    condition: Condition
    observation: Observation[Separable]
    image: Image
    bounds: tuple[float | None, float | None]

    def told(self, options: Options) -> Options:
        """The options with the factors, and with the blur and noise if those are stated."""
        condition = self.condition
        if condition.stated:
            options = replace(options, blur=condition.blur, noise=condition.noise, data_range=1)
        return replace(options, scale=self.observation.operator.factors)

    def on_truths_grid(self, result: Image) -> Array:
        return result.pixels


def generator_for(case: Case) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(PurePath(case.name).name.encode(errors="replace")))


def _with_header(volume: Image, profile: Profile) -> Image:
    """With the encoding and thickness that a scanner states for slices of this profile."""
    if profile.kind == "slice":
        thickness = profile.width * volume.spacing[2]
        return replace(volume, modality="MR", encoding="2D", thickness=thickness)
    if profile.is_band:
        thickness = volume.spacing[2] / profile.width
        return replace(volume, modality="MR", encoding="3D", thickness=thickness)
    return volume
