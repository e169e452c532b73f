"""The engine: a patch prior alternates with data consistency.

A round lays a grid of patches on the estimate and fits the prior to it: clusters, matches and
weights. Its steps then apply that prior, each followed by exact data consistency.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.progress import track
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import Patches
from sparsr.geometry.tiling import Footprint
from sparsr.methods.iterative.clustering import REACH, Clusters, oriented
from sparsr.methods.iterative.parameters import Common
from sparsr.physics import Problem, Separable
from sparsr.physics.banded import mirrored

type Denoiser = Callable[[Array], Array]

ERRORS = 0.04, 0.0175  # the estimate's assumed RMS error in the first and last rounds: 28 and 35 dB
# Where exact matches form a ring, as in a small mirrored image, unbounded momentum diverges.
_LONGEST_MOVE = 0.004  # about one 8-bit level
_AVERAGED = 0.4  # the last rounds' share; their mean cancels the artefacts of any one patch grid


@dataclass(frozen=True, eq=False)
class Prior(ABC):
    """A model of sharp patches. It works on a *canvas*: the estimate with a mirrored margin.

    `atoms` are flat patches along the last axis: one dictionary, or a basis for each cluster.
    """

    clusters: Clusters
    atoms: Array
    given: Common

    @property
    def period(self) -> int:
        """The prior commutes with shifts of the image by multiples of this."""
        return 1

    @property
    def reach(self) -> int:
        """How many samples it looks beyond a patch. Clustering alone needs this many."""
        return REACH

    @property
    @abstractmethod
    def bytes_per_patch(self) -> int:
        """The memory that a round holds for each patch."""

    @abstractmethod
    def fit(self, canvas: Array, patches: Patches, variance: float) -> Denoiser:
        """A denoiser for canvases like this one, whose error is assumed to have `variance`."""

    def oriented(self, symmetry: int) -> Self:
        """The prior under a symmetry of the square, so that rounds favour no one direction."""
        clusters = replace(self.clusters, centroids=oriented(self.clusters.centroids, symmetry))
        return replace(self, clusters=clusters, atoms=oriented(self.atoms, symmetry))


@dataclass(frozen=True)
class Alternation:
    """The reconstructor for any prior.

    Attributes:
        momentum: The share of the last update that is added again before the next step.
        trust: Scales the estimate's assumed precision in data consistency. It is below 1,
            because the estimate has already seen the data, and is no independent evidence.
        overshoot: The share by which the gained detail is amplified at the end, to make up for
            shrinkage. It fades as the noise grows.
    """

    prior: Prior
    rounds: int
    momentum: float
    trust: float
    overshoot: float = 0.0

    def footprint(self, operator: Separable) -> Footprint:
        """Each step can spread a change by the prior's reach, but it fades within about four.

        An exactly periodic pattern is the exception: its perfect matches pass a change on.
        """
        given, axes = self.prior.given, operator.axes
        reach = 4 * self.prior.reach + 2 * given.patch_size
        period = math.lcm(given.stride, self.prior.period)
        sample_bytes = 18 * 4 + self.prior.bytes_per_patch / given.stride**2  # 18 float32 images
        return Footprint(
            tuple(math.ceil((reach + 3 * a.profile.radius(a.factor)) / a.factor) for a in axes),
            sample_bytes * math.prod(operator.factors),
            tuple(period // math.gcd(period, round(axis.factor)) for axis in axes),
        )

    def reconstruct(self, problem: Problem) -> Array:
        seen = problem.single
        variances = (np.geomspace(*ERRORS, self.rounds) ** 2).tolist()
        averaged = math.ceil(_AVERAGED * self.rounds)
        inside = tuple(slice(self._margin, self._margin + n) for n in problem.grid)

        def consistent(estimate: Array, variance: float) -> Array:
            return seen.make_consistent(estimate, math.sqrt(variance / self.trust))

        start = estimate = previous = consistent(seen.operator.interpolate(seen.data), variances[0])
        result = np.zeros_like(estimate)
        for number, variance in enumerate(track(variances, "Restoring")):
            canvas = self._canvas(estimate, estimate)
            prior = self.prior.oriented(number)
            denoise = prior.fit(canvas, self._grid(canvas.shape, number), variance)
            for _ in range(self.prior.given.steps):
                ahead, previous = self._canvas(estimate, previous), estimate
                estimate = consistent(denoise(ahead)[inside], variance)
            if number >= self.rounds - averaged:
                result += estimate
            del denoise  # frees this round's matches before the next round's are found
        result /= averaged
        gain = self.overshoot / (1 + self.trust * seen.noise**2 / variances[-1])
        return result + gain * (result - start)

    @property
    def _margin(self) -> int:
        """Patches overhang the image, and kernels read whole vectors a few rows past them."""
        return self.prior.given.patch_size + self.prior.reach + 8

    def _canvas(self, estimate: Array, previous: Array) -> Array:
        """The estimate, carried on by its momentum since `previous`, with a mirrored margin."""
        rows, columns = (_sources(length, self._margin) for length in estimate.shape)
        canvas = np.empty((len(rows), len(columns)), np.float32)
        _extrapolate(estimate, previous, np.float32(self.momentum), rows, columns, canvas)
        return canvas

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


@lru_cache(8)
def _sources(length: int, margin: int) -> Array:
    """For each place along an axis of the canvas, the sample of the estimate that it shows."""
    return mirrored(np.arange(-margin, length + margin), length).astype(np.uintp)


@kernel
def _extrapolate(
    estimate: Array, previous: Array, momentum: np.float32, rows: Array, columns: Array, out: Array
) -> None:
    width, longest = estimate.shape[1], np.float32(_LONGEST_MOVE)
    margin = (len(columns) - width) // 2
    for i in range(len(rows)):
        now, before, inside = estimate[rows[i]], previous[rows[i]], out[i, margin:]
        for j in range(width):
            inside[j] = now[j] + momentum * min(max(now[j] - before[j], -longest), longest)
        for j in range(margin):
            out[i, j] = inside[columns[j]]
            inside[np.uintp(width + j)] = inside[columns[np.uintp(margin + width + j)]]
