"""Ridge regression in every leaf, from streamed sums, and its compression into a stage."""

from collections.abc import Iterable

import numpy as np

from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array
from sparsr.methods.cascade.kernels import RANK
from sparsr.methods.cascade.stage import Coder, Stage

_BUFFER_ROWS = 100_000  # gives each leaf a few hundred rows, enough for an efficient product
_PRIOR_SAMPLES = 500  # of its parent's, with which a leaf that saw few samples stays near it
# Errors above 1% of the data range count less, by a power for each dimension.
_SMALL_ERROR, _ERROR_POWERS = 0.01, {2: 0.75, 3: 0.5}
_LEVELS = 31  # six bits a weight: files are a quarter smaller than with eight, and as good


def robust_weights(squares: Array, dimensions: int) -> Array:
    """A cell counts less as its mean squared error grows.

    Texture that nothing can predict then does not drown the edges that can be.
    """
    return (squares / _SMALL_ERROR**2 + 1) ** -_ERROR_POWERS[dimensions]


class Moments:
    """F'W[F E] in each leaf, for features F, errors E and robust weights W. Its size is fixed."""

    def __init__(self, coder: Coder, outputs: int) -> None:
        self.branches, self.features = coder.tree.children.shape[:2], coder.features
        self.dimensions = len(coder.layout.factors)
        self.counts = np.zeros(coder.tree.leaves)
        self.sums = np.zeros((len(self.counts), self.features, self.features + outputs), "f4")

    @property
    def grams(self) -> Array:
        return self.sums[:, :, : self.features]

    def restart(self, memory: float) -> None:
        """Forget the errors, and keep a share of the features' sums to steady the next solve."""
        self.counts *= memory
        self.sums[:, :, : self.features] *= memory
        self.sums[:, :, self.features :] = 0

    def add_all(self, batches: Iterable[tuple[Array, Array]]) -> None:
        """Add leaves (n,) and rows [F E], gathered until each leaf has enough for one product."""
        leaves = np.empty(_BUFFER_ROWS, np.uint16)
        rows = np.empty((_BUFFER_ROWS, self.sums.shape[2]), np.float32)
        filled = 0
        for new_leaves, new_rows in batches:
            if filled + len(new_rows) > _BUFFER_ROWS:
                self.add(leaves[:filled], rows)
                filled = 0
            place = slice(filled, filled + len(new_rows))
            leaves[place], rows[place], filled = new_leaves, new_rows, place.stop
        self.add(leaves[:filled], rows)

    def add(self, leaves: Array, rows: Array) -> None:
        counts = np.bincount(leaves, minlength=len(self.counts))
        members = np.split(np.argsort(leaves, kind="stable"), np.cumsum(counts)[:-1])
        self.counts += counts

        def add(span: slice) -> None:
            for leaf in range(span.start, span.stop):
                own = rows.take(members[leaf], axis=0)
                features, errors = own[:, : self.features], own[:, self.features :]
                squares = np.einsum("ij,ij->i", errors, errors) / errors.shape[1]
                weights = robust_weights(squares, self.dimensions)
                self.sums[leaf] += (features * weights[:, None]).T @ own

        parallel_map(add, spans(len(members), 32))

    def solve(self, batches: float) -> Array:
        """Maps (leaves, features, outputs), shrunk toward their parents', and those to the root's.

        `batches` is how many batches' worth of features the sums hold, against one of errors.
        """
        sums = self.sums.reshape(*self.branches, *self.sums.shape[1:])
        counts, prior = self.counts.reshape(self.branches), _PRIOR_SAMPLES * batches
        parents = self._parents(prior)

        def solve_family(parent: int) -> Array:
            found = _shrunk(sums[parent], counts[parent], parents[parent], prior)
            grams, products = np.split(found, [self.features], axis=2)
            return (batches * np.linalg.solve(grams, products)).astype(np.float32)

        return np.concatenate(parallel_map(solve_family, range(len(parents))))

    def covariances(self, prior: float) -> tuple[Array, Array]:
        """The weighted mean of ff' under each parent, and in each leaf, shrunk as the maps are."""
        counts, parents = self.counts.reshape(self.branches), self._parents(prior)
        sums = self.sums.reshape(*self.branches, *self.sums.shape[1:])
        families = zip(sums, counts, parents, strict=True)
        leaves = np.concatenate([_shrunk(*family, prior) for family in families])
        return (
            parents[..., : self.features] / (counts.sum(axis=1) + prior)[:, None, None],
            leaves[..., : self.features] / (self.counts + prior)[:, None, None],
        )

    def _parents(self, prior: float) -> Array:
        families = self.sums.reshape(*self.branches, *self.sums.shape[1:]).sum(axis=1, dtype=float)
        root = families.sum(axis=0)
        root += np.eye(*root.shape) * (1e-5 * np.trace(root) / self.features + 1e-6)
        return _shrunk(families, self.counts.reshape(self.branches).sum(axis=1), root, prior)


def _shrunk(sums: Array, counts: Array, parent: Array, prior: float) -> Array:
    """Add to each node `prior` of its parent's samples, at the node's own contrast."""
    share = np.trace(sums, axis1=1, axis2=2) / np.maximum(counts, 1) / np.trace(parent)
    return sums + np.maximum(prior * share, 1e-9)[:, None, None] * parent


def compress(coder: Coder, maps: Array, grams: Array) -> Stage:
    """Keep the principal axes of what the maps predict, and their weights as small integers."""
    size = maps.shape[2]
    energy = maps.reshape(-1, size).T @ (grams @ maps).reshape(-1, size)
    atoms = np.zeros((RANK, size), np.float32)
    atoms[:size] = np.linalg.eigh(energy.astype(float))[1].T[::-1][:RANK]
    codes = maps @ atoms.T
    scales = np.maximum(np.abs(codes).max(axis=(1, 2)) / _LEVELS, 1e-20)
    return Stage(coder, np.rint(codes / scales[:, None, None]).astype(np.int8), scales, atoms)
