"""Stacks of the seeded head, and results that many tests share."""

from functools import cache

import anatomies
import numpy as np
from anatomies import AXIAL, CORONAL, SAGITTAL, grid, head, points

import sparsr
from sparsr import Image


def excited(pixels, affine):
    return Image(np.abs(pixels).astype(np.float32), "XYZ", affine, "mm", encoding="2D")


def scan(affine, *arguments, **options):
    return excited(anatomies.scan(affine, *arguments, **options).pixels, affine)


@cache
def stack(plane, **anatomy):
    return scan(*grid(plane, 4), noise=15, **anatomy)


@cache
def planes():
    return stack(AXIAL), stack(CORONAL), stack(SAGITTAL)


@cache
def fused():
    return sparsr.fuse(planes())


@cache
def alone():
    return sparsr.upscale(stack(AXIAL))


def error(image, where=True):
    truth = head(points(image))
    return np.sqrt(np.mean((image.pixels - truth)[(truth > 0) & where] ** 2))


def ball(image, centre, radius):
    return np.linalg.norm(points(image) - centre, axis=-1) < radius
