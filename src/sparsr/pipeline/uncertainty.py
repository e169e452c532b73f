"""The error map of a block: each voxel's expected error, in the scan's own units."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.data_range import subsample
from sparsr.estimate.uncertainty import Circumstances
from sparsr.geometry.grid import Block
from sparsr.geometry.resampling import resample
from sparsr.geometry.tiling import Footprint
from sparsr.image import Image
from sparsr.methods.composite import split_passes
from sparsr.models.registry import FOLDER
from sparsr.physics import Axis, Profile, Separable
from sparsr.pipeline.channel import Channel
from sparsr.pipeline.findings import Findings
from sparsr.pipeline.inputs import is_lazy
from sparsr.pipeline.missing import finite
from sparsr.pipeline.scans import masked, undone
from sparsr.pipeline.survey import middle

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

WEIGHTS = FOLDER / "uncertainty.txt"
_LONGEST = 256  # slices in a block, since the conditions take a dense matrix
_MARGIN = 2  # coarse samples of the result that are read around a block
_ARRAYS = {1: 8, 2: 6}  # by step: float32 arrays like a block's result, that result among them


def why_no_uncertainty(plan: Plan) -> str | None:
    image = plan.image
    if image.meaning != "intensity":
        return f"the error map is for intensities, and this image holds {image.meaning}"
    if plan.across is None or image.kind == "photo" or image.colour:
        return "the error map is for grey volumes of thick slices, not for pictures"
    if plan.method.interpolates:
        return f"the error map is for restored slices, and {plan.method.name} only interpolates"
    if not plan.restores_thick_slices:
        return "the error map is for thick slices that are made thinner, and this run makes none"
    if is_lazy(image.pixels):
        return "the error map needs an array in memory, not a Dask array"
    return None


@dataclass(frozen=True)
class ErrorMap:
    """For one channel. Pixels are (*space, sample), as a `Step` takes and gives them.

    A guide leaves the share `guided` of the error, by its own held-out gain where it covers.
    """

    findings: Findings
    across: int
    circumstances: Circumstances
    guided: float = 1.0

    @classmethod
    def of(cls, plan: Plan, channel: Channel) -> ErrorMap:
        found, facts = channel.findings, channel.facts
        assert found and plan.across is not None
        zoom = math.sqrt(math.prod(plan.grid.gains[axis] for axis in plan.in_plane))
        noise, is_magnitude = facts["noise"] / found.data_range, found.is_magnitude
        circumstances = Circumstances(plan.anisotropy, noise, facts["denoise"], is_magnitude, zoom)
        guide = facts.get("guide") or {}
        decibels = (guide["gain_db"] or 0) * guide["coverage"] if guide.get("used") else 0
        return cls(found, plan.across, circumstances, 10 ** (-decibels / 20))

    def footprint(self, grid: Block, restoring: Footprint) -> Footprint:
        """For restoring and then mapping. Only the input is read as far as the whole reach."""
        axes = grid.operator(self.findings.profiles).axes
        reaches = (self.circumstances.reach * (n != self.across) for n in range(3))
        halo = tuple(max(own + _MARGIN, n) for own, n in zip(restoring.halo, reaches, strict=True))
        longest = list(restoring.longest or grid.shape("coarse"))
        if axes[self.across].is_local and not axes[self.across].uneven:
            longest[self.across] = min(longest[self.across], _LONGEST)
        steps = tuple(1 if n == self.across else self.circumstances.step for n in range(3))
        own = Footprint(
            halo, 4 * _ARRAYS[max(steps)] * math.prod(grid.gains), steps, tuple(longest)
        )
        return own | restoring

    def apply(self, pixels: Array, result: Array, block: Block) -> Array:
        """0 where the result is a copy of the input's mask or padding, and NaN where it is NaN."""
        known, errors = self.findings.holes.hide(pixels), np.empty(result.shape, np.float32)
        if interleave := self.findings.interleave:
            fitted = middle(tuple(span.line.source for span in block.spans))
            corner = [s.source.start - at.start for s, at in zip(block.spans, fitted, strict=True)]
            known = undone(known, interleave, self.across, corner)
        _, in_plane = self._operators(block)
        smooth = Separable(tuple(replace(axis, profile=Profile()) for axis in in_plane.axes))
        for sample in range(result.shape[-1]):
            seen = self.evidence(known[..., sample], result[..., sample], block)
            found = np.moveaxis(self.circumstances.deviations(*seen, _weights()), 2, self.across)
            found = found if self.circumstances.zoom == 1 else np.abs(smooth.interpolate(found))
            np.multiply(
                found, np.float32(self.guided * self.findings.data_range), out=errors[..., sample]
            )
        in_slices = tuple(axis for axis in range(3) if axis != self.across)
        empty = masked(pixels, in_slices, every_zero=self.findings.every_zero_is_masked)
        if empty.any():
            errors[block.nearest(empty) & (result == 0)] = 0
        if (missing := ~np.isfinite(known)).any():
            errors[block.nearest(missing)] = 0
            errors[np.isnan(result)] = np.nan
        return errors

    def evidence(self, known: Array, result: Array, block: Block) -> tuple[Array, Array, Axis]:
        """The slices, the result at their resolution in plane, and the axis that links the two."""
        axis, in_plane = self._operators(block)
        slices, restored = (
            np.divide(own, self.findings.data_range).astype(np.float32, copy=False)
            for own in (known, result)
        )
        if (missing := ~np.isfinite(slices)).any():
            restored[block.nearest(missing)] = np.nan
        slices, restored = block.shrunk(finite(slices)), finite(restored)
        restored = restored if self.circumstances.zoom == 1 else in_plane.forward(restored)
        slices, restored = (np.moveaxis(own, self.across, 2) for own in (slices, restored))
        return np.ascontiguousarray(slices), np.ascontiguousarray(restored), axis

    def _operators(self, block: Block) -> tuple[Axis, Separable]:
        """How the block was measured across its slices, and within them."""
        operator = block.operator(self.findings.profiles)
        return operator.axes[self.across], split_passes(operator, self.across)[0]


class Errors(NamedTuple):
    """An error map to make beside a result, and the array like the result's that it goes in."""

    map: ErrorMap
    out: Array


def moved_errors(errors: Array, mapping: Array, out: Array) -> None:
    """Fill `out` from `errors`, both (*space, sample), as `move` does for their result."""
    for plane, result in zip(np.moveaxis(errors, -1, 0), np.moveaxis(out, -1, 0), strict=True):
        np.maximum(resample(plane, mapping, result.shape, fill=0), 0, out=result)


def described(result: Image, errors: Array) -> Image:
    """The errors as an image on their result's grid. They have no padding, and no diffusion."""
    return replace(result, pixels=errors, padding=None, gradients=None)


def typical_error(errors: Array) -> float:
    """The root of the mean variance, over the voxels that were estimated."""
    found = subsample(errors)
    return math.sqrt(np.square(found).sum() / max(np.count_nonzero(found), 1))


@cache
def _weights() -> Array:
    return np.loadtxt(WEIGHTS).T
