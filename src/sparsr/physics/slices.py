"""Slices through a volume, each at a pose of its own."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.simd import load, load_square, splat, store_square, total
from sparsr._core.types import Array, Shape
from sparsr.physics.banded import Banded
from sparsr.physics.operators import Operator
from sparsr.physics.profile import FWHM_PER_SIGMA, Profile, keys

_PHASES = 64  # the profile is tabulated at so many offsets within a voxel
_FAINTEST_TAP = 0.01  # of the strongest; fainter taps at the profile's ends only cost time
_MARGIN = 2  # the voxels that a cubic reads beyond a border
_POLE, _POLE_REACH = math.sqrt(3) - 2, 6  # the B-spline's prefilter falls by 68 dB in that reach

# The cubic B-spline's four weights as polynomials, from the highest power down. They are laid out
# as vectors for the rows of a 4x4 patch, and then for its columns.
_CUBIC = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]], np.float32) / 6
_POLYNOMIALS = np.vstack([np.repeat(_CUBIC, 4, axis=1), np.tile(_CUBIC, 4)])


@dataclass(frozen=True, eq=False)
class Slices(Operator):
    """y[k, i, j] = integral of profile(t) x(poses[k] @ (k + t, i, j, 1)) dt.

    `poses` is (slices, 4, 4), from the indices of (slices, rows, columns) to the volume's. In a
    stack that moved as a whole they are all the same. A pixel whose centre lies outside the volume
    measures nothing, and one that is wider than a voxel is blurred to match. A pose that
    stretches its first index makes that slice thicker than the others.

    As in Joseph's projector, the integral takes one sample in each plane of voxels that it
    crosses, so that only two axes are interpolated. That is done by cubic B-splines.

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
        spline = fine.transpose(self._order)
        for axis, matrix in enumerate(self._prefilters, 1):
            spline = matrix.apply(spline, axis)
        coarse = np.zeros(self.coarse_shape, np.float32)
        _trace(spline, coarse, self._ordered_poses, *self._taps, _POLYNOMIALS, False)
        return coarse

    def adjoint(self, coarse: Array) -> Array:
        depth, *sides = (self.grid[axis] for axis in self._order)
        spline = np.zeros((depth, *(n + 2 * _MARGIN for n in sides)), np.float32)
        values = np.require(coarse, np.float32, ["C", "W"]).reshape(self.coarse_shape)
        _trace(spline, values, self._ordered_poses, *self._taps, _POLYNOMIALS, True)
        for axis, matrix in enumerate(self._prefilters, 1):
            spline = matrix.transposed.apply(spline, axis)
        return spline.transpose(np.argsort(self._order))

    def inside(self) -> Array:
        """Which pixels lie in the volume."""
        k, i, j = (at.astype(np.float32) for at in np.ogrid[tuple(map(slice, self.coarse_shape))])
        found = np.ones(self.coarse_shape, bool)
        for axis, length in enumerate(self.grid):
            a, b, c, d = self.poses[:, axis].T.astype(np.float32)[..., None, None]
            found &= np.abs(a * k + b * i + (d - (length - 1) / 2) + c * j) <= length / 2
        return found

    @cached_property
    def _steps(self) -> Array:
        """(3, 3): how far the volume's indices move with each of the stack's, in most slices."""
        return np.median(self.poses[:, :3, :3], axis=0)

    @cached_property
    def _order(self) -> list[int]:
        """The volume's axes that are nearest to the stack's, so that memory is read in order."""
        across = int(np.argmax(np.abs(self._steps[:, 0])))
        return [across, *sorted({0, 1, 2} - {across}, key=lambda a: abs(self._steps[a, 2]))]

    @cached_property
    def _ordered_poses(self) -> Array:
        return np.ascontiguousarray(self.poses[:, self._order], np.float32)

    @cached_property
    def _prefilters(self) -> list[Banded]:
        pixels = np.linalg.norm(self._steps[:, 1:], axis=0).round(2).tolist()
        return list(
            map(_prefilter, (self.grid[axis] for axis in self._order[1:]), pixels, strict=True)
        )

    @cached_property
    def _taps(self) -> tuple[Array, Array]:
        """A table for each thickness, and which of them each slice has."""
        lengths = np.linalg.norm(self.poses[:, :3, 0], axis=1)
        shares, kinds = np.unique((lengths / np.median(lengths)).round(2), return_inverse=True)
        usual = abs(float(self._steps[self._order[0], 0]))
        tables = [_tabulated(self.profile, round(usual * share, 2)) for share in shares.tolist()]
        margins = [(tables[-1].shape[1] - own.shape[1]) // 2 for own in tables]
        padded = [np.pad(own, ((0, 0), (n, n))) for own, n in zip(tables, margins, strict=True)]
        return np.array(padded), kinds


@lru_cache(maxsize=64)
def _prefilter(length: int, pixel: float) -> Banded:
    """From voxels to B-spline coefficients with margins, as pixels of that width see them."""
    weights = _POLE ** np.abs(np.arange(-_POLE_REACH, _POLE_REACH + 1))
    if pixel > 1:
        deviation = math.sqrt(pixel**2 - 1) / FWHM_PER_SIGMA
        reach = math.ceil(3 * deviation)
        weights = np.convolve(
            weights, np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
        )
    centres = np.arange(-_MARGIN, length + _MARGIN)[:, None]
    columns = centres + np.arange(len(weights)) - len(weights) // 2
    return Banded.mirrored(columns, weights / weights.sum(), length)


@lru_cache(maxsize=64)
def _tabulated(profile: Profile, spacing: float) -> Array:
    """(phases + 1, 2n): the weights of planes 1 - n to n, for a pixel between planes 0 and 1.

    The profile is convolved with a cubic, so that even a thin slice has its centre where it lies.
    """
    fine = max(spacing, 1) * _PHASES
    reach = math.ceil(profile.radius(fine))
    dense = profile.weights(np.arange(-reach, reach + 1.0), fine)
    dense = np.convolve(dense, keys(np.arange(-2 * _PHASES, 2 * _PHASES + 1) / _PHASES))
    distances = (np.arange(len(dense)) - len(dense) // 2) / _PHASES
    half = math.ceil(distances[np.abs(dense) > _FAINTEST_TAP * dense.max()].max())
    offsets = np.arange(1 - half, half + 1) - np.linspace(0, 1, _PHASES + 1)[:, None]
    taps = np.interp(offsets, distances, dense, 0, 0)
    return (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _trace(
    spline: Array,
    pixels: Array,
    poses: Array,
    tables: Array,
    kinds: Array,
    cubic: Array,
    is_adjoint: bool,
) -> None:
    """Fill `pixels` from `spline`, or add them to it. One loop does both, with the same weights."""
    depth, height, width = spline.shape
    zero, half = np.float32(0), np.float32(0.5)
    last_u, last_v = np.float32(height - 2 * _MARGIN), np.float32(width - 2 * _MARGIN)
    a3, a2, a1, a0 = load(cubic, 0), load(cubic, 16), load(cubic, 32), load(cubic, 48)
    b3, b2, b1, b0 = load(cubic, 64), load(cubic, 80), load(cubic, 96), load(cubic, 112)
    count = tables.shape[2]
    for k in range(len(pixels)):
        m, taps = poses[k], tables[kinds[k]]
        slope_u, slope_v = m[1, 0] / m[0, 0], m[2, 0] / m[0, 0]
        for i in range(pixels.shape[1]):
            # Counted from the volume's edge, which is half a voxel before the first centre.
            w0 = m[0, 0] * np.float32(k) + m[0, 1] * np.float32(i) + m[0, 3] + half
            u0 = m[1, 0] * np.float32(k) + m[1, 1] * np.float32(i) + m[1, 3] + half
            v0 = m[2, 0] * np.float32(k) + m[2, 1] * np.float32(i) + m[2, 3] + half
            for j in range(pixels.shape[2]):
                at = np.float32(j)
                w, u, v = w0 + m[0, 2] * at, u0 + m[1, 2] * at, v0 + m[2, 2] * at
                if not (0 <= w <= depth and 0 <= u <= last_u and 0 <= v <= last_v):
                    continue
                if is_adjoint and pixels[k, i, j] == 0:
                    continue
                above = int(w + half)
                phase = int((w + half - np.float32(above)) * np.float32(_PHASES) + half)
                first, found = above - count // 2, splat(zero)
                for tap in range(count):
                    along = np.float32(first + tap) + half - w
                    p = min(max(zero, u + along * slope_u), last_u) + half
                    q = min(max(zero, v + along * slope_v), last_v) + half
                    row, column = int(p), int(q)
                    s, t = splat(p - np.float32(row)), splat(q - np.float32(column))
                    weights = (((a3 * s + a2) * s + a1) * s + a0) * splat(taps[phase, tap])
                    weights = weights * (((b3 * t + b2) * t + b1) * t + b0)
                    plane = min(max(first + tap, 0), depth - 1)
                    offset = (plane * height + row) * width + column
                    patch = load_square(spline, offset, width)
                    if is_adjoint:
                        store_square(
                            spline, offset, width, patch + weights * splat(pixels[k, i, j])
                        )
                    else:
                        found = found + weights * patch
                if not is_adjoint:
                    pixels[k, i, j] = total(found)
