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
    parts = list(parallel_stream(partial(_shown, grid=grid), stacks))
    mean, covered = _weighted_mean(parts, [stack.noise**-2 for stack in stacks])
    lengths = tuple(fft.next_fast_len(n + _GAP, real=True) for n in grid.shape)
    usual = math.sqrt(np.mean([stack.noise**2 for stack in stacks]))
    # In place, and each part is let go once it is used: this is where a fusion holds the most.
    details = {
        stack: np.multiply(np.subtract(values, mean, out=values), trust, out=values)
        for stack, (values, trust) in zip(stacks, parts, strict=True)
    }
    del parts

    def weighted(stack: Stack) -> tuple[Array, Array]:
        own, worth = fft.rfftn(details.pop(stack), lengths), _worth(stack, usual, grid, lengths)
        own *= worth
        return own, worth

    terms = parallel_stream(weighted, stacks)
    spectrum, total = next(terms)
    for own, worth in terms:
        spectrum += own
        total = total + worth
    spectrum /= total
    found = fft.irfftn(spectrum, lengths, overwrite_x=True)[tuple(map(slice, grid.shape))]
    return np.add(mean, found, out=mean, where=covered), covered


def _shown(stack: Stack, grid: Grid) -> tuple[Array, Array]:
    """The stack's restoration and its trust, which are both 0 where it shows nothing."""
    values, trust = stack.restored_on(grid), stack.trust_on(grid)
    unknown = ~np.isfinite(values)
    trust += np.float32(_LAST_RESORT)
    values[unknown] = trust[unknown] = 0
    return values, trust


def _weighted_mean(
    parts: list[tuple[Array, Array]], precisions: list[float]
) -> tuple[Array, Array]:
    """m, and where it has any weight."""
    mean, weight, own = (np.zeros_like(parts[0][0]) for _ in range(3))
    for (values, trust), precision in zip(parts, precisions, strict=True):
        weight += np.multiply(trust, np.float32(precision), out=own)
        mean += np.multiply(own, values, out=own)
    covered = weight > 0
    return np.divide(mean, weight, out=mean, where=covered), covered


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
