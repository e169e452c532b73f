"""Atoms made ready for coding, and the threaded driver that every solver shares.

Solvers see signals and atoms of unit length, so their thresholds hold at any magnitude.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.errors import SparsrError
from sparsr._core.jit import kernel
from sparsr._core.products import (
    TILE_ROWS,
    TILE_WIDTH,
    aligned_empty,
    aligned_zeros,
    multiply,
    store_rows,
    tile,
)
from sparsr._core.short_products import panels
from sparsr._core.simd import LANES, load, padded, store_columns
from sparsr._core.threads import parallel_map, spans, using_threads
from sparsr._core.types import Array
from sparsr.coding.inputs import as_rows, unit_as, unit_rows
from sparsr.coding.passes import GROUP

MOST_ATOMS = 16384  # their float32 Gram matrix takes 1 GB
_PARALLEL = 1e-3  # of an atom's energy: with less off a direction, float32 soon loses sight of it
TILE_SIGNALS = 32  # the correlations of this many signals stay in the cache


class Dictionary:
    """Atoms made ready for coding. Pass one in place of `atoms` to code many batches on them.

    Each call to a solver otherwise begins by computing the products of all pairs of atoms.

    Args:
        atoms: Rows of shape (m, d), of any lengths. There may be up to 16,384.

    >>> from sparsr.coding import omp
    >>> dictionary = Dictionary(np.eye(3))
    >>> [omp([signal], dictionary, 1).indices.tolist() for signal in ([0, 2, 1], [0, 1, 2])]
    [[1], [2]]
    """

    def __init__(self, atoms: ArrayLike) -> None:
        rows = as_rows(atoms, "atoms")
        if not 1 <= len(rows) <= MOST_ATOMS:
            raise SparsrError(f"there must be 1 to {MOST_ATOMS} atoms, not {len(rows)}")
        self.atoms = rows.copy()
        unit, lengths = unit_rows(rows, "atoms")
        self.lengths = np.where(lengths > 0, lengths, 1)
        # The unit atoms in float32: as rows, and as columns padded with zeros to whole groups.
        self.unit = unit_as(unit, np.float32)
        self.columns = aligned_zeros(rows.shape[1], padded(len(rows), GROUP))
        self.columns[:, : len(rows)] = unit.T
        gram = self.blank_rows(padded(len(rows)))
        parallel_map(
            lambda span: _fill_gram(self.unit, self.columns, gram, span.start, span.stop),
            spans(len(rows), 8 * TILE_SIGNALS),
        )
        self.gram = gram[: len(rows)]

    def __len__(self) -> int:
        return len(self.atoms)

    @cached_property
    def precise_unit(self) -> Array:
        return self.atoms / self.lengths[:, None]

    @cached_property
    def precise_gram(self) -> Array:
        return self.precise_unit @ self.precise_unit.T

    @cached_property
    def nearly_parallel(self) -> bool:
        """Whether most atoms lie close to one direction, as patches on a high pedestal do."""
        common = self.unit.sum(axis=0)
        near = (self.unit @ common) ** 2 > (1 - _PARALLEL) * (common @ common)
        return bool(2 * np.count_nonzero(near) > len(self))

    @cached_property
    def panels(self) -> Array:
        return panels(self.columns)

    def blank_rows(self, count: int, spare: int = LANES) -> Array:
        """Unset float32 rows with a place for each of `columns`, and some to `spare`.

        Rows a power of two apart would evict each other from the cache.
        """
        return aligned_empty(count, self.columns.shape[1] + spare)

    def correlations(self, unit: Array) -> Array:
        """The float32 products of `unit_rows` with the unit atoms, in `blank_rows`."""
        out = self.blank_rows(padded(len(unit), TILE_ROWS))
        unit = unit_as(unit, np.float32)
        parallel_map(lambda s: _correlate(unit[s], self.columns, out[s]), spans(len(unit), 512))
        return out[: len(unit)]


class Supports(NamedTuple):
    """Signal i has the coefficients `values[i, :counts[i]]` on `atoms[i, :counts[i]]`."""

    counts: Array
    atoms: Array
    values: Array

    @classmethod
    def empty(cls, signals: int, capacity: int) -> Supports:
        shape = signals, capacity
        return cls(np.zeros(signals, np.int32), np.empty(shape, np.int32), np.empty(shape))


def code_in_blocks(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    solve: Callable[[Array, Array, Dictionary], Supports],
    block: int,
    threads: int | None,
) -> csr_array:
    """Run `solve(unit signals, their lengths, dictionary)` on blocks, and undo the scaling."""

    def code(span: slice) -> tuple[Array, Array, Array, float]:
        unit, lengths = unit_rows(rows[span])
        found = solve(unit, lengths, dictionary)
        indices = np.empty(found.counts.sum(), np.int32)
        values = np.empty(len(indices), rows.dtype)
        peak = _pack(found, lengths, dictionary.lengths, indices, values)
        return found.counts, indices, values, peak

    with using_threads(threads):
        rows = as_rows(signals, "signals")
        dictionary = atoms if isinstance(atoms, Dictionary) else Dictionary(atoms)
        if rows.shape[1] != dictionary.atoms.shape[1]:
            shapes = f"signals {rows.shape} and atoms {dictionary.atoms.shape}"
            raise SparsrError(f"{shapes} must be rows of one length")
        rows = rows.astype(np.result_type(rows, dictionary.atoms), copy=False)
        blocks = parallel_map(code, spans(len(rows), block))
    shape = len(rows), len(dictionary)
    if not blocks:
        return csr_array(shape, dtype=rows.dtype)
    counts, indices, values, peaks = zip(*blocks, strict=True)
    ends = np.concatenate([[0], *counts]).cumsum()
    limits = np.finfo(rows.dtype)
    # Tiny codes are an error only if long atoms made them so; otherwise the signals were tiny too.
    underflow = ends[-1] and max(peaks) < float(limits.tiny) and dictionary.lengths.max() > 2
    if underflow or max(peaks) > float(limits.max):
        raise SparsrError(f"the codes are out of {rows.dtype}'s range: rescale the atoms")
    ends = ends.astype(np.int32 if ends[-1] < 2**31 else np.int64)
    return csr_array((np.concatenate(values), np.concatenate(indices), ends), shape)


@kernel
def _correlate(unit: Array, columns: Array, out: Array) -> None:
    for first in range(0, len(unit), TILE_SIGNALS):
        multiply(unit[first:], columns, out[first:], min(TILE_SIGNALS, len(unit) - first))


@kernel
def _fill_gram(unit: Array, columns: Array, gram: Array, start: int, stop: int) -> None:
    """Compute rows of the Gram matrix from the diagonal on, and mirror them into its columns."""
    step, width = unit.shape[1], gram.shape[1]
    for first in range(start, stop, TILE_SIGNALS):
        rows = range(first, min(first + TILE_SIGNALS, stop), TILE_ROWS)
        for column in range(first, columns.shape[1], TILE_WIDTH):
            for row in rows:
                at = row * step
                sums = tile(unit, (at, at + step, at + 2 * step, at + 3 * step), columns, column)
                store_rows(gram, row * width + column, width, sums)
        for column in range(first + TILE_SIGNALS, len(gram), LANES):
            for row in rows:
                at = row * width + column
                a, b = load(gram, at), load(gram, at + width)
                c, d = load(gram, at + 2 * width), load(gram, at + 3 * width)
                store_columns(gram, column * width + row, width, (a, b, c, d))


@kernel
def _pack(
    found: Supports, lengths: Array, atom_lengths: Array, indices: Array, values: Array
) -> float:
    """Write each code, sorted by atom and unscaled, as a CSR row. Return the peak magnitude."""
    counts, atoms, coefficients = found
    start, peak = 0, 0.0
    for i in range(len(counts)):
        for j in range(counts[i]):
            atom, rank = atoms[i, j], 0
            for k in range(counts[i]):
                rank += atoms[i, k] < atom
            value = coefficients[i, j] * lengths[i] / atom_lengths[atom]
            indices[start + rank], values[start + rank] = atom, value
            peak = max(peak, abs(value))
        start += counts[i]
    return peak
