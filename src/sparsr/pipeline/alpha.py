"""Transparency: colour counts by its opacity, so what a clear pixel hides never shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.grid import Block
from sparsr.physics import Separable
from sparsr.pipeline.colour import Colour
from sparsr.pipeline.levels import Levels, type_range
from sparsr.pipeline.missing import filled, finite
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.step import Wrapper

WITH_ALPHA = ("LA", "RGBA", "CMYKA")
FAINT = 0.03  # below this opacity, a stored colour means little
_PREMULTIPLYING_ROUNDS = 3  # each leaves about a tenth of the error


@dataclass(frozen=True)
class Alpha(Wrapper[Scalar]):
    """The last sample is alpha, and has the levels `opacity`. `colour` enlarges the others."""

    opacity: Levels
    colour: Colour | None = None

    def apply(self, pixels: Array, block: Block) -> Array:
        operator, scalar = self.inner.operator(block), self.inner
        *planes, alpha = map(block.shrunk, visible_planes(pixels, scalar.levels, self.opacity))
        fine = (self.colour or scalar).enlarge(planes, operator)
        own = self._for_opacity
        alpha = own.bounded(own.enlarge([alpha], operator)[0], operator)
        for colour, coarse in zip(fine, planes, strict=True) if scalar.is_exact else ():
            wanted = scalar.equalised(coarse, operator)
            _match_premultiplied(colour, np.clip(alpha, 0, 1), wanted, operator)
        return np.concatenate([scalar.write(fine, operator), self.opacity.in_units([alpha])], -1)

    @property
    def _for_opacity(self) -> Scalar:
        """An outline was cut after the lens had blurred the colours, and holds no grain."""
        profiles = tuple(profile.plain for profile in self.inner.profiles)
        return replace(self.inner, levels=self.opacity, profiles=profiles, shrinkage=None)

    def residuals(self, pixels: Array, result: Array, block: Block) -> Iterator[Array]:
        scalar, given = self.inner, self._premultiplied(pixels)
        if any(profile.contrast for profile in scalar.profiles):
            *planes, alpha = visible_planes(pixels, scalar.levels, self.opacity)
            given[:-1] = (alpha * scalar.equalised(own, scalar.operator(block)) for own in planes)
        return self._for_opacity.compare(given, self._premultiplied(result), block)

    def admitting(self, pixels: Array) -> Self:
        opacity = max(self.opacity, opacity_levels(pixels), key=lambda own: own.data_range)
        opacity = replace(opacity, dtype=self.opacity.dtype)
        return replace(super().admitting(pixels), opacity=opacity)

    def _premultiplied(self, pixels: Array) -> list[Array]:
        (alpha,) = self.opacity.normalised(pixels[..., -1:])
        return [*(plane * alpha for plane in self.inner.levels.normalised(pixels[..., :-1])), alpha]


def opacity_levels(pixels: Array) -> Levels:
    """Floats have no fixed scale, so there the greatest alpha counts as opaque."""
    opaque, alpha = type_range(pixels.dtype)[1], pixels[..., -1]
    if pixels.dtype.kind == "f":
        opaque = float(np.max(alpha, initial=0, where=np.isfinite(alpha))) or 1.0
    return Levels(pixels.dtype, opaque, 0.0, opaque)


def without_alpha(pixels: Array, colour: str | None) -> Array:
    return pixels[..., :-1] if colour in WITH_ALPHA else pixels


def visible_planes(pixels: Array, levels: Levels, opacity: Levels) -> list[Array]:
    """Finite, normalised planes, in which clear pixels have their visible neighbours' colour."""
    planes = [finite(plane) for plane in levels.normalised(pixels[..., :-1])]
    alpha = finite(opacity.normalised(pixels[..., -1:])[0])
    if alpha.min() < FAINT:
        planes = [filled(plane, np.clip(alpha / np.float32(FAINT), 0, 1)) for plane in planes]
    return [*planes, alpha]


def _match_premultiplied(fine: Array, alpha: Array, coarse: Array, operator: Separable) -> None:
    """Correct a fine colour in place until its alpha-weighted mean over each cell is `coarse`.

    That is A(alpha x) = A(alpha) y. Dividing one restored image by another would fringe the edges.
    """
    cover = operator.forward(alpha)
    for _ in range(_PREMULTIPLYING_ROUNDS):
        residual = cover * coarse - operator.forward(alpha * fine)
        fine += operator.interpolate(residual / np.maximum(cover, np.float32(0.25)))
