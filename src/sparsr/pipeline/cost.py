"""Whether a result fits in memory, and roughly what making it takes, judged from a header alone."""

import math
from typing import TYPE_CHECKING

from sparsr._core.errors import SparsrError
from sparsr._core.memory import available_bytes
from sparsr._core.threads import thread_count
from sparsr._core.types import Shape
from sparsr.io import check_output_size
from sparsr.models.registry import MOST_RESTORED
from sparsr.models.selection import whole
from sparsr.pipeline.options import QUALITIES

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

PROCESS_BYTES = 350e6  # Python, the libraries, compiled kernels and a model
USUAL_BLOCK_BYTES = 600e6  # keeps a 512x512 scan near 1 GB, and its halos a small share
_WORKING_BYTES_PER_SAMPLE = 30  # the cascade's, on the fine grid
_INTERPOLATING_SECONDS = 0.05  # for a million labels or phases
_MAPPING_SECONDS = 0.04  # for the errors of a million voxels
_ALONE = "the input and the result alone"
_DEEPEST = 2.2  # at `best`, photographs run about this many times as many stages as scans
_SELF_CHECK = 0.1  # of the time that restoring takes


def room_for_blocks(plan: Plan, shape: Shape, uncertainty: bool = False) -> float:
    """The bytes that are left for blocks, if a result of `shape` is within the limits."""
    check_output_size(shape)
    made = _bytes(plan, shape, uncertainty)
    held = "the input, the result and learning from the guide" if plan.guide else _ALONE
    return working_bytes(plan.options.memory_limit, plan.image.pixels.nbytes, made, held)


def _bytes(plan: Plan, shape: Shape, uncertainty: bool) -> int:
    """Of a result and its error map, and of what is held while it is guided or moved."""
    beside = sum(part.bytes for part in (plan.reslicing, plan.guide) if part)
    if uncertainty and plan.reslicing:
        beside += plan.reslicing.bytes // 2
    return math.prod(shape) * (plan.dtype.itemsize + (4 if uncertainty else 0)) + beside


def working_bytes(
    limit: int | None, input_bytes: int = 0, output_bytes: int = 0, held: str = _ALONE
) -> float:
    """What a limit leaves for blocks. The input counts twice, as readers hold a copy of it."""
    most = limit or available_bytes()
    spare = most - input_bytes - output_bytes
    if spare < 0:
        what = "the memory limit" if limit else "all the memory there is"
        raise SparsrError(
            f"{held} take {(input_bytes + output_bytes) / 1e6:,.1f} MB, "
            f"over {what}, {most / 1e6:,.1f} MB"
        )
    working = max(0.8 * (spare - PROCESS_BYTES - input_bytes), min(spare / 4, 32e6))
    # With no limit stated, blocks are cut alike on every machine, so that results are alike too.
    return working if limit else max(working / 2, USUAL_BLOCK_BYTES)


def expected_cost(plan: Plan, uncertainty: bool = False) -> tuple[float, int]:
    """The wall time in seconds, and the process's peak bytes."""
    room, grid = room_for_blocks(plan, plan.shape, uncertainty), plan.grid
    threads = plan.options.threads or thread_count()
    sides = zip(plan.shape, plan.image.axes, strict=True)
    frames = math.prod(n for n, axis in sides if axis not in "XYZS")
    samples = math.prod(grid.shape("coarse")) * math.prod(map(whole, grid.gains))
    held = plan.image.pixels.nbytes + _bytes(plan, plan.shape, uncertainty)
    working = min(samples * _WORKING_BYTES_PER_SAMPLE, threads * USUAL_BLOCK_BYTES, room)
    seconds = frames * samples / 1e6 * _seconds_per_million(plan)
    if plan.restores_thick_slices and plan.options.self_check:
        seconds *= 1 + _SELF_CHECK
    if uncertainty:
        seconds += math.prod(plan.shape) / 1e6 * _MAPPING_SECONDS
    seconds += plan.guide.seconds if plan.guide else 0
    return seconds / threads**0.8, int(PROCESS_BYTES + held + working)


def _seconds_per_million(plan: Plan) -> float:
    if plan.image.meaning != "intensity":
        return _INTERPOLATING_SECONDS
    gains, method = plan.grid.gains, plan.method
    in_two_planes = len(gains) not in method.dimensions and sum(gain > 1 for gain in gains) != 2
    seconds = method.seconds[QUALITIES.index(plan.options.quality)] * (2 if in_two_planes else 1)
    if method.resamples and plan.image.kind == "photo" and plan.options.quality == "best":
        return _DEEPEST * seconds
    is_shrunk = method.resamples and len(gains) == 3 and max(gains) > MOST_RESTORED
    return seconds * (MOST_RESTORED / max(gains)) ** 2 if is_shrunk else seconds
