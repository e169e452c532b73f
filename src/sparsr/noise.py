"""How noisy an image is, judged from the cosine transforms of a few thousand 8x8 patches.

Noise adds the same variance to every patch, while detail varies from patch to patch and fades
with frequency. So the noise shows in the high frequencies of the flattest patches. These are
picked by other frequencies than those measured, or the picking would bias the measure.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsr._core.types import Array

_SIDE = 8
_ROW, _COLUMN = np.divmod(np.arange(_SIDE**2), _SIDE)
_RING = _ROW + _COLUMN
_LOW, _MIDDLE, _UPPER, _HIGH = (
    np.isin(_RING, rings) for rings in (range(1, 6), range(6, 9), range(9, 11), range(11, 15))
)
_FEWEST_PATCHES = 24

_FAINTEST = 1.75 / 255  # below this, a photograph is restored better as a clean one
_WHITE_ENOUGH = 1.8  # white noise has a slope of 1; 99% of small, clean photographs exceed this

# A scan's high frequencies over its middle ones, in variance, when it is filtered or zero-filled.
_FILTERED, _EMPTIED = 0.25, 0.02
_FAINTEST_IN_SCANS = 0.0025
_FLAT_TISSUE = 0.075  # the most that one tissue varies at low frequencies
_FINE_ENOUGH = 100  # pixels across a slice, for some of its patches to lie within one tissue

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
_STEPS = np.arange(3, 256)
_MAGNITUDES = 384
_CONVINCING = 8.0  # a log-likelihood ratio
_HARMLESS_QUALITY = 96


@dataclass(frozen=True)
class Noise:
    """A standard deviation, and how it was found, in words."""

    deviation: float
    reason: str


NONE_FOUND = Noise(0.0, "none found")


def picture_noise(
    planes: Array, grey_level: float | None = None, table: Array | None = None
) -> Noise:
    """The noise of a picture's luma, (planes, rows, columns) with white at 1. Exactly 0 if clean.

    Given the size of one 8-bit `grey_level`, JPEG compression counts as noise, at the RMS error
    that its quantisation is expected to cause. It is recognised from the pixels, and failing that
    from the file's quantisation `table`, if there is one.

    >>> ramp = np.linspace(0.2, 0.8, 96) * np.ones((1, 96, 1))
    >>> picture_noise(ramp).deviation
    0.0
    >>> round(picture_noise(np.random.default_rng(0).normal(ramp, 0.02)).deviation, 2)
    0.02
    """
    grain = _grain(planes)
    compression = _compression(planes, grey_level, table) if grey_level else NONE_FOUND
    return max(grain, compression, key=lambda noise: noise.deviation)


def scan_noise(planes: Array) -> Noise:
    """The noise in the tissue of (slices, rows, columns) with white at 1. It need not be white.

    Air is left out: its noise is Rician, or has been masked away.
    """
    patches = _patches(planes, 20_000)
    if len(patches):
        means = np.abs(patches.mean(axis=1))
        patches = patches[(means >= means.mean()) & (patches > patches.min()).all(axis=1)]
    if len(patches) < _FEWEST_PATCHES:
        return NONE_FOUND
    spectrum = _flat_spectrum(np.square(patches @ _cosines()))
    is_flat = spectrum[_RING == 3].mean() < _FLAT_TISSUE**2
    variance = _scan_variance(
        spectrum, has_flat_tissue=is_flat or min(planes.shape[1:]) >= _FINE_ENOUGH
    )
    if variance < _FAINTEST_IN_SCANS**2:
        return NONE_FOUND
    return Noise(math.sqrt(variance), "estimated in tissue")


def _flat_spectrum(power: Array) -> Array:
    """The power at each frequency in the flattest patches. Each half picks them for the other."""
    half = (_ROW // 2 + _COLUMN // 2) % 2 == 0
    means = [power[_flattest(power, band & (_RING > 1))].mean(axis=0) for band in (~half, half)]
    return np.where(half, *means)


def _scan_variance(spectrum: Array, *, has_flat_tissue: bool) -> float:
    """In coarse planes every patch holds anatomy, which also makes a spectrum fall."""
    rings = np.bincount(_RING, spectrum) / np.bincount(_RING)
    high, middle = spectrum[_HIGH].mean(), spectrum[_MIDDLE].mean()
    if high > middle * (_FILTERED if has_flat_tissue else _EMPTIED):
        # White noise, less what is left of the anatomy at these frequencies.
        return float(high - max(middle - high, 0) / (8 if has_flat_tissue else 4))
    # Zero-filling or resampling has emptied the high frequencies. Halfway to them the noise is
    # still whole, and below that it is taken to stay level under the anatomy.
    empty = next((ring for ring in range(6, 13) if rings[ring] < rings[5] / 25), 13)
    level = np.interp(empty / 4, np.arange(_SIDE), spectrum[_ROW == _COLUMN])
    return float(np.minimum(spectrum, level).mean())


def _grain(planes: Array) -> Noise:
    """White noise, if the flattest patches hold little else."""
    patches = _patches(planes, 2000)
    if len(patches) < _FEWEST_PATCHES:
        return NONE_FOUND
    # Where a picture is clipped, so is its noise.
    at_an_end = (patches <= patches.min()) | (patches >= patches.max())
    patches = patches[at_an_end.mean(axis=1) < 0.1]
    if len(patches) < _FEWEST_PATCHES:
        return NONE_FOUND
    power = np.square(patches @ _cosines())
    flattest = _flattest(power, _LOW)
    spectrum = power[flattest].mean(axis=0)
    middle, upper, high = (float(spectrum[band].mean()) for band in (_MIDDLE, _UPPER, _HIGH))
    if high < _FAINTEST**2 or _is_drawn(patches[flattest], math.sqrt(high)):
        return NONE_FOUND
    slope = upper / high * (middle / high) ** 0.25
    if not 1 / _WHITE_ENOUGH < slope < _WHITE_ENOUGH:  # fine stripes make a spectrum rise
        return NONE_FOUND
    return Noise(math.sqrt(min(high, (high + middle) / 2)), "estimated")


def _compression(planes: Array, grey_level: float, table: Array | None) -> Noise:
    """JPEG's error. A picture that was flipped since has its blocks counted from the far end."""
    origins = sorted(itertools.product(*({0, n % _SIDE} for n in planes.shape[1:])))
    candidates = []
    for top, left in origins:
        blocks = _patches(planes[:, top:, left:], 600, _SIDE)
        candidates.append(np.abs(blocks @ _cosines()) / np.float32(grey_level))
        if (fitted := _fitted_table(candidates[-1])) is not None:
            return _quantisation_noise(candidates[-1], fitted, grey_level)
    if table is None or not len(candidates[0]):
        return NONE_FOUND
    nearest = _misfits(np.maximum(np.ravel(table), 1), _RING > 0).argmin()
    return _quantisation_noise(candidates[0], int(nearest), grey_level)


def _quantisation_noise(magnitudes: Array, table: int, grey_level: float) -> Noise:
    """A coefficient that survives is off by a uniform share of its step.

    Those rounded to zero are off by less, the fewer survive; that law is fitted to photographs.
    """
    quality, steps = (column[table] for column in _tables())
    if quality >= _HARMLESS_QUALITY:
        return NONE_FOUND
    surviving = ((magnitudes > steps / 2).sum(axis=0) + 0.003) / len(magnitudes)
    surviving[0] = 1
    variance = np.mean(steps**2 / 12 * surviving**0.42)
    return Noise(math.sqrt(variance) * grey_level, f"JPEG at quality {quality}")


def _fitted_table(magnitudes: Array) -> int | None:
    """Which of the standard tables is nearest to the coefficients' periods, if they have any."""
    bins = np.minimum(np.rint(magnitudes).astype(np.intp), _MAGNITUDES - 1)
    bins += _MAGNITUDES * np.arange(_SIDE**2)
    counts = np.bincount(bins.ravel(), minlength=_MAGNITUDES * _SIDE**2).astype(np.float32)
    evidence = counts.reshape(-1, _MAGNITUDES) @ _periodicity()
    periodic = (evidence.max(axis=1) > _CONVINCING) & (_RING > 0)
    if periodic.sum() < 3:
        return None
    misfits = _misfits(_STEPS[evidence.argmax(axis=1)], periodic)
    best = int(misfits.argmin())
    # Drawings repeat their values too, but their periods seldom resemble a table, and they keep
    # the small coefficients that quantising would have rounded to zero.
    present = magnitudes[:, 1:] > 1.5
    too_small = present & (magnitudes[:, 1:] < _tables()[1][best, 1:] / 3)
    tolerance = 0.35 if periodic.sum() >= 6 else 0.1
    return best if misfits[best] < tolerance and too_small.sum() < present.sum() / 3 else None


def _misfits(periods: Array, known: Array) -> Array:
    """How far each standard table is from the known periods, as a mean log ratio."""
    return np.abs(np.log(_tables()[1][:, known] / periods[known])).mean(axis=1)


@cache
def _periodicity() -> Array:
    """(magnitude, step): the log of how much likelier that step makes that rounded magnitude.

    Rounding pixels moves a coefficient by at most 1, and clipping moves a few anywhere. Zeros
    suit every step, so they count for none.
    """
    magnitudes = np.arange(_MAGNITUDES)[:, None]
    offsets = np.minimum(magnitudes % _STEPS, -magnitudes % _STEPS)
    chance = np.select([offsets == 0, offsets == 1], [0.84, 0.08])
    ratios = np.log(0.9 * _STEPS * chance + 0.1)
    ratios[[0, 1, -1]] = 0
    return ratios.astype(np.float32)


@cache
def _tables() -> tuple[Array, Array]:
    """Each quality, and its 64 steps; then the same transposed."""
    qualities = np.arange(1, 101)
    percent = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)[:, None]
    tables = [
        (percent * base.ravel() + 50) // 100 for base in (_LUMINANCE_STEPS, _LUMINANCE_STEPS.T)
    ]
    return np.tile(qualities, 2), np.clip(np.concatenate(tables), 1, 255)


@cache
def _cosines() -> Array:
    """The orthonormal 2-D cosine transform, for patches as rows."""
    basis = np.cos(np.outer(np.arange(_SIDE) + 0.5, np.arange(_SIDE)) * np.pi / _SIDE)
    basis /= np.linalg.norm(basis, axis=0)
    return np.kron(basis, basis).astype(np.float32)


def _patches(planes: Array, most: int, stride: int = 2) -> Array:
    """Up to `most` patches as rows, spread evenly over a grid of that stride."""
    if min(planes.shape[1:]) < _SIDE:
        return np.empty((0, _SIDE**2), np.float32)
    windows = sliding_window_view(planes, (_SIDE, _SIDE), axis=(1, 2))[:, ::stride, ::stride]
    count = math.prod(windows.shape[:3])
    picks = np.arange(min(count, most))
    if count > most:  # golden-ratio steps never fall into step with the rows
        picks = np.sort(picks * (math.sqrt(5) - 1) / 2 % 1 * count).astype(np.intp)
    return windows[np.unravel_index(picks, windows.shape[:3])].reshape(-1, _SIDE**2)


def _flattest(power: Array, band: Array, share: float = 0.1) -> Array:
    """The indices of the patches with the least power in a band."""
    count = max(int(share * len(power)), _FEWEST_PATCHES)
    return np.argpartition(power @ band.astype(np.float32), count - 1)[:count]


def _is_drawn(patches: Array, deviation: float) -> bool:
    """Whether neighbours are equal far more often than noise of that deviation would leave them."""
    return bool((patches[:, 1:] == patches[:, :-1]).mean() > 0.1 + 0.6 / (255 * deviation))
