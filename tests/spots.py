"""Scans of one bright spot, whose centre shows where a layer really lies."""

import numpy as np
from anatomies import AXIAL, grid, pose
from nibabel.affines import apply_affine

from sparsr import Image

MIDDLE = np.array([70.0, -40, 25])  # far from the origin, where a wrong turn shows most
SPOT = MIDDLE + np.array([3, -2, 1.5])


def spot_scan(plane=AXIAL, degrees=(0, 0, 0), flips=(1, 1, 1), spot=SPOT):
    affine, shape = grid(plane, 3, (42, 48, 45))
    affine = pose(degrees, MIDDLE) @ np.diag([*flips, 1]) @ affine
    points = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    values = 1000 * np.exp(-np.sum((points - spot) ** 2, axis=-1) / 32)
    return Image(values.astype(np.float32), "XYZ", affine, "mm")


def centroid(values):
    weights = np.square(values, dtype=float)
    return np.tensordot(np.indices(values.shape), weights, values.ndim) / weights.sum()


def spot_in_viewer(layer):
    return np.array(layer.data_to_world(centroid(np.asarray(layer.data))))


def spot_in_scanner(image):
    return apply_affine(image.affine, centroid(image.pixels))
