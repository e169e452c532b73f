"""How close a result is to its reference: PSNR and SSIM for images, AUC and Dice for masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy import ndimage
lazy from skimage.metrics import structural_similarity

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.estimate.data_range import find_data_range
from sparsr.image import Image

_SSIM_RADIUS = 5  # of Wang et al.'s Gaussian window, whose deviation is 1.5


@dataclass(frozen=True)
class Score:
    """PSNR in dB (infinite for equal images), SSIM, and the data range that both refer to."""

    psnr: float
    ssim: float
    data_range: float


def psnr(result: Array, reference: Array, data_range: float, *, mask: Array | None = None) -> float:
    """The peak signal-to-noise ratio in dB: `10 log10(data_range^2 / mean squared error)`.

    >>> psnr(np.full((4, 4), 0.1), np.zeros((4, 4)), 1)
    20.0

    Args:
        result: The array to score.
        reference: The truth, of the same shape.
        data_range: The span of values that counts as full scale, such as 255.
        mask: Booleans of that shape, true where pixels count. By default all do.
    """
    _check_shapes(result, reference)
    error = _mean(np.square(np.subtract(result, reference, dtype=float)), mask)
    return 10 * math.log10(data_range**2 / error) if error else math.inf


def ssim(
    result: Array,
    reference: Array,
    data_range: float,
    *,
    axes: Sequence[int] | None = None,
    mask: Array | None = None,
) -> float:
    """The structural similarity of Wang et al. (2004), under their Gaussian window.

    Windows that cross the border are left out, on each axis that is long enough to allow it.

    Args:
        result: The array to score.
        reference: The truth, of the same shape.
        data_range: The span of values that counts as full scale, such as 255.
        axes: Those that the window spans, by default all. Scores along the others are averaged.
        mask: Booleans of that shape, true where pixels count. By default all do.
    """
    _check_shapes(result, reference)
    spatial = list(range(reference.ndim) if axes is None else axes)
    counted = np.ones(reference.shape, bool) if mask is None else mask
    result, reference, counted = (
        np.moveaxis(array, spatial, range(-len(spatial), 0))
        for array in (result, reference, counted)
    )
    shape = reference.shape[-len(spatial) :]
    # An axis that is shorter than the window is continued by its mirror images.
    rims = [_SSIM_RADIUS if n <= 2 * _SSIM_RADIUS else 0 for n in shape]
    margins = [_SSIM_RADIUS - rim for rim in rims]
    inner: tuple = (..., *(slice(margin, -margin or None) for margin in margins))
    counted = counted[inner]
    similarity = np.empty(counted.shape)
    for index in np.ndindex(reference.shape[: -len(spatial)]):
        padded = (
            np.pad(own[index].astype(float), [(n, n) for n in rims], "symmetric")
            for own in (result, reference)
        )
        _, found = structural_similarity(
            *padded,
            data_range=data_range,
            gaussian_weights=True,
            use_sample_covariance=False,
            full=True,
        )
        similarity[index] = found[(slice(_SSIM_RADIUS, -_SSIM_RADIUS),) * len(shape)]
    return _mean(similarity, counted)


def score(result: Image, reference: Image, data_range: float | None = None) -> Score:
    """PSNR and SSIM over every channel and frame, wherever both images have finite values.

    A picture of another bit depth than its reference is compared on the reference's scale.

    Args:
        result: The image to score.
        reference: The truth, of the same shape.
        data_range: The span of values that counts as full scale. By default it is the largest
            code of an 8-bit or 16-bit picture, such as 255. Otherwise it is estimated from the
            reference, in a way that air and outliers do not sway.
    """
    _check_shapes(result.pixels, reference.pixels)
    data_range = nominal_range(reference) if data_range is None else data_range
    if not 0 < data_range < math.inf:
        raise SparsrError(f"the data range must be a positive number, not {data_range}")
    found, wanted = result.pixels, reference.pixels
    if _has_bit_depth(result) and _has_bit_depth(reference):
        found = found * (nominal_range(reference) / nominal_range(result))
    finite = np.isfinite(found) & np.isfinite(wanted)
    found, wanted = np.where(finite, found, 0), np.where(finite, wanted, 0)
    return Score(
        psnr(found, wanted, data_range, mask=finite),
        ssim(found, wanted, data_range, axes=reference.spatial_axes, mask=finite),
        data_range,
    )


def nominal_range(image: Image) -> float:
    """A picture's largest code, and otherwise an estimate that is robust to air and outliers."""
    if _has_bit_depth(image):
        return float(np.iinfo(image.pixels.dtype).max)
    return find_data_range(image.pixels, image.kind)


def head_mask(pixels: Array) -> Array:
    """The head in a scan whose data range is 1, so that denoising the air earns no score."""
    return ndimage.binary_fill_holes(ndimage.gaussian_filter(pixels, 2) > 0.1)


def auc(scores: Array, truth: Array) -> float:
    """The area under the ROC curve: the chance that a true pixel outscores a false one.

    Ties count half, so for a mask it is the mean of sensitivity and specificity.

    >>> auc(np.array([0.1, 0.4, 0.35, 0.8]), np.array([0, 0, 1, 1]))
    0.75

    Args:
        scores: Higher where a pixel is more likely to be true.
        truth: Of the same shape, and not 0 at the true pixels.
    """
    _check_shapes(scores, truth)
    inside = truth != 0
    positives, negatives = np.sort(scores[inside]), np.sort(scores[~inside])
    if not (positives.size and negatives.size):
        raise SparsrError("AUC needs pixels both inside and outside the true mask")
    beaten = sum(np.searchsorted(negatives, positives, side).mean() for side in ("left", "right"))
    return float(beaten / (2 * negatives.size))


def dice(mask: Array, truth: Array) -> float:
    """The overlap of two masks: `2 |A and B| / (|A| + |B|)`. Two empty ones agree, and score 1.

    Args:
        mask: Not 0 at the pixels that were found.
        truth: Of the same shape, and not 0 at the true pixels.
    """
    _check_shapes(mask, truth)
    sizes = np.count_nonzero(mask) + np.count_nonzero(truth)
    return float(2 * np.count_nonzero(np.logical_and(mask, truth)) / sizes) if sizes else 1.0


def _has_bit_depth(image: Image) -> bool:
    return image.kind == "photo" and image.pixels.dtype in (np.uint8, np.uint16)


def _check_shapes(result: Array, reference: Array) -> None:
    if result.shape != reference.shape:
        raise SparsrError(
            f"the result has shape {result.shape}, and the reference {reference.shape}"
        )


def _mean(values: Array, mask: Array | None) -> float:
    counted = values if mask is None else values[mask]
    if not counted.size:
        raise SparsrError("there are no pixels to compare")
    return float(counted.mean())
