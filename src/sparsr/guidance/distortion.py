"""The smooth distortion that is left between a scan and its guide once they are registered.

Each sequence bends the anatomy in its own way, by about half a millimetre, and that alone halves
what a guide can give.
"""

import numpy as np

from sparsr._core.threads import parallel_map
from sparsr._core.types import Array
from sparsr.geometry.warping import regridded, warped
from sparsr.guidance.pair import Slicing
from sparsr.guidance.relation import FAINT, PLANE, Curve, calmed, windowed
from sparsr.physics.banded import blurred

_CELL = 4  # voxels
_WINDOW = 2.5  # cells; a narrower one takes differences of contrast for shifts
_STEPS = 3
_DAMPING = 0.01  # of a typical cell's evidence; it keeps featureless regions still
_FARTHEST = 0.75  # cells, which is as far as a gradient can point


def undistorted(guide: Array, scan: Array, weight: Array, slicing: Slicing) -> Array:
    """guide(x + u), for the smooth u at which its slices best explain those of the scan.

    Within a small window, a slice's texture is taken as some multiple of the guide's, so any two
    contrasts serve. Where the guide explains more once it is bent by the `Curve`, that stands in
    for it. Each cell's u is then fitted to a wide window, as by Lucas and Kanade.
    """
    cells = tuple(max(length // _CELL, 1) for length in guide.shape)
    wanted, counted = _texture(slicing.thickened(scan)), np.maximum(slicing.thickened(weight), 0)
    shifts, moved = np.zeros((3, *cells), np.float32), guide
    curve = Curve.of(scan, guide, weight, slicing)
    for _ in range(_STEPS):
        versions = moved, curve(moved)
        plain, bent = parallel_map(lambda own: _linearised(own, wanted, slicing), versions)
        is_better = _local_mean(bent[0] ** 2 - plain[0] ** 2) < 0
        residual, changes = (np.where(is_better, *own) for own in zip(bent, plain, strict=True))
        shifts = _refitted(shifts, residual, changes, counted)
        moved = warped(guide, shifts)
    return moved


def _linearised(guide: Array, wanted: Array, slicing: Slicing) -> tuple[Array, Array]:
    """What the guide leaves unexplained, and (3, ...) what a shift of one cell would explain."""
    slices = slicing.thickened(guide)
    gradients = slicing.thickened(np.gradient(guide, axis=0)), *np.gradient(slices, axis=PLANE)
    texture = _texture(slices)
    energy = _local_mean(texture**2) + FAINT**2
    slope = _local_mean(wanted * texture) / energy
    # The slope is fitted anew after each shift, so only what it cannot absorb counts.
    changes = (
        own - texture * _local_mean(own * texture) / energy for own in map(_texture, gradients)
    )
    return wanted - slope * texture, np.array([_CELL * slope * own for own in changes])


def _refitted(shifts: Array, residual: Array, changes: Array, counted: Array) -> Array:
    """Weighted least squares, in which a voxel counts less where the two scans disagree."""
    weighted = changes * (counted / (_local_mean(residual**2) + FAINT**2))
    for change, shift in zip(changes, shifts, strict=True):
        residual = residual + change * regridded(shift, residual.shape)

    def pooled(values: Array) -> Array:
        return blurred(regridded(values, shifts.shape[1:]), _WINDOW, range(3))

    normal = np.array([[pooled(row * change) for change in changes] for row in weighted]).T
    pull = np.array([pooled(row * residual) for row in weighted]).T
    damping = _DAMPING * np.trace(normal, axis1=-2, axis2=-1).mean() + FAINT**2
    found = np.linalg.solve(normal + damping * np.eye(3), pull[..., None])[..., 0].T
    return np.clip(found, -_FARTHEST, _FARTHEST).astype(np.float32, order="C")


def _texture(slices: Array) -> Array:
    return calmed(slices) - blurred(slices, 2.5, PLANE)


def _local_mean(slices: Array) -> Array:
    return windowed(slices, 0.5, 2.5)
