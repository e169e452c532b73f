"""Which axes of an image are space, slices, colour, channels and series."""

from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.image import SPATIAL_AXES, Image

THICK = 1.5  # slices at least this many pixels apart are thick, and are restored by default
ALIKE = 1.25  # spacings within this ratio serve as one, since the models saw anatomy so stretched


def spatial_shape(image: Image) -> Shape:
    return tuple(image.shape[axis] for axis in image.spatial_axes)


def spatial_letters(image: Image) -> list[str]:
    return [image.axes[axis] for axis in image.spatial_axes]


def z_axis(image: Image) -> int:
    """Z's place among a volume's spatial axes. Uneven or tilted slices always lie along it."""
    return spatial_letters(image).index("Z")


def with_spatial_shape(image: Image, shape: Shape) -> Shape:
    """The shape of the image's pixels once its spatial axes have these lengths."""
    lengths = dict(zip(image.spatial_axes, shape, strict=True))
    return tuple(lengths.get(axis, n) for axis, n in enumerate(image.shape))


def slice_axis(image: Image, factors: tuple[float, ...] = ()) -> int | None:
    """Among a volume's spatial axes, the one across its slices.

    That is the only coarse one, or else the one that the file names, the one whose spacing is
    unlike the others', the one that `factors` enlarge most, or Z.
    """
    shape, letters = spatial_shape(image), spatial_letters(image)
    if len(shape) == 2:
        return None
    spacing, stated = [float(f"{s:.3g}") for s in image.spacing], image.metadata.get("slice_axis")

    def evidence(axis: int) -> tuple[object, ...]:
        return (
            shape[axis] == 1,
            _is_sole_greatest(spacing, axis),
            letters[axis] == stated,
            spacing.count(spacing[axis]) == 1,
            _is_sole_greatest(factors, axis),
            letters[axis],
        )

    return max(range(3), key=evidence)


def _is_sole_greatest(values: Sequence[float], index: int) -> bool:
    return bool(values) and sum(value >= values[index] for value in values) == 1


def stacked(image: Image, pixels: Array | None = None) -> Array:
    """A view as (channel, *series, *space, sample); the first and last may have length 1."""
    pixels = image.pixels if pixels is None else pixels
    order = _stack_order(image)
    return pixels[(..., *[None] * (len(order) - pixels.ndim))].transpose(order)


def unstacked(image: Image, stack: Array) -> Array:
    """The inverse of `stacked`."""
    pixels = stack.transpose(tuple(np.argsort(_stack_order(image))))
    return pixels.squeeze(tuple(range(len(image.axes), stack.ndim)))


def first_volume(image: Image) -> Array:
    """The volume that stands for a series: its first, or the least diffusion-weighted."""
    volumes = stacked(image)[..., 0]
    index = 0 if image.gradients is None else np.argmin(image.gradients[:, 3])
    return np.asarray(volumes[np.unravel_index(index, volumes.shape[:-3])])


def _stack_order(image: Image) -> list[int]:
    """Diffusion volumes differ as much as channels do, so each is planned on its own."""
    channel = "T" if image.gradients is not None and "C" not in image.axes else "C"
    axes = image.axes + "".join(letter for letter in (channel, "S") if letter not in image.axes)
    rank = {channel: 0, "S": 3} | dict.fromkeys(SPATIAL_AXES, 2)
    return sorted(range(len(axes)), key=lambda axis: rank.get(axes[axis], 1))


def near_spacing(spacings: Array, wanted: float) -> Array:
    """The spacing wanted along each axis, but where the one it has will do."""
    return np.where(np.abs(np.log(spacings / wanted)) < np.log(ALIKE), spacings, wanted)
