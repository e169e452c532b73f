"""One stage: describe each cell, find its leaf, and add the detail that the leaf predicts."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsr._core.products import widened
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade import kernels
from sparsr.methods.cascade.layout import Layout
from sparsr.methods.cascade.tree import Tree
from sparsr.methods.cascade.windows import OrientedPatches, room

CHUNK = 2048  # cells per call of a kernel
_PIECE = 8 * CHUNK  # cells per task of a thread


@dataclass(frozen=True, eq=False)
class Coder:
    """How a stage sees a cell. Bases have a row for each sample of their view's patch.

    The key is the first view's patch times `key_basis`, and picks the orientation and the leaf. The
    features are each view's oriented patch times its entry in `bases`.
    """

    layout: Layout
    key_basis: Array
    bases: tuple[Array, ...]
    tree: Tree

    @property
    def features(self) -> int:
        return sum(basis.shape[1] for basis in self.bases)

    @cached_property
    def _wide(self) -> list[Array]:
        return [widened(basis) for basis in (self.key_basis, *self.bases)]

    def describe(
        self, views: list[OrientedPatches], which: slice, contrast: float
    ) -> tuple[Array, Array, Array]:
        """Some cells' orientations (n,), leaves (n,) and features (n, at least `features`)."""
        keys = views[0].project(which, np.zeros(which.stop - which.start, np.int32), self._wide[0])
        kernels.squash(keys, contrast)
        orientations, leaves = self.tree.classify(keys)
        parts = [
            v.project(which, orientations, b) for v, b in zip(views, self._wide[1:], strict=True)
        ]
        if len(parts) == 1:
            return orientations, leaves, parts[0]
        used = [part[:, : basis.shape[1]] for part, basis in zip(parts, self.bases, strict=True)]
        return orientations, leaves, np.concatenate(used, axis=1)


@dataclass(frozen=True, eq=False)
class Stage:
    """A cell's detail is `scales[leaf] * features @ maps[leaf] @ atoms`, oriented back.

    `maps` is int8 (leaves, features, rank), with the rank a multiple of 32. The rows of `atoms`
    are patches, already weighted so that overlapping ones need only be added.
    """

    coder: Coder
    maps: Array
    scales: Array
    atoms: Array

    @cached_property
    def _wide_atoms(self) -> Array:
        return widened(self.atoms)

    def add_detail(self, estimate: Array, views: list[OrientedPatches], contrast: float) -> Array:
        """The estimate plus every cell's detail."""
        result = self.coder.layout.outputs(estimate)
        flat = result.canvas.reshape(-1)
        pieces = spans(len(result.starts), _piece_size(estimate.shape, len(result.starts)))
        details = parallel_stream(
            lambda piece: self._detail(views, piece, contrast, result), pieces
        )
        for piece, detail in zip(pieces, details, strict=True):
            flat[result.starts[piece.start] :][: len(detail)] += detail
        return result.unpadded()

    def _detail(
        self, views: list[OrientedPatches], piece: slice, contrast: float, result: OrientedPatches
    ) -> Array:
        """The detail of consecutive cells, on the stretch of the flat canvas that they cover."""
        starts = result.starts[piece] - result.starts[piece.start]
        detail = np.zeros(starts[-1] + result.offsets[0, -1] + 1, np.float32)
        codes, rows = room(CHUNK, len(self.atoms)), room(kernels.BATCH, self._wide_atoms.shape[1])
        for chunk in spans(len(starts), CHUNK):
            which = slice(piece.start + chunk.start, piece.start + chunk.stop)
            orientations, leaves, features = self.coder.describe(views, which, contrast)
            kernels.regress(features, leaves, self.maps, self.scales, codes)
            kernels.spread(
                codes, self._wide_atoms, starts[chunk], result.offsets, orientations, rows, detail
            )
        return detail


def _piece_size(shape: Shape, cells: int) -> int:
    """A piece's stretch of canvas is several slabs deep, so it takes at least a slab of cells."""
    return max(_PIECE, 4 * math.ceil(cells / shape[0]))
