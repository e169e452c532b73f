"""The kernel of Batch-OMP and OOMP, which differ only in the score of an atom.

Step t orthogonalises the chosen atom k against the earlier ones, on the Gram matrix Q alone:

    v_t = (Q[k] - sum_u v_u[k] v_u) / sqrt(q[k]),    c -= v_t c[k] / sqrt(q[k]),    q -= v_t^2

c holds each atom's correlation with the residual, and q its energy outside the chosen span.
The v_u[k] are row t of the Cholesky factor. OMP takes the greatest c^2, and OOMP c^2 / q.
"""

import math

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.products import multiply
from sparsr._core.simd import LANES, greatest, load, position, splat, splat_at, store
from sparsr._core.types import Array
from sparsr.coding.cholesky import least_pivot, solve_stably
from sparsr.coding.dictionary import TILE_SIGNALS, Supports

LEAST_CORRELATION = 1e-6  # of a unit signal; below this it is float32 rounding error
SPARE_ROWS = TILE_SIGNALS + 2  # scratch for a tile's correlations, the scores and q; the v_t follow


@kernel
def pursue(
    unit: Array,
    tols: Array,
    columns: Array,
    gram: Array,
    optimised: bool,
    scratch: Array,
    found: Supports,
) -> None:
    """Code unit signals until the supports are full or the squared errors fall to `tols`."""
    counts, supports, values = found
    sparsity = supports.shape[1]
    factor, z = np.empty((sparsity, sparsity)), np.empty(sparsity)
    weights = np.empty(sparsity, np.float32)
    scores, outside, basis = scratch[TILE_SIGNALS], scratch[TILE_SIGNALS + 1], scratch[SPARE_ROWS:]
    for i in range(len(unit)):
        if i % TILE_SIGNALS == 0:
            multiply(unit[i:], columns, scratch, min(TILE_SIGNALS, len(unit) - i))
        correlations = scratch[i % TILE_SIGNALS]
        top = _begin(correlations, outside, scores)
        count, error = int(np.intp(0)), 1.0  # a literal 0 would compile the callees twice
        while error > tols[i] and top > LEAST_CORRELATION**2:
            atom = position(scores, top)
            if outside[atom] < least_pivot(gram):
                break
            scale = 1 / math.sqrt(outside[atom])
            for earlier in range(count):
                factor[count, earlier] = weights[earlier] = basis[earlier, atom]
            supports[i, count], factor[count, count] = atom, scale
            z[count] = step = correlations[atom] * scale
            error -= step * step
            count += 1
            if count == sparsity:
                break
            _orthogonalise(basis, count - 1, gram[atom], weights, scale)
            outside[atom] = 0
            top = _rescore(basis[count - 1], step, optimised, correlations, outside, scores)
        counts[i] = solve_stably(factor, count, z, unit[i], columns, supports[i], values[i])


@subkernel
def _begin(correlations: Array, outside: Array, scores: Array) -> float:
    top = splat(0.0)
    for at in range(0, len(scores), LANES):
        score = load(correlations, at) * load(correlations, at)
        store(outside, at, splat(1.0))
        store(scores, at, score)
        top = max(top, score)
    return greatest(top)


@subkernel
def _orthogonalise(basis: Array, row: int, products: Array, weights: Array, scale: float) -> None:
    width = basis.shape[1]
    for at in range(0, width, 2 * LANES):
        low, high = load(products, at), load(products, at + LANES)
        for earlier in range(row):
            weight = splat_at(weights, earlier)
            low -= weight * load(basis, earlier * width + at)
            high -= weight * load(basis, earlier * width + at + LANES)
        store(basis, row * width + at, low * splat(scale))
        store(basis, row * width + at + LANES, high * splat(scale))


@subkernel
def _rescore(
    direction: Array,
    step: float,
    optimised: bool,
    correlations: Array,
    outside: Array,
    scores: Array,
) -> float:
    """Update c and q for the new `direction` v_t. Return the greatest new score."""
    top, least = splat(0.0), splat(least_pivot(scores))
    for at in range(0, len(scores), LANES):
        along = load(direction, at)
        correlation = load(correlations, at) - splat(step) * along
        energy = load(outside, at) - along * along
        score = correlation * correlation
        if optimised:  # c^2 / q; an atom inside the span gets a huge divisor, with no branch
            score = score / max(energy, (least - energy) * splat(1e12))
        store(correlations, at, correlation)
        store(outside, at, energy)
        store(scores, at, score)
        top = max(top, score)
    return greatest(top)
