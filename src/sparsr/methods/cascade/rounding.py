"""Tuned maps as small integers, rounded so that their predictions change least."""

import numpy as np

from sparsr._core.types import Array

_STEP = 3.3e-5  # of the data range, for one whitened weight. It costs photographs about 0.005 dB
_LARGEST = 120  # in steps, which leaves room in 8 bits for what earlier weights pass on
_DAMPING = 1e-3  # of the mean variance


def rounded_maps(maps: Array, covariances: Array) -> tuple[Array, Array]:
    """Int8 maps (leaves, features, rank), and each leaf's scale.

    Features are rounded in turn. As they are correlated, those still to come can make up for most
    of each error: with U'U the inverse of the leaf's `covariances`, an error e at feature i moves
    feature j by -e U[i, j] / U[i, i].
    """
    count = maps.shape[1]
    variances = np.trace(covariances, axis1=1, axis2=2)[:, None, None] / count
    inverses = np.linalg.inv(covariances + _DAMPING * variances * np.eye(count))
    factors = np.linalg.cholesky(inverses, upper=True)
    pivots = np.diagonal(factors, axis1=1, axis2=2)
    scales = _STEP / np.sqrt(np.mean(pivots**-2, axis=1))
    scales = np.maximum(scales, np.abs(maps).max(axis=(1, 2)) / _LARGEST)
    steps = maps / scales[:, None, None]
    for i in range(count):
        errors = steps[:, i] - np.clip(np.rint(steps[:, i]), -127, 127)
        steps[:, i:] -= (factors[:, i, i:] / pivots[:, i, None])[:, :, None] * errors[:, None]
    return np.rint(steps).astype(np.int8), scales.astype(np.float32)
