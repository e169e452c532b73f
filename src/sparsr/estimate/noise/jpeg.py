"""The error that JPEG compression has left, found from the pixels.

Quantisation leaves each DCT coefficient of the 8x8 blocks near a multiple of its step. The periods
of the coefficients' histograms therefore give the steps, and those give the quality.
"""

import math
from functools import cache

import numpy as np

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array
from sparsr.estimate.noise.spectra import (
    NONE_FOUND,
    RING,
    SIDE,
    Noise,
    cosines,
    spread_patches,
    spread_windows,
)

# ITU-T T.81, table K.1, which libjpeg scales by its quality setting.
_LUMINANCE_STEPS = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ]
)
_STEPS = np.arange(3, 256)  # to search; rounding the pixels hides a step of 1 or 2
_MAGNITUDES = 384  # histogram bins, enough for one and a half of the largest step
_CONVINCING = 8.0  # a log-likelihood ratio: odds of 3000 to 1, as some 250 steps are tried
_HARMLESS_QUALITY = 96  # from here up the error is under the 1.75 grey levels that count as clean


def compression_noise(planes: Array, grey_level: float, table: Array | None) -> Noise:
    """JPEG's RMS error. The blocks may lie on any grid, after a crop or a flip."""
    candidates = []
    for top, left in dict.fromkeys([(0, 0), _likeliest_grid(planes)]):
        blocks = spread_patches(planes[:, top:, left:], 600, SIDE)
        candidates.append(np.abs(blocks @ cosines()) / np.float32(grey_level))
        if (fitted := _fitted_table(candidates[-1])) is not None:
            return _quantisation_noise(candidates[-1], fitted, grey_level)
    if table is None or not len(candidates[0]):
        return NONE_FOUND
    nearest = _distances(np.maximum(np.ravel(table), 1), RING > 0).argmin()
    return _quantisation_noise(candidates[0], int(nearest), grey_level)


def _likeliest_grid(planes: Array) -> tuple[int, int]:
    """Along each axis, where runs of 8 pixels have the least of their highest frequencies."""
    offsets = []
    for lines in (planes.swapaxes(1, 2), planes):
        if lines.shape[2] < 2 * SIDE:
            return 0, 0
        runs = spread_windows(lines, (1, 2 * SIDE - 1), 2000, (1, SIDE))
        emptiness = np.log(np.abs(runs @ _finest_waves()) + np.float32(0.25 / 255)).sum(axis=0)
        offsets.append(int(emptiness.reshape(SIDE, -1).sum(axis=1).argmin()))
    return offsets[0], offsets[1]


@cache
def _finest_waves() -> Array:
    """(15, 8 * 4): the upper four cosines, from each offset on."""
    waves = cosine_basis(SIDE)[:, SIDE // 2 :].astype(np.float32)
    return np.hstack([np.pad(waves, ((at, SIDE - 1 - at), (0, 0))) for at in range(SIDE)])


def _quantisation_noise(magnitudes: Array, table: int, grey_level: float) -> Noise:
    """The error of a coefficient that stays nonzero is uniform, with the variance step^2 / 12.

    It is less where most were rounded to zero: by the share that survive, to a power that was
    fitted to photographs.
    """
    quality, steps = (column[table] for column in _tables())
    if quality >= _HARMLESS_QUALITY:
        return NONE_FOUND
    surviving = ((magnitudes > steps / 2).sum(axis=0) + 0.003) / len(magnitudes)
    surviving[0] = 1  # a block's mean has a uniform error, whatever it rounds to
    variance = np.mean(steps**2 / 12 * surviving**0.42)
    return Noise(math.sqrt(variance) * grey_level, f"JPEG at quality {quality}")


def _fitted_table(magnitudes: Array) -> int | None:
    """Which of the standard tables is nearest to the coefficients' periods, if they have any."""
    bins = np.minimum(np.rint(magnitudes).astype(np.intp), _MAGNITUDES - 1)
    bins += _MAGNITUDES * np.arange(SIDE**2)
    counts = np.bincount(bins.ravel(), minlength=_MAGNITUDES * SIDE**2).astype(np.float32)
    evidence = counts.reshape(-1, _MAGNITUDES) @ _periodicity()
    periodic = (evidence.max(axis=1) > _CONVINCING) & (RING > 0)
    if periodic.sum() < 3:
        return None
    distances = _distances(_STEPS[evidence.argmax(axis=1)], periodic)
    best = int(distances.argmin())
    # Drawings repeat their values too, but their periods seldom resemble a table, and they keep
    # the small coefficients that quantising would have rounded to zero.
    present = magnitudes[:, 1:] > 1.5
    too_small = present & (magnitudes[:, 1:] < _tables()[1][best, 1:] / 3)
    tolerance = 0.35 if periodic.sum() >= 6 else 0.1  # few periods could fit a table by chance
    return best if distances[best] < tolerance and too_small.sum() < present.sum() / 3 else None


def _distances(periods: Array, known: Array) -> Array:
    """How far each standard table is from the known periods, as a mean log ratio."""
    return np.abs(np.log(_tables()[1][:, known] / periods[known])).mean(axis=1)


@cache
def _periodicity() -> Array:
    """(magnitude, step): the log-likelihood ratio of quantisation by that step against none.

    Nine coefficients in ten lie on a multiple of the step or, as pixels are rounded, 1 to either
    side. Clipping moves the rest anywhere. Magnitudes near zero fit every step, and are ignored.
    """
    magnitudes = np.arange(_MAGNITUDES)[:, None]
    offsets = np.minimum(magnitudes % _STEPS, -magnitudes % _STEPS)
    chance = np.select([offsets == 0, offsets == 1], [0.84, 0.08])
    ratios = np.log(0.9 * _STEPS * chance + 0.1)
    ratios[[0, 1, -1]] = 0
    return ratios.astype(np.float32)


@cache
def _tables() -> tuple[Array, Array]:
    """The qualities (200,) and steps (200, 64) of libjpeg's tables, then of their transposes."""
    qualities = np.arange(1, 101)
    percent = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)[:, None]
    tables = [
        (percent * base.ravel() + 50) // 100 for base in (_LUMINANCE_STEPS, _LUMINANCE_STEPS.T)
    ]
    return np.tile(qualities, 2), np.clip(np.concatenate(tables), 1, 255)
