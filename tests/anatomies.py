"""Seeded heads that are defined at every point, so that a scan of any pose needs no resampling."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from sparsr import Image

T1, T2 = (300, 600, 900), (900, 500, 300)
AXIAL, CORONAL, SAGITTAL = (0, 1, 2), (0, 2, 1), (1, 2, 0)


def pose(degrees=(0, 0, 0), shift=(0, 0, 0)):
    return from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift)


def head(points, person=0, contrast=T1):
    """An ellipsoid about the origin, of three tissues that fold differently in each person."""
    rng = np.random.default_rng(person)
    waves = rng.normal(size=(24, 3)) * rng.uniform(0.05, 0.25, (24, 1))
    angles = (points @ waves.T + rng.uniform(0, 7, 24)).astype(np.float32)
    folds = np.interp(np.sin(angles).sum(-1), [-2.5, -1, 1, 2.5], np.repeat(contrast, [1, 2, 1]))
    radii = np.array((27, 31, 25)) - person * np.array((4, 1, 0))
    return folds * np.clip(20 * (1 - np.linalg.norm(points / radii, axis=-1)), 0, 1)


def grid(plane=AXIAL, thickness=1, field=(64, 72, 60), centre=(0, 0, 0)):
    """The affine and shape of 1 mm pixels in slices of this thickness."""
    shape = np.array(field)[list(plane)] // (1, 1, thickness)
    axes = np.eye(3)[:, list(plane)] * (1, 1, thickness)
    return from_matvec(axes, centre - axes @ (shape - 1) / 2), tuple(shape)


def scan(affine, shape, motion=None, noise=5, **anatomy):
    """What the grid's voxels see of a head that has undergone `motion`."""
    to_head = affine if motion is None else np.linalg.solve(motion, affine)
    indices = np.moveaxis(np.indices(shape), 0, -1)
    layers = max(round(np.linalg.norm(affine[:3, 2])), 1)
    offsets = np.outer((np.arange(layers) + 0.5) / layers - 0.5, (0, 0, 1))
    values = np.mean([head(apply_affine(to_head, indices + at), **anatomy) for at in offsets], 0)
    values += np.random.default_rng(shape).normal(0, noise, shape)
    return Image(np.abs(values).astype(np.float32), "XYZ", affine, "mm")


def distance(first, second):
    """The most by which two transforms differ within the head, in mm."""
    points = 25 * np.vstack([np.eye(3), -np.eye(3)])
    return np.linalg.norm(apply_affine(first, points) - apply_affine(second, points), axis=1).max()


def points(image):
    """Where in the world each voxel lies."""
    return apply_affine(image.affine, np.moveaxis(np.indices(image.shape[:3]), 0, -1))
