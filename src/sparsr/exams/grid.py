"""The grid that an exam's volumes share, and how each scan is brought onto it."""

import numpy as np

from sparsr._core.types import Array
from sparsr._core.units import MILLIMETRES
from sparsr.estimate.registration import Registration
from sparsr.exams.scans import Scan
from sparsr.exams.survey import Placement
from sparsr.image import Image
from sparsr.pipeline.factors import covering_its_slices
from sparsr.pipeline.options import PerAxis, in_unit
from sparsr.pipeline.target import straightened, target_like

_USUAL_MM = 1.0
_FEWEST_VOXELS = 64  # along the longest side; a mouse's head has far fewer of 1 mm


def common_grid(reference: Scan, spacing: PerAxis | None) -> Image:
    """The reference's own grid if it is sharp, and otherwise its field of view at 1 mm."""
    header = covering_its_slices(reference.source.inspect(labels=False))
    header = straightened(header) or header
    if spacing is None and reference.is_sharp:
        return header
    is_small = (reference.spacing * reference.shape).max() < _FEWEST_VOXELS * _USUAL_MM
    default = min(_USUAL_MM, reference.spacing.min()) if is_small else _USUAL_MM
    lengths = np.divide(in_unit("spacing", spacing or default, "mm"), _millimetres(header))
    return target_like(header, header, lengths.tolist())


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
