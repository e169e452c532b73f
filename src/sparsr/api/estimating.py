"""What a run will make and take, judged from a header alone."""

import math
from dataclasses import dataclass
from typing import Any

from sparsr._core.threads import thread_count
from sparsr._core.types import Shape
from sparsr.acquisition import Blur
from sparsr.api.catalogue import requested
from sparsr.api.choice import whole
from sparsr.api.memory import PROCESS_BYTES, USUAL_BLOCK_BYTES, checked_output
from sparsr.api.options import Options
from sparsr.api.parameters import method_parameters
from sparsr.api.planning import Job, describe
from sparsr.api.record import job_record

# Seconds for a million restored samples on one core of a 2020s server: a guide, not a promise.
_CASCADE_SECONDS = {"fast": 0.05, "balanced": 0.4, "best": 1.2}
_SECONDS = {"bicubic": 0.01, "adaptive": 0.05, "hcsr": 12.0, "csr": 12.0, "two-layer": 12.0}
_OTHER_SECONDS = 2.0
_WORKING_BYTES_PER_SAMPLE = 48


@dataclass(frozen=True)
class Estimate:
    """The result's shape, rough wall time and peak bytes, and the header's part of the record."""

    shape: Shape
    seconds: float
    memory: int
    record: dict[str, Any]


def check(options: Options) -> None:
    """Raise what can be raised before any image is read: a bad method, parameter, blur or model."""
    method, model = requested(options)
    method_parameters(method, options.parameters, model)
    if options.blur is not None:
        Blur.parse(options.blur)


def estimate(header: Any, options: Options, *, channel_axis: int | None = None) -> Estimate:
    """Plan a run without reading a pixel, and raise as the run would if it is past a limit.

    `header` is an array or an `Image`, of whose pixels only the shape and dtype are used.

    >>> import numpy as np
    >>> estimate(np.broadcast_to(np.uint8(0), (4000, 6000)), Options(scale=2)).shape
    (8000, 12000)
    """
    image, job = describe(header, options, channel_axis)
    shape, room = checked_output(image, job)
    held = image.pixels.nbytes + math.prod(shape) * job.dtype.itemsize
    threads = options.threads or thread_count()
    planes = math.prod(n for n, axis in zip(shape, image.axes, strict=True) if axis not in "XYZS")
    samples = math.prod(job.grid.coarse_shape) * math.prod(map(whole, job.grid.gains))
    working = min(samples * _WORKING_BYTES_PER_SAMPLE, threads * USUAL_BLOCK_BYTES, room)
    seconds = planes * samples / 1e6 * _seconds_per_million(job) / threads**0.8
    memory = int(PROCESS_BYTES + held + working)
    return Estimate(shape, seconds, memory, job_record(image, job))


def _seconds_per_million(job: Job) -> float:
    if job.options.labels:
        return _SECONDS["adaptive"]
    if job.method.name == "cascade":
        return _CASCADE_SECONDS[job.options.quality]
    is_averaged = len(job.grid.lines) == 3 and sum(gain > 1 for gain in job.grid.gains) != 2
    return _SECONDS.get(job.method.name, _OTHER_SECONDS) * (1 + is_averaged)
