"""The plan: everything that was estimated and chosen for one input, ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.progress import Progress, reporting_to
from sparsr._core.threads import using_threads
from sparsr._core.types import Array, Shape
from sparsr.geometry.axes import THICK, slice_axis, stacked, with_spatial_shape
from sparsr.geometry.grid import Block
from sparsr.image import Image
from sparsr.io.base import blank
from sparsr.models.registry import requested
from sparsr.models.selection import whole
from sparsr.pipeline import blocks
from sparsr.pipeline.channel import Channel, coarse_spacing, plan_channel
from sparsr.pipeline.cost import room_for_blocks
from sparsr.pipeline.factors import covering_its_slices, output_grid
from sparsr.pipeline.guide.header import Guide
from sparsr.pipeline.inputs import as_image, is_array, is_lazy, like, result_dtype
from sparsr.pipeline.options import Options
from sparsr.pipeline.profiles import stated_profiles
from sparsr.pipeline.record import UNCERTAINTY, full_record, header_record
from sparsr.pipeline.reslicing import Reslicing
from sparsr.pipeline.survey import samples_of
from sparsr.pipeline.uncertainty import ErrorMap, Errors, described, why_no_uncertainty
lazy from sparsr.pipeline.dask_arrays import run_lazily
lazy from sparsr.pipeline.guide.channels import guided_channels


@dataclass(frozen=True)
class Result:
    """What a run gives.

    Attributes:
        image: The upscaled image, as the kind of thing that the input was.
        record: What was estimated and chosen, as values that `json.dumps` accepts.
        uncertainty: Each voxel's expected error, if that was asked for, and otherwise None.
    """

    image: Any
    record: dict[str, Any]
    uncertainty: Any = None


class Plan:
    """How one input is restored. It can be pickled, and run on any region, any number of times.

    Making one reads only the header. The pixels are looked at once, when `channels` is first used.

    Attributes:
        image: The input.
        grid: The grid that the input is restored on, and where it lies on the input.
        reslicing: How the result moves from there to a grid along other axes, if it does.
        profiles: The point-spread function along each spatial axis, as far as the header tells.
        dtype: The result's type.
        guide: The sharp scan that guides it, if there is one.
    """

    def __init__(self, given: Any, options: Options, channel_axis: int | None = None) -> None:
        self.given, self.options = given, options
        self.method, self.model = requested(options.method, options.model)
        self.method.configure(options.parameters, self.model)
        self.image = covering_its_slices(as_image(given, channel_axis, options.labels))
        if is_array(given) and (options.spacing or options.like is not None):
            raise SparsrError(
                "an array has no spacing, so give a scale, or wrap it: "
                "sparsr.Image(array, 'XYZ', np.diag([dx, dy, dz, 1]))"
            )
        self.dtype = result_dtype(given, self.image)
        factors = self.model.factors if self.model else ()
        self.reslicing = moves = Reslicing.of(self.image, options, factors)
        self.grid: Block = moves.grid if moves else output_grid(self.image, options, factors)
        self._output = moves.output if moves else self.grid
        found = stated_profiles(self.image, self.grid.factors, options, self.model)
        self.profiles, self.profile_reason = found
        self.guide = None if options.guide is None else Guide(self)

    @property
    def shape(self) -> Shape:
        """The shape of the result."""
        return with_spatial_shape(self.image, self._output.shape("output"))

    @property
    def header(self) -> Image:
        """The result, with pixels that are zeros and take no memory."""
        if self.reslicing:
            return self.reslicing.header
        return self.grid.holding(self.image, blank(self.shape, self.dtype))

    @cached_property
    def across(self) -> int | None:
        """Among the spatial axes, the one across a volume's slices."""
        return slice_axis(self.image, self.grid.factors)

    @property
    def in_plane(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.grid.spans)) if axis != self.across)

    @property
    def anisotropy(self) -> float:
        """How many of their finest pixels apart the slices are, as they are restored."""
        spacing = coarse_spacing(self, self.grid.gains)
        return 1.0 if self.across is None else spacing[self.across] / min(spacing)

    @property
    def restores_thick_slices(self) -> bool:
        """Whether the run is of the kind that has a self-check and an uncertainty."""
        image = self.image
        if self.across is None or image.kind == "photo" or image.colour or self.method.interpolates:
            return False
        is_thick = round(self.anisotropy, 3) >= THICK and whole(self.grid.gains[self.across]) > 1
        return is_thick and image.meaning == "intensity"

    def slices_first(self, plane: Array) -> Array:
        """An array on the spatial axes, viewed as (slices, rows, columns)."""
        return plane[None] if self.across is None else np.moveaxis(plane, self.across, 0)

    @cached_property
    def channels(self) -> list[Channel]:
        """What was estimated and chosen for each channel."""
        samples = (samples_of(own, len(self.grid.spans)) for own in stacked(self.image))
        with using_threads(self.options.threads):
            found = [plan_channel(self, list(map(np.asarray, own))) for own in samples]
            if self.guide is None:
                return found
            return guided_channels(self.guide, found)

    @property
    def record(self) -> dict[str, Any]:
        """What was estimated and chosen: a run's record, without its agreement and its time."""
        return full_record(self, [None] * len(self.channels))

    def run(
        self, region: Sequence[slice] | None = None, *, progress: Progress | None = None
    ) -> Any:
        """The result, as the kind of thing that the input was.

        Args:
            region: A slice of the result for each spatial axis. Only that much is restored.
            progress: Called with what is being done, the steps finished and the steps in all.
        """
        if region is None and is_lazy(self.image.pixels):
            return self._finished(run_lazily(self), header_record(self))
        return self.result(region, progress).image

    @property
    def why_no_uncertainty(self) -> str | None:
        """Why `run_with_uncertainty` would raise, or None. It follows from the header."""
        return why_no_uncertainty(self)

    def run_with_uncertainty(
        self, region: Sequence[slice] | None = None, *, progress: Progress | None = None
    ) -> tuple[Any, Any]:
        """What `run` gives, and the same kind of thing with each voxel's expected error.

        That is a standard deviation in the input's units, as float32.
        """
        found = self.result(region, progress, uncertainty=True)
        return found.image, found.uncertainty

    def run_and_check(self, progress: Progress | None = None) -> tuple[Any, dict[str, Any]]:
        """The result, and the record with how well it gives the input back."""
        found = self.result(None, progress, checks=True)
        return found.image, found.record

    def result(
        self,
        region: Sequence[slice] | None,
        progress: Progress | None,
        *,
        checks: bool = False,
        uncertainty: bool = False,
    ) -> Result:
        """All that a run can give. With `checks`, the record has the agreement with the input."""
        if uncertainty and (reason := self.why_no_uncertainty):
            raise SparsrError(reason)
        if is_lazy(self.image.pixels):
            raise SparsrError("a Dask array is only restored whole and lazily: slice its result")
        part = self._output if region is None else self._output.covering(region)
        with using_threads(self.options.threads), reporting_to(progress):
            pixels, errors, residuals = self._restored(part, checks, uncertainty)
        record = full_record(self, residuals, errors)
        image = part.holding(self.reslicing.header if self.reslicing else self.image, pixels)

        def finished(own: Image, record: dict[str, Any]) -> Any:
            return self._finished(own if region is None else part.cropped(own, region), record)

        if errors is None:
            return Result(finished(image, record), record)
        mapped = finished(described(image, errors), record | UNCERTAINTY)
        return Result(finished(image, record), record, mapped)

    def _finished(self, image: Image, record: dict[str, Any]) -> Any:
        """The record goes with the result, so that a saved one cannot pass for acquired data."""
        return like(self.given, replace(image, metadata=image.metadata | {"record": record}))

    def _restored(
        self, part: Block, checks: bool, uncertainty: bool
    ) -> tuple[Array, Array | None, list[float | None]]:
        """The part's pixels, perhaps their errors, and each channel's residual."""
        shape = with_spatial_shape(self.image, part.shape("kept"))
        memory = room_for_blocks(self, shape, uncertainty)
        pixels = np.empty(shape, self.dtype)
        errors = np.empty(shape, np.float32) if uncertainty else None
        run, residuals = self.reslicing.run if self.reslicing else blocks.run, []
        for index, channel in enumerate(self.channels):
            source, out = stacked(self.image)[index], stacked(self.image, pixels)[index]
            own = None
            if errors is not None:
                own = Errors(ErrorMap.of(self, channel), stacked(self.image, errors)[index])
            residuals.append(
                run(channel.step, part, source, out, memory, checks=checks, errors=own)
            )
        return pixels, errors, residuals
