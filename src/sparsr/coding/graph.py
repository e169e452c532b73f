"""Graph-regularised coding: signals that are joined in a graph get similar codes.

This is Eq. 11-13 and Algorithm 1 of Liu, Zhai, Zhao and Gao's HCSR paper, after Zheng et al.
(2011). Their lambda is twice `penalty`, and their gamma is `coupling`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.jit import kernel, subkernel
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.coding.feature_sign import Workspace, feature_sign, lasso, workspace
from sparsr.coding.inputs import as_rows, safe_scale

type Edges = tuple[Array, Array, Array]  # a CSR matrix: row starts, neighbours and weights


def graph_lasso(
    signals: ArrayLike,
    atoms: ArrayLike,
    graph: Any,
    penalty: float,
    coupling: float,
    *,
    sweeps: int = 1000,
    tol: float = 1e-6,
    threads: int | None = None,
) -> csr_array:
    """The codes C that minimise `|X - C A|^2 / 2 + penalty |C|_1 + coupling Tr(C'LC) / 2`.

    `L = diag(W 1) - W` is the graph's Laplacian. From the lasso's codes, each sweep solves for one
    code after another by feature-sign search.

    Args:
        signals: The rows X, of shape (n, d).
        atoms: The rows A, of shape (m, d).
        graph: The symmetric matrix W (n, n) of nonnegative weights, dense or sparse.
        penalty: The weight of sparsity.
        coupling: The weight that draws the codes of joined signals together.
        sweeps: The most sweeps over the signals.
        tol: The relative change of C in a sweep at which they end.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The sparse codes (n, m): float32 if both inputs fit it, and float64 otherwise.

    >>> graph_lasso([[4.0], [1.0]], [[1.0]], [[0, 1], [1, 0]], 0.5, 1).toarray().round(4).tolist()
    [[2.5], [1.5]]
    """
    check_amount(coupling, "coupling")
    check_amount(tol, "tol")
    check_count(sweeps, "sweeps", 0)
    with using_threads(threads):
        start = lasso(signals, atoms, penalty)
        rows, matrix = as_rows(signals, "signals"), as_rows(atoms, "atoms").astype(float)
        edges = _edges(_checked_graph(graph, len(rows)) * float(coupling), float)
        scale = safe_scale(rows)
        gram, linear = matrix @ matrix.T, rows / scale @ matrix.T
        codes = start.toarray().astype(float) / scale
        scratch = workspace(len(matrix))
        for _ in range(sweeps):
            before = codes.copy()
            _search_sweep(gram, linear, edges, 2.0 * penalty / scale, scratch, codes)
            if np.linalg.norm(codes - before) <= tol * np.linalg.norm(codes):
                break
    return csr_array((codes * scale).astype(start.dtype))


def orthonormal_graph_lasso(
    projections: Array, graph: csr_array, penalty: float, coupling: float, sweeps: int
) -> Array:
    """`graph_lasso` for orthonormal atoms, from the projections Z = X A', as dense float32 codes.

    Each search then has the closed form
    c_i = soft(z_i + coupling sum_j W_ij c_j, penalty) / (1 + coupling L_ii).
    This is for inner loops: the graph must be valid, with nothing on its diagonal.
    """
    projections = np.ascontiguousarray(projections, np.float32)
    if graph.shape != (len(projections),) * 2:
        raise ValueError(f"a graph of shape {graph.shape} does not fit {len(projections)} signals")
    edges, limit = _edges(graph * coupling, np.float32), np.float32(penalty)
    codes = projections - np.clip(projections, -limit, limit)
    for _ in range(sweeps):
        _shrink_sweep(projections, edges, limit, codes)
    return codes


def _checked_graph(graph: Any, count: int) -> csr_array:
    """The weights, without the diagonal, which does not affect L."""
    try:
        weights = csr_array(graph, dtype=float, copy=True)
    except (TypeError, ValueError) as error:
        raise SparsrError("graph must be a matrix of numbers, dense or sparse") from error
    if weights.shape != (count, count):
        raise SparsrError(f"graph must have shape {(count, count)}, not {weights.shape}")
    if not np.all(np.isfinite(weights.data) & (weights.data >= 0)):
        raise SparsrError("the weights of graph must be finite, and at least 0")
    if np.any(abs(weights - weights.T).data > 1e-6 * weights.data.max(initial=0)):
        raise SparsrError("graph must be symmetric; graph.maximum(graph.T) makes it so")
    weights.data[weights.indices == np.repeat(np.arange(count), np.diff(weights.indptr))] = 0
    return weights


def _edges(graph: csr_array, dtype: Any) -> Edges:
    return graph.indptr.astype(np.intp), graph.indices.astype(np.intp), graph.data.astype(dtype)


@subkernel
def _add_neighbours(linear: Array, edges: Edges, codes: Array, i: int, out: Array) -> Any:
    """Set `out = linear[i] + sum_j W_ij codes[j]`, and return the degree L_ii."""
    starts, neighbours, weights = edges
    degree = np.float32(0)
    for k in range(len(out)):
        out[k] = linear[i, k]
    for edge in range(starts[i], starts[i + 1]):
        weight, other = weights[edge], codes[neighbours[edge]]
        degree += weight
        for k in range(len(out)):
            out[k] += weight * other[k]
    return degree


@kernel
def _search_sweep(
    gram: Array, linear: Array, edges: Edges, penalty: float, scratch: Workspace, codes: Array
) -> None:
    summed, diagonal = np.empty(len(gram)), np.empty(len(gram))
    for i in range(len(codes)):
        diagonal.fill(_add_neighbours(linear, edges, codes, i, summed))
        feature_sign(gram, diagonal, summed, penalty, codes[i], scratch)


@kernel
def _shrink_sweep(projections: Array, edges: Edges, limit: np.float32, codes: Array) -> None:
    summed = np.empty(codes.shape[1], np.float32)
    for i in range(len(codes)):
        scale = np.float32(1) + _add_neighbours(projections, edges, codes, i, summed)
        for k in range(len(summed)):
            codes[i, k] = (summed[k] - min(max(summed[k], -limit), limit)) / scale
