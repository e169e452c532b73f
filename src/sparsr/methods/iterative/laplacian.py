"""The prior of the HCSR paper as written: Eq. 7-13, with a graph inside each cluster."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array
from sparsr.coding.graph import orthonormal_graph_lasso
from sparsr.geometry.patches import CHUNK, Patches
from sparsr.methods.iterative.clustering import row_means
from sparsr.methods.iterative.loop import ERRORS, Denoiser, Prior
from sparsr.methods.iterative.matching import find_matches
from sparsr.methods.iterative.parameters import MatchingParameters

_SWEEPS = 2  # of Algorithm 1 in each step; more come nearer its optimum, and take longer
_APART = 1e6  # the distance added between clusters, so that patches match only within their own


@dataclass(frozen=True, eq=False)
class Laplacian(Prior):
    """Patches are joined by W_ij = exp(-|x_i - x_j|^2 / similarity^2).

    The paper joins all of a cluster, which is quadratic in the image. Here a patch keeps its
    nearest `matches` within `window`, and the graph is made symmetric.
    """

    given: MatchingParameters

    @property
    def reach(self) -> int:
        return max(self.given.window // 2, super().reach)

    @property
    def bytes_per_patch(self) -> int:
        return 20 * self.given.patch_size**2 + 60 * self.given.matches

    def oriented(self, symmetry: int) -> Laplacian:
        """The paper uses its bases as they were learned."""
        return self

    def fit(self, canvas: Array, patches: Patches, variance: float) -> Denoiser:
        labels = self.clusters.assign(canvas, patches)
        order = np.argsort(labels, kind="stable")
        patches, labels = patches[order], labels[order]
        graph = self.graph(canvas, patches, labels)
        bounds = np.searchsorted(labels, np.arange(1, len(self.atoms)))

        strength = variance / ERRORS[0] ** 2
        weights = self.given.penalty * strength, self.given.coupling * strength

        def transform(rows: Array, matrices: Array) -> Array:
            clusters = zip(np.split(rows, bounds), matrices, strict=True)
            return np.concatenate([members @ matrix for members, matrix in clusters])

        def denoise(canvas: Array) -> Array:
            rows = patches.extract(canvas)
            means = row_means(rows)
            codes = transform(rows - means, self.atoms.mT)
            codes = orthonormal_graph_lasso(codes, graph, *weights, _SWEEPS)
            return patches.average(transform(codes, self.atoms) + means)

        return denoise

    def graph(self, canvas: Array, patches: Patches, labels: Array) -> csr_array:
        keys, nodes = np.zeros_like(canvas), np.zeros(canvas.size, np.int32)
        keys.flat[patches.corners] = _APART * (labels + 1)
        nodes[patches.corners] = np.arange(len(patches))
        scales = np.ones((self.given.window, self.given.window))

        def edges(span: slice) -> csr_array:
            found, distances = find_matches(canvas, patches[span], self.given.matches, scales, keys)
            weights = np.exp(distances / -(self.given.similarity**2))
            joined = (weights > 1e-6) & (distances < _APART**2 / 2)
            entries = weights[joined], (np.nonzero(joined)[0], nodes[found[joined]])
            return csr_array(entries, (len(found), len(patches)))

        directed = vstack(parallel_map(edges, spans(len(patches), CHUNK)), format="csr")
        return directed.maximum(directed.T)
