"""A plain reconstruction with a smoothness prior, for slices to be registered to."""

from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Array
from sparsr.fusion.refinement import Evidence, summed
from sparsr.fusion.stack import Weighted

_USUAL_STEP = 0.07  # of the data range, between neighbouring voxels in tissue


def smooth_fit(observations: Sequence[Weighted], start: Array, iterations: int) -> Array:
    """Toward the least of sum |y - Ax|^2_W + |grad x|^2 / step^2, by conjugate gradients."""

    def normal(x: Array) -> Array:
        seen = summed(lambda own: own.back_projected(own.operator.forward(x)), observations)
        return seen + _roughness(x)

    evidence, estimate = Evidence(observations), start.copy()
    diagonal = evidence.precision + np.float32(6 / _USUAL_STEP**2)
    residual = evidence.pull(estimate) - _roughness(estimate)
    direction, last = np.zeros_like(start), np.inf
    for _ in range(iterations):
        scaled = residual / diagonal
        if not (size := float(np.vdot(residual, scaled))):
            break
        direction, last = scaled + np.float32(size / last) * direction, size
        change = normal(direction)
        length = np.float32(size / np.vdot(direction, change))
        estimate += length * direction
        residual -= length * change
    return estimate


def _roughness(volume: Array) -> Array:
    """The prior's gradient: grad' grad x / step^2."""
    return negative_laplacian(volume) * np.float32(_USUAL_STEP**-2)


def negative_laplacian(volume: Array) -> Array:
    """D'D x, where D takes the differences between neighbours along each of three axes."""
    found = np.zeros_like(volume)
    for axis in range(3):
        steps, along = np.diff(volume.swapaxes(0, axis), axis=0), found.swapaxes(0, axis)
        along[1:] += steps
        along[:-1] -= steps
    return found
