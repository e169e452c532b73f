"""The rows without learning, which show how much of a gain a dictionary can take credit for."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_nl_means

from sparsr._core.types import Array
from sparsr.physics import Observation, Separable

# Both were tuned on slices of the training scans, so that these rows are fair rivals.
_BICUBIC_ERROR = 0.07  # the deviation that data consistency weighs the noise against
_NL_MEANS_STRENGTH = 0.4  # the filter's h, over the noise's deviation

ORIGINAL = "original"  # the row of the image that was never degraded


def bicubic_step(seen: Observation[Separable]) -> Array:
    """Bicubic interpolation, then data consistency."""
    return seen.make_consistent(seen.operator.interpolate(seen.data), _BICUBIC_ERROR)


def denoised_bicubic(seen: Observation[Separable]) -> Array:
    """Non-local means at the true noise level, then bicubic interpolation."""
    coarse, noise = seen.data, seen.noise
    if noise:
        side, reach = (5, 5) if coarse.ndim == 2 else (3, 2)
        coarse = denoise_nl_means(coarse, side, reach, _NL_MEANS_STRENGTH * noise, sigma=noise)
    return seen.operator.interpolate(coarse)


def b_spline(seen: Observation[Separable]) -> Array:
    """SciPy's cubic B-spline, the usual way to make a scan isotropic."""
    result = seen.data
    for index, axis in enumerate(seen.operator.axes):
        if not axis.is_identity:
            # One matrix per axis equals `zoom` on the whole array, and is far quicker on volumes.
            zoom = 1, axis.fine / axis.coarse
            matrix = ndimage.zoom(
                np.eye(axis.coarse, dtype="f4"), zoom, mode="reflect", grid_mode=True
            )
            result = np.moveaxis(np.moveaxis(result, index, -1) @ matrix, -1, index)
    return result


REFERENCES: dict[str, Callable[[Observation[Separable]], Array]] = {
    "bicubic-step": bicubic_step,
    "denoised-bicubic": denoised_bicubic,
    "b-spline": b_spline,
}
