"""A plan's guide, as far as the headers tell: whether it can serve, on which grid, at what cost."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr.geometry.axes import THICK, near_spacing, spatial_shape, stacked
from sparsr.image import Image
from sparsr.pipeline.inputs import is_array, is_lazy
from sparsr.pipeline.options import QUALITIES
from sparsr.pipeline.target import reference_volume

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

_MOST_VOXELS_PER_SLICE = 8  # the relation between two contrasts is lost in noise at a finer scale
# At each quality, on one core: to learn, and to follow for a million voxels.
_SECONDS = ((2.5, 0.6), (6.0, 1.3), (12.0, 1.9))
_BYTES_PER_VOXEL, _BYTES_PER_EXAMPLE_VOXEL, _EXAMPLE_VOXELS = 48, 170, 3e6


class Guide:
    """Making one raises if the guide is too coarse.

    Attributes:
        across: The scan's axis across its slices.
        resolution: The guide's spacing in that direction.
    """

    def __init__(self, plan: Plan) -> None:
        image, self.plan = plan.image, plan
        if is_array(plan.given) or is_lazy(image.pixels) or plan.across is None:
            raise SparsrError("only a volume with a grid, and no Dask array, can be guided")
        self.across, header = plan.across, self.read(pixels=False)
        if image.unstated_spacing or header.unstated_spacing:
            raise SparsrError("a scan and its guide must both state their spacing")
        apart, unit = image.spacing[self.across], image.unit or "units"
        normal = image.affine[:3, self.across] / apart
        self.resolution = float(np.linalg.norm(normal @ header.affine[:3, :3]))
        self._voxels = math.prod(spatial_shape(header))
        if round(apart / self.resolution, 3) < THICK:
            raise SparsrError(
                f"the guide is too coarse: across the scan's slices, which are {apart:.3g} {unit} "
                f"apart, it has a sample every {self.resolution:.3g} {unit}, and needs one every "
                f"{apart / THICK:.3g} or less"
            )

    def read(self, *, pixels: bool) -> Image:
        """With its world in the scan's unit."""
        plan = self.plan
        return reference_volume(plan.options.guide, "guide", plan.image.unit, pixels=pixels)

    @property
    def why_unused(self) -> str | None:
        """Why this kind of run takes nothing from any guide."""
        image = self.plan.image
        if not self.plan.restores_thick_slices:
            return "it serves only to restore the intensities of thick slices"
        if image.gradients is not None or math.prod(stacked(image).shape[1:-4]) > 1:
            return "the volumes of a series are not guided"
        return None

    @cached_property
    def working(self) -> Plan:
        """The unguided plan on nearly cubic voxels, as fine as both scans resolve."""
        plan, spacing = self.plan, np.array(self.plan.image.spacing)
        apart, pixel = spacing[self.across], max(spacing[axis] for axis in plan.in_plane)
        wanted = min(max(pixel, self.resolution, apart / _MOST_VOXELS_PER_SLICE), apart / THICK)
        own = np.array(plan.grid.factors)
        is_near = near_spacing(spacing / own, wanted) != wanted
        # A model that the user gave serves its own factors only.
        factors = own if plan.model else np.where(is_near, own, spacing / wanted)
        unmoved: dict[str, Any] = {"spacing": None, "like": None, "align": False, "keep_tilt": True}
        options = replace(plan.options, scale=factors.tolist(), guide=None, **unmoved)
        return type(plan)(plan.image, options)

    @property
    def bytes(self) -> int:
        """About the most that is held at once, on one thread."""
        if self.why_unused:
            return 0
        voxels = math.prod(self.working.grid.shape("output"))
        learning = _BYTES_PER_EXAMPLE_VOXEL * min(2 * voxels, _EXAMPLE_VOXELS)
        return int(8 * self._voxels + _BYTES_PER_VOXEL * voxels + learning)

    @property
    def seconds(self) -> float:
        """Roughly, on one core."""
        if self.why_unused:
            return 0.0
        learning, following = _SECONDS[QUALITIES.index(self.plan.options.quality)]
        millions = math.prod(self.working.grid.shape("output")) / 1e6
        each = learning * min(2e6 * millions / _EXAMPLE_VOXELS, 1) + following * millions
        return len(stacked(self.plan.image)) * each
