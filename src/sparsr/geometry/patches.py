"""Overlapping patches of an array of any dimension: cutting them out, and averaging them back.

A patch is a row of values. It lies at `corner + offsets` in the flattened array, so one kernel
serves every dimension.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from sparsr._core.errors import TooLittleData
from sparsr._core.jit import kernel
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array, Shape

CHUNK = 4096  # patches at a time, whose rows then stay in the second-level cache


@dataclass(frozen=True, eq=False)
class Patches:
    """Patches of shape `size` in arrays of `shape`, with their first samples at flat `corners`.

    >>> image = np.arange(20, dtype=np.float32).reshape(4, 5)
    >>> patches = Patches.grid(image.shape, (2, 2), stride=2)
    >>> patches.extract(image)[2]
    array([3., 4., 8., 9.], dtype=float32)
    >>> np.array_equal(patches.map(lambda rows: rows, image), image)
    True
    """

    shape: Shape
    size: Shape
    corners: Array

    @classmethod
    def grid(cls, shape: Shape, size: Shape, stride: int | Shape = 1) -> Patches:
        """A patch every `stride` samples along each axis, and one at the last position."""
        strides = np.broadcast_to(stride, len(shape))
        lasts = np.array(_positions(shape, size)) - 1
        if lasts.min() < 0:
            raise ValueError(f"patches of {size} do not fit in {shape}")
        starts = [np.r_[0:last:step, last] for last, step in zip(lasts, strides, strict=True)]
        return cls(shape, size, flat_indices(starts, shape))

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, which: slice | Array) -> Patches:
        return Patches(self.shape, self.size, np.ascontiguousarray(self.corners[which]))

    @cached_property
    def offsets(self) -> Array:
        """Where a patch's samples lie from its corner, in the flattened array."""
        return flat_indices([np.arange(length) for length in self.size], self.shape)

    def extract(self, image: Array) -> Array:
        """The patches as float32 rows, of shape (patches, samples in a patch)."""
        if image.shape != self.shape:
            raise ValueError(f"the image has shape {image.shape}, not {self.shape}")
        rows = np.empty((len(self), len(self.offsets)), np.float32)
        starts, offsets = self.corners.astype(np.uintp), self.offsets.astype(np.uintp)
        gather(_dense(image).ravel(), starts, offsets[None], np.zeros(len(self), np.int32), rows, 0)
        return rows

    def coverage(self) -> Array:
        """How many of the patches hold each sample, as float32."""
        counts = np.bincount(self.corners, minlength=math.prod(self.shape)).astype(np.float32)
        for axis, side in enumerate(self.size):
            step, firsts = math.prod(self.shape[axis + 1 :]), counts.copy()
            for shift in range(step, side * step, step):
                counts[shift:] += firsts[:-shift]
        return counts.reshape(self.shape)

    def average(self, rows: Array, window: Array | None = None) -> Array:
        """(sum R_i' w R_i)^-1 sum R_i' w rows_i: each sample's mean over the patches that hold it.

        `window` has a positive weight w for each sample of a patch. Uncovered samples are zero.
        """
        return self.assemble([(self, rows)], window)

    def map(
        self,
        function: Callable[..., Array],
        *images: Array,
        window: Array | None = None,
        chunk: int = CHUNK,
    ) -> Array:
        """`average(function(extract(images[0]), ...))`, on threads, `chunk` patches at once."""
        images = tuple(map(_dense, images))

        def work(span: slice) -> tuple[Patches, Array]:
            part = self[span]
            return part, function(*map(part.extract, images))

        return self.assemble(parallel_stream(work, spans(len(self), chunk)), window)

    def assemble(
        self, parts: Iterable[tuple[Patches, Array]], window: Array | None = None
    ) -> Array:
        """`average`, for rows that arrive in parts, each with its subset of these patches."""
        weights = _dense(np.ones(self.size) if window is None else window).ravel()
        sums, coverage = (np.zeros(math.prod(self.shape), np.float32) for _ in range(2))
        for part, rows in parts:
            if rows.shape != (len(part), len(self.offsets)) or len(weights) != len(self.offsets):
                raise ValueError(f"rows of shape {rows.shape} or their window miss the patches")
            _scatter(_dense(rows), weights, part.corners, self.offsets, sums, coverage)
        return np.divide(sums, coverage, out=sums, where=coverage > 0).reshape(self.shape)


def gaussian_window(size: Shape, deviations: ArrayLike) -> Array:
    """A Gaussian about a patch's centre, with deviations in samples: one, or one per axis."""
    sides = zip(size, np.broadcast_to(deviations, len(size)), strict=True)
    profiles = (np.exp(-0.5 * ((np.arange(n) - (n - 1) / 2) / sigma) ** 2) for n, sigma in sides)
    return reduce(np.multiply.outer, profiles)


def sample_patches(
    shapes: Sequence[Shape],
    size: Shape,
    count: int,
    rng: np.random.Generator,
    stride: int | Shape = 1,
) -> list[Patches]:
    """For each image shape, its share of `count` distinct random patches, or all that there are.

    Corners are multiples of `stride`. An image too small for a patch gets none.
    """
    strides = np.broadcast_to(stride, len(size))
    grids = [-(-np.maximum(_positions(shape, size), 0) // strides) for shape in shapes]
    totals = np.array([grid.prod() for grid in grids], int)
    if totals.sum() == 0:
        raise TooLittleData(f"no image holds a patch of {' x '.join(map(str, size))} samples")
    bounds = np.round(np.r_[0, totals.cumsum()] * min(count / totals.sum(), 1)).astype(int)
    found = []
    for shape, grid, total, share in zip(shapes, grids, totals, np.diff(bounds), strict=True):
        chosen = np.sort(rng.choice(total, share, replace=False))
        corners = chosen
        if share:
            cells = np.array(np.unravel_index(chosen, grid))
            corners = np.ravel_multi_index(tuple(cells * strides[:, None]), shape)
        found.append(Patches(shape, size, corners))
    return found


def _positions(shape: Shape, size: Shape) -> list[int]:
    return [length - side + 1 for length, side in zip(shape, size, strict=True)]


def flat_indices(indices: list[Array], shape: Shape) -> Array:
    """The flat index of every combination of the indices along each axis."""
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return reduce(np.add.outer, map(np.multiply, indices, steps, strict=True)).ravel()


def _dense(array: Array) -> Array:
    return np.require(array, np.float32, ["C", "W"])


@kernel
def gather(
    source: Array, starts: Array, offsets: Array, orientations: Array, rows: Array, column: int
) -> None:
    """`rows[i, column:] = source[starts[i] + offsets[orientations[i]]]`, with unsigned indices."""
    for i in range(len(starts)):
        start, orientation = starts[i], orientations[i]
        for j in range(offsets.shape[1]):
            rows[i, np.uintp(column + j)] = source[start + offsets[orientation, j]]


@kernel
def _scatter(
    rows: Array, window: Array, corners: Array, offsets: Array, sums: Array, coverage: Array
) -> None:
    for patch in range(len(corners)):
        for k in range(len(offsets)):
            at = np.uintp(corners[patch] + offsets[k])
            sums[at] += window[k] * rows[patch, k]
            coverage[at] += window[k]
