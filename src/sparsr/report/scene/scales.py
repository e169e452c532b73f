"""From a layer's values to the 16-bit codes that the page holds, and the window to open it in."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.data_range import subsample
from sparsr.estimate.values import is_ct as looks_like_ct
from sparsr.image import Image
from sparsr.pipeline.missing import Holes
from sparsr.report.scene.colours import WHITE, Colours, white_of

MISSING, _MIDDLE, _LAST = 0, 2**15, 2**16 - 1  # codes
_LEVELS = 512  # at least, across the window: it can be narrowed to half before steps show
_ERROR_LEVELS = 128

type Window = tuple[float, float]


class Scale(Protocol):
    """`step` is how far apart the values are that it can hold, or 0 if it holds all exactly."""

    @property
    def step(self) -> float: ...

    def codes(self, pixels: Array) -> Array:
        """uint16, with the shape of (..., sample) `pixels` but perhaps for its last axis."""

    def coarser(self, times: int) -> Self: ...

    def description(self) -> dict[str, Any]:
        """A code stands for `table[code]` if there is one, and else for `(base + code) * step`."""


@dataclass(frozen=True)
class Measured:
    """Values rounded to multiples of a power of two, so that whole numbers can stay exact."""

    spacing: float
    centre: float
    is_whole: bool

    @classmethod
    def across(cls, window: Window, levels: float, dtype: np.dtype) -> Self:
        low, high = window
        spacing = 2.0 ** math.floor(math.log2((high - low) / levels))
        return cls(spacing, low / 2 + high / 2, dtype.kind != "f")

    @property
    def step(self) -> float:
        return 0.0 if self.is_whole and self.spacing <= 1 else self.spacing

    def codes(self, pixels: Array) -> Array:
        found, wide = self.description(), np.promote_types(pixels.dtype, np.float32)
        with np.errstate(over="ignore"):
            steps = np.divide(pixels, found["step"], dtype=wide, order="C")
        steps -= found["base"]
        np.rint(steps, out=steps).clip(MISSING + 1, _LAST, out=steps)
        steps[np.isnan(steps)] = MISSING
        return steps.astype(np.uint16)

    def coarser(self, times: int) -> Self:
        return replace(self, spacing=self.spacing * times)

    def description(self) -> dict[str, Any]:
        step = self.step or 1.0
        return {"step": step, "base": float(round(self.centre / step) - _MIDDLE)}


@dataclass(frozen=True, eq=False)
class Listed:
    """A label map's values, each by its place among them."""

    values: Array
    step = 0.0

    def codes(self, pixels: Array) -> Array:
        return (np.searchsorted(self.values, pixels) + 1).astype(np.uint16)

    def coarser(self, times: int) -> Self:
        return self

    def description(self) -> dict[str, Any]:
        return {"table": [None, *self.values.tolist()]}


@dataclass(frozen=True)
class Coloured:
    """A picture's 8-bit sRGB values."""

    colours: Colours
    step = 0.0

    def codes(self, pixels: Array) -> Array:
        return np.add(self.colours.shown(pixels), 1, dtype=np.uint16, order="C")

    def coarser(self, times: int) -> Self:
        return self

    def description(self) -> dict[str, Any]:
        return {"step": 1, "base": -1}


def is_coloured(image: Image) -> bool:
    """Whether it is to be seen as any viewer of pictures shows it, and not by its values."""
    is_photo = image.kind == "photo" and image.meaning == "intensity"
    has_own_tones = image.dtype == np.uint8 or "icc" in image.metadata
    return bool(image.colour) or (is_photo and has_own_tones)


def scale_for(image: Image, channel: Array) -> tuple[Scale, Window]:
    """The scale and the window of one of an input's channels, and of its result."""
    if is_coloured(image):
        return Coloured(Colours.of(image)), (0, WHITE)
    if image.meaning == "labels":
        values = np.union1d(channel, np.zeros(1, channel.dtype))  # a new grid adds background
        if len(values := values[np.isfinite(values)]) < _LAST:
            return Listed(values), (0, 1)
    window = _window(image, channel)
    # CT is read in windows of 80 HU, whatever it spans.
    levels = max(window[1] - window[0], _LEVELS) if is_ct(image) else _LEVELS
    return Measured.across(window, min(levels, _MIDDLE / 4), image.dtype), window


def error_scale(channel: Array) -> tuple[Scale, Window]:
    values = subsample(channel)
    window = 0.0, float(np.percentile(values[values > 0], 99.5)) if values.any() else 1.0
    return Measured.across(window, _ERROR_LEVELS, channel.dtype), window


def is_ct(image: Image) -> bool:
    if image.kind != "scan" or image.meaning != "intensity" or image.colour:
        return False
    return looks_like_ct(image, image.pixels)


def holes_of(image: Image) -> Holes:
    """The values that mark a voxel as outside the field."""
    return Holes.of(image, is_ct=is_ct(image))


def _window(image: Image, channel: Array) -> Window:
    """The values drawn as black and white, but for a few outliers."""
    if image.meaning == "phase":
        return image.phase_range
    if image.kind == "photo" and image.dtype == np.uint16:
        return 0, white_of(image)
    values = holes_of(image).hide(subsample(channel))
    values = values[np.isfinite(values)]
    for ends in ((0.1, 99.8), (0, 100)) if values.size else ():
        low, high = map(float, np.percentile(values, ends))
        if high > low:
            return low, high
    level = float(values[0]) if values.size else 0.0
    return (min(level, 0), max(level, 0)) if level else (0, 1)
