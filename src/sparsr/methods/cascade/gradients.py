"""How the error that a stage leaves depends on its maps, and on the estimate that it was given.

While each cell keeps its leaf a stage is linear, so an error goes back through it by adjoints.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.products import aligned_empty, widened
from sparsr._core.simd import LANES, load, splat_at, store
from sparsr._core.threads import spans
from sparsr._core.types import Array
from sparsr.methods.cascade import kernels
from sparsr.methods.cascade.kernels import RANK
from sparsr.methods.cascade.reconstruction import consistent, key_contrast
from sparsr.methods.cascade.spreading import Spreading
from sparsr.methods.cascade.stage import CHUNK, Coder, Stage
from sparsr.methods.cascade.windows import OrientedPatches
from sparsr.physics import Observation, Separable

# The matches add Wx - x, where W averages the places that resemble each. Its adjoint would cost a
# second search, so W' is taken to return half of a gradient to where it was.
_OWN_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Trace:
    """What a stage saw of one example. `order` lists the cells leaf by leaf."""

    views: list[OrientedPatches]
    canvas: OrientedPatches
    orientations: Array
    leaves: Array
    order: Array
    features: Array


class MapGradient(NamedTuple):
    """One example's gradient at a stage's maps, as each cell's two factors of an outer product."""

    features: Array
    codes: Array
    leaves: Array
    order: Array

    def add_to(self, sums: Array) -> None:
        _add_outer_products(*self, sums)


@dataclass(frozen=True, eq=False)
class Differentiable:
    """A stage whose `maps` (leaves, features, 32) are float32."""

    coder: Coder
    maps: Array
    atoms: Array

    @classmethod
    def of(cls, stage: Stage) -> Differentiable:
        return cls(stage.coder, widened(stage.maps * stage.scales[:, None, None]), stage.atoms)

    def forward(
        self, seen: Observation[Separable], read: Observation[Separable], estimate: Array
    ) -> tuple[Array, Trace]:
        """The next estimate, from the views of `read` and consistent with `seen`."""
        layout, contrast = self.coder.layout, key_contrast(seen.noise)
        views, canvas = layout.inputs(read, estimate), layout.outputs(estimate)
        count = len(canvas.starts)
        features = aligned_empty(count, self.coder.features)
        orientations, leaves = np.empty((2, count), np.int32)
        for chunk in spans(count, CHUNK):
            cells = self.coder.describe(views, chunk, contrast)
            orientations[chunk], leaves[chunk] = cells.orientations, cells.leaves
            features[chunk] = cells.rows()
        order = np.argsort(leaves.astype(np.uint16), kind="stable")
        codes = _mapped(features, leaves, self.maps)
        _spread(codes, self.atoms, canvas, orientations, canvas.flat)
        trace = Trace(views, canvas, orientations, leaves, order, features)
        return consistent(seen, canvas.unpadded()), trace

    def backward(
        self, seen: Observation[Separable], trace: Trace, gradient: Array
    ) -> tuple[Array, MapGradient]:
        """From the gradient at the next estimate, those at the given one and at the maps."""
        gradient = consistent(replace(seen, data=np.zeros_like(seen.data)), gradient)
        canvas, count = trace.canvas, len(trace.leaves)
        canvas.flat[:] = 0
        canvas.unpadded()[...] = gradient
        codes, patches = aligned_empty(count, RANK), aligned_empty(CHUNK, self.atoms.shape[1])
        for chunk in spans(count, CHUNK):
            canvas.gather(chunk, trace.orientations[chunk], patches, 0)
            np.matmul(patches[: chunk.stop - chunk.start], self.atoms.T, out=codes[chunk])
        at_maps = MapGradient(trace.features, codes, trace.leaves, trace.order)
        if list(self.coder.layout.views) == ["input"]:
            return gradient, at_maps
        features = _mapped(codes, trace.leaves, self._transposed_maps)
        return gradient + self._through_views(seen, trace, features), at_maps

    @cached_property
    def _transposed_maps(self) -> Array:
        return widened(self.maps.transpose(0, 2, 1))

    def _through_views(self, seen: Observation[Separable], trace: Trace, features: Array) -> Array:
        gradient, column = np.zeros(seen.operator.fine_shape, np.float32), 0
        for name, view, basis in zip(
            self.coder.layout.views, trace.views, self.coder.bases, strict=True
        ):
            own = np.ascontiguousarray(features[:, column : column + basis.shape[1]])
            column += basis.shape[1]
            flat = np.zeros_like(view.flat)
            _spread(own, basis.T, view, trace.orientations, flat)
            match name:
                case "estimate":
                    gradient += view.folded(flat)
                case "residual":
                    gradient -= seen.operator.adjoint(view.folded(flat))
                case "matches":
                    gradient -= (1 - _OWN_SHARE) * view.folded(flat)
        return gradient


def _mapped(rows: Array, leaves: Array, maps: Array) -> Array:
    """Each row times its leaf's map."""
    out, places = aligned_empty(len(rows), maps.shape[2]), np.arange(len(rows))
    kernels.regress(rows, places, leaves, maps, np.ones(len(maps), np.float32), out)
    return out


def _spread(
    codes: Array, basis: Array, patches: OrientedPatches, orientations: Array, flat: Array
) -> None:
    Spreading.of(basis, patches.offsets).add(codes, orientations, patches.starts, flat)


@kernel
def _add_outer_products(
    features: Array, codes: Array, leaves: Array, order: Array, sums: Array
) -> None:
    """`sums[leaves[i]] += outer(features[i], codes[i])`, for rows of 32 codes."""
    depth = features.shape[1]
    for i in order:
        low, high = load(codes, i * RANK), load(codes, i * RANK + LANES)
        for k in range(depth):
            feature, at = splat_at(features, i * depth + k), (leaves[i] * depth + k) * RANK
            store(sums, at, load(sums, at) + feature * low)
            store(sums, at + LANES, load(sums, at + LANES) + feature * high)
