"""The point-spread function along one axis. Across slices it is called the slice profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
WIDEST = {"gaussian": 64.0, "fwhm": 8.0, "slice": 8.0, "band": 1.0, "lanczos": 8.0, "blend": 1.0}
_NARROWEST = 1e-6
_MOST_TAPS = 512
_FAINTEST_TAP = 2e-4
_SHOULDER = 0.55  # of the thickness: usual RF pulses fall from 90% to 10% over a third of it


def keys(distance: Array) -> Array:
    """Keys's cubic convolution kernel, with a = -0.5."""
    x = np.abs(distance)
    outer = np.where(x < 2, ((-0.5 * x + 2.5) * x - 4) * x + 2, 0)
    return np.where(x <= 1, (1.5 * x - 2.5) * x * x + 1, outer)


def lanczos(distance: Array, lobes: float) -> Array:
    """A sinc, windowed by the main lobe of a wider one."""
    return np.sinc(distance) * np.sinc(distance / lobes) * (np.abs(distance) < lobes)


def contrast_at(frequency: Array, middle: float, nyquist: float) -> Array:
    """exp(a (1 - cos w) + b (1 - cos 2w)): 1 at w = 0, `middle` at pi / 2, and `nyquist` at pi.

    It is never zero, so the filter with the reciprocal contrasts undoes it.
    """
    a = math.log(nyquist) / 2
    b = (math.log(middle) - a) / 2
    return np.exp(a * (1 - np.cos(frequency)) + b * (1 - np.cos(2 * frequency)))


def contrast_filter(middle: float, nyquist: float) -> Array:
    """The symmetric taps whose response is `contrast_at`.

    >>> contrast_filter(1, 0.5)[3:-3].round(2).tolist()
    [-0.06, 0.14, 0.87, 0.14, -0.06]
    """
    frequencies = (np.arange(32) + 0.5) * np.pi / 32
    half = np.cos(np.outer(np.arange(16), frequencies)) @ contrast_at(frequencies, middle, nyquist)
    half = half[: np.flatnonzero(np.abs(half) > _FAINTEST_TAP * half[0])[-1] + 1]
    taps = np.r_[half[:0:-1], half]
    return taps / taps.sum()


@dataclass(frozen=True)
class Profile:
    """How a coarse sample weighs the fine samples around it. As text, it is one of:

    - `bicubic`, `box`, or `lanczos:LOBES`;
    - `bicubic:M:N`, with M and N times its `contrast` at half the coarse Nyquist frequency and at
      that frequency: above 1 if a picture was sharpened or aliased, and below 1 if it is soft;
    - `blend:S`, a share S of `box`, and the rest `bicubic`;
    - `gaussian:SIGMA[:TAPS]`, in fine samples, or `fwhm:W`, a Gaussian W coarse samples wide;
    - `slice:W`, an excited slice: a box W coarse samples wide, with soft shoulders;
    - `band:B`, a 3-D sequence: all frequencies up to B times the coarse Nyquist, and none above;
    - `kernel:A:B:...`, a measured image of a point. Its `values` are `width` fine samples apart.
    """

    kind: str = "bicubic"
    width: float = 0.0
    taps: int | None = None
    values: tuple[float, ...] = ()
    contrast: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Profile:
        kind, *words = str(text).strip().lower().split(":")
        try:
            match kind, [float(word) for word in words]:
                case "bicubic" | "box", []:
                    return cls(kind)
                case "bicubic", [_, _] as pair if all(0.1 <= own <= 4 for own in pair):
                    return cls(kind, contrast=() if pair == [1, 1] else tuple(pair))
                case "kernel", values if len(values) <= _MOST_TAPS and 0 < sum(values) < math.inf:
                    return cls(kind, 1.0, values=tuple(values))
                case _, [width] if 0 < width <= WIDEST.get(kind, 0):
                    return cls(kind, width)
                case "gaussian", [width, taps] if (
                    0 < width <= WIDEST[kind] and taps.is_integer() and 0 < taps <= _MOST_TAPS
                ):
                    return cls(kind, width, int(taps))
        except ValueError:
            pass
        raise SparsrError(
            f"blur {text!r} is not bicubic, box, gaussian:SIGMA[:TAPS] with 0 < SIGMA <= 64, "
            "fwhm:W, slice:W or lanczos:W with 0 < W <= 8, band:B or blend:B with 0 < B <= 1, "
            "bicubic:M:N with M and N from 0.1 to 4, or kernel:A:B:..."
        )

    @classmethod
    def per_axis(cls, text: str, count: int) -> tuple[Profile, ...]:
        """One profile for all of `count` axes, or one for each, with commas between them."""
        found = tuple(map(cls.parse, text.split(",")))
        if len(found) not in (1, count):
            raise SparsrError(f"blur has {len(found)} values, and there are {count} spatial axes")
        return found * (count // len(found))

    def __str__(self) -> str:
        numbers = self.values or self.contrast or [n for n in (self.width, self.taps) if n]
        return ":".join([self.kind, *(f"{n:.10g}" for n in numbers)])

    @property
    def is_band(self) -> bool:
        return self.kind == "band"

    @property
    def plain(self) -> Profile:
        """What is left once `contrast_filter` has undone the contrast."""
        return replace(self, contrast=())

    def regridded(self, factor: float, new_factor: float) -> Profile:
        """The same physical profile, for a fine grid of `new_factor` in place of `factor`."""
        if self.kind not in ("gaussian", "kernel") or factor == new_factor:
            return self
        return replace(self, width=self.width * new_factor / factor, taps=None)

    def offset(self, factor: float) -> float:
        """Where the profile's centre lies from the coarse cell's, in fine samples.

        n taps start at `m * s + (s - n) // 2`, which is half a sample early when s - n is odd.
        """
        return -0.5 if self.taps and (factor - self.taps) % 2 == 1 else 0.0

    def radius(self, factor: float) -> float:
        """The distance in fine samples beyond which the weights are zero, or a band's are faint."""
        match self.kind:
            case "bicubic" if self.contrast:
                return (2 + len(contrast_filter(*self.contrast)) // 2) * factor
            case "bicubic" | "blend" | "band":
                return (8 if self.is_band else 2) * factor
            case "lanczos":
                return self.width * factor
            case "box":
                return (factor + 1) / 2
            case "slice":
                return self._thickness(factor) * (1 + _SHOULDER) / 2
            case "kernel":
                return (len(self.values) + 3) / 2 * self.width + 1
        return self.taps / 2 if self.taps else 3 * self._sigma(factor) + 0.5

    def weights(self, distance: Array, factor: float) -> Array:
        """Weights that sum to 1 along the last axis, at distances in fine samples."""
        match self.kind:
            case "bicubic" if self.contrast:
                taps = contrast_filter(*self.contrast)
                places = np.arange(len(taps)) - len(taps) // 2
                found = keys(distance[..., None] / factor - places) @ taps
            case "bicubic":
                found = keys(distance / factor)
            case "blend":
                box, cubic = (Profile(own).weights(distance, factor) for own in ("box", "bicubic"))
                found = self.width * box + (1 - self.width) * cubic
            case "lanczos":
                found = lanczos(distance / factor, self.width)
            case "box":
                found = np.clip(self.radius(factor) - np.abs(distance), 0, 1)
            case "slice":
                past_edge = (np.abs(distance) / self._thickness(factor) - 0.5) / _SHOULDER
                found = 1 - np.sin(np.pi * np.clip(past_edge, -0.5, 0.5))
            case "band":
                found = np.sinc(self.width * distance / factor)
            case "kernel":
                # Blurring is a convolution, so the image of a point is read backwards.
                places = ((len(self.values) - 1) / 2 - np.arange(len(self.values))) * self.width
                found = keys((distance[..., None] - places) / max(self.width, 1)) @ self.values
            case _:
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

    def _thickness(self, factor: float) -> float:
        """A thinner slice could fall between two fine samples and see neither."""
        return max(self.width * factor, 1)


def profiles_text(profiles: Sequence[Profile], factors: Sequence[float]) -> str:
    """What `Profile.per_axis` reads: one profile if the enlarged axes share it, or else all."""
    acting = {own for own, factor in zip(profiles, factors, strict=True) if factor > 1}
    acting = acting or set(profiles)
    return str(acting.pop()) if len(acting) == 1 else ",".join(map(str, profiles))
