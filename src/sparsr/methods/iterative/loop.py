"""The engine: a patch prior and the data step take turns.

A round lays a grid of patches on the estimate and fits the prior to it: clusters, matches and
weights. Its steps then apply that prior, each followed by the exact data step.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from sparsr._core.progress import track
from sparsr._core.types import Array, Shape
from sparsr.methods.base import Setting
from sparsr.methods.iterative.parameters import Common
from sparsr.patches import Patches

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

    def turned(self, turn: int) -> "Prior":
        """The prior in another of its eight orientations, so that its chance leanings cancel."""

    def fit(self, canvas: Array, patches: Patches, variance: float) -> Denoiser:
        """What to do to canvases like this one, whose error is thought to have `variance`."""


@dataclass(frozen=True)
class Alternation:
    """The restorer for any prior.

    Attributes:
        momentum: The share of the last move that is repeated before the next step.
        damping: Scales the data step's damping, which is the noise's variance over the error's.
        overshoot: The share by which the detail gained is enlarged, as shrinking dims it. It
            fades as the noise grows.
    """

    setting: Setting
    prior: Prior
    rounds: int
    momentum: float
    damping: float
    overshoot: float = 0.0

    @property
    def halo(self) -> Shape:
        """Each step could carry a change one search further, but it fades within a few.

        An exactly periodic pattern is the exception: its perfect matches pass a change on.
        """
        blur = self.setting.blur
        reach = 4 * self.prior.reach + 2 * self.prior.given.patch_size
        return tuple(math.ceil((reach + 3 * blur.radius(f)) / f) for f in self.setting.factors)

    @property
    def alignment(self) -> Shape:
        period = math.lcm(self.prior.given.stride, self.prior.period)
        return tuple(period // math.gcd(period, factor) for factor in self.setting.factors)

    @property
    def bytes_per_sample(self) -> float:
        return 72 + self.prior.bytes_per_patch / self.prior.given.stride**2

    def apply(self, coarse: Array) -> Array:
        acquisition = self.setting.acquisition(coarse.shape)
        variances = (np.geomspace(*ERRORS, self.rounds) ** 2).tolist()
        averaged = math.ceil(_AVERAGED * self.rounds)
        inside = tuple(slice(self._margin, self._margin + n) for n in acquisition.fine_shape)

        noise = self.damping * self.setting.noise**2

        def agree(estimate: Array, variance: float) -> Array:
            return acquisition.data_step(estimate, coarse, noise / variance)

        start = estimate = previous = agree(acquisition.interpolate(coarse), variances[0])
        result = np.zeros_like(estimate)
        for number, variance in enumerate(track(variances, "restoring")):
            canvas = self._canvas(estimate)
            prior = self.prior.turned(number)
            denoise = prior.fit(canvas, self._grid(canvas.shape, number), variance)
            for _ in range(self.prior.given.steps):
                move = np.clip(estimate - previous, -_LONGEST_MOVE, _LONGEST_MOVE)
                ahead = estimate + self.momentum * move
                previous, estimate = estimate, agree(denoise(self._canvas(ahead))[inside], variance)
            if number >= self.rounds - averaged:
                result += estimate
            del denoise  # or two rounds' tables would be held at once
        result /= averaged
        return result + self.overshoot / (1 + noise / variances[-1]) * (result - start)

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
