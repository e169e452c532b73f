"""Rigid motions as (4, 4) matrices."""

import math

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.geometry.resampling import corners


def rigid(rotation: Array, shift: Array, centre: Array) -> Array:
    """Turn about `centre` by a rotation vector in radians, and then shift.

    >>> quarter = rigid(np.array([0, 0, np.pi / 2]), np.zeros(3), np.zeros(3))
    >>> moved(quarter, np.array([1, 0, 0])).round().tolist(), round(degrees(quarter))
    ([0.0, 1.0, 0.0], 90)
    """
    angle, cross = np.linalg.norm(rotation) / np.pi, np.cross(np.eye(3), rotation)
    matrix = np.eye(4)
    matrix[:3, :3] += np.sinc(angle) * cross + np.sinc(angle / 2) ** 2 / 2 * cross @ cross
    matrix[:3, 3] = centre + shift - matrix[:3, :3] @ centre
    return matrix


def moved(transform: Array, points: Array) -> Array:
    """Points (..., 3) under a transform or an affine."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def degrees(transform: Array) -> float:
    """The angle that a rigid transform turns by."""
    return math.degrees(math.acos(np.clip((np.trace(transform[:3, :3]) - 1) / 2, -1, 1)))


def shift_of(transform: Array, point: Array) -> float:
    """How far a transform moves a point."""
    return float(np.linalg.norm(moved(transform, point) - point))


def centre_of(affine: Array, shape: Shape) -> Array:
    """The middle of a grid's field of view, in the world."""
    return corners(affine, shape).mean(axis=0)
