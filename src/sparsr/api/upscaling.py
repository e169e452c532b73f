"""Raising the resolution of an array or an image."""

import time
import warnings
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from sparsr._core.progress import Progress, reporting_to
from sparsr._core.types import Shape
from sparsr.api.kinds import keeps_kind
from sparsr.methods.base import Quality
from sparsr.model import Model
from sparsr.models.registry import requested
from sparsr.pipeline.cost import expected_cost
from sparsr.pipeline.inputs import is_lazy
from sparsr.pipeline.kernels import Blur
from sparsr.pipeline.options import OPTION_NAMES, Options, PerAxis
from sparsr.pipeline.plan import Plan, Result
from sparsr.pipeline.record import header_record


@dataclass(frozen=True)
class Estimate:
    """What a run would give and cost, as far as the header tells.

    Attributes:
        shape: The result's shape.
        seconds: A rough wall time.
        memory: A rough peak, in bytes.
        record: The part of the run's record that needs no pixels.
        why_no_uncertainty: Why the run can have no error map, or None if it can.
    """

    shape: Shape
    seconds: float
    memory: int
    record: dict[str, Any]
    why_no_uncertainty: str | None = None


@keeps_kind
def upscale(
    image: Any,
    scale: PerAxis | None = None,
    *,
    spacing: PerAxis | None = None,
    like: Any = None,
    align: Any = False,
    keep_tilt: bool = False,
    guide: Any = None,
    method: str | None = None,
    model: str | PathLike[str] | Model | None = None,
    quality: Quality = "balanced",
    blur: Blur | None = None,
    thickness: float | str | None = None,
    noise: float | str = "auto",
    denoise: float | None = None,
    self_check: bool = True,
    data_range: float | None = None,
    channel_axis: int | None = None,
    labels: bool | None = None,
    max_memory: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Any:
    """Restore an image on a finer grid that covers the same field of view.

    For thick slices it warns of a failed self-check, a stated thickness that the slices contradict,
    and a result that misses its input by much more than the noise.

    Args:
        image: A path; an image of sparsr, nibabel or SimpleITK; or a 2-D or 3-D array, of NumPy or
            Dask, with at most one more axis of channels.
        scale: One factor, or one per spatial axis in array order, from 1/64 to 64. It need not be
            whole. By default a picture is doubled, and a volume's thick axis is brought to its
            finest spacing.
        spacing: The spacing wanted, in place of `scale`: in the image's unit, or as text such as
            `1mm`. A bare array has no spacing.
        like: A volume, as a path or an image, whose grid the result takes. With `spacing`, it
            gives only the orientation and the field of view.
        align: Whether to register the image to `like` first, and not trust the headers. For
            labels and phase, the scan that they belong to, which is registered in their place.
        keep_tilt: Leave a tilted gantry's slices stacked at a slant, which ITK refuses in NIfTI.
        guide: A sharp volume of the same anatomy, in any contrast, as a path or an image. It is
            registered to the scan, and shows where the edges lie between the slices.
        method: One of `sparsr.methods.METHOD_NAMES`. By default the model's, or `cascade`.
        model: `photo`, `brain`, `ct`, `self` to learn from the input, a `Model`, or its file. By
            default the kind of image chooses.
        quality: `fast`, `balanced` or `best`.
        blur: The point-spread function: a name such as `box` or `gaussian:1.5`, one for each axis,
            or a measured kernel on the output grid. By default it is estimated for a picture, and
            follows from how a scan was acquired.
        thickness: The slice thickness, given as `spacing` is, in place of `blur`. By default the
            file's.
        noise: The noise's standard deviation in the image's own units, or `auto` to estimate it.
        denoise: The share of that noise to remove, from 0 to 1. By default all of it, but the
            cascade leaves scans and microscopy enough that faint spots keep their contrast, and
            leaves a picture some of a noise so faint that it may be texture.
        self_check: Whether to test the method on the scan's own slices first, falling back
            toward interpolation if it loses to that, and to compare the result with them after.
        data_range: The value of white. By default 255 for an 8-bit picture, and else estimated.
        channel_axis: An array's axis of channels. In 2-D, 3 of them are RGB and 4 are RGBA. Other
            channels are restored one by one.
        labels: Whether the image is a label map, whose result holds only its values. By default
            the image itself says, and a bare array is none.
        max_memory: A bound on the process's memory, in bytes or as text such as `2GB`.
        threads: By default, every available core. The result does not depend on it.
        progress: Called with what is being done, the steps finished and the steps in all.
        **parameters: The method's parameters, which `sparsr info METHOD` lists. An unknown name
            is an error.

    Returns:
        The kind of thing that `image` is, or an `Image` for a path. An array keeps its dtype, and
            a Dask array gives a lazy one. Any other scan of integers comes out as float32, unless
            it is a label map.

    >>> ramp = np.arange(20, dtype=np.uint8).reshape(4, 5)
    >>> fine = upscale(ramp, 3)
    >>> fine.shape, fine.dtype.name
    ((12, 15), 'uint8')
    """
    arguments = {name: value for name, value in locals().items() if name in OPTION_NAMES}
    found = Plan(image, Options(**arguments), channel_axis)
    if is_lazy(found.image.pixels):
        return found.run()
    result = found.result(None, progress, checks=self_check and found.restores_thick_slices)
    for warning in result.record["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return result.image


def plan(
    image: Any,
    scale: PerAxis | None = None,
    *,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Plan:
    """Estimate and choose all that `upscale` would with these arguments, but restore nothing yet.

    It takes all of `upscale`'s arguments. The `Plan` tells what was found, and runs any region.

    >>> planned = plan(np.random.default_rng(0).random((200, 300)), 4, noise=0)
    >>> planned.shape, planned.record["model"]
    ((800, 1200), 'photo/cascade-4x4')
    >>> planned.run(np.s_[100:164, -32:]).shape
    (64, 32)
    """
    own = {name: options.pop(name) for name in OPTION_NAMES & options.keys() - {"parameters"}}
    found = Plan(image, Options(scale, **own, parameters=options), channel_axis)
    with reporting_to(progress):
        _ = found.channels
    return found


def restore(
    image: Any,
    options: Options,
    *,
    channel_axis: int | None = None,
    progress: Progress | None = None,
    uncertainty: bool = False,
) -> Result:
    """`upscale`, with a record of what was assumed and of how well the result gives the input back.

    Args:
        image: As for `upscale`.
        options: The other arguments of `upscale`.
        channel_axis: As for `upscale`.
        progress: As for `upscale`.
        uncertainty: Whether to make the error map too, as `Plan.run_with_uncertainty` does.

    Returns:
        The image with its record. Warnings are listed in the record, and are not raised.

    >>> result = restore(1 + np.eye(8), Options(scale=2, noise=0))
    >>> result.record["output_shape"], result.record["agreement_db"] > 40
    ([16, 16], True)
    """
    start = time.perf_counter()
    found = Plan(image, options, channel_axis).result(
        None, progress, checks=True, uncertainty=uncertainty
    )
    return replace(found, record=found.record | {"seconds": time.perf_counter() - start})


@keeps_kind
def interpolate(image: Any, options: Options, *, channel_axis: int | None = None) -> Any:
    """Plain bicubic interpolation onto the grid that `restore` gives with the same options."""
    found = Plan(image, options, channel_axis)
    found.method, found.model = requested("bicubic", None)
    return found.run()


def estimate(
    header: Any, options: Options, *, channel_axis: int | None = None, uncertainty: bool = False
) -> Estimate:
    """Plan a run without reading a pixel, and raise as the run would if it is past a limit.

    `header` is an array or an `Image`, of whose pixels only the shape and dtype are used. With
    `uncertainty`, the cost includes the error map if there can be one.

    >>> estimate(np.broadcast_to(np.uint8(0), (4000, 6000)), Options(scale=2)).shape
    (8000, 12000)
    """
    found = Plan(header, options, channel_axis)
    cost = expected_cost(found, uncertainty and not found.why_no_uncertainty)
    return Estimate(found.shape, *cost, header_record(found), found.why_no_uncertainty)


def check(options: Options) -> None:
    """Raise what can be raised before any image is read: a bad method, parameter or model."""
    method, model = requested(options.method, options.model)
    method.configure(options.parameters, model)
