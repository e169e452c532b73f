"""Stages as a model's named arrays. Stage i's names start with `i.`."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.kernels import MOST_BRANCHES, RANK
from sparsr.methods.cascade.layout import VIEWS, Layout
from sparsr.methods.cascade.stage import Coder, Stage
from sparsr.methods.cascade.tree import Tree
from sparsr.methods.cascade.windows import symmetries
from sparsr.model import Model

_WIDEST = 256
_TREE_UNIT = np.float32(2**-14)
# Model files call the residual `misfit`.
_STORED_NAMES = {name: name for name in VIEWS} | {"residual": "misfit"}


def pack(stages: Sequence[Stage]) -> dict[str, Array]:
    return {
        f"{index}.{name}": np.asarray(array)
        for index, stage in enumerate(stages)
        for name, array in _arrays(stage).items()
    }


def _rounded(array: Array, axis: int | None = 0) -> Array:
    """To 12 bits of the largest value along `axis`: half the size, and no visible change."""
    step = 2 ** np.floor(np.log2(np.abs(array).max(axis=axis) + 1e-30) - 11)
    return (np.rint(array / step) * step + 0).astype(np.float32)  # adding 0 clears a sign from -0


def _integers(atoms: Array) -> Array:
    """A tree's atoms lie in the unit ball, so one unit serves them all."""
    return np.rint(_rounded(atoms, None) / _TREE_UNIT).astype(np.int16)


def _parts(basis: Array, shape: Shape) -> Array:
    """(axes, patch size). Each axis is even or odd, so its folded form is mostly zeros."""
    return np.ascontiguousarray(_butterflies(_rounded(basis).T, shape, 0.5))


def _butterflies(rows: Array, shape: Shape, gain: float) -> Array:
    """Along each side of the patches, mirror images a and b become gain (a + b) and gain (a - b).

    A gain of 1 undoes one of 0.5, exactly.
    """
    patches = rows.reshape(-1, *shape).copy()
    for axis, length in enumerate(shape, 1):
        lines = patches.swapaxes(0, axis)
        first, last = lines[: length // 2], lines[::-1][: length // 2]
        first[...], last[...] = gain * (first + last), gain * (first - last)
    return patches.reshape(rows.shape)


def _arrays(stage: Stage) -> dict[str, Array | Shape | int]:
    coder, layout, tree = stage.coder, stage.coder.layout, stage.coder.tree
    return {
        "stride": layout.stride,
        "corners": int(layout.corners),
        "reach": layout.reach,
        "output.shape": layout.output,
        **{f"{_STORED_NAMES[name]}.shape": shape for name, shape in layout.views.items()},
        **{
            f"{_STORED_NAMES[name]}.basis.parts": _parts(basis, shape)
            for (name, shape), basis in zip(layout.views.items(), coder.bases, strict=True)
        },
        "key.parts": _parts(coder.key_basis, next(iter(layout.views.values()))),
        "parents": _rounded(tree.parents),
        "children": _integers(tree.children),
        "turnings": _rounded(tree.key_symmetries, None),
        "maps": stage.maps.transpose(2, 1, 0),  # like weights together, which compresses better
        "scales": stage.scales,
        "atoms": _rounded(stage.atoms),
    }


def unpack(model: Model, most: int | None = None) -> tuple[Stage, ...]:
    """The model's first stages, at least one, with every shape that a kernel relies on checked."""
    later = itertools.takewhile(lambda i: f"{i}.maps" in model.arrays, itertools.count(1))
    return tuple(_Reader(model, index).stage() for index in [0, *later][:most])


class _Reader:
    def __init__(self, model: Model, index: int) -> None:
        self.model, self.prefix = model, f"{index}."

    def stage(self) -> Stage:
        coder = self._coder()
        atoms = self._floats("atoms", RANK, math.prod(coder.layout.output))
        maps = self.model.array(self.prefix + "maps", len(atoms), coder.features, coder.tree.leaves)
        maps = np.array(maps.transpose(2, 1, 0), np.int8, order="C")
        return Stage(coder, maps, self._floats("scales", len(maps)), atoms)

    def _coder(self) -> Coder:
        layout = self._layout()
        bases = tuple(
            self._basis(f"{_STORED_NAMES[name]}.basis", shape)
            for name, shape in layout.views.items()
        )
        key = self._basis("key", next(iter(layout.views.values())))
        self._require(all(basis.shape[1] % 2 == 0 for basis in (key, *bases)))
        depth, orientations = key.shape[1], len(symmetries(layout.output, layout.factors))
        parents = self._floats("parents", None, depth)
        children = self._floats("children", len(parents), None, depth)
        if self.model.arrays[self.prefix + "children"].dtype.kind == "i":  # not so in format 1
            children *= _TREE_UNIT
        self._require(max(orientations * len(parents), children.shape[1]) <= MOST_BRANCHES)
        tree = Tree(parents, children, self._floats("turnings", orientations, depth, depth))
        return Coder(layout, key, bases, tree)

    def _layout(self) -> Layout:
        names = [n for n in VIEWS if f"{self.prefix}{_STORED_NAMES[n]}.shape" in self.model.arrays]
        self._require(bool(names))
        layout = Layout(
            self.model.factors,
            self._shape("stride"),
            bool(self.model.array(self.prefix + "corners")),
            {name: self._shape(f"{_STORED_NAMES[name]}.shape") for name in names},
            self._shape("reach"),
            self._shape("output.shape"),
        )
        self._require(all(n >= s for n, s in zip(layout.output, layout.cell, strict=True)))
        return layout

    def _basis(self, name: str, shape: Shape) -> Array:
        if self.prefix + name in self.model.arrays:  # format 1 holds it whole
            return self._floats(name, math.prod(shape), None)
        parts = self._floats(f"{name}.parts", None, math.prod(shape))
        return np.ascontiguousarray(_butterflies(parts, shape, 1).T)

    def _shape(self, name: str) -> Shape:
        shape = tuple(map(int, self.model.array(self.prefix + name, self.model.dimensions)))
        self._require(all(1 <= n <= _WIDEST for n in shape))
        return shape

    def _floats(self, name: str, *shape: int | None) -> Array:
        found = np.array(self.model.array(self.prefix + name, *shape), np.float32, order="C")
        self._require(found.size > 0)
        return found

    def _require(self, holds: bool) -> None:
        if not holds:
            raise SparsrError(
                f"the cascade model is damaged: stage {self.prefix[:-1]} is misshapen"
            )
