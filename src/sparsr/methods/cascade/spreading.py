"""Adding every cell's patch to a canvas, from its code and in its orientation.

The atoms are oriented, not the patches. A product then gives a patch upright, whose samples go from
the registers to the canvas in *quads*, runs of four.
"""

from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import TILE_ROWS, TILE_WIDTH, tile, widened
from sparsr._core.simd import add_quads
from sparsr._core.types import Array
from sparsr.methods.cascade.kernels import group

QUAD = 4
_BATCH = 512  # cells at a time, whose stretch of the canvas stays in cache


@dataclass(frozen=True, eq=False)
class Spreading:
    """Atoms, laid out for one canvas.

    Attributes:
        atoms: (orientations, rank, columns). Each four columns fill a quad.
        quads: Each quad's offset from the patch's start. Its last samples may be zeros that lie
            beyond the patch.
    """

    atoms: Array
    quads: Array

    @classmethod
    def of(cls, atoms: Array, offsets: Array) -> Spreading:
        """In orientation o, sample j of the atoms lies at `offsets[o, j]`."""
        samples = np.sort(offsets[0]).astype(np.intp)
        indices = np.arange(len(samples))
        begins_run = np.diff(samples, prepend=-2) > 1
        lanes = (indices - np.maximum.accumulate(indices * begins_run)) % QUAD
        columns = QUAD * (np.cumsum(lanes == 0) - 1) + lanes
        oriented = np.zeros((len(offsets), columns[-1] + 1, len(atoms)), np.float32)
        found = columns[np.searchsorted(samples, offsets.astype(np.intp))]
        oriented[np.arange(len(offsets))[:, None], found] = atoms.T
        quads = samples[lanes == 0]
        spare = -len(quads) % (TILE_WIDTH // QUAD)
        return cls(widened(oriented.mT), np.pad(quads, (0, spare), "wrap"))

    def add(self, codes: Array, orientations: Array, starts: Array, canvas: Array) -> None:
        """Add `codes[i] @ atoms` to the flat canvas at `starts[i]`, for every cell i."""
        _spread(codes, orientations, starts, self.atoms, self.quads, canvas)


@kernel
def _spread(
    codes: Array, orientations: Array, starts: Array, atoms: Array, quads: Array, canvas: Array
) -> None:
    order, bounds = np.empty(_BATCH, np.intp), np.empty(len(atoms) + 1, np.intp)
    for first in range(0, len(starts), _BATCH):
        group(orientations[first : first + _BATCH], order, bounds)
        for orientation in range(len(atoms)):
            cells = order[bounds[orientation] : bounds[orientation + 1]]
            _spread_alike(cells, codes[first:], starts[first:], atoms[orientation], quads, canvas)


@subkernel
def _spread_alike(
    cells: Array, codes: Array, starts: Array, atoms: Array, quads: Array, canvas: Array
) -> None:
    """Cells of one orientation. Those of a tile lie far apart, lest one wait for another's sums."""
    apart, last, rank = (len(cells) + TILE_ROWS - 1) // TILE_ROWS, len(cells) - 1, codes.shape[1]
    for i in range(apart):
        a, b = cells[i], cells[min(i + apart, last)]
        c, d = cells[min(i + 2 * apart, last)], cells[min(i + 3 * apart, last)]
        p, q, r, s = starts[a], starts[b], starts[c], starts[d]
        for quad in range(0, len(quads), TILE_WIDTH // QUAD):
            sums = tile(codes, (a * rank, b * rank, c * rank, d * rank), atoms, QUAD * quad)
            add_quads(canvas, p, quads, quad, sums[0])
            if i + apart <= last:
                add_quads(canvas, q, quads, quad, sums[1])
            if i + 2 * apart <= last:
                add_quads(canvas, r, quads, quad, sums[2])
            if i + 3 * apart <= last:
                add_quads(canvas, s, quads, quad, sums[3])
