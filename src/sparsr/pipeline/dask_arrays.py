"""Upscaling a Dask array without computing anything until its result is asked for."""

import copy
import itertools
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np

from sparsr._core.threads import using_threads
from sparsr._core.types import Array, Shape
from sparsr.geometry.axes import stacked, unstacked
from sparsr.geometry.grid import Block, Line, Span, length
from sparsr.geometry.tiling import with_halo
from sparsr.image import Image
from sparsr.pipeline import blocks
from sparsr.pipeline.channel import Channel, plan_channel
from sparsr.pipeline.cost import working_bytes
from sparsr.pipeline.plan import Plan
from sparsr.pipeline.survey import samples_of

# The graph is built before the model is known, so chunks overlap by a fixed width, by dimension.
# Only the iterative methods, on a volume, ask for a wider halo.
_OVERLAP = {2: 64, 3: 40}
_LEAST_CHUNK = 32  # a shorter one would be nearly all overlap


def run_lazily(plan: Plan) -> Image:
    """One task plans each channel from a bounded sample; then each chunk is a task of its own."""
    channels = [_channel(plan, source) for source in stacked(plan.image)]
    return plan.grid.holding(plan.image, unstacked(plan.image, da.stack(channels)))


def _channel(plan: Plan, source: Any) -> Any:
    dimensions = len(plan.grid.spans)
    first, header = source.ndim - dimensions - 1, dask.delayed(_header(plan), traverse=False)
    planned = dask.delayed(_planned)(header, samples_of(source, dimensions))
    source = source.rechunk({source.ndim - 1: -1})
    regions = [
        _regions(span.line, source.chunks[axis], _OVERLAP[dimensions])
        for axis, span in enumerate(plan.grid.spans, first)
    ]
    for axis, spans in enumerate(regions, first):
        parts = [source[(*[slice(None)] * axis, span.source)].rechunk({axis: -1}) for span in spans]
        source = da.concatenate(parts, axis)
    kept = [tuple(length(span.kept) for span in spans) for spans in regions]
    return source.map_blocks(
        _chunk,
        planned,
        regions=_Regions(regions),
        memory=working_bytes(plan.options.memory_limit),
        threads=plan.options.threads or 1,
        chunks=(*source.chunks[:first], *kept, source.chunks[-1]),
        meta=np.empty((0,) * source.ndim, plan.dtype),
        result_dtype=plan.dtype,
    )


def _header(plan: Plan) -> Plan:
    """The plan without the input's own graph, which would otherwise be sent to a worker twice."""
    header = copy.copy(plan)
    header.given = header.image = replace(plan.image, pixels=da.zeros(plan.image.shape, chunks=-1))
    return header


class _Regions:
    """The chunks' spans along each axis, in a wrapper that Dask does not copy into every task."""

    def __init__(self, spans: list[list[Span]]) -> None:
        self.spans = spans

    def at(self, block_id: Shape) -> Block:
        indices = block_id[-len(self.spans) - 1 : -1]
        return Block(tuple(spans[index] for spans, index in zip(self.spans, indices, strict=True)))


def _regions(line: Line, chunks: Shape, overlap: int) -> list[Span]:
    """The source's own chunks on the coarse grid, with very short ones joined."""
    edges = [0]
    for edge in itertools.accumulate(chunks):
        edge = edge * line.coarse // line.source
        if edges[-1] + _LEAST_CHUNK <= edge < line.coarse and not line.uneven:
            edges.append(edge)
    cores = itertools.starmap(slice, itertools.pairwise([*edges, line.coarse]))
    return [line.span(core, with_halo(core, overlap, 1, slice(0, line.coarse))) for core in cores]


def _planned(plan: Plan, samples: list[Array]) -> Channel:
    with using_threads(plan.options.threads):
        return plan_channel(plan, samples)


def _chunk(
    source: Array,
    channel: Channel,
    *,
    regions: _Regions,
    memory: float,
    threads: int,
    result_dtype: np.dtype[Any],
    block_id: Shape,
) -> Array:
    region = regions.at(block_id)
    series = source.shape[: -len(region.spans) - 1]
    out = np.empty((*series, *region.shape("kept"), source.shape[-1]), result_dtype)
    with using_threads(threads):
        blocks.run(channel.step, region, source, out, memory)
    return out
