"""Whether a result fits, and how much memory that leaves for making it."""

import math
import os

from sparsr._core.errors import SparsrError
from sparsr._core.types import Shape
from sparsr.api.layout import with_spatial_shape
from sparsr.api.planning import Job
from sparsr.image import Image
from sparsr.io import check_output_size

PROCESS_BYTES = 350e6  # Python, the libraries, compiled kernels and a model
USUAL_BLOCK_BYTES = 600e6


def checked_output(image: Image, job: Job) -> tuple[Shape, float]:
    """The result's shape, if it is within the limits, and the bytes left for its blocks."""
    shape = with_spatial_shape(image, job.grid.output_shape)
    check_output_size(shape)
    sizes = image.pixels.nbytes, math.prod(shape) * job.dtype.itemsize
    return shape, working_bytes(job.options.memory_limit, *sizes)


def working_bytes(limit: int | None, input_bytes: int = 0, output_bytes: int = 0) -> float:
    """What a limit leaves for blocks. The input counts twice, as readers hold a copy of it."""
    most = limit or _installed_bytes()
    spare = most - input_bytes - output_bytes
    if spare < 0:
        what = "the memory limit" if limit else "all the memory there is"
        raise SparsrError(
            f"the input and the result alone take {(input_bytes + output_bytes) / 1e6:,.1f} MB, "
            f"over {what}, {most / 1e6:,.1f} MB"
        )
    working = max(0.8 * (spare - PROCESS_BYTES - input_bytes), min(spare / 4, 32e6))
    # With no limit stated, blocks are cut alike on every machine, so that results are alike too.
    return working if limit else max(working / 2, USUAL_BLOCK_BYTES)


def _installed_bytes() -> float:
    if not hasattr(os, "sysconf"):
        return 2.0**40
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
