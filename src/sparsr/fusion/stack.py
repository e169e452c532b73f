"""One stack of slices: what it measured, where, how far it is trusted, and its own restoration."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sparsr._core.progress import reporting_to, unheard
from sparsr._core.types import Array, Shape
from sparsr.geometry.resampling import corners, resample, translation, within
from sparsr.geometry.tiling import box_between
from sparsr.geometry.warping import regridded
from sparsr.image import Image
from sparsr.physics import Observation, Profile, Slices
from sparsr.pipeline.options import Options
from sparsr.pipeline.plan import Plan

# Of the data range. Errors of pose and profile are at least this large, however clean a scan is.
LEAST_NOISE = 0.005
_SAMPLES = (24, 24, 24)  # of a field of view, to measure an overlap


class Grid(NamedTuple):
    """Samples of `shape`, whose indices `affine` takes to the world."""

    affine: Array
    shape: Shape

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def part(self, window: tuple[slice, ...]) -> Grid:
        shape = tuple(side.stop - side.start for side in window)
        return Grid(self.affine @ translation([side.start for side in window]), shape)

    def divided(self, shape: Shape) -> Grid:
        """The same field of view, in so many samples."""
        ratios = np.divide(self.shape, shape)
        return Grid(self.affine @ translation((ratios - 1) / 2) @ np.diag([*ratios, 1]), shape)

    def at_spacing(self, spacing: float | Array) -> Grid:
        counts = np.maximum(np.rint(self.spacing * self.shape / spacing), 1)
        return self.divided(tuple(map(int, counts)))

    def share_in(self, other: Grid) -> float:
        """The share of its field of view that lies in the other's."""
        mapping = np.linalg.solve(other.affine, self.divided(_SAMPLES).affine)
        return float(within(other.shape, mapping, _SAMPLES).mean())

    def box_around(self, other: Grid) -> Array:
        """(2, 3): the least and the greatest index in the other's field of view, as floats."""
        to_edges = np.linalg.solve(self.affine, other.affine) @ translation([-0.5] * 3)
        ends = corners(to_edges, tuple(n + 1 for n in other.shape))
        return np.array([ends.min(axis=0), ends.max(axis=0)])

    def holding(self, boxes: Sequence[Array]) -> Grid:
        """Carried on past its ends, to every sample that lies in one of these boxes."""
        low, high = np.ceil(np.min(boxes, axis=(0, 1))), np.floor(np.max(boxes, axis=(0, 1))) + 1
        return self.part(box_between(np.minimum(low, 0), np.maximum(high, self.shape)))

    def window_around(self, indices: Array, margin: float) -> tuple[slice, ...]:
        """The part that holds these indices (n, 3), with a margin in the world's unit."""
        reach = margin / self.spacing
        ends = np.floor(indices.min(axis=0) - reach), np.ceil(indices.max(axis=0) + reach) + 1
        return box_between(*np.clip(ends, 0, self.shape))


@dataclass(frozen=True, eq=False)
class Weighted(Observation[Slices]):
    """An observation whose pixels have the precisions `trust` / noise^2."""

    trust: Array = field(kw_only=True)

    def back_projected(self, values: Array | float) -> Array:
        """A'W values, for the precisions W."""
        return self.operator.adjoint(self.trust * values * np.float32(self.noise**-2))


@dataclass(frozen=True, eq=False)
class Stack:
    """Arrays are (slices, rows, columns), as shares of the first stack's data range.

    Attributes:
        trust: For each pixel, from 0 where it is missing or spoiled to 1.
        affine: From the indices to the first stack's world, for the stack as a whole.
        motions: (slices, 4, 4). From the indices at which a slice is stored to where it truly lay.
            They also hold the places and thicknesses of uneven slices.
        restored: The stack restored alone, over the same field of view. NaN marks its holes.
        is_calibrated: Its values mean the same in any scan, as Hounsfield units do.
        gain: By how much its values were multiplied, shading aside.
        least_cell: The width of its anchor's cells, which may be wider than its own.
        is_guided: A sharp scan helped its restoration.
    """

    data: Array
    trust: Array
    affine: Array
    motions: Array
    profile: Profile
    noise: float
    restored: Array
    is_calibrated: bool = False
    gain: float = 1.0
    least_cell: float = 0.0
    is_guided: bool = False

    @classmethod
    def of(cls, plan: Plan, data_range: float) -> Self:
        """The slices as the plan sees them, and its result. The first stack has `data_range`."""
        image, across, (channel,) = plan.image, plan.across, plan.channels
        found = channel.findings
        assert across is not None and found is not None
        scale = np.float32(1 / (data_range if found.is_ct else found.data_range))
        data = plan.slices_first(found.measured(plan)) * (scale * np.float32(found.data_range))
        with reporting_to(unheard):
            restored = plan.slices_first(found.holes.hide(plan.run().pixels)) * scale
        affine = image.affine[:, [across, *plan.in_plane, 3]]
        stated = Grid(affine, plan.slices_first(image.pixels).shape).divided(data.shape)
        motions = np.tile(np.eye(4), (len(data), 1, 1))
        if uneven := plan.grid.spans[across].line.uneven:
            places, widths = np.transpose(uneven)
            motions[:, 0, 0], motions[:, 0, 3] = widths, places - widths * np.arange(len(data))
        known = np.isfinite(data)
        return cls(
            np.where(known, data, 0).astype(np.float32, order="C"),
            known.astype(np.float32, order="C"),
            stated.affine,
            motions,
            found.profiles[across],
            max(channel.facts["noise"] * float(scale), LEAST_NOISE),
            restored,
            found.is_ct,
            data_range * float(scale),
        )

    @property
    def grid(self) -> Grid:
        return Grid(self.affine, self.data.shape)

    @cached_property
    def cells(self) -> Grid:
        """Cubes as wide as the slices are apart: the finest scale that any two stacks share."""
        return self.grid.at_spacing(max(*self.grid.spacing, self.least_cell))

    @cached_property
    def trust_in_cells(self) -> Array:
        return regridded(self.trust, self.cells.shape)

    @property
    def even(self) -> Self:
        """With evenly spaced slices that held still, as `restoring` takes them."""
        return replace(self, motions=np.tile(np.eye(4), (len(self.data), 1, 1)))

    def operator(self, grid: Grid) -> Slices:
        poses = np.linalg.solve(grid.affine, self.affine) @ self.motions
        return Slices(poses, self.data.shape[1:], grid.shape, self.profile)

    def held_still(self, volume: Array, grid: Grid) -> Array:
        """y + (A_still - A) x: the slices had they not moved, with their noise and fine detail."""
        now = self.operator(grid)
        rest = (self.data - now.forward(volume)) * (now.inside() & (self.trust > 0))
        return self.even.operator(grid).forward(volume) + rest

    def observation(self, grid: Grid) -> Weighted | None:
        """Of a volume on `grid`, by only the pixels that lie near it. None if there are none."""
        poses = self.operator(grid).poses
        ends = [corners(inverse, grid.shape) for inverse in np.linalg.inv(poses)]
        window = self.grid.window_around(np.vstack(ends), grid.spacing.max())
        if not (data := self.data[window]).size:
            return None
        poses = poses[window[0]] @ translation([side.start for side in window])
        operator = Slices(poses, data.shape[1:], grid.shape, self.profile)
        return Weighted(data, operator, self.noise, trust=self.trust[window])

    def restored_on(self, grid: Grid) -> Array:
        """NaN where the stack shows nothing."""
        own = self.grid.divided(self.restored.shape)
        return resample(self.restored, np.linalg.solve(own.affine, grid.affine), grid.shape)

    def trust_on(self, grid: Grid) -> Array:
        coarse = grid.at_spacing(self.cells.spacing.min() / 2)
        mapping = np.linalg.solve(self.cells.affine, coarse.affine)
        found = regridded(resample(self.trust_in_cells, mapping, coarse.shape, fill=0), grid.shape)
        return np.clip(found, 0, 1, out=found)

    def placed(self, transform: Array) -> Self:
        """The stack in another world, to which `transform` leads."""
        return replace(self, affine=transform @ self.affine)

    def shrunk(self, pixel: float) -> Self:
        """With pixels no finer than that."""
        grid = self.grid.at_spacing(np.maximum(self.grid.spacing, [0, pixel, pixel]))
        change = np.linalg.solve(self.affine, grid.affine)
        return replace(
            self,
            data=regridded(self.data, grid.shape),
            trust=np.clip(regridded(self.trust, grid.shape), 0, 1),
            affine=grid.affine,
            motions=np.linalg.solve(change, self.motions) @ change,
        )

    def restoring(self, data: Array, options: Options) -> Self:
        """With the restoration of other slices, which were acquired as its own were."""
        with reporting_to(unheard):
            return replace(self, restored=self.plan_for(data, options).run().pixels)

    def plan_for(self, data: Array, options: Options) -> Plan:
        stated = replace(
            options, scale=np.divide(self.restored.shape, data.shape).tolist(), denoise=None
        )
        stated = replace(stated, blur=str(self.profile), noise=self.noise, data_range=1)
        image = Image(data, "ZYX", self.affine, encoding="3D" if self.profile.is_band else "2D")
        return Plan(image, stated)
