"""The first estimate: each frequency from the restorations of the stacks that measured it."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import fft

from sparsr._core.threads import parallel_stream
from sparsr._core.types import Array, Shape
from sparsr.fusion.stack import Grid, Stack

_CUTOFF = 0.3  # cycles a slice, where a restoration's error has doubled
# What a restoration is worth at frequencies that its stack never measured, and a guided one.
_FLOOR, _GUIDED_FLOOR = 0.005, 0.05
_LAST_RESORT = 1e-4  # the trust in a stack that is not trusted, where no other shows anything
_GAP = 6  # voxels between the periodic copies of a Fourier transform


def blend(stacks: Sequence[Stack], grid: Grid) -> tuple[Array, Array]:
    """The blend on `grid`, and where any stack shows anything. Elsewhere it is 0.

    With r the restorations, t their trust and m their weighted mean, it is

        m + F^-1 [sum w F(t (r - m)) / sum w]
        1 / w = noise^2 + usual^2 / ((cutoff / k)^4 + floor)

    for the frequency k across each stack's slices, and the stacks' usual noise. What a stack did
    not measure is thus as uncertain in a clean one as in a noisy one. Where a stack ends, m takes
    its place.
    """
    shown = partial(_shown, grid=grid)
    parts = list(parallel_stream(shown, stacks))
    mean, weight = np.zeros((2, *grid.shape), np.float32)
    for stack, (values, trust) in zip(stacks, parts, strict=True):
        mean += values * trust * np.float32(stack.noise**-2)
        weight += trust * np.float32(stack.noise**-2)
    covered = weight > 0
    np.divide(mean, weight, out=mean, where=covered)
    lengths = tuple(fft.next_fast_len(n + _GAP, real=True) for n in grid.shape)

    usual = math.sqrt(np.mean([stack.noise**2 for stack in stacks]))

    def detail(index: int) -> tuple[Array, Array]:
        (values, trust), worth = parts[index], _worth(stacks[index], usual, grid, lengths)
        return worth * fft.rfftn(trust * (values - mean), lengths), worth

    spectrum = total = np.zeros((), np.float32)
    for weighted, worth in parallel_stream(detail, range(len(stacks))):
        spectrum, total = spectrum + weighted, total + worth
    mean += covered * fft.irfftn(spectrum / total, lengths)[tuple(map(slice, grid.shape))]
    return mean, covered


def _shown(stack: Stack, grid: Grid) -> tuple[Array, Array]:
    values = stack.restored_on(grid)
    known = np.isfinite(values)
    return np.where(known, values, 0), known * (stack.trust_on(grid) + np.float32(_LAST_RESORT))


def _worth(stack: Stack, usual: float, grid: Grid, lengths: Shape) -> Array:
    """w, at the frequencies of a real Fourier transform of these lengths."""
    waves = np.meshgrid(
        *map(fft.fftfreq, lengths[:2]), fft.rfftfreq(lengths[2]), indexing="ij", sparse=True
    )
    width = 1 / stack.profile.width if stack.profile.is_band else max(stack.profile.width, 1)
    step = np.linalg.solve(grid.affine, stack.affine)[:3, 0] * width / _CUTOFF
    across = sum((own * wave).astype(np.float32) for own, wave in zip(step, waves, strict=True))
    unmeasured, floor = np.square(np.square(across)), _GUIDED_FLOOR if stack.is_guided else _FLOOR
    return 1 / (math.pow(stack.noise, 2) + usual**2 * unmeasured / (1 + floor * unmeasured))
