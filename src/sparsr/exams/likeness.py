"""Whether two registered scans show one contrast, judged by their voxels."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.ndimage import grey_dilation

from sparsr._core.types import Array
from sparsr.estimate.registration.pyramid import Volume
from sparsr.geometry.resampling import resample
from sparsr.image import Image
from sparsr.physics.banded import blurred

_CELL = 0.75  # of the wider of the slices' spacings
_LEAST_CELL = 1 / 64  # of the field, so that sharp scans are compared as quickly as thick ones
_SMOOTHING = 0.1  # cells squared
_TISSUE = 0.15  # of the data range
_SOFT_TISSUE = (-200, 300)  # Hounsfield units; in a wider window only bone would count
_SHADING = 1 / 6  # of the tissue's extent: a coil's sensitivity varies no faster
_MARKED = 0.2  # of the tissue's mean
_IMBALANCE = 3


@dataclass(frozen=True)
class Likeness:
    """Of tissue, once gain and shading are matched.

    Attributes:
        correlation: Of the two scans' values.
        brighter, darker: The shares in which the second is markedly so.
    """

    correlation: float
    brighter: float
    darker: float

    @property
    def excess(self) -> float:
        """The share that is brighter, beyond what motion and noise explain, as they go both ways.

        It is negative if it is the first scan that is brighter.
        """
        up, down = self.brighter, self.darker
        return max(up - _IMBALANCE * down, 0) - max(down - _IMBALANCE * up, 0)


def likeness(first: Image, second: Image, transform: Array) -> Likeness:
    """Each is one volume. `transform` is from the first one's world to the second one's."""
    if first.modality == second.modality == "CT":
        fixed, moving = (Volume(own.pixels, own.affine) for own in (first, second))
        cells = _on_shared_cells(fixed, moving, transform)
        ours, theirs = (np.interp(own, _SOFT_TISSUE, (0, 1)).astype(np.float32) for own in cells)
    else:
        ours, theirs = _on_shared_cells(Volume.of(first), Volume.of(second), transform)
    tissue = np.maximum(ours, theirs) > _TISSUE  # never where either is NaN
    if tissue.sum() < 2:
        return Likeness(0.0, 0.0, 0.0)
    width = _SHADING * np.cbrt(tissue.sum())
    wanted, found = (blurred(np.where(tissue, own, 0), width, range(3)) for own in (ours, theirs))
    theirs *= wanted / (found + 1e-6)
    correlation = float(np.nan_to_num(np.corrcoef(ours[tissue], theirs[tissue])[0, 1]))
    shares = _outshining(theirs, ours, tissue), _outshining(ours, theirs, tissue)
    return Likeness(correlation, *shares)


def _outshining(values: Array, others: Array, tissue: Array) -> float:
    """The share of tissue that is far brighter than any cell near it in the other scan.

    So an edge that is blurred or a little displaced does not count.
    """
    nearby = grey_dilation(np.where(np.isnan(others), np.inf, others), size=3)
    return float(np.mean(values[tissue] > nearby[tissue] + _MARKED * others[tissue].mean()))


def _on_shared_cells(first: Volume, second: Volume, transform: Array) -> tuple[Array, Array]:
    """Both on one grid, each blurred across the other's slices."""
    cell = _CELL * max(*first.spacing, *second.spacing, _LEAST_CELL * first.extent.max())

    def coarse(own: Volume, other: Volume, to_other: Array) -> Volume:
        return own.at(cell).blurred(own.lacking_blur(other, to_other) / cell**2 + _SMOOTHING)

    ours, theirs = coarse(first, second, transform), coarse(second, first, np.linalg.inv(transform))
    mapping = np.linalg.solve(theirs.affine, transform @ ours.affine)
    return ours.values, resample(theirs.values, mapping, ours.values.shape)
