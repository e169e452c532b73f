"""Rough poses from no start at all: every shift at once by FFT, for each of a few rotations.

The score is how parallel the two volumes' edges are, the sum of (n . n')^2 - 1/3 over their unit
gradients. It holds across contrasts, and is a plain correlation of five channels.
"""

import itertools
import math

import numpy as np

from sparsr._core.threads import parallel_map
from sparsr._core.types import Array
from sparsr.estimate.registration.pyramid import Volume
from sparsr.geometry.resampling import resample, translation
from sparsr.geometry.rigid import centre_of, rigid

_TURN = math.radians(18)  # toward an icosahedron's corners: within 14 degrees of any turn up to 25
_AXES = (-3, -2, -1)


def rough_poses(fixed: Volume, moving: Volume, start: Array, count: int) -> list[Array]:
    """The best transforms, for rotations around `start`. Both volumes have the same spacing."""
    axes = np.linalg.solve(fixed.affine, np.linalg.solve(start, moving.affine))[:3, :3]
    shape = tuple(np.ceil(np.abs(axes) @ moving.values.shape).astype(int) + 2)
    # Shifts that wrap round leave under a quarter of the shorter side in common.
    sides = zip(shape, fixed.values.shape, strict=True)
    lengths = [8 * math.ceil((max(pair) + min(pair) / 2) / 8) for pair in sides]
    spectrum = np.fft.rfftn(_orientations(fixed.values), lengths, _AXES).conj()
    middle, to_middle = centre_of(fixed.affine, shape), start.copy()
    to_middle[:3, 3] = moving.centre - start[:3, :3] @ middle

    def best(rotation: Array) -> tuple[float, Array]:
        turned = to_middle @ rigid(rotation, np.zeros(3), middle)
        mapping = np.linalg.solve(moving.affine, turned @ fixed.affine)
        channels = _orientations(resample(moving.values, mapping, shape))
        products = (np.fft.rfftn(channels, lengths, _AXES) * spectrum).sum(axis=0)
        scores = np.fft.irfftn(products, lengths, _AXES)
        centred = np.subtract(shape, fixed.values.shape) // 2 - np.array(lengths) // 2
        shift = (np.unravel_index(scores.argmax(), lengths) - centred) % lengths + centred
        return scores.max(), turned @ translation(fixed.affine[:3, :3] @ shift)

    found = sorted(parallel_map(best, _rotations()), key=lambda pair: -pair[0])
    return [transform for _, transform in found[:count]]


def _rotations() -> list[Array]:
    golden = (1 + math.sqrt(5)) / 2
    corners = itertools.product((1, -1), (golden, -golden), range(3))
    turns = [np.roll([0, a, b], k) * _TURN / math.hypot(1, golden) for a, b, k in corners]
    return [np.zeros(3), *turns]


def _orientations(values: Array) -> Array:
    """(5, ...): nn' less its trace, in an orthonormal basis. Faint edges count for less."""
    gradient = np.gradient(np.pad(values, 1, constant_values=np.nan))
    gradient = np.array(gradient)[:, 1:-1, 1:-1, 1:-1]
    power = np.square(gradient).sum(axis=0)
    known = np.isfinite(power)
    faint = 0.2 * power[known].sum() / max(known.sum(), 1) + 1e-12
    x, y, z = np.where(known, gradient / np.sqrt(power + np.float32(faint)), 0)
    flat, tall = (x * x - y * y) / 2, (2 * z * z - x * x - y * y) / math.sqrt(12)
    return np.array([x * y, x * z, y * z, flat, tall])
