"""Restoring at the scale of the slices, when the scan is stored on a finer grid than that."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor, consistency_footprint
from sparsr.methods.residual import spread
from sparsr.physics import Axis, Observation, Problem, Profile, Separable
from sparsr.physics.banded import smoothed

_LOBES = 5  # of the resampling kernel; with a bicubic one, the model's finest detail is lost again
_SHARP = Profile("lanczos", _LOBES)


@dataclass(frozen=True)
class Downscaled:
    """`inner` on slices that are shrunk by `ratios`, so that its patches span enough anatomy.

    With S the shrinking, E its right inverse and U interpolation across the slices,

        x = E inner(Sy) + U(y - ESy).

    Detail as fine as y - ESy does not last from one slice to the next, so no model predicts it.
    It is only denoised. `noise_band` is the share of the in-plane band that the noise fills.
    """

    inner: Reconstructor
    ratios: tuple[Fraction, ...]
    noise_band: float = 1.0

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        shrinking, operator = self._operators(seen.operator)
        small = shrinking.forward(seen.data)
        passed = math.prod(min(1 / (r * self.noise_band), 1) for r in self.ratios if r > 1)
        fine = self.inner.reconstruct(Problem.of(small, operator, seen.noise * math.sqrt(passed)))
        fine = shrinking.interpolate_consistently(fine, _LOBES)
        rest = seen.data - shrinking.interpolate_consistently(small, _LOBES)
        in_plane = [index for index, axis in enumerate(seen.operator.axes) if axis.is_identity]
        fine += spread(_denoised(rest, seen.noise**2 * (1 - passed), in_plane), seen.operator)
        return fine

    def footprint(self, operator: Separable) -> Footprint:
        inner = self.inner.footprint(self._operators(operator)[1])
        sides = list(zip(inner.halo, inner.alignment, self.ratios, strict=True))
        own = Footprint(
            tuple(math.ceil((halo + 3 if r > 1 else halo) * r) for halo, _, r in sides),
            inner.bytes_per_cell / math.prod(self.ratios),
            tuple((step * r).numerator for _, step, r in sides),
        )
        return own | consistency_footprint(operator, 2.5)

    def _operators(self, operator: Separable) -> tuple[Separable, Separable]:
        """S, which starts at the block's edge as it does in every block, and the inner operator."""
        pairs = list(zip(operator.axes, self.ratios, strict=True))
        shrinking = [Axis(math.ceil(a.coarse / r), a.coarse, float(r), _SHARP) for a, r in pairs]
        inner = (
            Axis(own.coarse, own.coarse, 1) if r > 1 else axis
            for own, (axis, r) in zip(shrinking, pairs, strict=True)
        )
        return Separable(tuple(shrinking)), Separable(tuple(inner))


def _denoised(detail: Array, variance: float, axes: list[int]) -> Array:
    """Wiener's filter, by the power within about two pixels."""
    if not variance:
        return detail
    power = smoothed(smoothed(np.square(detail), 1, axes), 1, axes)
    return detail * (1 - np.float32(variance) / np.maximum(power, variance))


@dataclass(frozen=True)
class WithoutZeroFilling:
    """`inner` on the slices that a 3-D sequence truly measured, of which the rest are copies.

    Whatever the stored slices hold beyond that band is interpolated, and so is never lost.
    """

    inner: Reconstructor

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        measured, decimating = measured_slices(seen), _decimating(seen.operator)
        fine = self.inner.reconstruct(Problem((measured,), problem.grid))
        stored = Separable(tuple(replace(axis, profile=Profile()) for axis in seen.operator.axes))
        fine += stored.interpolate(seen.data - decimating.interpolate(measured.data))
        return fine

    def footprint(self, operator: Separable) -> Footprint:
        return self.inner.footprint(_measuring(operator)) | consistency_footprint(operator, 3)


def measured_slices(seen: Observation[Separable]) -> Observation[Separable]:
    """The observation with only as many slices as its band holds."""
    data = _decimating(seen.operator).forward(seen.data)
    return Observation(data, _measuring(seen.operator), seen.noise)


def _decimating(operator: Separable) -> Separable:
    counts = [round(a.coarse * a.profile.width) if a.profile.is_band else 0 for a in operator.axes]
    pairs = ((m or n, n) for m, n in zip(counts, operator.coarse_shape, strict=True))
    return Separable(tuple(Axis(m, n, n / m, Profile("band", 1)) for m, n in pairs))


def _measuring(operator: Separable) -> Separable:
    pairs = zip(operator.axes, _decimating(operator).axes, strict=True)
    return Separable(
        tuple(
            a if d.is_identity else Axis(d.coarse, a.fine, a.factor * d.factor, d.profile, a.shift)
            for a, d in pairs
        )
    )
