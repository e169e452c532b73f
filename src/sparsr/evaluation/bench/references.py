"""The rows without learning, which show how much of a gain a dictionary can take credit for."""

from collections.abc import Callable

from scipy import ndimage
from skimage.restoration import denoise_nl_means

from sparsr._core.types import Array
from sparsr.evaluation.bench.conditions import Trial

# Both were chosen on slices of the training scans.
_BICUBIC_ERROR = 0.07  # the deviation that data consistency weighs the noise against
_NL_MEANS_STRENGTH = 0.4

ORIGINAL = "original"  # the row of the image that was never degraded


def bicubic_step(trial: Trial) -> Array:
    """Bicubic interpolation, then data consistency."""
    seen = trial.observation
    return seen.make_consistent(seen.operator.interpolate(seen.data), _BICUBIC_ERROR)


def denoised_bicubic(trial: Trial) -> Array:
    """Non-local means at the true noise level, then bicubic interpolation."""
    coarse, noise = trial.coarse, trial.condition.noise
    if noise:
        side, reach = (5, 5) if coarse.ndim == 2 else (3, 2)
        coarse = denoise_nl_means(coarse, side, reach, _NL_MEANS_STRENGTH * noise, sigma=noise)
    return trial.observation.operator.interpolate(coarse)


def b_spline(trial: Trial) -> Array:
    """SciPy's cubic B-spline, the usual way to make a scan isotropic."""
    zoom = [axis.fine / axis.coarse for axis in trial.observation.operator.axes]
    return ndimage.zoom(trial.coarse, zoom, order=3, mode="reflect", grid_mode=True)


REFERENCES: dict[str, Callable[[Trial], Array]] = {
    "bicubic-step": bicubic_step,
    "denoised-bicubic": denoised_bicubic,
    "b-spline": b_spline,
}
