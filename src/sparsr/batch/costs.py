"""What a whole job takes: the pipeline's share, with reading, writing and starting up."""

import math
from dataclasses import replace
from pathlib import Path

from sparsr import api, io
from sparsr._core.errors import SparsrError
from sparsr.image import Image
from sparsr.pipeline.cost import PROCESS_BYTES

# As measured on one core of a 2020s server.
START_SECONDS = 0.6  # imports, and loading the compiled kernels and a model
_SECONDS_PER_FILE = 0.011  # headers, estimating noise, receipts: Python, which threads do not share
_BYTES_PER_SECOND = 100e6  # decoding and encoding


def job_cost(
    header: Image,
    estimate: api.Estimate,
    output: Path,
    limit: int | None,
    uncertainty: bool = False,
) -> api.Estimate:
    """Add the files' share to an estimate, and raise if writing would pass the memory limit."""
    held = header.pixels.nbytes + math.prod(estimate.shape) * (
        header.dtype.itemsize + 4 * uncertainty
    )
    writing = int(PROCESS_BYTES + held + io.bytes_to_write(header, output, estimate.shape))
    if limit and writing > limit:
        raise SparsrError(
            f"holding and writing this result takes about {writing / 1e6:,.0f} MB, "
            f"over the memory limit, {limit / 1e6:,.0f} MB"
        )
    seconds = estimate.seconds + _SECONDS_PER_FILE + held / _BYTES_PER_SECOND
    return replace(estimate, seconds=seconds, memory=max(estimate.memory, writing))
