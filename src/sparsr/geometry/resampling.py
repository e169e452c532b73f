"""Moving a volume from one affine grid to another, tile by tile.

`mapping` is (4, 4), and takes an index of the result to its place among the source's indices:

    mapping = inv(source_affine) @ transform @ result_affine

Nothing here antialiases, so shrink a volume before moving it to a much coarser grid.
"""

import itertools
from collections.abc import Callable
from functools import cache

import numpy as np

from sparsr._core.jit import inlined, kernel, subkernel
from sparsr._core.simd import LANES, load, splat, splat_at, total
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.tiling import box_between

_TILE = 48  # a turned tile's source then fits the processor's cache
_TAPS = 8
REACH = _TAPS // 2 + 1  # no sample further from a place bears on its value
_PHASES = 2048  # positions are rounded to this share of a sample
_KAISER = 4.5  # the window that loses least when brain scans are turned and turned back
_ROUNDING = 1e-3  # headers round, so a place this near the field's edge is within it
_ALTERNATING = np.resize(np.array([1, 0], np.float32), LANES + 1)


def resample(
    volume: Array, mapping: Array, shape: Shape, *, fill: float = np.nan, out: Array | None = None
) -> Array:
    """result[i] = volume(mapping @ i), as float32, by a windowed sinc of 8 taps along each axis.

    `fill` marks what lies outside the source's field of view. A NaN keeps to its own cell, and
    its neighbours are interpolated linearly. `out` is an array of `shape` to write into.

    >>> ramp, shift = np.arange(16.0) * np.ones((1, 1, 1)), np.eye(4)
    >>> shift[2, 3] = 7.5
    >>> resample(ramp, shift, (1, 1, 10))[0, 0, [0, -1]].round(3).tolist()
    [7.5, nan]
    """
    out = np.empty(shape, np.float32) if out is None else out
    return _by_tiles(_interpolated, volume, mapping, out, fill)


def resample_labels(
    labels: Array, mapping: Array, shape: Shape, *, fill: float = 0, out: Array | None = None
) -> Array:
    """Like `resample`, but each sample takes the label with the most linear weight around it.

    `labels` may have a fourth axis, whose samples together make one label. The type is kept.
    """
    out = np.empty((*shape, *labels.shape[3:]), labels.dtype) if out is None else out
    return _by_tiles(_voted, labels, mapping, out, fill)


def within(source_shape: Shape, mapping: Array, shape: Shape) -> Array:
    """Which samples of the result lie in the source's field of view."""
    inside = np.ones(shape, bool)
    for slab in spans(shape[0], _TILE // 4):
        places = _places(mapping @ translation([slab.start, 0, 0]), inside[slab].shape)
        for place, n in zip(places, source_shape, strict=True):
            inside[slab] &= np.abs(place - (n - 1) / 2) <= n / 2 + _ROUNDING
    return inside


def corners(mapping: Array, shape: Shape) -> Array:
    """(8, 3): where the mapping takes the first and last samples along each axis."""
    indices = np.array(list(itertools.product(*((0, n - 1) for n in shape))))
    return indices @ mapping[:3, :3].T + mapping[:3, 3]


def translation(offset: Array | list[float] | list[int]) -> Array:
    """The (4, 4) matrix that adds `offset`."""
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def vote(candidates: list[tuple[Array, Array]]) -> Array:
    """Among (labels (..., sample), weights (...)), the label with the most weight in all."""
    winner, most = candidates[0][0].copy(), np.zeros_like(candidates[0][1])
    for label, own in candidates:
        others = (
            w * (label == other).all(axis=-1) for other, w in candidates if other is not label
        )
        votes = sum(others, own)
        np.copyto(winner, label, where=(votes > most)[..., None])
        most = np.maximum(most, votes)
    return winner


def _places(mapping: Array, shape: Shape) -> list[Array]:
    """For each axis of the source, every sample's place along it."""
    x, y, z = np.indices(shape, np.float32, sparse=True)
    return [a * x + b * y + (c * z + d) for a, b, c, d in mapping[:3].tolist()]


def _by_tiles(
    sample: Callable[[Array, Array, Shape], Array],
    source: Array,
    mapping: Array,
    out: Array,
    fill: float,
) -> Array:
    def move(tile: tuple[slice, ...]) -> None:
        own, shape = mapping @ translation([side.start for side in tile]), out[tile].shape[:3]
        ends, last = corners(own, shape), np.subtract(source.shape[:3], 1)
        is_inside = ends.min() >= 0 and (ends <= last).all()
        inside = np.True_ if is_inside else within(source.shape[:3], own, shape)
        if inside.any():
            box, first = _box(source, np.clip(ends, 0, last))
            is_flat = (box == box[0, 0, 0]).all()
            out[tile] = box[0, 0, 0] if is_flat else sample(box, translation(-first) @ own, shape)
        if not inside.all():
            out[tile][~inside] = fill

    parallel_map(move, itertools.product(*(spans(n, _TILE) for n in out.shape[:3])))
    return out


def _box(source: Array, ends: Array) -> tuple[Array, Array]:
    """The source around these places, mirrored past its borders, and the index it starts at."""
    first = np.floor(ends.min(axis=0)).astype(int) - _TAPS // 2
    stop = np.floor(ends.max(axis=0)).astype(int) + _TAPS // 2 + 2
    low, high = np.maximum(first, 0), np.minimum(stop, source.shape[:3])
    margins = [*zip(low - first, stop - high, strict=True), *[(0, 0)] * (source.ndim - 3)]
    return np.pad(source[box_between(low, high)], margins, "symmetric"), first


def _voted(box: Array, mapping: Array, shape: Shape) -> Array:
    labels, sides = box.reshape(*box.shape[:3], -1), []
    for place, n in zip(_places(mapping, shape), box.shape, strict=False):
        below, share = np.divmod(np.clip(place, 0, n - 2).round(4), 1)
        sides.append([(below.astype(int), 1 - share), (below.astype(int) + 1, share)])
    around = itertools.product(*sides)
    winner = vote([(labels[i, j, k], u * v * w) for (i, u), (j, v), (k, w) in around])
    return winner.reshape(*shape, *box.shape[3:])


def _interpolated(box: Array, mapping: Array, shape: Shape) -> Array:
    if np.allclose(mapping, whole := mapping.round(), rtol=0, atol=1e-6):  # samples coincide
        sides = zip(_places(whole, shape), box.shape, strict=True)
        return box[tuple(np.clip(place, 0, n - 1).astype(np.intp) for place, n in sides)]
    pairs, out = np.empty((*box.shape, 2), np.float32), np.empty(shape, np.float32)
    pairs[..., 0], pairs[:-1, ..., 1] = box, box[1:]
    _sinc(pairs, np.ascontiguousarray(mapping), *_weights(), out)
    return out


@cache
def _weights() -> tuple[Array, Array]:
    """Kaiser's windowed sinc, corrected to reproduce ramps exactly.

    It is (phases, taps), and then the same with each tap twice.
    """
    distances = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    window = np.i0(_KAISER * np.sqrt(1 - (2 * distances / _TAPS) ** 2)) / np.i0(_KAISER)
    weights, powers = np.sinc(distances) * window, distances[:, None] ** np.c_[0:2]
    lacking = np.c_[[1.0, 0.0]] - powers @ weights[..., None]
    basis = (powers * window[:, None]).swapaxes(1, 2)
    weights += (basis @ np.linalg.solve(powers @ basis, lacking))[..., 0]
    weights = weights.round(12).astype(np.float32)
    return weights, weights.repeat(2, axis=1)


@kernel
def _sinc(pairs: Array, mapping: Array, weights: Array, doubled: Array, out: Array) -> None:
    """`pairs` (*box, 2) has each sample with the next along the first axis.

    So a vector holds a row of taps from each of two planes. Places beyond the box take its edge.
    """
    (planes, rows, columns, _), first = pairs.shape, _TAPS // 2 - 1
    even, odd = load(_ALTERNATING, 0), load(_ALTERNATING, 1)
    for i, j in np.ndindex(out.shape[:2]):
        x0, dx = mapping[0, 0] * i + mapping[0, 1] * j + mapping[0, 3], mapping[0, 2]
        y0, dy = mapping[1, 0] * i + mapping[1, 1] * j + mapping[1, 3], mapping[1, 2]
        z0, dz = mapping[2, 0] * i + mapping[2, 1] * j + mapping[2, 3], mapping[2, 2]
        for k in range(out.shape[2]):
            x, u = _cell(x0 + dx * k, planes)
            y, v = _cell(y0 + dy * k, rows)
            z, w = _cell(z0 + dz * k, columns)
            sums = splat(0.0)
            for a in range(0, _TAPS, 2):
                start = ((x - first + a) * rows + y - first) * columns + z - first
                row, at = splat(0.0), u * _TAPS + a
                for b in range(_TAPS):
                    row += splat_at(weights, v * _TAPS + b) * load(pairs, 2 * (start + b * columns))
                sums += row * (splat_at(weights, at) * even + splat_at(weights, at + 1) * odd)
            value = total(sums * load(doubled, w * LANES))
            out[i, j, k] = value if abs(value) < np.inf else _linear(pairs, (x, y, z), (u, v, w))


@inlined
def _cell(place: float, length: int) -> tuple[int, int]:
    """The sample below a place, and the phase past it."""
    place = min(max(place, _TAPS // 2 - 1), length - _TAPS // 2 - 1)
    return divmod(int(place * _PHASES + 0.5), _PHASES)


@subkernel
def _linear(pairs: Array, cell: Shape, phase: Shape) -> float:
    """Linear interpolation among the finite neighbours, unless the nearest is not finite."""
    u, v, w = phase[0] / _PHASES, phase[1] / _PHASES, phase[2] / _PHASES
    nearest = pairs[cell[0] + (u >= 0.5), cell[1] + (v >= 0.5), cell[2] + (w >= 0.5), 0]
    if not np.isfinite(nearest):
        return nearest
    summed = weight = 0.0
    for a, b, c in np.ndindex(2, 2, 2):
        value = pairs[cell[0] + a, cell[1] + b, cell[2] + c, 0]
        if np.isfinite(value):
            share = abs(1 - a - u) * abs(1 - b - v) * abs(1 - c - w)
            summed, weight = summed + share * value, weight + share
    return summed / weight
