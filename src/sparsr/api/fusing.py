"""Fusing several stacks of thick slices into one volume."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from sparsr._core.checks import check_choice
from sparsr._core.errors import NothingToRestore, SparsrError
from sparsr._core.progress import Progress, reporting_to
from sparsr._core.threads import using_threads
from sparsr.api.upscaling import Result
from sparsr.fusion.driver import Fusion
from sparsr.fusion.inputs import read_guide, read_mask, read_stacks
from sparsr.fusion.result import fused_image, fused_record, lone_record, target_of, widened
from sparsr.methods.base import Quality
from sparsr.pipeline import inputs
from sparsr.pipeline.doubts import left_out
from sparsr.pipeline.options import OPTION_NAMES, Options, PerAxis
from sparsr.pipeline.plan import Plan

Motion = Literal["auto", "none", "stacks", "slices"]
MOTIONS = get_args(Motion)
"""The values that `fuse` takes as its `motion`."""
Extent = Literal["first", "all"]


def fuse(
    stacks: Sequence[Any],
    *,
    spacing: PerAxis | None = None,
    like: Any = None,
    align: bool = False,
    extent: Extent = "first",
    guide: Any = None,
    mask: Any = None,
    motion: Motion = "auto",
    quality: Quality = "balanced",
    denoise: float | None = None,
    max_memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Fuse stacks of one anatomy and contrast into one sharp volume.

    A stack that overlaps no other, or shows other anatomy or another contrast, is left out with a
    warning. One stack gives what `upscale` gives.

    Args:
        stacks: Up to 12 volumes, as paths or as images of sparsr, nibabel or SimpleITK.
        spacing: The spacing wanted. By default it is that of the first stack's pixels.
        like: A volume whose grid the result takes, in place of the first stack's field of view.
            With `spacing`, it gives only the orientation and the field of view.
        align: Whether to register the first stack to `like`, and not trust the headers.
        extent: `first` keeps that stack's field of view, and `all` widens it to hold every stack.
        guide: A sharp volume of the same anatomy, in any contrast, as for `upscale`.
        mask: A volume in the first stack's world that is not 0 in the part that moves rigidly,
            such as a fetus's head. Only that part is fused, and the rest is the first stack's.
        motion: `none` trusts the headers, `stacks` registers each stack as a whole, and `slices`
            each slice as well. `auto` registers slices when that makes the stacks agree better.
        quality: `fast`, `balanced` or `best`.
        denoise: The share of the noise to remove, from 0 to 1. By default 0.8.
        max_memory: A bound on the process's memory, in bytes or as text such as `2GB`.
        threads: By default, every available core. The result does not depend on it.
        progress: Called with what is being done, the steps finished and the steps in all.

    Returns:
        The kind of thing that the first stack is, in its frame and its intensities.
    """
    result = fuse_stacks(**locals())
    for sentence in left_out(result.record["stacks"]):
        warnings.warn(sentence, stacklevel=2)
    return result.image


def fuse_stacks(
    stacks: Sequence[Any],
    *,
    spacing: PerAxis | None = None,
    like: Any = None,
    align: bool = False,
    extent: Extent = "first",
    guide: Any = None,
    mask: Any = None,
    motion: Motion = "auto",
    quality: Quality = "balanced",
    denoise: float | None = None,
    max_memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    names: Sequence[str] | None = None,
) -> Result:
    """`fuse`, with a record that has an entry for each stack, in place of its warnings.

    `names` are for the record and for errors. By default they are the paths, or else numbers.
    """
    options = Options(**{name: value for name, value in locals().items() if name in OPTION_NAMES})
    check_choice(motion, "motion", MOTIONS)
    check_choice(extent, "extent", get_args(Extent))
    if extent == "all" and like is not None:
        raise SparsrError("like and extent all both give the field of view: leave one out")
    start = time.perf_counter()
    with using_threads(threads), reporting_to(progress):
        named, first = read_stacks(stacks, names)
        options = replace(options, guide=read_guide(guide, first))
        alone = _plan_alone(first, replace(options, guide=None), len(named))
        fusion = None
        if len(named) > 1:
            fusion = Fusion(named, target_of(alone), read_mask(mask, first), options)
            fusion.align(motion, everywhere=extent == "all")
        if fusion and len(fusion.used) > 1:
            image, record = _fused(fusion, alone, is_widened=extent == "all")
        else:
            image, record = _plan_alone(first, options, len(named)).run_and_check()
            record = lone_record(record, alone, named[0][0], fusion)
    image = replace(image, metadata=image.metadata | {"record": record})
    return Result(inputs.like(stacks[0], image), record | {"seconds": time.perf_counter() - start})


def _fused(fusion: Fusion, alone: Plan, *, is_widened: bool) -> tuple[Any, dict[str, Any]]:
    if not is_widened:
        return fused_image(fusion, alone), fused_record(fusion, alone)
    wide = widened(alone, fusion)
    fusion.aim_at(target_of(wide))
    return fused_image(fusion, wide), fused_record(fusion, wide) | {"resliced": "widened"}


def _plan_alone(first: Any, options: Options, count: int) -> Plan:
    """What `upscale` would do with the first stack, which settles the result's grid."""
    try:
        return Plan(first, options)
    except NothingToRestore:
        if count == 1:
            raise
        return Plan(first, replace(options, scale=1))
