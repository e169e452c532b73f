"""Values that are no ordinary measurement: masked zeros, saturation, CT's padding, hot voxels."""

import itertools
import math

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.data_range import subsample
from sparsr.image import Image

# Air is -1000 HU, and its noise stays above this. Scanners pad with -1500, -2000, -2048 or -3024.
CT_PADDING = (-math.inf, -1300.0)
CT_AIR = -1000.0
_AIR, _LEAST_AIR = (-1050, -950), 0.02  # in HU, and the share of any CT that lies there
_PILED_UP = 5  # times as many samples as at the neighbouring values, which chance never gives
_FEWEST = 8
_AT_AN_END = 0.01  # of the span of the values
_MOST_HOT = 0.005  # a greater share of the samples means that the range is wrong, not they
HOT = 10  # times the data range, and times its neighbours: no imaged point is so sharp and bright


def is_ct(image: Image, pixels: Array) -> bool:
    """By the header or, if a scan's is silent, by these of its pixels."""
    if image.modality:
        return image.modality == "CT"
    return image.kind == "scan" and is_in_hounsfield_units(pixels)


def is_in_hounsfield_units(pixels: Array) -> bool:
    """Whether air lies at -1000 and most else above it, as in a CT that has lost its header."""
    values = subsample(pixels)
    values = values[values > CT_PADDING[1]]
    below, air = np.histogram(values, (-math.inf, *_AIR))[0].tolist()
    return bool(air > max(_LEAST_AIR * values.size, _PILED_UP * below) and (values > 0).any())


def saturation(pixels: Array) -> tuple[float, float]:
    """The least and the greatest value, where the samples pile up against it; otherwise infinity.

    Probabilities pile up at 1, a saturated detector at its top, and CT's air at -1024.
    """
    ends = float(np.fmin.reduce(pixels, axis=None)), float(np.fmax.reduce(pixels, axis=None))
    if not math.isfinite(ends[1] - ends[0]):
        return -math.inf, math.inf
    step = _AT_AN_END * (ends[1] - ends[0])
    bounds = []
    for end, sign in zip(ends, (-1, 1), strict=True):
        near = pixels[(np.greater if sign > 0 else np.less)(pixels, end - sign * 2 * step)]
        outer = int(np.count_nonzero(np.abs(near - end) <= step))
        is_piled = outer >= max(_FEWEST, _PILED_UP * (near.size - outer))
        bounds.append(end if is_piled else sign * math.inf)
    return bounds[0], bounds[1]


def zeros_are_a_mask(pixels: Array) -> bool:
    """Whether every exact zero was put there, rather than measured.

    Zero must be far commoner than any other value. Among signed whole numbers, such as Hounsfield
    units, some zeros are measured even so.
    """
    values, counts = np.unique(subsample(pixels), return_counts=True)
    if values.size and values[0] < 0 and not (values % 1).any():
        return False
    ordinary = counts[1:-1][values[1:-1] != 0]  # the ends may be saturated
    return bool(counts[values == 0].sum() > _PILED_UP * ordinary.max(initial=_FEWEST))


def hot_samples(pixels: Array, data_range: float) -> tuple[Array, ...]:
    """The indices in (*space, sample) of lone values far above the range and their neighbours."""
    limit = HOT * data_range
    is_beyond = (pixels > limit) | (pixels < -limit)
    if not 0 < np.count_nonzero(is_beyond) <= _MOST_HOT * pixels.size + _FEWEST:
        return tuple(np.empty((pixels.ndim, 0), int))
    suspects = np.argwhere(is_beyond)
    steps = np.array(list(itertools.product(*[(-1, 0, 1)] * (pixels.ndim - 1), (0,))))
    around = np.abs(suspects[:, None] + steps)  # mirrored at both borders
    last = np.subtract(pixels.shape, 1)
    around = np.maximum(last - np.abs(last - around), 0)
    usual = np.median(np.abs(np.nan_to_num(pixels[tuple(around.T)].astype(float))), axis=0)
    return tuple(suspects[np.abs(pixels[tuple(suspects.T)].astype(float)) / HOT > usual].T)
