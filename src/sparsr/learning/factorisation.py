"""The state that a dictionary update works on: signals X ~ C A."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from sparsr._core.errors import SparsrError
from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import aligned_empty
from sparsr._core.simd import padded
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array
from sparsr.coding.inputs import as_rows, safe_scale
from sparsr.coding.passes import subtract_rows

BLOCK = 4096  # signals in one task


@dataclass(frozen=True)
class Factorisation:
    """Copies of atoms (m, d) and codes (n, m), and the signals (n, d), all of one precision.

    Signals and codes are divided by `scale`, so that their squares stay in range.
    """

    signals: Array
    atoms: Array
    codes: csr_array
    scale: float

    @classmethod
    def checked(
        cls, signals: ArrayLike, atoms: ArrayLike, codes: csr_array | ArrayLike
    ) -> Factorisation:
        signals, atoms = as_rows(signals, "signals"), as_rows(atoms, "atoms")
        dtype = np.result_type(signals, atoms)
        dense_or_sparse = codes if issparse(codes) else as_rows(codes, "codes")
        sparse = csr_array(dense_or_sparse, dtype=dtype, copy=True)
        if sparse.shape != (len(signals), len(atoms)) or signals.shape[1] != atoms.shape[1]:
            raise SparsrError(
                f"signals {signals.shape} cannot be codes {sparse.shape} times atoms {atoms.shape}"
            )
        if not (np.isfinite(atoms).all() and np.isfinite(sparse.data).all()):
            raise SparsrError("the atoms or codes hold NaN or infinity")
        sparse.sum_duplicates()
        scale = safe_scale(signals)
        signals = signals.astype(dtype, copy=False)
        if scale != 1:
            signals, sparse.data = signals / scale, sparse.data / scale
        return cls(signals, atoms.astype(dtype), sparse, scale)

    def residuals(self) -> Array:
        """X - C A."""
        return self.padded_residuals()[:, : self.signals.shape[1]]

    def padded_residuals(self) -> Array:
        """X - C A, as `padded_rows`."""
        residuals, atoms, codes = padded_rows(self.signals), padded_rows(self.atoms), self.codes

        def fill(span: slice) -> None:
            _subtract(residuals[span], atoms, codes.indptr[span.start :], codes.indices, codes.data)

        parallel_map(fill, spans(len(residuals), BLOCK))
        return residuals

    def result(self) -> tuple[Array, csr_array]:
        """The atoms, and the codes at the scale of the caller's signals."""
        return self.atoms, self.codes if self.scale == 1 else self.codes * self.scale


def padded_rows(rows: Array) -> Array:
    """A copy that zeros widen to whole cache lines, as the loops of `passes` need."""
    wide = aligned_empty(len(rows), padded(rows.shape[1] * rows.itemsize // 4)).view(rows.dtype)
    wide[:, : rows.shape[1]], wide[:, rows.shape[1] :] = rows, 0
    return wide


@kernel
def _subtract(rows: Array, atoms: Array, starts: Array, indices: Array, values: Array) -> None:
    _subtract_each(rows, atoms, starts, indices, values)


@subkernel
def _subtract_each(rows: Array, atoms: Array, starts: Array, indices: Array, values: Array) -> None:
    for i in range(len(rows)):
        first, count = starts[i], starts[i + 1] - starts[i]
        subtract_rows(rows[i], rows[i], atoms, indices[first:], values[first:], count)
