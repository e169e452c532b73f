"""Refining a pose by Gauss-Newton steps on the correlation of small patches.

In each patch the fixed values f are fitted as a m + b from the moving ones m, so gain, shading and
even the sign of the contrast are free to differ from patch to patch. With r each patch's
correlation, the pose minimises

    sum log(1 - r^2 + c)

which is the patches' mutual information, negated, if their values are Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from sparsr._core.jit import kernel, subkernel
from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array
from sparsr.estimate.registration.pyramid import Volume
from sparsr.geometry.rigid import moved, rigid

SPLINE_VARIANCE = 1 / 4  # the blur of the quadratic B-spline that reads the moving volume
_SIDE = 5
_LEAST_SAMPLES = _SIDE**3 * 0.35  # two of a patch's five layers
_FLOOR = 0.1  # c, so that no patch counts over eleven times as much as another
_FLAT = 1e-7  # a variance that is only rounding, where the data range is 1
_SETTLED = 0.004  # samples; a step that moves the patches less is the last
_MOST_STEPS, _MOST_GAIN = 15, 4.0


@dataclass(frozen=True, eq=False)
class Patches:
    """Cubes of the fixed volume: `values` (n, 5, 5, 5), about the indices `centres` (n, 3)."""

    values: Array
    centres: Array
    affine: Array

    @classmethod
    def of(cls, volume: Volume) -> Patches:
        """The half of its cubes that have the most contrast. Air would add only noise."""
        padded = np.pad(
            volume.values, [(0, -n % _SIDE) for n in volume.values.shape], constant_values=np.nan
        )
        counts = [n // _SIDE for n in padded.shape]
        cubes = padded.reshape(counts[0], _SIDE, counts[1], _SIDE, counts[2], _SIDE)
        cubes = cubes.transpose(0, 2, 4, 1, 3, 5).reshape(-1, _SIDE, _SIDE, _SIDE)
        known = np.flatnonzero(np.isfinite(cubes).sum(axis=(1, 2, 3)) >= _LEAST_SAMPLES)
        contrast = np.nanvar(cubes[known], axis=(1, 2, 3))
        best = np.argsort(-contrast, kind="stable")[: max(len(known) // 2, 100)]
        chosen = np.sort(known[best[contrast[best] > _FLAT]])
        centres = np.column_stack(np.unravel_index(chosen, counts)) * _SIDE + _SIDE // 2
        return cls(cubes[chosen], centres, volume.affine)

    def landing(self, moving: Volume, transform: Array, most: int) -> Patches:
        """At `most` so many, evenly spread, of those that fall on or near the moving volume."""
        at = moved(np.linalg.solve(moving.affine, transform @ self.affine), self.centres)
        near = np.flatnonzero(((at > -_SIDE) & (at < np.add(moving.values.shape, _SIDE))).all(1))
        chosen = near[np.linspace(0, len(near) - 1, min(most, len(near))).astype(int)]
        return Patches(self.values[chosen], self.centres[chosen], self.affine)


@dataclass(frozen=True, eq=False)
class Match:
    """How the patches that both volumes show compare under `transform`.

    Attributes:
        points: (n, 3). The patches' centres in the fixed world.
        covariances: (n, 5, 5). Of f, m and the gradient of m along the fixed world's axes.
    """

    transform: Array
    points: Array
    covariances: Array

    @classmethod
    def of(cls, patches: Patches, moving: Volume, transform: Array) -> Match:
        to_moving = np.linalg.solve(moving.affine, transform)
        mapping, sums = to_moving @ patches.affine, np.zeros((len(patches.values), 6, 6))
        centres = moved(mapping, patches.centres)
        parallel_map(
            lambda s: _sum_products(patches.values[s], centres[s], mapping, moving.values, sums[s]),
            spans(len(sums), 1024),
        )
        seen = np.flatnonzero(sums[:, 0, 0] >= _LEAST_SAMPLES)
        means = sums[seen] / sums[seen, :1, :1]
        covariances = means[:, 1:, 1:] - means[:, 1:, :1] * means[:, :1, 1:]
        covariances[:, [0, 1], [0, 1]] += _FLAT
        chain = np.eye(5)
        chain[2:, 2:] = to_moving[:3, :3]
        points = moved(patches.affine, patches.centres[seen])
        return cls(transform, points, chain.T @ covariances @ chain)

    @property
    def correlations(self) -> Array:
        own = self.covariances
        return own[:, 0, 1] / np.sqrt(own[:, 0, 0] * own[:, 1, 1])

    @property
    def similarity(self) -> float:
        """The mean of r^2."""
        return float(np.square(self.correlations).sum() / max(len(self.points), 1))

    def step(self, centre: Array) -> Array:
        """The rotation about `centre` and the shift that Gauss and Newton would add, as (6,)."""
        own = self.covariances
        slope = own[:, 0, 1] / own[:, 1, 1]
        # What m itself explains of the gradient is a change of gain, and not a motion.
        rest = own - own[:, :, 1:2] * own[:, 1:2] / own[:, 1:2, 1:2]
        weights = slope / (rest[:, 0, 0] + _FLOOR * own[:, 0, 0])
        turns = np.cross(np.eye(3), (self.points - centre)[:, None])
        motions = np.concatenate([turns, np.broadcast_to(np.eye(3), turns.shape)], axis=1)
        curvatures = motions @ rest[:, 2:, 2:] @ motions.swapaxes(1, 2)
        pulls = (motions @ rest[:, 2:, :1])[..., 0]
        return np.linalg.lstsq(np.tensordot(weights * slope, curvatures, 1), weights @ pulls)[0]


def refined(patches: Patches, moving: Volume, transform: Array) -> Match:
    """The nearest optimum. Noise makes each step too short, so steps that agree are lengthened."""
    match, gain, last = Match.of(patches, moving, transform), 1.0, np.zeros(6)
    if not len(match.points):
        return match
    centre, spacing = match.points.mean(axis=0), moving.spacing.min()
    radius = np.linalg.norm(match.points.std(axis=0)) + spacing
    in_samples = np.repeat([radius, 1], 3) / spacing
    for _ in range(_MOST_STEPS):
        step = match.step(centre) * in_samples
        if np.linalg.norm(step) < _SETTLED:
            break
        left = step @ last / (last @ last) if last.any() else 0
        gain, last = np.clip(gain / max(1 - left, 1 / _MOST_GAIN), 0.5, _MOST_GAIN), step
        step = step * min(gain, 1.5 / np.linalg.norm(step)) / in_samples  # the gradient's reach
        match = Match.of(patches, moving, match.transform @ rigid(step[:3], step[3:], centre))
    return match


@kernel
def _sum_products(cubes: Array, centres: Array, mapping: Array, moving: Array, sums: Array) -> None:
    """For each cube, the sums of products of (1, f, m, gradient of m) over its known samples."""
    terms = np.empty((6, _SIDE**3))
    for n in range(len(cubes)):
        count = 0
        for i, j, k in np.ndindex(_SIDE, _SIDE, _SIDE):
            a, b, c = i - _SIDE // 2, j - _SIDE // 2, k - _SIDE // 2
            x = centres[n, 0] + mapping[0, 0] * a + mapping[0, 1] * b + mapping[0, 2] * c
            y = centres[n, 1] + mapping[1, 0] * a + mapping[1, 1] * b + mapping[1, 2] * c
            z = centres[n, 2] + mapping[2, 0] * a + mapping[2, 1] * b + mapping[2, 2] * c
            m, along_x, along_y, along_z = _spline(moving, x, y, z)
            if not np.isnan(m + cubes[n, i, j, k]):
                terms[0, count], terms[1, count], terms[2, count] = 1, cubes[n, i, j, k], m
                terms[3, count], terms[4, count], terms[5, count] = along_x, along_y, along_z
                count += 1
        for row in range(6):
            for column in range(row + 1):
                total = 0.0
                for sample in range(count):
                    total += terms[row, sample] * terms[column, sample]
                sums[n, row, column] = sums[n, column, row] = total


@subkernel
def _spline(volume: Array, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """A quadratic B-spline and its gradient, or NaN outside.

    It blurs alike at every position. Linear interpolation does not, and so favours half samples.
    """
    rows, columns, layers = volume.shape
    if not (0.5 <= x < rows - 1.5 and 0.5 <= y < columns - 1.5 and 0.5 <= z < layers - 1.5):
        return np.nan, 0.0, 0.0, 0.0
    i, j, k = int(x - 0.5), int(y - 0.5), int(z - 0.5)
    (u, du), (v, dv), (w, dw) = _basis(x - i - 1), _basis(y - j - 1), _basis(z - k - 1)
    value = along_x = along_y = along_z = 0.0
    for a in range(3):
        for b in range(3):
            row, column = np.uintp(i + a), np.uintp(j + b)  # unsigned indices need no wrapping
            line = slope = 0.0
            for c in range(3):
                sample = volume[row, column, np.uintp(k + c)]
                line, slope = line + w[c] * sample, slope + dw[c] * sample
            value, along_x = value + u[a] * v[b] * line, along_x + du[a] * v[b] * line
            along_y, along_z = along_y + u[a] * dv[b] * line, along_z + u[a] * v[b] * slope
    return value, along_x, along_y, along_z


@subkernel
def _basis(t: float) -> tuple[tuple[float, float, float], tuple[float, float, float]]:
    """The weights of three samples at `t` from the middle one, and their derivatives."""
    return ((t - 0.5) ** 2 / 2, 0.75 - t * t, (t + 0.5) ** 2 / 2), (t - 0.5, -2 * t, t + 0.5)
