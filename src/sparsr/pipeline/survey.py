"""What a sample of a channel shows: its levels, what is missing, how it was acquired, its noise."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.estimate import values
from sparsr.estimate.data_range import find_data_range, subsample, without_offset
from sparsr.estimate.drawings import Drawing, find_drawing
from sparsr.estimate.edges import strong_edges
from sparsr.estimate.interleave import Interleave, find_interleave
from sparsr.geometry.grid import scaled_grid
from sparsr.physics import Observation, Separable
from sparsr.pipeline.alpha import FAINT, WITH_ALPHA, opacity_levels, visible_planes, without_alpha
from sparsr.pipeline.colour import luma
from sparsr.pipeline.levels import Levels
from sparsr.pipeline.missing import Holes, finite, with_nan
from sparsr.pipeline.pictures import has_blur_to_estimate, is_picture, picture_profile
from sparsr.pipeline.profiles import Profiles, estimated_profiles
from sparsr.pipeline.scans import masked, undone

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

_WHOLE_VOLUME = 2**25  # up to this many voxels, the sample is all of a volume
_SAMPLE_SIDE = {2: 2048, 3: 320}  # by dimension: enough to estimate from, and quick on any input
_JPEG_BLOCK = 8


def samples_of(channel: Array, dimensions: int) -> list[Array]:
    """The middle of the first, the middle and the last frame of (*series, *space, sample)."""
    series, space = channel.shape[: -dimensions - 1], channel.shape[-dimensions - 1 : -1]
    frames = dict.fromkeys(tuple(int(at * (n - 1)) for n in series) for at in (0, 0.5, 1))
    return [channel[frame][middle(space)] for frame in frames]


def middle(shape: Shape) -> tuple[slice, ...]:
    """Whole JPEG blocks are cut from either end, so that their grid can still be found."""
    dimensions = 2 if min(shape) == 1 else len(shape)
    is_whole = dimensions == 3 and np.prod(shape) <= _WHOLE_VOLUME
    side = max(shape) if is_whole else _SAMPLE_SIDE[dimensions]
    starts = (max(n - side, 0) // (2 * _JPEG_BLOCK) * _JPEG_BLOCK for n in shape)
    return tuple(slice(start, n - start) for start, n in zip(starts, shape, strict=True))


class Survey:
    """Each finding is made when it is first asked for, on the sample with the most contrast.

    Attributes:
        sample: (*space, sample) in the input's units, with NaN wherever the data is missing.
        is_instrument: The values are a scanner's or a microscope's own, not a picture's.
    """

    def __init__(self, plan: Plan, samples: list[Array]) -> None:
        self.plan, image, self.is_series = plan, plan.image, len(samples) > 1
        sample = max(samples, key=_contrast) if self.is_series else samples[0]
        self.is_instrument = image.kind != "photo" and image.colour is None
        self.is_ct = values.is_ct(image, sample)
        self.holes = Holes.of(image, is_ct=self.is_ct)
        shown = without_alpha(self.holes.hide(sample), image.colour)
        found = find_data_range(shown, image.kind)
        found = without_offset(found, shown) if self.is_instrument else found
        self.data_range = plan.options.data_range or found
        if self.is_instrument:
            self.holes = replace(self.holes, data_range=found)
        self.sample = self.holes.hide(sample)
        self.grid = scaled_grid(sample.shape[:-1], plan.grid.factors)

    @cached_property
    def levels(self) -> Levels:
        """Zero is a floor unless there are negatives, and saturated values are bounds as well."""
        levels = Levels.of_type(self.plan.dtype, self.data_range)
        lowest, highest = values.saturation(self.sample) if self.is_instrument else (0, np.inf)
        # A pile above zero is more often a uniform tissue, or a camera's offset, than a limit.
        lowest = lowest if -np.inf < lowest < 0 else 0.0
        levels = replace(levels, lowest=lowest, highest=min(highest, levels.highest))
        return levels.admitting(self.sample)

    @cached_property
    def every_zero_is_masked(self) -> bool:
        return values.zeros_are_a_mask(self.sample)

    @cached_property
    def interleave(self) -> Interleave | None:
        """Frames of a series move differently, and with `noise=0` the input must come back."""
        plan, image = self.plan, self.plan.image
        if not self._is_stack or self.is_ct or image.encoding == "3D" or self.is_series:
            return None
        if plan.options.noise == 0 or image.uneven_slices is not None:
            return None
        rows, columns = (image.spacing[axis] for axis in plan.in_plane)
        return find_interleave(self._slices, (rows, columns)) if rows and columns else None

    @cached_property
    def drawing(self) -> Drawing | None:
        """Only a picture whose blur is left to be estimated is ever treated as one."""
        is_sought = has_blur_to_estimate(self.plan)
        return find_drawing(self.measured_luma, self._edges) if is_sought else None

    @cached_property
    def profiles(self) -> Profiles:
        if has_blur_to_estimate(self.plan):
            shown = self.measured_luma, self._edges, self.drawing
            profile, reason = picture_profile(*shown, self.plan.options.quality)
            return (profile, profile), reason
        if not self._is_stack:
            return self.plan.profiles, self.plan.profile_reason
        is_excited = self.is_ct or self.interleave is not None
        return estimated_profiles(self.plan, self._slices, is_excited=is_excited)

    @cached_property
    def planes(self) -> list[Array]:
        """Normalised, on the coarse grid, and NaN where nothing was measured."""
        sample, plan = self.sample, self.plan
        if plan.image.colour in WITH_ALPHA:
            planes = visible_planes(sample, self.levels, opacity_levels(sample))
            return list(map(self.grid.shrunk, planes))
        if self.interleave and plan.across is not None:
            sample = undone(sample, self.interleave, plan.across, [0, 0, 0])
        return [self.grid.shrunk(with_nan(plane)) for plane in self.levels.normalised(sample)]

    @cached_property
    def measured_luma(self) -> Array:
        """With NaN also under a mask, whose zeros hold no noise, and where a picture is clear."""
        light = self._luma
        if self.plan.image.colour in WITH_ALPHA and is_picture(self.plan):
            return np.where(self.planes[-1] < FAINT, np.float32(np.nan), light)
        if not self.is_instrument or self.levels.lowest == 0:  # there the estimate sees the floor
            return light
        empty = masked(light, self.plan.in_plane, every_zero=self.every_zero_is_masked)
        return np.where(empty, np.float32(np.nan), light)

    def observation(self, noise: float) -> Observation[Separable]:
        """The sample as a method would see it."""
        light = finite(self._luma)
        return Observation(light, self.grid.operator([p.plain for p in self.profiles[0]]), noise)

    @cached_property
    def _luma(self) -> Array:
        return luma(self.planes, self.plan.image.colour)

    @cached_property
    def _edges(self) -> Array:
        return strong_edges(self.measured_luma)

    @property
    def _is_stack(self) -> bool:
        plan = self.plan
        is_volume = plan.image.kind == "scan" and self.is_instrument and plan.across is not None
        return is_volume and plan.grid.factors[plan.across or 0] > 1

    @cached_property
    def _slices(self) -> Array:
        (plane,) = self.levels.normalised(self.sample)
        return self.plan.slices_first(with_nan(plane))


def _contrast(sample: Array) -> float:
    found = subsample(sample)
    return float(np.abs(found - found.mean()).mean()) if found.size else 0.0
