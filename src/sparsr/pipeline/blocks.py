"""Running a step over a region, block by block, within a memory limit."""

import itertools
import math

import numpy as np

from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import parallel_stream, thread_count
from sparsr._core.types import Array, Shape
from sparsr.geometry.grid import Block, Span
from sparsr.geometry.tiling import Footprint, Tiling, with_halo
from sparsr.pipeline.cost import USUAL_BLOCK_BYTES
from sparsr.pipeline.step import Step, is_constant
from sparsr.pipeline.uncertainty import Errors

_MOST_OUTPUT_PIXELS = {2: 2**22, 3: 2**26}  # by dimension; larger blocks fall out of the cache


def run(
    step: Step,
    region: Block,
    source: Array,
    out: Array,
    memory: float,
    *,
    checks: bool = False,
    errors: Errors | None = None,
) -> float | None:
    """Fill `out`, the region's kept part, from its `source`. Both are (*series, *space, sample).

    With `checks`, return the RMS of y - Ax as a share of the data range, if that means anything.
    With `errors`, fill their array too.
    """

    def fill(task: tuple[Shape, tuple[slice, ...]]) -> tuple[float, int]:
        frame, core = task
        sides = zip(region.spans, core, needs.halo, needs.alignment, strict=True)
        block = Block(tuple(_part(*side) for side in sides))
        pixels = source[frame][block.window("source", region, "source")]
        with reporting_to(None if len(tasks) == 1 else unheard):
            result = _restored(step, pixels, block, out.dtype)
        kept, place = block.window("kept", block, "output"), block.window("kept", region, "kept")
        out[frame][place] = result[kept]
        if errors:
            errors.out[frame][place] = errors.map.apply(pixels, result, block)[kept]
        return _squared_residuals(step, pixels, result, block) if checks else (0.0, 0)

    _keep_freed_memory(memory)
    frames = list(np.ndindex(source.shape[: -len(region.spans) - 1]))
    for frame in frames:
        step = step.admitting(source[frame])
    # Uneven slices are never cut apart: their halo is the whole axis.
    uncut = tuple(span.line.coarse if span.line.uneven else 0 for span in region.spans)
    needs = step.footprint(region, source.shape[-1]) | Footprint(uncut, 0)
    needs = errors.map.footprint(region, needs) if errors else needs
    tiling = _tiling(needs, region, memory)
    tasks = list(itertools.product(frames, tiling))
    room = memory // (tiling.block_size * needs.bytes_per_cell)
    # With too few blocks or too little room for one on each thread, the threads share each block.
    side_by_side = min(room, len(tasks) // 2) >= thread_count()
    results = parallel_stream(fill, tasks) if side_by_side else map(fill, tasks)
    if len(tasks) > 1:
        results = track(results, "Restoring blocks", len(tasks))
    total, count = np.sum(list(results), axis=0)
    return math.sqrt(total / count) if count else None


def _keep_freed_memory(most: float) -> None:
    """Spare the page faults of arrays that come and go, which cost a picture a tenth of its time.

    glibc keeps freed memory, up to twice the largest array under 32 MiB that it has seen freed.
    This one is never touched, so it costs nothing.
    """
    np.empty(int(min(most / 2, 31 * 2**20)), np.uint8)


def _tiling(needs: Footprint, region: Block, memory: float) -> Tiling:
    """Blocks of the region's core. They never depend on the thread count."""
    by_memory = min(memory, USUAL_BLOCK_BYTES) / needs.bytes_per_cell
    by_size = _MOST_OUTPUT_PIXELS[len(region.spans)] / math.prod(region.gains)
    return Tiling.within(region.shape("core"), needs.halo, min(by_memory, by_size), needs.longest)


def _part(region: Span, core: slice, halo: int, alignment: int) -> Span:
    core = slice(region.core.start + core.start, region.core.start + core.stop)
    return region.line.span(core, with_halo(core, halo, alignment, region.coarse))


def _restored(step: Step, pixels: Array, block: Block, dtype: np.dtype) -> Array:
    """A constant stays exactly constant, whatever the step."""
    if not is_constant(pixels):
        return step.apply(pixels, block)
    first = pixels[(0,) * len(block.spans)].astype(dtype)
    return np.broadcast_to(first, (*block.shape("output"), len(first)))


def _squared_residuals(step: Step, pixels: Array, result: Array, block: Block) -> tuple[float, int]:
    """Their sum over the block's core, and their count."""
    total, count = 0.0, 0
    for residual in step.residuals(pixels, result, block):
        errors = residual[block.window("core", block, "coarse")]
        errors = errors[np.isfinite(errors)]
        total, count = total + float(np.square(errors).sum(dtype=float)), count + errors.size
    return total, count
