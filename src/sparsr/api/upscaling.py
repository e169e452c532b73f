"""Raising the resolution of an array or an image."""

import time
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.progress import Progress, reporting_to
from sparsr._core.threads import using_threads
from sparsr.api import blocks
from sparsr.api.intensity import has_negatives
from sparsr.api.layout import is_lazy, like, stacked
from sparsr.api.memory import checked_output
from sparsr.api.options import Options, PerAxis
from sparsr.api.planning import Job, describe, plan, samples_of
from sparsr.api.record import run_record
from sparsr.image import Image
from sparsr.methods import find_method
from sparsr.methods.base import Quality
from sparsr.model import Model


@dataclass(frozen=True)
class Result:
    """The upscaled array or `Image`, and a record of the run that `json.dumps` accepts."""

    image: Any
    record: dict[str, Any]


def upscale(
    image: Any,
    scale: PerAxis | None = None,
    *,
    spacing: PerAxis | None = None,
    method: str | None = None,
    model: str | PathLike[str] | Model | None = None,
    quality: Quality = "balanced",
    blur: str | None = None,
    thickness: float | None = None,
    noise: float | str = "auto",
    data_range: float | None = None,
    channel_axis: int | None = None,
    labels: bool = False,
    max_memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Any:
    """Restore an image on a finer grid that covers the same field of view.

    An array gives an array of the same dtype, a Dask array a lazy one, and an `Image` an `Image`.

    Args:
        image: A 2-D or 3-D array, with at most one more axis of channels, or an `Image`.
        scale: One factor, or one per spatial axis in array order. It need not be whole. By default
            a picture is doubled, and a volume's thick axis is brought to its finest spacing.
        spacing: The spacing wanted, in the image's unit, in place of `scale`.
        method: One of `sparsr.methods.METHOD_NAMES`; by default the model's, or `cascade`.
        model: `photo`, `brain`, `self` to learn from the input, a `Model`, or its file.
        quality: `fast`, `balanced` or `best`.
        blur: `bicubic`, `box`, `gaussian:SIGMA[:TAPS]` (output samples) or `fwhm:W` (input ones).
        thickness: The slice thickness, in the image's unit, in place of `blur`.
        noise: The noise's standard deviation in the image's own units, or `auto`.
        data_range: The nominal white, which is otherwise estimated.
        channel_axis: An array's axis of channels. In 2-D, 3 of them are RGB and 4 are RGBA.
        labels: The image is a label map, and the result holds only its values.
        max_memory: A bound on the process's memory, in bytes or as text such as `2GB`.
        threads: By default, every available core. The result does not depend on it.
        progress: Called with what is being done, the steps finished and the steps in all.
        **parameters: Fields of the method's parameters.

    >>> ramp = np.arange(20, dtype=np.uint8).reshape(4, 5)
    >>> fine = upscale(ramp, 3)
    >>> fine.shape, fine.dtype.name
    ((12, 15), 'uint8')
    """
    options = Options(
        scale=scale,
        spacing=spacing,
        method=method,
        model=model,
        quality=quality,
        blur=blur,
        thickness=thickness,
        noise=noise,
        data_range=data_range,
        labels=labels,
        max_memory=max_memory,
        threads=threads,
        parameters=parameters,
    )
    source, job = describe(image, options, channel_axis)
    if is_lazy(source.pixels):
        from sparsr.api.lazy import upscale_lazily

        return like(image, upscale_lazily(source, job))
    return like(image, _run(source, job, progress, checks=False).image)


def restore(
    image: Any,
    options: Options,
    *,
    channel_axis: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """`upscale`, with a record of what was assumed and of how well the result gives the input back.

    >>> result = restore(1 + np.eye(8), Options(scale=2, noise=0))
    >>> result.record["output_shape"], result.record["agreement_db"] > 40
    ([16, 16], True)
    """
    result = _run(*describe(image, options, channel_axis), progress, checks=True)
    return replace(result, image=like(image, result.image))


def interpolate(image: Any, options: Options, *, channel_axis: int | None = None) -> Any:
    """Plain bicubic interpolation onto the grid that `restore` gives with the same options."""
    source, job = describe(image, options, channel_axis)
    job = replace(job, method=find_method("bicubic"), model=None)
    return like(image, _run(source, job, None, checks=False).image)


def _run(image: Image, job: Job, progress: Progress | None, *, checks: bool) -> Result:
    start = time.perf_counter()
    if is_lazy(image.pixels):
        raise SparsrError("only upscale takes a Dask array: compute it first")
    shape, memory = checked_output(image, job)
    pixels = np.empty(shape, job.dtype)
    region = [line.whole() for line in job.grid.lines]
    plans, errors = [], []
    with using_threads(job.options.threads), reporting_to(progress):
        for source, out in zip(stacked(image), stacked(image, pixels), strict=True):
            samples = samples_of(source, len(job.grid.lines))
            plans.append(plan(job, samples, has_negatives(source)))
            pipeline = plans[-1].pipeline
            errors.append(blocks.run(pipeline, region, source, out, memory, checks=checks))
    record = run_record(image, job, plans, errors, time.perf_counter() - start)
    return Result(job.grid.holding(image, pixels), record)
