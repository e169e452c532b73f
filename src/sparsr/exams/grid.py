"""The grid that an exam's volumes share, and how each scan is brought onto it."""

import math

import numpy as np

from sparsr._core.types import Array
from sparsr._core.units import MILLIMETRES
from sparsr.estimate.registration import Registration
from sparsr.exams.scans import Scan
from sparsr.exams.survey import Placement
from sparsr.geometry.axes import THICK
from sparsr.image import Image
from sparsr.pipeline.factors import covering_its_slices
from sparsr.pipeline.options import PerAxis, in_unit
from sparsr.pipeline.target import straightened, target_like

_USUAL_MM = 1.0
_MOST_VOXELS = 25e6  # of a grid that is finer than that; three stacks then fuse in about 2 GB


def common_grid(reference: Scan, spacing: PerAxis | None) -> Image:
    """The reference's own grid if it is sharp, and otherwise its field of view in cubes."""
    header = covering_its_slices(reference.source.inspect(labels=False))
    header = straightened(header) or header
    if spacing is None and reference.is_sharp:
        return header
    lengths = np.divide(
        in_unit("spacing", spacing or _usual_spacing(reference), "mm"), _millimetres(header)
    )
    return target_like(header, header, lengths.tolist())


def _usual_spacing(reference: Scan) -> float:
    """1 mm, which segmenters expect, unless that would lose much of what the pixels resolve."""
    pixel = float(reference.spacing.min())
    if THICK * pixel >= _USUAL_MM:
        return _USUAL_MM
    return min(max(pixel, math.cbrt(reference.field_of_view / _MOST_VOXELS)), _USUAL_MM)


def registration(placement: Placement, header: Image) -> Registration:
    """A placement as the pipeline takes it, in the unit of the scan's own world."""
    transform: Array = np.array(placement.transform)
    transform[:3, 3] /= _millimetres(header)
    return Registration(transform, placement.similarity, 1.0, 1.0, 1.0, None)


def in_mm(pose: list[list[float]], header: Image) -> Array:
    """A pose that is in the unit of that scan's world."""
    transform = np.array(pose)
    transform[:3, 3] *= _millimetres(header)
    return transform


def _millimetres(image: Image) -> float:
    return MILLIMETRES.get(image.unit or "mm", 1.0)
