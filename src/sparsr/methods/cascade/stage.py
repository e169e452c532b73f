"""One stage: describe each cell, find its leaf, and add the detail that the leaf predicts."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsr._core.products import TILE_ROWS, aligned_zeros, widened
from sparsr._core.simd import padded
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade import kernels
from sparsr.methods.cascade.layout import Layout
from sparsr.methods.cascade.projection import Projection
from sparsr.methods.cascade.tree import Tree
from sparsr.methods.cascade.windows import OrientedPatches, room

CHUNK = 2048  # cells per call of a kernel, whose features then stay in the second-level cache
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
    def projections(self) -> list[Projection]:
        """For each view, onto its features; for the first, onto the key as well."""
        bases = [[self.bases[0], self.key_basis], *([basis] for basis in self.bases[1:])]
        pairs = zip(bases, self.layout.views.values(), strict=True)
        return [Projection.of(own, shape, self.layout.factors) for own, shape in pairs]

    def describe(
        self, views: list[OrientedPatches], which: slice, contrast: float, out: Array
    ) -> tuple[Array, Array]:
        """Some cells' orientations and leaves. Their features go in the first columns of `out`."""
        responses = [p.respond(v, which) for p, v in zip(self.projections, views, strict=True)]
        count, column = which.stop - which.start, 0
        keys = aligned_zeros(padded(count, TILE_ROWS), padded(self.key_basis.shape[1]))
        self.projections[0].write(1, responses[0], np.zeros(count, np.int32), keys, 0)
        kernels.squash(keys, contrast)
        orientations, leaves = self.tree.classify(keys[:count])
        for projection, own, basis in zip(self.projections, responses, self.bases, strict=True):
            projection.write(0, own, orientations, out, column)
            column += basis.shape[1]
        return orientations, leaves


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
        pieces = spans(len(result.starts), _piece_size(estimate.shape, len(result.starts)))
        details = parallel_stream(
            lambda piece: self._detail(views, piece, contrast, result), pieces
        )
        for piece, detail in zip(pieces, details, strict=True):
            result.flat[result.starts[piece.start] :][: len(detail)] += detail
        return result.unpadded()

    def _detail(
        self, views: list[OrientedPatches], piece: slice, contrast: float, result: OrientedPatches
    ) -> Array:
        """The detail of consecutive cells, on the stretch of the flat canvas that they cover."""
        starts = result.starts[piece] - result.starts[piece.start]
        detail = np.zeros(starts[-1] + result.offsets[0, -1] + 1, np.float32)
        codes, rows = room(CHUNK, len(self.atoms)), room(kernels.BATCH, self._wide_atoms.shape[1])
        features = room(CHUNK, self.coder.features)
        for chunk in spans(len(starts), CHUNK):
            which = slice(piece.start + chunk.start, piece.start + chunk.stop)
            orientations, leaves = self.coder.describe(views, which, contrast, features)
            kernels.regress(features, leaves, self.maps, self.scales, codes)
            kernels.spread(
                codes, self._wide_atoms, starts[chunk], result.offsets, orientations, rows, detail
            )
        return detail


def _piece_size(shape: Shape, cells: int) -> int:
    """A piece's stretch of canvas is several slabs deep, so it takes at least a slab of cells."""
    return max(_PIECE, 4 * math.ceil(cells / shape[0]))
