"""Upscaling a Dask array without computing anything until its result is asked for."""

import itertools
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np

from sparsr._core.threads import using_threads
from sparsr._core.types import Array, Shape
from sparsr.api import blocks
from sparsr.api.grid import Line, Span, length
from sparsr.api.intensity import has_negatives, type_range
from sparsr.api.layout import stacked, unstacked
from sparsr.api.memory import working_bytes
from sparsr.api.pipeline import Restoring
from sparsr.api.planning import Job, Plan, plan, samples_of
from sparsr.image import Image
from sparsr.tiling import with_halo

# The graph is built before the model is known, so chunks overlap by a fixed width. Only the
# iterative methods, on a volume, ask for a wider halo.
_OVERLAP = {2: 64, 3: 40}
_LEAST_CHUNK = 32


def upscale_lazily(image: Image, job: Job) -> Image:
    """One task plans each channel from a bounded sample; then each chunk is a task of its own."""
    channels = [_channel(channel, job) for channel in stacked(image)]
    return job.grid.holding(image, unstacked(image, da.stack(channels)))


def _channel(source: Any, job: Job) -> Any:
    dimensions = len(job.grid.lines)
    first = source.ndim - dimensions - 1
    planned = dask.delayed(_plan)(dask.delayed(job, traverse=False), samples_of(source, dimensions))
    source = source.rechunk({source.ndim - 1: -1})
    regions = [
        _regions(line, source.chunks[axis], _OVERLAP[dimensions])
        for axis, line in enumerate(job.grid.lines, first)
    ]
    for axis, spans in enumerate(regions, first):
        parts = [source[(*[slice(None)] * axis, span.source)].rechunk({axis: -1}) for span in spans]
        source = da.concatenate(parts, axis)
    kept = [tuple(length(span.kept) for span in spans) for spans in regions]
    return source.map_blocks(
        _chunk,
        planned,
        regions=_Regions(regions),
        memory=working_bytes(job.options.memory_limit),
        threads=job.options.threads or 1,
        chunks=(*source.chunks[:first], *kept, source.chunks[-1]),
        meta=np.empty((0,) * source.ndim, job.dtype),
        result_dtype=job.dtype,
    )


class _Regions:
    """The chunks' spans along each axis, in a wrapper that Dask does not copy into every task."""

    def __init__(self, spans: list[list[Span]]) -> None:
        self.spans = spans

    def at(self, block_id: Shape) -> list[Span]:
        indices = block_id[-len(self.spans) - 1 : -1]
        return [spans[index] for spans, index in zip(self.spans, indices, strict=True)]


def _regions(line: Line, chunks: Shape, overlap: int) -> list[Span]:
    """The source's own chunks on the coarse grid, with very short ones joined."""
    edges = [0]
    for edge in itertools.accumulate(chunks):
        edge = edge * line.coarse // line.source
        if edges[-1] + _LEAST_CHUNK <= edge < line.coarse:
            edges.append(edge)
    cores = itertools.starmap(slice, itertools.pairwise([*edges, line.coarse]))
    return [line.span(core, with_halo(core, overlap, 1, slice(0, line.coarse))) for core in cores]


def _plan(job: Job, samples: list[Array]) -> Plan:
    with using_threads(job.options.threads):
        return plan(job, samples, any(map(has_negatives, samples)))


def _chunk(
    source: Array,
    planned: Plan,
    *,
    regions: _Regions,
    memory: float,
    threads: int,
    result_dtype: np.dtype[Any],
    block_id: Shape,
) -> Array:
    region, pipeline = regions.at(block_id), planned.pipeline
    if isinstance(pipeline, Restoring) and has_negatives(source):  # the sample may have had none
        levels = replace(pipeline.levels, lowest=type_range(result_dtype)[0])
        pipeline = replace(pipeline, levels=levels)
    series = source.shape[: -len(region) - 1]
    out = np.empty((*series, *(length(s.kept) for s in region), source.shape[-1]), result_dtype)
    with using_threads(threads):
        blocks.run(pipeline, region, source, out, memory)
    return out
