"""The linear steps around a restorer: resampling, consistent interpolation and mending a clip."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sparsr._core.types import Array
from sparsr.acquisition import Acquisition, Axis
from sparsr.acquisition.axis import interpolation, sampling
from sparsr.acquisition.band import Band
from sparsr.api.grid import ANTIALIAS, Span

_PREFILTER_REACH = 7
_PREFILTER_ROUNDS = 12
_MOST_MOMENTUM = 0.7  # more oscillates where no image within the bounds agrees
_NEGLIGIBLE = 2e-4  # 74 dB below white: blocks that stop at different rounds must still match


def shrunk(plane: Array, spans: Sequence[Span]) -> Array:
    """From the source grid to the coarse one, with antialiasing."""
    if all(span.line.factor >= 1 for span in spans):
        return plane
    return Acquisition(tuple(span.shrinking() for span in spans)).forward(plane)


def resampled(plane: Array, factors: Sequence[int], acquisition: Acquisition) -> Array:
    """From a grid `factors` times finer than the acquisition's coarse one to its fine one."""
    for index, (factor, axis) in enumerate(zip(factors, acquisition.axes, strict=True)):
        length, ratio = axis.coarse * factor, axis.factor / factor
        if ratio > 1:
            band = interpolation(Axis(length, axis.fine, ratio, ANTIALIAS, axis.shift))
        elif ratio < 1:
            band = sampling(Axis(axis.fine, length, 1 / ratio, ANTIALIAS, -axis.shift / ratio))
        else:
            continue
        plane = band.apply(plane, index)
    return plane


def consistent_interpolation(coarse: Array, acquisition: Acquisition) -> Array:
    """U (AU)^-1 y: the bicubic interpolation that gives `coarse` back when it is acquired again."""
    for index, axis in enumerate(acquisition.axes):
        if not axis.is_identity:
            coarse = _prefilter(axis).apply(coarse, index)
    return acquisition.interpolate(coarse)


@lru_cache(maxsize=64)
def _prefilter(axis: Axis) -> Band:
    """(AU)^-1, which decays fast, so that combs of far-apart impulses find all its columns."""
    period = 2 * _PREFILTER_REACH + 2
    rows = np.arange(axis.coarse)[:, None]
    combs = (rows % period == np.arange(period)).astype(np.float32)
    inverse = combs.copy()
    for _ in range(_PREFILTER_ROUNDS):
        inverse += combs - sampling(axis).apply(interpolation(axis).apply(inverse, 0), 0)
    columns = rows + np.arange(-_PREFILTER_REACH, _PREFILTER_REACH + 1)
    weights = inverse[rows, columns % period] * ((columns >= 0) & (columns < axis.coarse))
    weights /= weights.sum(axis=1, keepdims=True)
    return Band.mirrored(columns, weights, axis.coarse)


def mended(
    fine: Array, acquisition: Acquisition, lowest: float, highest: float, rounds: int
) -> Array:
    """Nearly the nearest image within the bounds whose acquisition is that of `fine`.

    It is clip(x + A'u), with u found by accelerated ascent on the dual problem.
    """
    target = acquisition.forward(fine)
    result = np.clip(fine, lowest, highest)
    dual = ahead = np.zeros_like(target)
    for step in range(rounds):
        residual = target - acquisition.forward(result)
        if np.mean(np.square(residual)) < _NEGLIGIBLE**2:
            break
        # Clipped samples do not follow a step, so cells that hold them take a longer one.
        free = np.clip(acquisition.forward((result > lowest) & (result < highest)), 0.5, 1)
        previous, dual = dual, ahead + acquisition.solve(residual) / free
        ahead = dual + min((step + 1) / (step + 3), _MOST_MOMENTUM) * (dual - previous)
        result = acquisition.adjoint(ahead)
        result += fine
        np.clip(result, lowest, highest, out=result)
    return result
