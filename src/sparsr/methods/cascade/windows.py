"""Where a stage's patches lie: one per cell, in each orientation that the acquisition allows."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.products import TILE_COLUMNS, aligned_empty
from sparsr._core.simd import LANES, padded
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import flat_indices, gather, gaussian_window
from sparsr.physics.banded import mirrored

BLOCK = TILE_COLUMNS  # places whose values are kept side by side
_COPIED_AT_ONCE = 2**20  # samples: enough to be worth a thread


def transpositions(factors: Shape) -> list[Shape]:
    """The orders of the axes that leave the factors as they are."""
    orders = itertools.permutations(range(len(factors)))
    return [order for order in orders if tuple(factors[axis] for axis in order) == factors]


@lru_cache(maxsize=64)
def symmetries(shape: Shape, factors: Shape) -> Array:
    """A patch's flat indices (orientations, size) under each flip, and each swap of like axes.

    The acquisition commutes with these, so one leaf serves them all. The identity comes first.
    """
    indices = np.arange(math.prod(shape)).reshape(shape)
    return np.array(
        [
            indices.transpose(order)[tuple(slice(None, None, step) for step in steps)].ravel()
            for order in transpositions(factors)
            for steps in itertools.product((1, -1), repeat=len(shape))
        ]
    )


def blending(shape: Shape, step: Shape, spread: float) -> Array:
    """A Gaussian window, `spread` of the patch wide, whose copies `step` apart sum to 1."""
    weights = gaussian_window(shape, np.multiply(spread, shape))
    phases = np.ravel_multi_index(tuple(np.indices(shape)), step, mode="wrap")
    return weights / np.bincount(phases.ravel(), weights.ravel())[phases]


@dataclass(frozen=True)
class Cells:
    """A stage's grid over an input: `counts` cells per axis, `margins` of them before it starts.

    Patches are centred on the cells, or with `corners` on their far corners.
    """

    counts: Shape
    margins: Shape
    factors: Shape
    corners: bool

    @cached_property
    def places(self) -> Array:
        """Each cell's place: its index, were every row of cells filled up to whole vectors."""
        *rows, length = self.counts
        starts = padded(length) * np.arange(math.prod(rows))
        return np.add.outer(starts, np.arange(length)).ravel()

    def runs(self, which: slice) -> tuple[slice, Array]:
        """The runs of up to 16 cells that hold these, and each cell's place in them."""
        places = self.places[which]
        first, last = int(places[0]) // LANES, int(places[-1]) // LANES
        return slice(first, last + 1), places - first * LANES


class Canvas:
    """Where the patch of `shape` lies at each cell, over an array whose cells are `step` wide.

    The canvas is the array with mirrored margins. In its flat form, patches lie at
    `starts[cell] + offsets[orientation]`. With `by_phase`, each of its rows is sorted by the
    position within a cell, so a vector holds the same sample of sixteen neighbouring patches.
    """

    def __init__(
        self, array_shape: Shape, shape: Shape, step: Shape, cells: Cells, *, by_phase: bool = False
    ) -> None:
        self.cells, self.inner, sources, starts, offsets = cells, [], [], [], []
        sides = zip(array_shape, shape, step, cells.counts, cells.margins, strict=True)
        for length, n, s, count, margin in sides:
            before = margin * s - (s + s * cells.corners - n) // 2
            sources.append(mirrored(np.arange(padded((count - 1) * s + n, s)) - before, length))
            starts.append(s * np.arange(count))
            offsets.append(np.arange(n))
            self.inner.append(slice(before, before + length))
        if by_phase:
            phases, (steps, within) = sources[-1].reshape(-1, s), np.divmod(offsets[-1], s)
            sources[-1], starts[-1] = phases.T.ravel(), starts[-1] // s
            offsets[-1] = within * len(phases) + steps
        self.shape, self._sources, self._starts = tuple(map(len, sources)), sources, starts
        self.offsets = self._flat(offsets)[symmetries(shape, cells.factors)]

    def _flat(self, indices: list[Array]) -> Array:
        """Unsigned, so that kernels never test for a negative index."""
        return flat_indices(indices, self.shape).view(np.uintp)

    @cached_property
    def starts(self) -> Array:
        return self._flat(self._starts)

    @cached_property
    def run_starts(self) -> Array:
        """The start of the first patch in each of the `Cells.runs`."""
        return self._flat([*self._starts[:-1], self._starts[-1][::LANES]])

    def slabs_under(self, which: slice) -> range:
        """The indices along the canvas's first axis that some cells' patches cover."""
        first, last = self.starts[which.start], self.starts[which.stop - 1] + self.offsets[0, -1]
        return range(int(first) // self.slab_size, int(last) // self.slab_size + 1)

    @property
    def slab_size(self) -> int:
        return math.prod(self.shape[1:])

    def add_slabs(self, array: Array, slabs: range, flat: Array) -> None:
        """Add to the array what those slabs of the canvas hold of it, if that is not by phase."""
        inner = self.inner[0]
        first = max(slabs.start, inner.start)
        stop = max(min(slabs.stop, inner.stop), first)
        values = flat[: len(slabs) * self.slab_size].reshape(-1, *self.shape[1:])
        kept = values[first - slabs.start : stop - slabs.start, *self.inner[1:]]
        array[first - inner.start : stop - inner.start] += kept


class OrientedPatches(Canvas):
    """A canvas with its values: `flat` is a mirrored copy of the array."""

    def __init__(
        self, array: Array, shape: Shape, step: Shape, cells: Cells, *, by_phase: bool = False
    ) -> None:
        super().__init__(array.shape, shape, step, cells, by_phase=by_phase)
        self._own_shape = array.shape
        self.flat = aligned_empty(math.prod(self.shape) + LANES)  # a last vector may run over
        self.flat[-LANES:] = 0
        _copy_rows(array, self._sources, self.flat[:-LANES].reshape(-1, self.shape[-1]))

    def gather(self, which: slice | Array, orientations: Array, rows: Array, column: int) -> None:
        """Write the chosen patches, each in its orientation, into `rows` from `column` on."""
        gather(self.flat, self.starts[which], self.offsets, orientations, rows, column)

    def read(self, which: Array) -> Array:
        """The chosen patches themselves, upright."""
        return self.flat[self.starts[which, None] + self.offsets[0]]

    def unpadded(self) -> Array:
        """The array's own part of `flat`, if that is not sorted by phase."""
        return self.flat[:-LANES].reshape(self.shape)[tuple(self.inner)]

    def folded(self, flat: Array) -> Array:
        """The adjoint of the mirrored copy: each sample is the sum of its images in `flat`."""
        array = np.zeros(self._own_shape, np.float32)
        rows = flat_indices(self._sources[:-1], array.shape[:-1])
        columns = self._sources[-1].astype(np.uint32)
        copies = flat[:-LANES].reshape(len(rows), -1)
        _give(copies, rows, columns, array.reshape(-1, self._own_shape[-1]))
        return array


def _copy_rows(array: Array, sources: list[Array], out: Array) -> None:
    """`array[np.ix_(*sources)]`, as rows. It is several times as quick, and uses the threads."""
    lines = np.require(array, np.float32, ["C", "W"]).reshape(-1, array.shape[-1])
    rows, columns = flat_indices(sources[:-1], array.shape[:-1]), sources[-1].astype(np.uint32)
    pieces = spans(len(rows), math.ceil(_COPIED_AT_ONCE / len(columns)))
    parallel_map(lambda piece: _take(lines, rows[piece], columns, out[piece]), pieces)


@kernel
def _take(lines: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        line = lines[rows[i]]
        for j in range(len(columns)):
            out[i, j] = line[columns[j]]


@kernel
def _give(copies: Array, rows: Array, columns: Array, lines: Array) -> None:
    for i in range(len(rows)):
        line = lines[rows[i]]
        for j in range(len(columns)):
            line[columns[j]] += copies[i, j]
