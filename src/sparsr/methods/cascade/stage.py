"""One stage: describe each cell, find its leaf, and add the detail that the leaf predicts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsr._core.products import aligned_empty
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade import kernels
from sparsr.methods.cascade.layout import Layout
from sparsr.methods.cascade.projection import Projection
from sparsr.methods.cascade.spreading import QUAD, Spreading
from sparsr.methods.cascade.tree import Tree
from sparsr.methods.cascade.windows import BLOCK, OrientedPatches

CHUNK = 8192  # cells per call of a kernel: far more work than the call, yet it stays in cache
_PIECE = 2 * CHUNK  # cells per task of a thread
SPARE = 2  # columns: features come in twos, and are written in fours


class Description(NamedTuple):
    """Some cells' orientations and leaves, and the rows of `features` that are theirs.

    `chosen` says which they are, among the cells that were asked for.
    """

    orientations: Array
    leaves: Array
    features: Array
    places: Array
    chosen: Array

    def rows(self) -> Array:
        """The cells' own features."""
        return self.features[self.places, :-SPARE]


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

    @cached_property
    def features(self) -> int:
        return sum(basis.shape[1] for basis in self.bases)

    @cached_property
    def projections(self) -> list[Projection]:
        """For each view, onto its features; for the first, onto the key as well."""
        keys = [self.key_basis, *(basis[:, :0] for basis in self.bases[1:])]
        views = zip(self.bases, keys, self.layout.views.values(), strict=True)
        return [Projection.of(*view, self.layout.factors) for view in views]

    def describe(
        self, views: list[OrientedPatches], which: slice, contrast: float, faintest: float = 0.0
    ) -> Description:
        """Some consecutive cells, but for those whose contrast is below `faintest`.

        Their keys have half their full length at `contrast`.
        """
        runs, places = views[0].cells.runs(which)
        responses = [p.respond(v, runs) for p, v in zip(self.projections, views, strict=True)]
        keys = self.projections[0].upright.in_blocks(responses[0])
        chosen = kernels.squash(keys, contrast, places, faintest)
        places = places[chosen]
        orientations, leaves = self.tree.classify(keys, places)
        features, column = aligned_empty(len(keys) * BLOCK, self.features + SPARE), 0
        for projection, own, basis in zip(self.projections, responses, self.bases, strict=True):
            projection.oriented.write(own, places, orientations, features, column)
            column += basis.shape[1]
        return Description(orientations, leaves, features, places, chosen)


@dataclass(frozen=True, eq=False)
class Stage:
    """A cell's detail is `scales[leaf] * features @ maps[leaf] @ atoms`, oriented back.

    `maps` is (leaves, features, rank), with a rank of 32, and is stored as int8. The rows of
    `atoms` are patches, already weighted so that overlapping ones need only be added.
    """

    coder: Coder
    maps: Array
    scales: Array
    atoms: Array

    def add_detail(
        self, estimate: Array, views: list[OrientedPatches], contrast: float, faintest: float = 0.0
    ) -> None:
        """Add the detail of every cell whose contrast is not below `faintest`."""
        canvas = self.coder.layout.canvas(estimate.shape)
        spreading = Spreading.of(self.atoms, canvas.offsets)

        def detail(piece: slice) -> tuple[range, Array]:
            """That of consecutive cells, on the slabs of the canvas that they cover."""
            slabs = canvas.slabs_under(piece)
            flat = np.zeros(len(slabs) * canvas.slab_size + QUAD, np.float32)
            for first in range(piece.start, piece.stop, CHUNK):
                chunk = slice(first, min(first + CHUNK, piece.stop))
                cells = self.coder.describe(views, chunk, contrast, faintest)
                starts = canvas.starts[chunk][cells.chosen] - slabs.start * canvas.slab_size
                spreading.add(self.codes(cells), cells.orientations, starts, flat)
            return slabs, flat

        pieces = spans(len(canvas.starts), _piece_size(estimate.shape, len(canvas.starts)))
        for slabs, flat in parallel_stream(detail, pieces):
            canvas.add_slabs(estimate, slabs, flat)

    def codes(self, cells: Description) -> Array:
        """Each cell's weights on the atoms."""
        codes = aligned_empty(len(cells.places), kernels.RANK)
        kernels.regress(cells.features, cells.places, cells.leaves, self.maps, self.scales, codes)
        return codes


def _piece_size(shape: Shape, cells: int) -> int:
    """A piece's stretch of canvas is several slabs deep, so it takes at least a slab of cells."""
    return max(_PIECE, 4 * math.ceil(cells / shape[0]))
