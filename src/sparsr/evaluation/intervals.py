"""Whether an error map tells the truth: how often its intervals hold, and how well it ranks."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.estimate.uncertainty import NINETY_PERCENT


@dataclass(frozen=True)
class Coverage:
    """The shares of voxels whose truth lies in the 90% interval, and what the map tells apart.

    Attributes:
        overall: Of all that are scored.
        flat: Of the half in which the truth's gradient is least.
        edges: Of the fifth in which it is greatest.
        contrast: The RMS error in the tenth that the map doubts most, over that in the tenth that
            it doubts least. A map that says nothing has 1.
    """

    overall: float
    flat: float
    edges: float
    contrast: float


def coverage(
    result: Array, uncertainty: Array, truth: Array, *, mask: Array | None = None
) -> Coverage:
    """Score the intervals `result ± 1.645 uncertainty` against a sharp truth.

    Voxels whose uncertainty is 0 or NaN were not estimated, and are left out.

    >>> rng = np.random.default_rng(0)
    >>> truth, deviations = rng.random((2, 300, 300))
    >>> round(coverage(rng.normal(truth, deviations), deviations, truth).overall, 2)
    0.9

    Args:
        result: The restored array.
        uncertainty: Its error map: a standard deviation for each voxel.
        truth: The sharp array, on the same grid.
        mask: True where voxels count. By default all do.
    """
    result, uncertainty, truth = (np.asarray(own, float) for own in (result, uncertainty, truth))
    shapes = [own.shape for own in (result, uncertainty, truth)]
    if len({*shapes, truth.shape if mask is None else np.shape(mask)}) > 1:
        raise SparsrError("the result, its uncertainty, the truth and any mask must have one shape")
    slopes = np.sqrt(sum(np.gradient(truth, axis=n) ** 2 for n in range(truth.ndim)))
    scored = (uncertainty > 0) & np.isfinite(result + slopes)
    if not (scored := scored if mask is None else scored & np.asarray(mask, bool)).any():
        raise SparsrError("no voxel in the mask has an uncertainty")
    errors, expected, slopes = np.abs(result - truth)[scored], uncertainty[scored], slopes[scored]
    holds = errors <= NINETY_PERCENT * expected
    flat, steep = np.quantile(slopes, [0.5, 0.8])
    sure, unsure = np.quantile(expected, [0.1, 0.9])
    least, most = (np.mean(errors[own] ** 2) for own in (expected <= sure, expected >= unsure))
    in_flat, at_edges = (float(holds[own].mean()) for own in (slopes <= flat, slopes >= steep))
    return Coverage(float(holds.mean()), in_flat, at_edges, float(np.sqrt(most / least)))
