"""Slices through a volume, each at a pose of its own."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.physics.banded import Banded, gaussian_weights
from sparsr.physics.operators import Operator
from sparsr.physics.profile import FWHM_PER_SIGMA, Profile, keys
from sparsr.physics.rays import MARGIN, PHASES, integrate, warp

_FAINTEST_TAP = 0.01  # of the strongest; fainter taps at the profile's ends only cost time
_POLE, _POLE_REACH = math.sqrt(3) - 2, 6  # the B-spline's prefilter falls by 68 dB in that reach
_STEEPEST = 2.0  # voxels that a ray moves for each plane; only a slice that is lost turns so far


@dataclass(frozen=True, eq=False)
class Slices(Operator):
    """y[k, i, j] = integral of profile(t) x(poses[k] @ (k + t, i, j, 1)) dt.

    `poses` is (slices, 4, 4), from the indices of (slices, rows, columns) to the volume's. In a
    stack that moved as a whole they are all the same. A pixel whose centre lies outside the volume
    measures nothing, and one that is wider than a voxel is blurred to match. A pose that
    stretches its first index makes that slice thicker than the others.

    The integrals are taken along a lattice of parallel rays, with one sample in each plane of
    voxels. Cubic B-splines then interpolate them at the pixels.

    >>> ramp = np.broadcast_to(np.arange(12, dtype=np.float32), (8, 8, 12))
    >>> pose = [[0, 1, 0, 0], [0, 0, 1, 0], [3, 0, 0, 2.5], [0, 0, 0, 1]]
    >>> slices = Slices(np.array([pose] * 3), (8, 8), ramp.shape, Profile("slice", 1))
    >>> slices.forward(ramp)[:, 4, 4].round(1)
    array([2.5, 5.5, 8.5], dtype=float32)
    """

    poses: Array
    plane: Shape
    grid: Shape
    profile: Profile

    @property
    def fine_shape(self) -> Shape:
        return self.grid

    @property
    def coarse_shape(self) -> Shape:
        return (len(self.poses), *self.plane)

    def forward(self, fine: Array) -> Array:
        if fine.shape != tuple(self.grid):  # the kernels check no index
            raise ValueError(f"the volume's shape is {fine.shape}, not {self.grid}")
        volume = np.require(fine.transpose(self._layout), np.float32, ["C", "W"])
        sums = np.zeros(self._rays.shape, np.float32)
        self._integrate(volume, sums, is_adjoint=False)
        for axis, matrix in enumerate(self._prefilters, 1):
            sums = matrix.apply(sums, axis)
        coarse = np.zeros(self.coarse_shape, np.float32)
        self._warp(sums, coarse, is_adjoint=False)
        return coarse

    def adjoint(self, coarse: Array) -> Array:
        pixels = np.require(coarse, np.float32, ["C", "W"]).reshape(self.coarse_shape)
        sums = np.zeros(self._rays.shape, np.float32)
        self._warp(sums, pixels, is_adjoint=True)
        for axis, matrix in enumerate(self._prefilters, 1):
            sums = matrix.transposed.apply(sums, axis)
        volume = np.zeros([self.grid[axis] for axis in self._layout], np.float32)
        self._integrate(volume, sums, is_adjoint=True)
        return volume.transpose(self._layout)

    def inside(self) -> Array:
        """Which pixels lie in the volume."""
        k, i, j = (at.astype(np.float32) for at in np.ogrid[tuple(map(slice, self.coarse_shape))])
        found = np.ones(self.coarse_shape, bool)
        for axis, length in enumerate(self.grid):
            a, b, c, d = self.poses[:, axis].T.astype(np.float32)[..., None, None]
            found &= np.abs(a * k + b * i + (d - (length - 1) / 2) + c * j) <= length / 2
        return found

    def _integrate(self, volume: Array, sums: Array, *, is_adjoint: bool) -> None:
        rays, strides = self._rays, np.array(volume.strides) // volume.itemsize
        plane, row, _ = strides[self._layout][self._order].tolist()
        sides = (*self._sides, plane, row)
        integrate(volume.ravel(), sides, sums, rays.slopes, rays.centres, *self._taps, is_adjoint)

    def _warp(self, sums: Array, pixels: Array, *, is_adjoint: bool) -> None:
        warp(sums, pixels, self._rays.of_pixels, self._places, self._sides, is_adjoint)

    @cached_property
    def _steps(self) -> Array:
        """(3, 3): how far the volume's indices move with each of the stack's, in most slices."""
        return np.median(self.poses[:, :3, :3], axis=0)

    @cached_property
    def _order(self) -> list[int]:
        """The volume's axes as planes, rows and columns. Planes lie most nearly as slices do."""
        across = int(np.argmax(np.abs(self._steps[:, 0])))
        return [across, *sorted({0, 1, 2} - {across})]

    @property
    def _layout(self) -> list[int]:
        """The volume's axes in memory, where columns must come last. It is its own inverse."""
        return [0, 2, 1] if self._order[0] == 2 else [0, 1, 2]

    @property
    def _sides(self) -> Shape:
        return tuple(int(self.grid[axis]) for axis in self._order)

    @cached_property
    def _places(self) -> Array:
        """(slices, 3, 3): from a pixel's (i, j, 1) to the volume's plane, row and column."""
        poses = self.poses[:, self._order].astype(float)
        poses[..., 3] += poses[..., 0] * np.arange(len(poses))[:, None]
        return np.ascontiguousarray(poses[..., 1:])

    @cached_property
    def _rays(self) -> _Rays:
        return _Rays.of(self.poses[:, self._order, 0], self._places, self.plane, self._sides)

    @cached_property
    def _prefilters(self) -> list[Banded]:
        pixels = np.linalg.norm(self._steps[:, 1:], axis=0).round(2).tolist()
        along_rows, along_columns = np.abs(self._steps[self._order[1:], 2])
        pixels = pixels[::-1] if along_rows > along_columns else pixels
        return list(map(_prefilter, self._rays.shape[1:], pixels, strict=True))

    @cached_property
    def _taps(self) -> tuple[Array, Array]:
        """A table for each thickness, and which of them each slice has."""
        lengths = np.linalg.norm(self.poses[:, :3, 0], axis=1)
        shares, kinds = np.unique((lengths / np.median(lengths)).round(2), return_inverse=True)
        usual = abs(float(self._steps[self._order[0], 0]))
        tables = [_tabulated(self.profile, round(usual * share, 2)) for share in shares.tolist()]
        return np.array([np.pad(own, (len(tables[-1]) - len(own)) // 2) for own in tables]), kinds


@dataclass(frozen=True, eq=False)
class _Rays:
    """For each slice, a lattice of rays along its normal. They cross a plane one voxel apart.

    Attributes:
        shape: (slices, rows, columns) of rays.
        slopes: (slices, 2, 2). From (plane, 1) to the row and column where ray (0, 0) crosses it.
        centres: (slices, 3). From a ray's (row, column, 1) to the plane where it meets its slice.
        of_pixels: (slices, 2, 3). From a pixel's (i, j, 1) to its place in the lattice.
    """

    shape: Shape
    slopes: Array
    centres: Array
    of_pixels: Array

    @classmethod
    def of(cls, normals: Array, places: Array, plane: Shape, sides: Shape) -> _Rays:
        """The lattice holds the pixels as far as they can lie in a volume of these `sides`."""
        least = np.maximum(np.abs(normals[:, :1]), np.abs(normals).max(1)[:, None] / _STEEPEST)
        slopes = normals[:, 1:] / np.copysign(least, normals[:, :1])
        along = np.dstack([-slopes, np.broadcast_to(np.eye(2), (len(slopes), 2, 2))])
        of_pixels = along @ places
        pixels = of_pixels @ np.transpose([*product(*((0, n - 1) for n in plane), [1])])
        voxels = along @ np.transpose([*product(*((-0.5, n - 0.5) for n in sides))])
        # Rays meet voxels' centres in the slice's middle, so a slight tilt interpolates little.
        whole = -slopes * (places[:, :1] @ [*np.subtract(plane, 1) / 2, 1])
        first = np.floor(np.maximum(pixels.min(2), voxels.min(2)) - whole) + whole - MARGIN
        counts = np.ceil(np.minimum(pixels.max(2), voxels.max(2)) - first) + MARGIN + 1
        of_pixels[..., 2] -= first
        square = np.hstack([of_pixels, np.broadcast_to([0, 0, 1], (len(slopes), 1, 3))])
        centres = np.ascontiguousarray((places[:, :1] @ np.linalg.inv(square))[:, 0])
        shape = (len(slopes), *np.maximum(counts.max(0), 2 * MARGIN).astype(int).tolist())
        return cls(shape, np.dstack([slopes, first]), centres, of_pixels)


@lru_cache(maxsize=64)
def _prefilter(length: int, pixel: float) -> Banded:
    """From the rays' sums to B-spline coefficients, as pixels of that width see them."""
    weights = _POLE ** np.abs(np.arange(-_POLE_REACH, _POLE_REACH + 1))
    if pixel > 1:
        deviation = math.sqrt(pixel**2 - 1) / FWHM_PER_SIGMA
        weights = np.convolve(weights, gaussian_weights(deviation))
    columns = np.arange(length)[:, None] + np.arange(len(weights)) - len(weights) // 2
    return Banded.mirrored(columns, weights / weights.sum(), length)


@lru_cache(maxsize=64)
def _tabulated(profile: Profile, spacing: float) -> Array:
    """A plane's weight at each distance from the slice, in steps of 1 / `PHASES`. The ends are 0.

    The profile is convolved with a cubic, so that even a thin slice has its centre where it lies.
    """
    fine = max(spacing, 1) * PHASES
    reach = math.ceil(profile.radius(fine))
    dense = profile.weights(np.arange(-reach, reach + 1.0), fine)
    dense = np.convolve(dense, keys(np.arange(-2 * PHASES, 2 * PHASES + 1) / PHASES))
    distances = np.arange(len(dense)) - len(dense) // 2
    half = math.ceil(distances[np.abs(dense) > _FAINTEST_TAP * dense.max()].max() / PHASES)
    taps = np.interp(np.arange(-half * PHASES, half * PHASES), distances, dense, 0, 0)
    taps[0], by_phase = 0, taps.reshape(-1, PHASES)
    return np.append(by_phase / by_phase.sum(axis=0), 0).astype(np.float32)
