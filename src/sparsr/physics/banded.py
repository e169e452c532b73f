"""Banded matrices that act along one axis of an array."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sparsr._core.jit import inlined, kernel
from sparsr._core.products import aligned_zeros
from sparsr._core.simd import LANES, add_products, load, padded, splat, splat_at, store, zero_sums
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array

_AT_ONCE = 2**20  # samples: enough to be worth a thread
_LINES = 4  # independent sums, which hide the latency of each
_STRETCH = _LINES * LANES


@dataclass(frozen=True, eq=False)
class Banded:
    """A matrix of `columns` columns whose row i holds `weights[i]` from column `starts[i]` on."""

    starts: Array
    weights: Array
    columns: int

    @classmethod
    def from_entries(
        cls, rows: Array, columns: Array, values: Array, shape: tuple[int, int]
    ) -> Banded:
        """Sum the entries, which broadcast together, into a matrix of `shape`."""
        rows, columns, values = np.broadcast_arrays(rows, columns, values)
        rows, columns, values = (entries[values != 0] for entries in (rows, columns, values))
        starts = np.full(shape[0], shape[1] - 1)
        np.minimum.at(starts, rows, columns)
        width = int((columns - starts[rows]).max()) + 1
        starts = np.minimum(starts, shape[1] - width)
        weights = np.bincount(rows * width + columns - starts[rows], values, shape[0] * width)
        return cls(starts, weights.reshape(-1, width).astype(np.float32), shape[1])

    @classmethod
    def mirrored(cls, columns: Array, values: Array, length: int) -> Banded:
        """Row i weighs `columns[i]` by `values[i]`; columns past either end reflect back."""
        rows = np.arange(len(columns))[:, None]
        return cls.from_entries(rows, mirrored(columns, length), values, (len(columns), length))

    def _positions(self) -> tuple[Array, Array]:
        rows, width = self.weights.shape
        return np.arange(rows)[:, None], self.starts[:, None] + np.arange(width)

    @cached_property
    def transposed(self) -> Banded:
        rows, columns = self._positions()
        return Banded.from_entries(columns, rows, self.weights, (self.columns, len(self.starts)))

    def dense(self) -> Array:
        matrix = np.zeros((len(self.starts), self.columns))
        matrix[self._positions()] = self.weights
        return matrix

    @cached_property
    def _blocks(self) -> tuple[Array, Array]:
        """Each 16 rows as one dense block: first columns (blocks,), weights (blocks, span, 16)."""
        rows, columns = self._positions()
        firsts = np.minimum.reduceat(self.starts, np.arange(0, len(rows), LANES))
        span = int((columns - firsts[rows // LANES]).max()) + 1
        firsts = np.minimum(firsts, self.columns - span)
        blocks = aligned_zeros(len(firsts), span, LANES)
        blocks[rows // LANES, columns - firsts[rows // LANES], rows % LANES] = self.weights
        return firsts, blocks

    def apply(self, array: Array, axis: int) -> Array:
        """Multiply every line of `array` along `axis`, giving a new float32 array."""
        array = np.require(array, np.float32, ["C", "W"])
        before, after = array.shape[:axis], array.shape[axis + 1 :]
        if array.shape[axis] != self.columns:
            raise ValueError(f"axis {axis} has {array.shape[axis]} samples, not {self.columns}")
        outer, rows, inner = math.prod(before), len(self.starts), math.prod(after)
        out = np.empty((*before, rows, *after), np.float32)
        if inner == 1:
            lines, results = array.reshape(outer, -1), out.reshape(outer, -1)
            pieces = spans(outer, padded(math.ceil(_AT_ONCE / max(rows, self.columns)), _LINES))
            parallel_map(lambda s: _along_lines(lines[s], *self._blocks, results[s]), pieces)
        else:
            stack, results = array.reshape(outer, -1, inner), out.reshape(outer * rows, inner)
            pieces = spans(outer * rows, math.ceil(_AT_ONCE / inner))
            parallel_map(
                lambda s: _across_lines(stack, self.starts, self.weights, s.start, results[s]),
                pieces,
            )
        return out


def mirrored(indices: Array, length: int) -> Array:
    """Indices into a line that is continued by its mirror images."""
    folded = indices % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)


def smoothed(array: Array, share: float, axes: Iterable[int]) -> Array:
    """Move each sample by `share` of the way to a binomial mean of its neighbours along `axes`."""
    return convolved(array, np.array([share / 4, 1 - share / 2, share / 4]), axes if share else ())


def blurred(array: Array, deviation: float, axes: Iterable[int]) -> Array:
    """A Gaussian blur along `axes`, with mirrored borders."""
    return convolved(array, gaussian_weights(deviation), axes)


def gaussian_weights(deviation: float) -> Array:
    """An odd number of them, out to three deviations, which sum to 1."""
    reach = math.ceil(3 * deviation)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return weights / weights.sum()


def convolved(array: Array, weights: Array, axes: Iterable[int]) -> Array:
    """Filter along `axes` with an odd number of symmetric `weights`, and mirrored borders."""
    for axis in axes:
        array = _convolution(tuple(weights), array.shape[axis]).apply(array, axis)
    return array


@lru_cache(maxsize=32)
def _convolution(weights: tuple[float, ...], length: int) -> Banded:
    columns = np.arange(length)[:, None] + np.arange(len(weights)) - len(weights) // 2
    return Banded.mirrored(columns, np.array(weights), length)


@kernel
def _along_lines(lines: Array, firsts: Array, blocks: Array, out: Array) -> None:
    """The band along the last axis: a vector holds 16 neighbouring results, for four lines."""
    span, length, width = blocks.shape[1], out.shape[1], lines.shape[1]
    tail = np.empty(LANES, np.float32)
    for line in range(0, len(lines), _LINES):
        last = len(lines) - 1  # lines past the end repeat this one
        i, j, k, m = line, min(line + 1, last), min(line + 2, last), min(line + 3, last)
        for block in range(len(firsts)):
            a = b = c = d = splat(0.0)
            for tap in range(span):
                weights, at = load(blocks, (block * span + tap) * LANES), firsts[block] + tap
                a += splat_at(lines, i * width + at) * weights
                b += splat_at(lines, j * width + at) * weights
                c += splat_at(lines, k * width + at) * weights
                d += splat_at(lines, m * width + at) * weights
            for row, sums in ((i, a), (j, b), (k, c), (m, d)):
                if (block + 1) * LANES <= length:
                    store(out, row * length + block * LANES, sums)
                else:
                    store(tail, 0, sums)
                    for lane in range(length - block * LANES):
                        out[row, block * LANES + lane] = tail[lane]


@kernel
def _across_lines(stack: Array, starts: Array, weights: Array, first: int, out: Array) -> None:
    """The band along the middle axis: a vector holds one result of 16 neighbouring lines.

    `out` holds the results' (plane, row) pairs from the `first` on.
    """
    inner = stack.shape[2]
    for target in range(len(out)):
        plane, row = divmod(first + target, len(starts))
        source, taps = (plane * stack.shape[1] + starts[row]) * inner, weights[row]
        # The last vector of a row overlaps the one before it.
        if inner >= _STRETCH:
            for column in range(0, inner, _STRETCH):
                at = min(column, inner - _STRETCH)
                store(
                    out,
                    target * inner + at,
                    _weighed(zero_sums(_STRETCH), taps, stack, source + at),
                )
        elif inner >= LANES:
            for column in range(0, inner, LANES):
                at = min(column, inner - LANES)
                store(out, target * inner + at, _weighed(splat(0.0), taps, stack, source + at))
        else:
            for column in range(inner):
                rest = np.float32(0)
                for k in range(len(taps)):
                    rest += taps[k] * stack[plane, starts[row] + k, column]
                out[target, column] = rest


@inlined
def _weighed(sums: Array, taps: Array, stack: Array, first: int) -> Array:
    for k in range(len(taps)):
        sums = add_products(sums, taps, k, stack, first + k * stack.shape[2])
    return sums
