"""Stages as a model's named arrays. Stage i's names start with `i.`."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.products import TILE_COLUMNS
from sparsr._core.types import Array, Shape
from sparsr.methods.cascade.kernels import MOST_BRANCHES
from sparsr.methods.cascade.layout import VIEWS, Layout
from sparsr.methods.cascade.stage import Coder, Stage
from sparsr.methods.cascade.tree import Tree
from sparsr.methods.cascade.windows import symmetries
from sparsr.model import Model

_WIDEST = 256
_STORED_NAMES = {name: name for name in VIEWS} | {"residual": "misfit"}


def pack(stages: Sequence[Stage]) -> dict[str, Array]:
    return {
        f"{index}.{name}": _shortened(np.asarray(array))
        for index, stage in enumerate(stages)
        for name, array in _arrays(stage).items()
    }


def _shortened(array: Array) -> Array:
    """Matrices keep 12 bits, which halves them in the file and changes no result visibly."""
    if array.dtype.kind != "f" or array.ndim < 2 or not array.any():
        return array
    largest = np.abs(array).max(axis=0 if array.ndim == 2 else None)  # a basis scales each axis
    step = 2 ** np.floor(np.log2(largest + 1e-30) - 11)
    return (np.rint(array / step) * step).astype(array.dtype)


def _arrays(stage: Stage) -> dict[str, Array | Shape | int]:
    coder, layout, tree = stage.coder, stage.coder.layout, stage.coder.tree
    return {
        "stride": layout.stride,
        "corners": int(layout.corners),
        "reach": layout.reach,
        "output.shape": layout.output,
        **{f"{_STORED_NAMES[name]}.shape": shape for name, shape in layout.views.items()},
        **{f"{_STORED_NAMES[n]}.basis": b for n, b in zip(layout.views, coder.bases, strict=True)},
        "key": coder.key_basis,
        "parents": tree.parents,
        "children": tree.children,
        "turnings": tree.key_symmetries,
        "maps": stage.maps.transpose(2, 1, 0),  # like weights together, which compresses better
        "scales": stage.scales,
        "atoms": stage.atoms,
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
        atoms = self._floats("atoms", TILE_COLUMNS, math.prod(coder.layout.output))
        maps = self.model.array(self.prefix + "maps", len(atoms), coder.features, coder.tree.leaves)
        maps = np.array(maps.transpose(2, 1, 0), np.int8, order="C")
        return Stage(coder, maps, self._floats("scales", len(maps)), atoms)

    def _coder(self) -> Coder:
        layout = self._layout()
        sizes = {name: math.prod(shape) for name, shape in layout.views.items()}
        bases = tuple(
            self._floats(f"{_STORED_NAMES[n]}.basis", size, None) for n, size in sizes.items()
        )
        key = self._floats("key", next(iter(sizes.values())), None)
        self._require(all(basis.shape[1] % 2 == 0 for basis in (key, *bases)))
        depth, orientations = key.shape[1], len(symmetries(layout.output, layout.factors))
        parents = self._floats("parents", None, depth)
        children = self._floats("children", len(parents), None, depth)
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
