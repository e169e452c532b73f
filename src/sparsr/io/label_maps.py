"""Telling a label map from a scan by its values alone.

A label map has few whole values, in flat regions that meet in sudden steps. Scans with noise have
no flat regions. Noise-free phantoms and probability maps have them, but join them by ramps.
"""

import math

import numpy as np

from sparsr._core.types import Array

_SAMPLES = 2**17  # along each axis: enough to judge by, in a few milliseconds
_FEWEST_STEPS = 1000  # a sample with fewer may have missed a small object
_MOST_VALUES = 4096  # the finest atlases have about a thousand regions
_LARGEST = 2**53  # beyond this, every float is whole
_SHORTEST_RUN = 2.5  # along the flattest axis; a scan whose voxels were doubled has runs of 2
# The share of steps with two equal samples on both sides. It is over 0.45 in tissue maps of real
# brains, even across thick slices, and under 0.1 in the same scans at 8 bits.
_LEAST_SUDDEN_SHARE = 0.25
# Cells that fill space touch about 15 others, which makes 8 pairs for each.
_MOST_PAIRS_PER_VALUE = 12
# Up to this many nested regions, such as tissues or cortical layers, may be numbered in order.
_MOST_NESTED = 12


def are_whole(values: Array, stored: np.dtype | None) -> bool:
    """Tell whether values are whole numbers or NaN, which is SPM's background.

    nibabel fits floats into an integer type by a slope, so 3 comes back as 3.0002.
    """
    if values.dtype.kind != "f":
        return True
    known = values[~np.isnan(values)]
    largest = float(np.abs(known).max(initial=0))
    step = largest / np.iinfo(stored).max if stored is not None and stored.kind in "iu" else 0
    return largest < _LARGEST and bool((np.abs(known - np.rint(known)) <= min(step, 0.25)).all())


def looks_like_labels(
    pixels: Array, spatial_axes: tuple[int, ...], stored: np.dtype | None
) -> bool:
    """Tell whether the values are few and whole, and lie in flat regions."""
    lines = [np.nan_to_num(_varying_lines(pixels, axis)) for axis in spatial_axes]
    corner = np.nan_to_num(pixels.flat[:1])
    values = np.unique(np.concatenate([corner, *(line.ravel() for line in lines)]))
    # -1 often marks voxels to ignore. Lower values are measurements, such as CT's air.
    if len(values) > _MOST_VALUES or np.rint(values[0]) < -1 or not are_whole(values, stored):
        return False
    if len(values) <= 2:
        return True
    if _sudden_share(lines) < _LEAST_SUDDEN_SHARE:  # as in nearly every scan, so it comes first
        return False
    ranks = [np.searchsorted(values, line) for line in lines]
    return (
        max(map(_mean_run, ranks)) >= _SHORTEST_RUN
        and not _has_ramps(ranks, len(values))
        and not _is_graded(ranks, len(values))
    )


def _varying_lines(pixels: Array, axis: int) -> Array:
    """Return an even sample of the lines along an axis that hold more than one value."""
    lines = np.moveaxis(pixels, axis, -1)
    count, length = math.prod(lines.shape[:-1]), lines.shape[-1]
    wanted = max(_SAMPLES // length, 1)
    sample = _evenly(lines, np.arange(count), wanted)
    if count > wanted and np.count_nonzero(sample[:, 1:] != sample[:, :-1]) < _FEWEST_STEPS:
        sample = _evenly(lines, np.flatnonzero((lines != lines[..., :1]).any(axis=-1)), wanted)
    return sample


def _evenly(lines: Array, numbers: Array, most: int) -> Array:
    chosen = numbers[np.linspace(0, len(numbers) - 1, min(most, len(numbers))).astype(int)]
    return lines[np.unravel_index(chosen, lines.shape[:-1])]


def _sudden_share(lines: list[Array]) -> float:
    """Return the share of steps that lead from one flat run straight to another."""
    steps = [np.pad(line[:, 1:] != line[:, :-1], [(0, 0), (1, 1)]) for line in lines]
    sudden = sum(np.count_nonzero(step[:, 1:-1] & ~step[:, :-2] & ~step[:, 2:]) for step in steps)
    return float(sudden / max(sum(np.count_nonzero(step) for step in steps), 1))


def _mean_run(ranks: Array) -> float:
    """Return the mean length of a run of one value, leaving out the lowest, the background."""
    starts = np.diff(ranks, prepend=-1) != 0
    return int(np.count_nonzero(ranks)) / max(int(np.count_nonzero(ranks[starts])), 1)


def _has_ramps(ranks: list[Array], count: int) -> bool:
    """Tell whether a third of the values mostly lie between a lower and a higher neighbour.

    Those are the partial volumes of an edge that is blurred along some axis.
    """
    is_partial = np.zeros(count, bool)
    for line in ranks:
        middle, slopes = line[:, 1:-1], np.diff(line)
        between = np.bincount(middle[slopes[:, :-1] * slopes[:, 1:] > 0], minlength=count)
        is_partial |= between > 0.75 * np.bincount(middle.ravel(), minlength=count)
    return 3 * int(is_partial.sum()) >= count


def _is_graded(ranks: list[Array], count: int) -> bool:
    """Tell whether values touch as levels do: each only the next, or each very many others.

    The first is a smooth field in whole numbers, and the second a scan with repeated voxels.
    """
    pairs = np.concatenate(
        [np.stack([line[:, :-1], line[:, 1:]]).reshape(2, -1) for line in ranks], 1
    )
    low, high = np.sort(pairs[:, pairs[0] != pairs[1]], axis=0)
    is_smooth = count > _MOST_NESTED and np.mean(high - low == 1) > 0.6
    return bool(is_smooth) or len(np.unique(low * count + high)) > _MOST_PAIRS_PER_VALUE * count
