"""The kernels of `Slices`, which follow Lacroute and Levoy's shear-warp factorisation.

Parallel rays that lie one voxel apart all cross a plane of voxels at the same offset. So each plane
is shifted as a whole, in vectors, and only the slice's sums are interpolated pixel by pixel. Each
kernel does both directions with the same weights, so the adjoint is exact.
"""

import math

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.simd import load, load_square, splat, store_square, total
from sparsr._core.types import Array, Shape

PHASES = 64  # a profile is tabulated at so many offsets within a voxel
MARGIN = 6  # rays beyond the outermost pixels, for the B-spline and its prefilter to read

_TAPS = 6  # voxels along each axis that a shift reads
_SPECTRUM = ((0.1, 1e4), (0.4, 100), (0.75, 1))  # shares of the band, and an image's power in each
_OFFSETS = np.arange(_TAPS) - (_TAPS // 2 - 1)

type Shares = tuple[np.float32, ...]

# The cubic B-spline's four weights as polynomials, from the highest power down. They are laid out
# as vectors for the rows of a 4x4 patch, and then for its columns.
_CUBIC = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]], np.float32) / 6
_POLYNOMIALS = np.vstack([np.repeat(_CUBIC, 4, axis=1), np.tile(_CUBIC, 4)])


def _shifting_weights() -> Array:
    """(phases + 1, taps): for each offset, the least-squares interpolator of such a spectrum."""

    def covariance(places: Array) -> Array:
        distances = _OFFSETS[:, None] - places
        return np.sum([power * np.sinc(band * distances) for band, power in _SPECTRUM], axis=0)

    weights = np.linalg.solve(covariance(_OFFSETS), covariance(np.linspace(0, 1, 4 * PHASES + 1)))
    return np.ascontiguousarray((weights / weights.sum(axis=0)).T, np.float32)


_SHIFTS = _shifting_weights()


@kernel
def integrate(
    volume: Array,
    sides: Shape,
    sums: Array,
    slopes: Array,
    centres: Array,
    tables: Array,
    kinds: Array,
    is_adjoint: bool,
) -> None:
    """Add to each ray's sum the planes that it crosses within its slice, or add the sum to them.

    `volume` is flat. `sides` are its planes, rows and columns, and the strides of the first two.
    Past its borders it carries on unchanged.
    """
    depth, height, width, plane_stride, row_stride = sides
    count, reach = sums.shape[2], tables.shape[1] // 2
    phases, rows = np.empty(count, np.int32), np.empty(_TAPS, np.intp)
    line, weights = np.empty(count + _TAPS, np.float32), np.empty(count + 2 * _TAPS, np.float32)
    for k, a in np.ndindex(sums.shape[:2]):
        start, step = centres[k, 0] * a + centres[k, 2], centres[k, 1]
        near, far = _between(start, step, -2.0 * MARGIN, depth + 2.0 * MARGIN, count)
        if near >= far:
            continue
        for b in range(count):
            phases[b] = math.floor((start + step * b) * PHASES + 0.5)
        low, high = min(phases[near], phases[far - 1]), max(phases[near], phases[far - 1])
        for plane in range((low - reach) // PHASES + 1, (high + reach - 1) // PHASES + 1):
            first, stop = _between(start - plane, step, -reach / PHASES, reach / PHASES, count)
            if first >= stop:
                continue
            _look_up(tables[kinds[k]], plane * PHASES + reach, phases[first:stop], weights[_TAPS:])
            row, down = _shift(slopes[k, 0, 0] * plane + slopes[k, 0, 1] + a)
            column, along = _shift(slopes[k, 1, 0] * plane + slopes[k, 1, 1] + first)
            origin = _clamped(plane, depth) * plane_stride
            for r in range(_TAPS):
                rows[r] = origin + _clamped(row + r, height) * row_stride
            own, part = sums[k, a, first:stop], line[: stop - first + _TAPS - 1]
            if is_adjoint:
                _spread_along(part, along, weights, own)
                _spread_down(volume, rows, down, column, width, part)
            else:
                _gather_down(volume, rows, down, column, width, part)
                _gather_along(part, along, weights, own)


@subkernel
def _between(start: float, step: float, low: float, high: float, count: int) -> tuple[int, int]:
    """The range of b, within `count`, for which low <= start + step b <= high."""
    if abs(step) < 1e-9:
        return 0, count * (low <= start <= high)
    one, other = (low - start) / step, (high - start) / step
    return max(math.ceil(min(one, other)), 0), min(math.floor(max(one, other)) + 1, count)


@subkernel
def _look_up(table: Array, offset: int, phases: Array, weights: Array) -> None:
    for b in range(len(phases)):
        weights[b] = table[min(np.uint32(offset - phases[b]), np.uint32(len(table) - 1))]


@inlined
def _clamped(index: int, length: int) -> int:
    return min(max(index, 0), length - 1)


@inlined
def _shift(place: float) -> tuple[int, Shares]:
    """The first of the samples that are read for this place, and their weights."""
    below = math.floor(place)
    own = _SHIFTS[int((place - below) * (len(_SHIFTS) - 1) + 0.5)]
    return below - _TAPS // 2 + 1, (own[0], own[1], own[2], own[3], own[4], own[5])


@subkernel
def _gather_down(
    volume: Array, rows: Array, shares: Shares, column: int, width: int, line: Array
) -> None:
    """line[b] = sum_r shares[r] volume[rows[r] + column + b], where a row's ends carry on."""
    first, stop = _clamped(-column, len(line) + 1), _clamped(width - column, len(line) + 1)
    starts, inner = (rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]), line[first:stop]
    line[:first] = _down(volume, starts, shares, 0)
    line[stop:] = _down(volume, starts, shares, width - 1)
    for b in range(len(inner)):
        inner[b] = _down(volume, starts, shares, column + first + b)


@inlined
def _down(volume: Array, rows: Shape, shares: Shares, column: int) -> np.float32:
    found = np.float32(0)
    for r in range(_TAPS):
        found += shares[r] * volume[np.uintp(rows[r] + column)]  # unsigned indices do not wrap
    return found


@subkernel
def _spread_down(
    volume: Array, rows: Array, shares: Shares, column: int, width: int, line: Array
) -> None:
    """The adjoint of `_gather_down`."""
    first, stop = _clamped(-column, len(line) + 1), _clamped(width - column, len(line) + 1)
    before, inner, after = line[:first].sum(), line[first:stop], line[stop:].sum()
    for r in range(_TAPS):
        row, share = volume[rows[r] :], shares[r]
        voxels = row[column + first :]
        for b in range(len(inner)):
            voxels[b] += share * inner[b]
        row[0] += share * before
        row[width - 1] += share * after


@subkernel
def _gather_along(line: Array, shares: Shares, weights: Array, sums: Array) -> None:
    """sums[b] += weights[taps + b] sum_c shares[c] line[b + c]."""
    for b in range(len(sums)):
        found = np.float32(0)
        for c in range(_TAPS):
            found += shares[c] * line[b + c]
        sums[b] += weights[_TAPS + b] * found


@subkernel
def _spread_along(line: Array, shares: Shares, weights: Array, sums: Array) -> None:
    """The adjoint of `_gather_along`. It overwrites the weights."""
    for b in range(len(sums)):
        weights[_TAPS + b] *= sums[b]
    weights[:_TAPS] = weights[_TAPS + len(sums) : _TAPS + len(line)] = 0
    for b in range(len(line)):
        found = np.float32(0)
        for c in range(_TAPS):
            found += shares[c] * weights[b + (_TAPS - c)]
        line[b] = found


@kernel
def warp(
    lattice: Array, pixels: Array, mappings: Array, places: Array, sides: Shape, is_adjoint: bool
) -> None:
    """Fill the pixels from B-splines on the lattice, or add them to it.

    `mappings` take a pixel's (i, j, 1) to the lattice. `places` take it to a volume of these
    `sides`, outside of which it is left out.
    """
    cubic, (_, height, width) = _POLYNOMIALS, lattice.shape
    a3, a2, a1, a0 = load(cubic, 0), load(cubic, 16), load(cubic, 32), load(cubic, 48)
    b3, b2, b1, b0 = load(cubic, 64), load(cubic, 80), load(cubic, 96), load(cubic, 112)
    for k, i in np.ndindex(pixels.shape[:2]):
        first, stop = 0, pixels.shape[2]
        for axis in range(3):
            start, step = places[k, axis, 0] * i + places[k, axis, 2], places[k, axis, 1]
            near, far = _between(start, step, -0.5, sides[axis] - 0.5, pixels.shape[2])
            first, stop = max(first, near), min(stop, far)
        m = mappings[k]
        u0, du, v0, dv = m[0, 0] * i + m[0, 2], m[0, 1], m[1, 0] * i + m[1, 2], m[1, 1]
        for j in range(first, stop):
            u, v = u0 + du * j, v0 + dv * j
            s, t = splat(u - int(u)), splat(v - int(v))
            weights = (((a3 * s + a2) * s + a1) * s + a0) * (((b3 * t + b2) * t + b1) * t + b0)
            offset = (k * height + int(u) - 1) * width + int(v) - 1
            patch = load_square(lattice, offset, width)
            if is_adjoint:
                store_square(lattice, offset, width, patch + weights * splat(pixels[k, i, j]))
            else:
                pixels[k, i, j] = total(weights * patch)
