"""The paired-slices test of `estimate.pairs` on whole images, to be restored as any other."""

from dataclasses import replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.estimate import pairs
from sparsr.estimate.data_range import find_data_range
from sparsr.estimate.values import is_ct
from sparsr.geometry.axes import (
    THICK,
    first_volume,
    slice_axis,
    spatial_letters,
    spatial_shape,
)
from sparsr.geometry.grid import times
from sparsr.image import Image
from sparsr.physics import Axis, Profile, Separable
from sparsr.pipeline.missing import Holes, finite

_THICKEST = 3  # spacings; a header that states more gives the thickness of a whole slab


class Unsuitable(SparsrError):
    """A scan that a test cannot be run on. The message is the reason."""


def real_slices(image: Image) -> Image:
    """The first volume as float32, with its slices along the last axis and NaN for no data."""
    if reason := _why_unsuitable(image):
        raise Unsuitable(reason)
    order = sorted(range(3), key=lambda axis: axis == slice_axis(image))
    volume = first_volume(image)
    in_hounsfield_units = is_ct(image, volume)
    volume = Holes.of(image, is_ct=in_hounsfield_units).hide(volume).transpose(order)
    pixels = np.ascontiguousarray(np.where(np.isfinite(volume), volume, np.nan), np.float32)
    spacing, stated = image.spacing[order[2]], image.thickness or 0
    slices = replace(
        image,
        pixels=pixels,
        axes="".join(spatial_letters(image)[axis] for axis in order),
        affine=image.affine[:, [*order, 3]],
        thickness=stated * image.broadening if 0 < stated <= _THICKEST * spacing else spacing,
        broadening=1.0,
        gradients=None,
        modality="CT" if in_hounsfield_units else image.modality,
    )
    if not tissue(slices).any():
        raise Unsuitable("its inner slices show no tissue")
    return slices


def in_pairs(slices: Image) -> Image:
    """An even number of `real_slices`, as if each two had been acquired as one."""
    doubling = np.eye(4)
    doubling[2, 2:] = 2, 0.5
    return replace(
        slices,
        pixels=(slices.pixels[..., 0::2] + slices.pixels[..., 1::2]) / 2,
        affine=slices.affine @ doubling,
        thickness=2 * slices.spacing[2] * pairs.paired_profile(_profile(slices), 1).width,
    )


def measured_again(result: Image, slices: Image) -> Array:
    """What the real slices would see of a result that has the same centre on a finer grid."""
    profiles = Profile("box"), Profile("box"), _profile(slices)
    factors = np.divide(slices.spacing, result.spacing).tolist()
    axes = zip(slices.shape, result.shape, factors, profiles, strict=True)
    return Separable(tuple(Axis.centred(*own) for own in axes)).forward(finite(result.pixels))


def tissue(slices: Image) -> Array:
    """Where the test is scored: above the air, in pairs that have data, and not at the ends."""
    pixels = slices.pixels[..., : slices.shape[2] // 2 * 2]
    data_range = find_data_range(pixels, "scan")
    return pairs.tissue(pixels, pairs.air_level(data_range, is_ct=slices.modality == "CT"))


def _profile(slices: Image) -> Profile:
    assert slices.thickness
    return Profile("slice", slices.thickness / slices.spacing[2])


def _why_unsuitable(image: Image) -> str | None:
    across = slice_axis(image)
    if image.meaning != "intensity":
        return f"it holds {image.meaning}, not intensities"
    if across is None or image.colour:
        return "it is not a grey volume"
    if (count := spatial_shape(image)[across]) < pairs.FEWEST_SLICES:
        return f"the test needs {pairs.FEWEST_SLICES} slices, and it has {count}"
    if image.uneven_slices is not None or image.unstated_spacing:
        return "the spacing of its slices is uneven, or not stated"
    if not 0 < THICK * min(image.spacing) <= image.spacing[across] * 1.0001:  # headers round
        return f"it has no thick axis (its spacing is {times(image.spacing)})"
    return None
