"""The engine: a patch prior alternates with data consistency.

A round lays a grid of patches on the estimate and fits the prior to it: clusters, matches and
weights. Its steps then apply that prior, each followed by exact data consistency.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from sparsr._core.progress import track
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import Patches
from sparsr.geometry.tiling import Footprint
from sparsr.methods.iterative.parameters import Common
from sparsr.physics import Problem, Separable

Denoiser: TypeAlias = Callable[[Array], Array]

ERRORS = 0.04, 0.0175  # the deviation of the estimate's error, as assumed at the start and end
# Where exact matches form a ring, as in a small mirrored image, unbounded momentum diverges.
_LONGEST_MOVE = 0.004
_AVERAGED = 0.4  # the share of the rounds, from the end, whose mean is the result


class Prior(Protocol):
    """What is known of patches. It sees a canvas: the estimate inside a mirrored margin."""

    @property
    def given(self) -> Common: ...

    @property
    def reach(self) -> int:
        """How many samples it looks beyond a patch."""

    @property
    def period(self) -> int:
        """Moving the image by a multiple of this moves the result alike."""

    @property
    def bytes_per_patch(self) -> int: ...

    def oriented(self, orientation: int) -> "Prior":
        """The prior in another of its eight orientations, so that its chance leanings cancel."""

    def fit(self, canvas: Array, patches: Patches, variance: float) -> Denoiser:
        """What to do to canvases like this one, whose error is thought to have `variance`."""


@dataclass(frozen=True)
class Alternation:
    """The reconstructor for any prior.

    Attributes:
        momentum: The share of the last move that is repeated before the next step.
        trust: How much of the estimate's assumed precision counts against the data. It is
            below 1, since errors that the data has already shaped are not independent of it.
        overshoot: The share by which the detail gained is enlarged, as shrinking dims it. It
            fades as the noise grows.
    """

    prior: Prior
    rounds: int
    momentum: float
    trust: float
    overshoot: float = 0.0

    def footprint(self, operator: Separable) -> Footprint:
        """Each step could carry a change one search further, but it fades within a few.

        An exactly periodic pattern is the exception: its perfect matches pass a change on.
        """
        given, axes = self.prior.given, operator.axes
        reach = 4 * self.prior.reach + 2 * given.patch_size
        period = math.lcm(given.stride, self.prior.period)
        return Footprint(
            tuple(math.ceil((reach + 3 * a.profile.radius(a.factor)) / a.factor) for a in axes),
            (72 + self.prior.bytes_per_patch / given.stride**2) * math.prod(operator.factors),
            tuple(period // math.gcd(period, round(axis.factor)) for axis in axes),
        )

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        variances = (np.geomspace(*ERRORS, self.rounds) ** 2).tolist()
        averaged = math.ceil(_AVERAGED * self.rounds)
        inside = tuple(slice(self._margin, self._margin + n) for n in problem.grid)

        def agree(estimate: Array, variance: float) -> Array:
            return seen.make_consistent(estimate, math.sqrt(variance / self.trust))

        start = estimate = previous = agree(seen.operator.interpolate(seen.data), variances[0])
        result = np.zeros_like(estimate)
        for number, variance in enumerate(track(variances, "restoring")):
            canvas = self._canvas(estimate)
            prior = self.prior.oriented(number)
            denoise = prior.fit(canvas, self._grid(canvas.shape, number), variance)
            for _ in range(self.prior.given.steps):
                move = np.clip(estimate - previous, -_LONGEST_MOVE, _LONGEST_MOVE)
                ahead = estimate + self.momentum * move
                previous, estimate = estimate, agree(denoise(self._canvas(ahead))[inside], variance)
            if number >= self.rounds - averaged:
                result += estimate
            del denoise  # or two rounds' tables would be held at once
        result /= averaged
        return result + self.overshoot / (1 + self.trust * seen.noise**2 / variances[-1]) * (
            result - start
        )

    @property
    def _margin(self) -> int:
        """Patches overhang the image, and kernels read whole vectors a few rows past them."""
        return self.prior.given.patch_size + self.prior.reach + 8

    def _canvas(self, estimate: Array) -> Array:
        return np.pad(estimate, self._margin, "symmetric")

    def _grid(self, shape: Shape, number: int) -> Patches:
        """The patches that touch the image. Successive rounds go through every shift of them."""
        side, stride = self.prior.given.patch_size, self.prior.given.stride
        first = self._margin - side + 1
        shifts = number % stride, (number + number // stride) % stride
        rows, columns = (
            np.arange(first + shift, length - self._margin, stride)
            for length, shift in zip(shape, shifts, strict=True)
        )
        return Patches(shape, (side, side), np.add.outer(rows * shape[1], columns).ravel())
