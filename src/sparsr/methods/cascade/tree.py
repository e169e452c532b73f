"""The hierarchy: a key is coded with one atom in each of two layers, which names its leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsr._core.products import aligned_empty, widened
from sparsr._core.types import Array
from sparsr.methods.cascade import kernels

_ROUNDS = 12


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
    """(orientations, ..., d): atoms that score a key as the given ones score the oriented key."""
    return np.array([atoms @ symmetry.T for symmetry in key_symmetries])


@dataclass(frozen=True, eq=False)
class Tree:
    """Parents (p, d) and their children (p, c, d), for keys in the unit ball.

    Turning a patch the t-th way takes its key k to `k @ key_symmetries[t]`. Parents compete in every
    orientation, and the winner says how to orientation the patch. An atom's length stands for its contrast.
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
    """K-means up to sign in each layer, and up to a orientation in the first. Keys are (n, d), n > 0."""
    top, nearest, oriented = _cluster(keys, key_symmetries, parents, rng)
    upright = np.eye(keys.shape[1], dtype=np.float32)[None]
    families = (oriented[nearest == parent] for parent in range(parents))
    lower = [
        _cluster(family if len(family) else atom[None], upright, children, rng)[0]
        for family, atom in zip(families, top, strict=True)
    ]
    return Tree(top, np.array(lower), key_symmetries)


def _cluster(
    keys: Array, key_symmetries: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The centres, the centre nearest to each key, and each key oriented to face it."""
    from scipy.sparse import csr_array

    keys = np.ascontiguousarray(keys)
    centres = keys[rng.choice(len(keys), count, replace=len(keys) < count)]
    oriented = keys.copy()
    for _ in range(_ROUNDS):
        layer = _Layer(_in_every_orientation(centres, key_symmetries).reshape(1, -1, keys.shape[1]))
        orientations, nearest = np.divmod(layer.descend(keys, np.zeros(len(keys), np.int32)), count)
        for orientation, symmetry in enumerate(key_symmetries):
            oriented[orientations == orientation] = keys[orientations == orientation] @ symmetry
        signs = np.sign(np.einsum("ij,ij->i", oriented, centres[nearest]))
        members = csr_array((signs, nearest, np.arange(len(keys) + 1)), (len(keys), count))
        sizes = np.bincount(nearest, minlength=count)[:, None]
        spares = oriented[rng.integers(len(keys), size=count)]
        centres = np.where(sizes, members.T @ oriented / np.maximum(sizes, 1), spares).astype("f4")
    return centres, nearest, oriented
