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
from sparsr._core.products import TILE_COLUMNS, TILE_ROWS, aligned_zeros, multiply
from sparsr._core.simd import padded
from sparsr._core.threads import parallel_map, spans, using_threads
from sparsr._core.types import Array
from sparsr.coding.inputs import as_rows, unit_rows

MOST_ATOMS = 16384  # their float32 Gram matrix takes 1 GB
TILE_SIGNALS = 32  # the correlations of this many signals stay in the cache


class Dictionary:
    """Atoms and their Gram matrix. Pass one in place of `atoms` to code many batches on them.

    `columns` (d, width) holds the unit atoms and `gram` (m, width) their products, in float32 and
    padded with zeros. `precise_unit` and `precise_gram` are float64, and not padded.
    """

    def __init__(self, atoms: ArrayLike) -> None:
        rows = as_rows(atoms, "atoms")
        if not 1 <= len(rows) <= MOST_ATOMS:
            raise SparsrError(f"there must be 1 to {MOST_ATOMS} atoms, not {len(rows)}")
        self.atoms = rows.copy()
        unit, lengths = unit_rows(rows, "atoms")
        self.lengths = np.where(lengths > 0, lengths, 1)
        # An odd number of tiles: rows a power of two apart would evict each other from the cache.
        width = padded(len(rows), TILE_COLUMNS) | TILE_COLUMNS
        self.columns = aligned_zeros(rows.shape[1], width)
        self.columns[:, : len(rows)] = unit.T
        self.gram = self.correlations(unit)

    def __len__(self) -> int:
        return len(self.atoms)

    @cached_property
    def precise_unit(self) -> Array:
        return self.atoms / self.lengths[:, None]

    @cached_property
    def precise_gram(self) -> Array:
        return self.precise_unit @ self.precise_unit.T

    def correlations(self, unit: Array) -> Array:
        """The float32 products of `unit_rows` with the unit atoms, as wide as `columns`."""
        out = aligned_zeros(padded(len(unit), TILE_ROWS), self.columns.shape[1])
        unit = single(unit)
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


def single(unit: Array) -> Array:
    """The result of `unit_rows` in single precision, padded in the same way."""
    return unit if unit.dtype == np.float32 else unit_rows(unit.astype(np.float32))[0]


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
