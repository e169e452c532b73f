"""The output grid that the options ask for."""

import math
from dataclasses import replace

import numpy as np

from sparsr._core.errors import NothingToRestore, SparsrError
from sparsr._core.types import Shape
from sparsr.geometry.axes import THICK, slice_axis, spatial_letters, spatial_shape, z_axis
from sparsr.geometry.grid import Block, Line, times, whole_grid
from sparsr.image import Image
from sparsr.pipeline.options import Options, PerAxis, in_unit, per_axis

MOST_FACTOR = 64
DEFAULT_FACTOR = 2.0
_ROUNDING = 1e-4  # headers round spacings, so a factor this near a whole number is that number


def output_grid(image: Image, options: Options, model_factors: Shape = ()) -> Block:
    """`model_factors` are those of a model that the user gave."""
    if options.scale is not None:
        factors = spread(image, options.scale, "scale")
    elif options.spacing is not None:
        if image.unit is None and image.kind != "scan":
            raise SparsrError("the image has no calibration, so give a scale, not a spacing")
        lengths = in_unit("spacing", options.spacing, image.unit)
        wanted = spread(image, lengths, "spacing", _spacing(image))
        factors = tuple(old / new for old, new in zip(image.spacing, wanted, strict=True))
    else:
        factors = _default_factors(image, model_factors)
    if not all(1 / MOST_FACTOR <= factor <= MOST_FACTOR for factor in factors):
        raise SparsrError(f"a factor of {times(factors)} is past the limit of {MOST_FACTOR}")
    sides = zip(spatial_shape(image), factors, strict=True)
    lines = [Line.scaled(n, _snapped(factor)) for n, factor in sides]
    if image.uneven_slices is not None:
        across, (places, thicknesses) = z_axis(image), image.uneven_slices.T
        widths = thicknesses / image.spacing[across] / usual_width(image)
        uneven = tuple(zip(places.tolist(), widths.tolist(), strict=True))
        lines[across] = replace(lines[across], uneven=uneven)
    return whole_grid(lines)


def covering_its_slices(image: Image) -> Image:
    """Uneven slices, described on the even grid whose cells reach just as far as theirs do."""
    if image.uneven_slices is None:
        return image
    across, (places, thicknesses) = z_axis(image), image.uneven_slices.T
    first, last = 1.5 * places[[0, -1]] - 0.5 * places[[1, -2]]
    step, stretch = (last - first) / len(places), np.eye(4)
    stretch[across, [across, 3]] = step, first + step / 2
    uneven = np.column_stack([(places - first) / step - 0.5, thicknesses])
    return replace(image, affine=image.affine @ stretch, uneven_slices=uneven)


def usual_width(image: Image) -> float:
    """Among uneven slices, the median of a slice's thickness over the spacing around it."""
    assert image.uneven_slices is not None
    places, thicknesses = image.uneven_slices.T
    step = image.spacing[z_axis(image)]
    return float(np.median(thicknesses / np.gradient(places) / step))


def spread(
    image: Image, value: PerAxis, name: str, neutral: tuple[float, ...] = (1.0, 1.0, 1.0)
) -> tuple[float, ...]:
    """A value per spatial axis. One number serves them all, but for the depth of a lone slice."""
    count, value = len(image.spatial_axes), per_axis(name, value)
    if not isinstance(value, tuple):
        return tuple(value if axis in _extended(image) else neutral[axis] for axis in range(count))
    if len(value) != count:
        raise SparsrError(f"{name} has {len(value)} values, and the image {count} spatial axes")
    return value


def _extended(image: Image) -> list[int]:
    shape, across = spatial_shape(image), slice_axis(image)
    return [axis for axis, n in enumerate(shape) if axis != across or n > 1]


def _spacing(image: Image) -> tuple[float, ...]:
    letters = [spatial_letters(image)[axis] for axis in _extended(image)]
    if unstated := [letter for letter in letters if letter in image.unstated_spacing]:
        raise SparsrError(
            f"the file states no spacing along {' or '.join(unstated)}: give a scale (--scale)"
        )
    if not all(0 < step < math.inf for step in image.spacing):
        raise SparsrError(f"the image's spacing, {times(image.spacing)}, is unusable: give a scale")
    return image.spacing


def _default_factors(image: Image, model_factors: Shape) -> tuple[float, ...]:
    if len(_extended(image)) == 2:
        if len(model_factors) == len(image.spatial_axes):
            return tuple(map(float, model_factors))
        return spread(image, max(model_factors, default=DEFAULT_FACTOR), "scale")
    spacing = _spacing(image)
    ratios = [step / min(spacing) for step in spacing]
    if max(ratios) < THICK - _ROUNDING and image.uneven_slices is None:
        raise NothingToRestore(
            f"the volume has no thick axis (its spacing is {times(spacing)}): "
            "give a scale or a spacing (--scale, --spacing)"
        )
    return tuple(ratio if ratio >= THICK - _ROUNDING else 1.0 for ratio in ratios)


def _snapped(factor: float) -> float:
    return float(round(factor) if abs(factor - round(factor)) < _ROUNDING * factor else factor)
