"""The fused volume on a grid: blended and refined in tiles, within a memory limit."""

from collections.abc import Sequence

import numpy as np

from sparsr._core.progress import track
from sparsr._core.types import Array
from sparsr.fusion.blend import blend
from sparsr.fusion.refinement import Refinement, bundled_stages
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.tiling import Tiling
from sparsr.physics import Problem
from sparsr.pipeline.options import Options

_HALO, _HALO_SLICES = 8, 1.5  # voxels for the stages, and slices for the profile
_BROAD = 0.25  # slices; a Gaussian of this deviation passes only what thick slices resolve too
_CELL = 2  # the stages' cells are so many voxels wide, and lie alike in every tile
_BYTES_PER_VOXEL, _BYTES_PER_STACK = 52, 8


def assembled(stacks: Sequence[Stack], grid: Grid, options: Options, memory: float) -> Array:
    """The volume on `grid`, which has cubic voxels, with NaN where no stack shows anything."""
    apart = max(stack.grid.spacing.max() for stack in stacks) / grid.spacing.min()
    halo = _HALO + int(_HALO_SLICES * apart)
    most = memory / (_BYTES_PER_VOXEL + _BYTES_PER_STACK * len(stacks))
    fused = np.empty(grid.shape, np.float32)
    tiling = Tiling.within(grid.shape, (halo,) * 3, most)
    for core in track(list(tiling), "Fusing"):
        tile, inner = tiling.around(core, _CELL)
        fused[core] = _tile(stacks, grid.part(tile), options, _BROAD * apart)[inner]
    return fused


def _tile(stacks: Sequence[Stack], grid: Grid, options: Options, broad: float) -> Array:
    start, covered = blend(stacks, grid)
    observations = tuple(filter(None, (stack.observation(grid) for stack in stacks)))
    if covered.any() and observations:
        method = Refinement(bundled_stages(options.quality), start, options.denoise or 0, broad)
        start = method.reconstruct(Problem(observations, grid.shape))
    start[~covered] = np.nan
    return start
