"""The hierarchy: a key is coded with one atom in each of two layers, which names its leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsr._core.products import TILE_ROWS, aligned_empty, widened
from sparsr._core.progress import reporting_to, unheard
from sparsr._core.simd import LANES
from sparsr._core.types import Array
from sparsr.methods.cascade import kernels
from sparsr.methods.cascade.kernels import FLIPS
from sparsr.methods.cascade.windows import BLOCK
lazy from sparsr.learning.clusters import align, kmeans  # restoring alone never needs SciPy

_ROUNDS, _KEYS_PER_ATOM = 12, 4000  # more of either moves the atoms, but gains nothing
_NEGLIGIBLE = 1e-5  # a part of an atom this small moves no score by as much as its tag does
_HADAMARD = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])


def _bonus(atoms: Array) -> Array:
    """The least |k -+ a|^2 is the greatest |k.a| - |a|^2 / 2. Adding 1 keeps that positive."""
    return (1 - np.sum(atoms**2, axis=-1) / 2).astype(np.float32)


class _Parents:
    """Atoms (orientations, parents, d), laid out to find the nearest, up to sign.

    Four orientations in a row differ by flips of the last two axes. They are sums of the same four
    parts with other signs, and as an axis of the key is even or odd, a part is zero on most axes.
    So a parent is scored in all four at about the cost of one. A *turn* is such a set of four.

    Attributes:
        parts: (turns, 4, d, parents), with the `counts` axes that are not zero first.
        offsets: (turns, 4, d). Where those axes lie in a block of keys.
    """

    def __init__(self, atoms: Array) -> None:
        by_flip = atoms.reshape(-1, FLIPS, *atoms.shape[1:])
        parts = np.einsum("pf,tfad->tpda", _HADAMARD / FLIPS, by_flip)
        is_zero = np.abs(parts).max(axis=3) < _NEGLIGIBLE
        axes, self.counts = np.argsort(is_zero, stable=True), np.sum(~is_zero, axis=2)
        self.offsets = np.ascontiguousarray(BLOCK * axes)
        self.parts = widened(np.take_along_axis(parts, axes[..., None], axis=2), TILE_ROWS)
        self.bonus = _bonus(by_flip)

    def choose(self, keys: Array, places: Array) -> Array:
        nodes = np.empty(len(places), np.int32)
        scores = aligned_empty(FLIPS, self.parts.shape[3], LANES)
        kernels.choose_parents(
            keys, places, self.offsets, self.counts, self.parts, self.bonus, nodes, scores
        )
        return nodes


class _Children:
    """Atoms (nodes, branches, d), laid out to find the nearest of each node's, up to sign."""

    def __init__(self, atoms: Array) -> None:
        self.branches = atoms.shape[1]
        self.atoms, self.bonus = widened(atoms.mT, LANES), widened(_bonus(atoms), LANES)

    def descend(self, keys: Array, places: Array, nodes: Array) -> None:
        kernels.choose_children(keys, places, self.atoms, self.bonus, self.branches, nodes)


def _in_every_orientation(atoms: Array, key_symmetries: Array) -> Array:
    """(orientations, ..., d): atoms that score a key as these score the oriented key."""
    return np.array([atoms @ symmetry.T for symmetry in key_symmetries])


@dataclass(frozen=True, eq=False)
class Tree:
    """Parents (p, d) and their children (p, c, d), for keys in the unit ball.

    Giving a patch its t-th orientation takes its key k to `k @ key_symmetries[t]`. Parents compete
    in every orientation, and the winner's is the patch's. An atom's length stands for its contrast.
    """

    parents: Array
    children: Array
    key_symmetries: Array

    @property
    def leaves(self) -> int:
        return self.children.shape[0] * self.children.shape[1]

    @cached_property
    def _layers(self) -> tuple[_Parents, _Children]:
        parents = _in_every_orientation(self.parents, self.key_symmetries)
        children = _in_every_orientation(self.children, self.key_symmetries)
        return _Parents(parents), _Children(children.reshape(-1, *self.children.shape[1:]))

    def classify(self, keys: Array, places: Array) -> tuple[Array, Array]:
        """The orientation and the leaf at each of the places in some blocks of keys."""
        parents, children = self._layers
        nodes = parents.choose(keys, places)
        children.descend(keys, places, nodes)
        orientations = nodes // self.leaves
        return orientations, nodes - orientations * self.leaves


def learn_tree(
    keys: Array, key_symmetries: Array, parents: int, children: int, rng: np.random.Generator
) -> Tree:
    """K-means up to sign in each layer, and up to orientation in the first. Keys are (n, d)."""

    def centroids(points: Array, count: int, symmetries: Array | None = None) -> Array:
        """Keys come in random order, so the first of them are a fair sample."""
        some = np.resize(
            points, (np.clip(len(points), count, count * _KEYS_PER_ATOM), keys.shape[1])
        )
        return kmeans(some, count, rounds=_ROUNDS, either_sign=True, symmetries=symmetries, rng=rng)

    with reporting_to(unheard):
        top = centroids(keys, parents, key_symmetries)
        labels, oriented = align(keys, top, key_symmetries, either_sign=True)
        families = (np.vstack([oriented[labels == label], atom]) for label, atom in enumerate(top))
        return Tree(top, np.array([centroids(own, children) for own in families]), key_symmetries)
