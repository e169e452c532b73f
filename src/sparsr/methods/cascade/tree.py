"""The hierarchy: a key is coded with one atom in each of two layers, which names its leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsr._core.products import aligned_empty, widened
from sparsr._core.progress import reporting_to, unheard
from sparsr._core.types import Array
from sparsr.methods.cascade import kernels
lazy from sparsr.learning.clusters import align, kmeans  # restoring alone never needs SciPy

_ROUNDS, _KEYS_PER_ATOM = 12, 4000  # more of either moves the atoms, but gains nothing


class _Layer:
    """Atoms (nodes, branches, d), laid out to find the nearest of each node's, up to sign.

    The least |k -+ a|^2 is the greatest |k.a| - |a|^2 / 2. Adding 1 keeps that positive.
    """

    def __init__(self, atoms: Array) -> None:
        self.branches = atoms.shape[1]
        self.atoms = widened(atoms.transpose(0, 2, 1))
        self.bonus = widened(1 - np.sum(atoms**2, axis=2) / 2)

    def descend(self, keys: Array, nodes: Array) -> Array:
        scores = aligned_empty(kernels.BATCH, self.bonus.shape[1])
        kernels.descend(keys, self.atoms, self.bonus, self.branches, scores, nodes)
        return nodes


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
    def _layers(self) -> tuple[_Layer, _Layer]:
        parents = _in_every_orientation(self.parents, self.key_symmetries)
        children = _in_every_orientation(self.children, self.key_symmetries)
        return (
            _Layer(parents.reshape(1, -1, parents.shape[-1])),
            _Layer(children.reshape(-1, *self.children.shape[1:])),
        )

    def classify(self, keys: Array) -> tuple[Array, Array]:
        """Each key's orientation and leaf."""
        nodes = np.zeros(len(keys), np.int32)
        for layer in self._layers:
            layer.descend(keys, nodes)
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
