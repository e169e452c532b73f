"""Least squares on supports that are already chosen."""

import numpy as np

from sparsr._core.jit import kernel
from sparsr._core.types import Array
from sparsr.coding.cholesky import backward, extend, forward
from sparsr.coding.passes import dot


@kernel
def refit(
    signals: Array,
    atoms: Array,
    gram: Array,
    ridge: float,
    starts: Array,
    counts: Array,
    indices: Array,
    values: Array,
) -> tuple[Array, Array]:
    """Minimise |x - c A|^2 + ridge |c|^2 for each signal. Return the minima, and the least pivots.

    Signal i has `counts[i]` entries of the flat `indices` and `values`, from `starts[i]` on.
    """
    capacity = 0
    for count in counts:
        capacity = max(capacity, count)
    factor, z = np.empty((capacity, capacity)), np.empty(capacity)
    minima, pivots = np.empty(len(signals)), np.ones(len(signals))
    for i in range(len(signals)):
        signal, support = signals[i], indices[starts[i] :]
        minima[i] = dot(signal, signal)
        for row in range(counts[i]):
            extend(factor, row, gram, support, ridge)
            forward(factor, row, np.float64(dot(signal, atoms[support[row]])), z)
            minima[i] -= z[row] ** 2
            pivots[i] = min(pivots[i], 1 / factor[row, row] ** 2)
        backward(factor, counts[i], z, values[starts[i] :])
    return minima, pivots
