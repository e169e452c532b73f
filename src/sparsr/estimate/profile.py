"""How a scan was sampled across its slices: each slice excited, or a band of k-space encoded.

Excited slices alias, so their spectrum runs on smoothly through the Nyquist frequency and comes
back at its negative. A band is cut off there, or earlier if it was zero-filled.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsr._core.types import Array
from sparsr.estimate.neighbours import cell_sums

_FEWEST_SLICES, _MOST_SLICES = 12, 64
_SAMPLES = 250_000  # the most cells read, which bounds the time at a few milliseconds
_SIDE, _DEPTH = 8, 10  # of a window: cells in plane, and slices
# In-plane waves, in cycles per window: those that an oblique edge takes to the slices' Nyquist.
_WAVES = np.array([(r, c) for r in range(4) for c in range(-3, 4) if (r, c) > (0, 0)])
_WAVES = _WAVES[np.isin(np.square(_WAVES).sum(axis=1), range(2, 10))]
_FREQUENCIES = np.array([0.5, 0.65, 0.8, 0.9])  # as shares of the slices' Nyquist frequency
# The log odds of a band: a constant, then a weight for each feature. From recipes/profile.py.
_RULE = np.array([47.62, -89.35, 86.3, -4.61, -5.5, -2.67])
_CAUTION = math.log(1.5 / 0.7)  # the dB lost to a false band, over those lost to a missed one
_SCATTER = 28.0  # over the root of the windows: keeps false bands in small crops under about 5%
# The span of the first three features in simulated bands. Beyond it the rule would be guessing:
# there lie stripes, smoothed scans, and noise, which has no oblique edges.
_LOWEST, _HIGHEST = (0.5, 0.1, -1.0), (0.87, 0.6, 1.0)
_CLIFF = 5.0  # dB; simulated scans show under 3 without zero-filling, and mostly over 10 with it


def find_band(slices: Array, anisotropy: float) -> float | None:
    """The share of the slices' Nyquist band that a 3-D sequence measured; None if each was excited.

    `slices` is (slices, rows, columns), and `anisotropy` their spacing over the pixels'. When in
    doubt the answer is None. Motion between slices can pass for a band, so rule out interleaving
    first: a scan that shows it is 2-D.
    """
    if (share := find_zero_filling(slices)) < 1:
        return share
    measured = band_features(slices, anisotropy)
    return 1.0 if measured and is_band(*measured, anisotropy) else None


def find_zero_filling(slices: Array) -> float:
    """The share of the slices' Nyquist band below a cliff in their spectrum, or 1 without one."""
    if len(slices) < _FEWEST_SLICES or min(slices.shape[1:]) < _SIDE:
        return 1.0
    # Long runs resolve the cliff better, but may not fit inside a masked brain.
    for length in (min(len(slices), 24), _FEWEST_SLICES):
        if len(runs := _bright_runs(slices, length)) >= 4 * length:
            break
    else:
        return 1.0
    shares = np.linspace(0, 1, 101)
    waves = np.exp(1j * np.pi * np.outer(np.arange(length), shares))
    covariance = runs.T @ runs / len(runs) + 1e-5 * np.eye(length)
    # Capon's spectrum, 1 / (e' R^-1 e), leaks far less into an empty band than a window's does.
    decibels = -10 * np.log10((waves.conj() * np.linalg.solve(covariance, waves)).real.sum(axis=0))
    width = round(200 / length)  # a step takes two of the run's frequencies to show
    passed = np.minimum.accumulate(decibels)
    stopped = np.maximum.accumulate(decibels[::-1])[::-1]
    starts = np.arange(width, len(shares) - width)
    # Smoothing makes a spectrum fall too, but nearly as steeply over the stretch before.
    cliffs = (
        passed[starts] - stopped[starts + width] - 2 * (passed[starts - width] - passed[starts])
    )
    if cliffs.max() < _CLIFF:
        return 1.0
    top = starts[cliffs.argmax()]
    return float(shares[top + np.argmax(decibels[top:] < passed[top] - _CLIFF)])


def band_features(slices: Array, anisotropy: float) -> tuple[Array, int] | None:
    """The five measures that the rule weighs, and how many windows they rest on.

    None if the scan is too small, flat or unlike any band.
    """
    if (tiles := _tiles(slices, anisotropy)) is None:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        features, windows = _aliasing(tiles)
    if not np.all((features[:3] > _LOWEST) & (features[:3] < _HIGHEST)):
        return None
    # Thin slices resemble each other more, whatever their profile, so the rule must know.
    return np.append(features, math.log(anisotropy)), windows


def is_band(features: Array, windows: int, anisotropy: float, rule: Array = _RULE) -> bool:
    """Whether the odds of a band are high enough to pay for the risk."""
    # A judgement: 3-D sequences are as common as 2-D ones up to 2.5, and one scan in twenty at 5.
    prior = -3 * math.log2(max(anisotropy / 2.5, 1))
    return bool(rule[0] + rule[1:] @ features + prior > max(_CAUTION, _SCATTER / windows**0.5))


def _middle(slices: Array) -> Array:
    return slices[max(len(slices) - _MOST_SLICES, 0) // 2 :][:_MOST_SLICES]


def _bright_runs(slices: Array, length: int) -> Array:
    """(runs, length): in-plane differences along runs of slices, each with a mean square of 1.

    Differences have a nearly level spectrum across the slices. Only runs that stay bright count,
    since taking the magnitude of a faint signal refills the empty band, as masking does.
    """
    step = math.ceil(math.sqrt(slices[0].size / 2500))
    here, beside = (_middle(slices)[:, ::step, part][..., ::step] for part in np.s_[:-2, 2:])
    darker, differences = (
        sliding_window_view(x.reshape(len(x), -1), length, axis=0)[:: length // 3]
        for x in (np.minimum(np.abs(here), np.abs(beside)), here - beside)
    )
    floor = np.nan_to_num(darker.min(axis=2))
    runs = differences[floor >= (np.median(floor[floor > 0]) if floor.any() else np.inf)]
    sizes = np.sqrt(np.square(runs, dtype=float).mean(axis=1))
    usable = np.isfinite(sizes) & (sizes > 0)
    return runs[usable] / sizes[usable, None]


def _tiles(slices: Array, anisotropy: float) -> Array | None:
    """(slices, tiles, 8, 8) where the scan has detail, in cells about a third of a slice wide."""
    cell = min(max(int(anisotropy / 3 + 0.4), 1), min(slices.shape[1:]) // (3 * _SIDE))
    if len(slices) < _FEWEST_SLICES or not cell:
        return None
    side = cell * _SIDE
    grid = sliding_window_view(_middle(slices), (side, side), axis=(1, 2))[:, ::side, ::side]
    probes = grid[..., side // 2, side // 2]
    steps = np.fmax(np.abs(np.diff(probes, axis=0)), 0)
    if not steps.any():
        return None
    scale = np.quantile(np.abs(probes[np.isfinite(probes) & (probes != 0)]), 0.99)
    detail = np.minimum(steps, scale).mean(axis=0)
    picks = np.argwhere(detail > detail.mean() / 2)
    rows, columns = picks[:: math.ceil(len(picks) * len(grid) * _SIDE**2 / _SAMPLES)].T
    tiles = np.clip(grid[:, rows, columns] / scale, -3, 3)  # tames hot voxels
    return cell_sums(tiles, cell, cell)


def _waves(length: int, frequencies: Array) -> Array:
    """(length, frequencies): a Fourier transform under a sine window, with Nyquist at 1."""
    at = np.arange(length)[:, None] + 0.5
    return np.sin(np.pi * at / length) * np.exp(1j * np.pi * at * frequencies)


def _aliasing(tiles: Array) -> tuple[Array, int]:
    """The tilt at 0.65 and 0.9 of Nyquist, and the log power at 0.5 and 0.8 over that at Nyquist.

    An oblique edge puts the power P of one in-plane wave on one side of the spectrum across the
    slices. The tilt, (P(f) - P(-f)) / (P(f) + P(-f)) toward that side, lasts up to the edge of a
    band, while aliasing evens it out near Nyquist. Also gives the number of whole windows.
    """
    down, across = (_waves(_SIDE, 2 * cycles / _SIDE) for cycles in _WAVES.T)
    in_plane = (down[:, None] * across).reshape(_SIDE**2, -1).astype(np.complex64)
    slopes = np.diff(tiles, axis=0).reshape(-1, _SIDE**2)
    waves = (slopes @ (in_plane - in_plane.mean(axis=0))).reshape(len(tiles) - 1, -1)
    runs = sliding_window_view(waves, _DEPTH, axis=0)[::2].reshape(-1, _DEPTH)
    through = _waves(_DEPTH, np.r_[_FREQUENCIES, -_FREQUENCIES, 1]).astype(np.complex64)
    power = np.square(np.abs(through.T @ runs[np.isfinite(runs).all(axis=1)].T))
    total = power.sum(axis=0)
    power /= total + 0.3 * total.sum() / total.size  # so that a few strong edges do not decide
    odd, even = power[:4] - power[4:8], power[:4] + power[4:8]
    side = odd[:2].sum(axis=0) / (even[:2].sum(axis=0) + 1e-12)
    tilt = odd @ side / (even @ np.abs(side))
    level = np.log(even.sum(axis=1) / (2 * power[8].sum()))
    return np.array([tilt[1], tilt[3], level[0], level[2]]), total.size // len(_WAVES)
