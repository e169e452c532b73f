"""The error that WebP has left, or any other compression that works on 4x4 blocks.

WebP quantises what is left after predicting each block, and then smooths the blocks' borders, so
its coefficients have no periods to find. But on the blocks' own grid, the small ones are missing.
"""

import itertools
from functools import cache

import numpy as np

from sparsr._core.cosines import cosine_basis
from sparsr._core.types import Array
from sparsr.estimate.noise.spectra import (
    FAINTEST,
    FEWEST_PATCHES,
    NONE_FOUND,
    SIDE,
    Noise,
    spread_patches,
)

_BLOCK = 4
_CONVINCING = 5.5  # standard errors; the likeliest of the 16 grids reaches 3.5 by chance
_MAGNITUDES = 64
_BOLD, _DRAWN = 20, 0.3  # a coefficient beyond any step, and a share of exact zeros near it
# The RMS error in grey levels, by the magnitude up to which coefficients were rounded to zero.
# Measured on photographs in WebP at qualities from 95 down to 30.
_EMPTIED, _ERRORS = (0, 3, 5, 11, 14, 22, _MAGNITUDES), (0, 1.2, 1.8, 3.3, 3.8, 5.1, 10)


def block_noise(planes: Array, grey_level: float) -> Noise:
    """The RMS error of normalised (planes, rows, columns), on whichever grid the blocks lie."""
    patches = spread_patches(planes, 1000, _BLOCK)
    if len(patches) < FEWEST_PATCHES:
        return NONE_FOUND
    magnitudes = np.abs(patches @ _transforms() / np.float32(grey_level))
    magnitudes = magnitudes.reshape(len(patches), -1, _BLOCK**2)
    fullness = np.log(magnitudes + np.float32(0.5)).sum(axis=1)
    grid = int(fullness.sum(axis=0).argmin())
    lack = fullness.mean(axis=1) - fullness[:, grid]
    if lack.mean() * len(lack) ** 0.5 <= _CONVINCING * lack.std():
        return NONE_FOUND
    # Blocks that were drawn, such as a bitmap font's, lack the same coefficients, but exactly.
    bold = magnitudes[magnitudes.max(axis=(1, 2)) > _BOLD]
    if np.count_nonzero(bold[..., grid] < 0.01) > _DRAWN * bold[..., grid].size:
        return NONE_FOUND
    astride = grid ^ 0b1010  # two pixels off along both axes
    surplus = _counts_below(magnitudes[..., grid]) - _counts_below(magnitudes[..., astride])
    most = int(surplus.argmax())
    emptied = most + int(np.argmax(surplus[most:] <= 0.03 * surplus[most]))
    error = float(np.interp(emptied, _EMPTIED, _ERRORS)) * grey_level
    return Noise(error, "compression in 4x4 blocks, as in WebP") if error > FAINTEST else NONE_FOUND


def _counts_below(magnitudes: Array) -> Array:
    bins = np.minimum(np.rint(magnitudes), _MAGNITUDES).astype(np.intp)
    return np.cumsum(np.bincount(bins.ravel(), minlength=_MAGNITUDES + 1))


@cache
def _transforms() -> Array:
    """(64, 9 * 16): from a patch to a block's coefficients, at each offset of the grid.

    The first row and column of coefficients are left out, as prediction fills them.
    """
    waves = cosine_basis(_BLOCK)[:, 1:]
    found = np.zeros((SIDE, SIDE, (_BLOCK - 1) ** 2, _BLOCK, _BLOCK), np.float32)
    for top, left in itertools.product(range(_BLOCK), repeat=2):
        block = found[top : top + _BLOCK, left : left + _BLOCK, :, top, left]
        block[...] = np.kron(waves, waves).reshape(block.shape)
    return found.reshape(SIDE**2, -1)
