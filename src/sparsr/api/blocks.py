"""Running a pipeline over an input, block by block, within a memory limit."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import parallel_stream, thread_count
from sparsr._core.types import Array, Shape
from sparsr.api.grid import Span, length, within
from sparsr.api.memory import USUAL_BLOCK_BYTES
from sparsr.api.pipeline import Pipeline, Restoring
from sparsr.tiling import Tiling, with_halo

_MOST_OUTPUT_PIXELS = {2: 2**22, 3: 2**24}


def tiling_for(pipeline: Pipeline, region: Sequence[Span], samples: int, memory: float) -> Tiling:
    """Blocks of a region's core. They never depend on the thread count."""
    shape, gains = tuple(length(span.core) for span in region), [s.line.gain for s in region]
    by_memory = min(memory, USUAL_BLOCK_BYTES) / pipeline.bytes_per_cell(samples)
    by_size = _MOST_OUTPUT_PIXELS[len(shape)] / math.prod(gains)
    return Tiling.within(shape, pipeline.halo, min(by_memory, by_size), pipeline.longest)


def run(
    pipeline: Pipeline,
    region: Sequence[Span],
    source: Array,
    out: Array,
    memory: float,
    *,
    checks: bool = False,
) -> float | None:
    """Fill `out`, the region's kept part, from its `source`. Both are (*series, *space, sample).

    With `checks`, return the RMS of (Ax - y) as a share of white, if there is anything to compare.
    """

    def fill(task: tuple[Shape, tuple[slice, ...]]) -> tuple[float, int]:
        frame, core = task
        spans = list(map(_part, region, core, pipeline.halo, pipeline.alignment))
        pairs = list(zip(spans, region, strict=True))
        block = source[frame][tuple(within(span.source, outer.source) for span, outer in pairs)]
        with reporting_to(None if len(tasks) == 1 else unheard):
            result = pipeline.apply(block, spans)
        kept = result[tuple(within(span.kept, span.output) for span in spans)]
        out[frame][tuple(within(span.kept, outer.kept) for span, outer in pairs)] = kept
        if checks and isinstance(pipeline, Restoring):
            return pipeline.disagreement(block, result, spans)
        return 0.0, 0

    tiling = tiling_for(pipeline, region, source.shape[-1], memory)
    tasks = list(itertools.product(np.ndindex(source.shape[: -len(region) - 1]), tiling))
    room = memory // (tiling.block_size * pipeline.bytes_per_cell(source.shape[-1]))
    # With too few blocks or too little room for one on each thread, the threads share each block.
    side_by_side = min(room, len(tasks) // 2) >= thread_count()
    results = parallel_stream(fill, tasks) if side_by_side else map(fill, tasks)
    if len(tasks) > 1:
        results = track(results, "Restoring blocks", len(tasks))
    total, count = np.sum(list(results), axis=0)
    return math.sqrt(total / count) if count else None


def _part(region: Span, core: slice, halo: int, alignment: int) -> Span:
    core = slice(region.core.start + core.start, region.core.start + core.stop)
    return region.line.span(core, with_halo(core, halo, alignment, region.coarse))
