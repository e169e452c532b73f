"""Bringing a guide onto the scan, and giving each channel the correction that it learns from it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import thread_count, using_threads
from sparsr._core.types import Array
from sparsr.estimate.registration import register
from sparsr.estimate.registration.pyramid import Volume
from sparsr.geometry.axes import ALIKE, spatial_shape, stacked
from sparsr.geometry.grid import Line, whole_grid
from sparsr.geometry.resampling import resample
from sparsr.guidance.driver import Guidance, follow
from sparsr.guidance.pair import Slicing
from sparsr.guidance.stages import TILE_BYTES
from sparsr.image import Image
from sparsr.physics import Axis
from sparsr.pipeline import blocks
from sparsr.pipeline.channel import Channel
from sparsr.pipeline.cost import room_for_blocks
from sparsr.pipeline.guide.header import Guide
from sparsr.pipeline.guide.step import Guided, Keeping
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import Missing, finite
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.step import find, replaced
from sparsr.pipeline.target import coverage

_UNBOUNDED = Levels.of_type(np.dtype(np.float32), 1.0)


def guided_channels(guide: Guide, unguided: list[Channel]) -> list[Channel]:
    """Each channel learns its own relation to the guide, and says in its facts how that went."""
    plan, placed = guide.plan, dict.fromkeys(("coverage", "transform"))
    if reason := guide.why_unused:
        return [_told(own, Guidance(reason=reason), placed) for own in unguided]
    image = guide.read(pixels=True)
    (pose,) = (register(plan.image, own) for own in track([image], "Registering the guide"))
    if pose.failure:
        failed = Guidance(reason=f"it cannot be registered to the scan, as {pose.failure}")
        return [_told(own, failed, placed) for own in unguided]
    placed = {
        "coverage": coverage(plan.image, image, pose.transform),
        "transform": pose.transform.tolist(),
    }
    sharp = _moved(image, pose.transform, guide.working.header)
    working = unguided if guide.working.grid == plan.grid else guide.working.channels
    channels = []
    for channel, own, source in zip(unguided, working, stacked(plan.image), strict=True):
        scan, restored = _unguided(guide, own, source.reshape(source.shape[-4:]))
        found = _followed(guide, find(own.step, Scalar), scan, sharp)
        corrected = _corrected(
            guide, channel, found.correction, restored if own is channel else None
        )
        channels.append(_told(corrected, found, placed))
    return channels


def _told(channel: Channel, guidance: Guidance, placed: dict[str, Any]) -> Channel:
    outcome = {"used": not guidance.reason, "reason": guidance.reason, "gain_db": guidance.gain_db}
    return replace(channel, facts=channel.facts | {"guide": outcome | placed})


def _moved(image: Image, transform: Array, target: Image) -> Array:
    """The image on the target's grid, with a data range of 1, and NaN where it shows nothing."""
    volume, finest = Volume.of(image), min(target.spacing)
    volume = volume.at(np.where(volume.spacing * ALIKE < finest, finest, volume.spacing))
    mapping = np.linalg.solve(volume.affine, transform @ target.affine)
    return resample(volume.values, mapping, spatial_shape(target))


def _unguided(guide: Guide, channel: Channel, source: Array) -> tuple[Array, Array]:
    """The result, normalised and NaN in its holes, and what `Keeping` kept of it.

    `channel` is of the working plan, and `source` (*space, 1) its input.
    """
    plan, scalar = guide.working, find(channel.step, Scalar)
    restored = np.full(plan.grid.shape("output"), np.nan, np.float32)
    scan = np.empty((*restored.shape, 1), plan.dtype)
    step = replaced(channel.step, Scalar, Keeping(scalar, restored))
    blocks.run(step, plan.grid, source, scan, room_for_blocks(guide.plan, guide.plan.shape))
    (scan,) = scalar.levels.normalised(scan)
    np.copyto(restored, scan, where=np.isnan(restored))  # no step runs on a constant block
    missing = ~np.isfinite(find(channel.step, Missing).holes.hide(source)[..., 0])
    scan[plan.grid.nearest(missing)] = np.nan
    return scan, restored


def _followed(guide: Guide, scalar: Scalar, scan: Array, sharp: Array) -> Guidance:
    """`scalar` is the working plan's, and both volumes are on its grid."""
    plan, memory = guide.working, room_for_blocks(guide.plan, guide.plan.shape)
    scan, sharp = (np.ascontiguousarray(plan.slices_first(own)) for own in (scan, sharp))
    known = np.isfinite(scan) & np.isfinite(sharp)
    axis = plan.grid.operator(scalar.profiles).axes[guide.across]
    restorer = partial(_restored, scalar=scalar, across=guide.across, memory=memory)
    slicing = Slicing(axis, scalar.noise, restorer)
    with using_threads(min(thread_count(), 1 + int(memory // TILE_BYTES))):
        return follow(finite(scan), finite(sharp), known, slicing, plan.options.quality)


def _restored(slices: Array, axis: Axis, *, scalar: Scalar, across: int, memory: float) -> Array:
    """Any (slices, rows, columns) that `axis` measured, restored as `scalar` restores the scan."""
    out = np.empty((axis.fine, *slices.shape[1:]), np.float32)
    source, target = (np.moveaxis(own, 0, across)[..., None] for own in (slices, out))
    lines = [Line.scaled(length, 1.0) for length in source.shape[:3]]
    lines[across] = Line(axis.coarse, axis.factor, axis.fine, axis.uneven)
    step = replace(scalar, levels=_UNBOUNDED, projection_rounds=0)
    with reporting_to(unheard):
        blocks.run(step, whole_grid(lines), source, target, memory)
    return out


def _corrected(
    guide: Guide, channel: Channel, correction: Array | None, restored: Array | None
) -> Channel:
    """Where the result has the coarser grid, the correction is first shrunk without aliasing."""
    if correction is None:
        return channel
    grid, image, working = guide.plan.grid, guide.plan.image, guide.working
    volume = Volume(np.moveaxis(correction, 0, guide.across), working.header.affine)
    volume = volume.at(
        volume.spacing * np.maximum(np.divide(working.grid.factors, grid.factors), 1)
    )
    mapping = np.linalg.solve(volume.affine, grid.holding(image, image.pixels).affine)
    guided = Guided(find(channel.step, Scalar), volume.values, mapping, restored)
    return replace(channel, step=replaced(channel.step, Scalar, guided))
