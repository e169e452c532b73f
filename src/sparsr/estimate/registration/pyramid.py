"""A volume on cubic voxels of any size, blurred to look as it would to another scan."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.estimate.data_range import find_data_range
from sparsr.geometry.axes import first_volume
from sparsr.geometry.grid import scaled_grid
from sparsr.geometry.resampling import resample
from sparsr.geometry.rigid import centre_of
from sparsr.image import Image
from sparsr.physics import Profile
from sparsr.physics.banded import blurred

_BRIGHTEST = 2.0  # data ranges; a hot voxel would otherwise be all that its patch shows
_SLICE_VARIANCE = 1 / 8  # of a slice's profile and its interpolation, in spacings squared
_ALIASED_VARIANCE = 0.3  # parallel stacks alias alike, which would pull their slices into line


@dataclass(frozen=True, eq=False)
class Volume:
    """float32 `values`, NaN where unknown, under an `affine`."""

    values: Array
    affine: Array

    @classmethod
    def of(cls, image: Image) -> Volume:
        """A series' first volume or, of diffusion data, the least weighted. Its range is 1."""
        if len(image.spatial_axes) != 3:
            raise SparsrError("only volumes can be registered")
        pixels = first_volume(image)
        values = np.divide(pixels, find_data_range(pixels, "scan"), dtype=np.float32, order="C")
        values[np.isinf(values)] = np.nan
        if image.padding:
            values[(pixels >= image.padding[0]) & (pixels <= image.padding[1])] = np.nan
        return cls(np.clip(values, -_BRIGHTEST, _BRIGHTEST, out=values), image.affine)

    @cached_property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def extent(self) -> Array:
        return self.spacing * self.values.shape

    @property
    def centre(self) -> Array:
        return centre_of(self.affine, self.values.shape)

    @property
    def size(self) -> float:
        """The side of a cube as large as the known part."""
        return float(np.cbrt(np.isfinite(self.values).sum() * self.spacing.prod()))

    def at(self, spacing: float | Array) -> Volume:
        """Along its own axes, shrunk with antialiasing or interpolated."""
        grid = scaled_grid(self.values.shape, self.spacing / spacing)
        operator = grid.operator([Profile()] * 3)
        values = _where_known(lambda x: operator.interpolate(grid.shrunk(x)), self.values)
        return Volume(values, grid.holding(Image(values, "XYZ", self.affine), values).affine)

    def blurred(self, variances: Array) -> Volume:
        """By a Gaussian with these variances along its axes, in samples squared."""

        def blur(values: Array) -> Array:
            for axis, variance in enumerate(variances):
                values = blurred(values, variance**0.5, [axis]) if variance > 0.05 else values
            return values

        return Volume(_where_known(blur, self.values), self.affine)

    def inside(self, mask: Volume | None) -> Volume:
        """Unknown wherever the mask is 0."""
        if mask is None:
            return self
        mapping = np.linalg.solve(mask.affine, self.affine)
        share = resample(mask.values, mapping, self.values.shape, fill=0)
        return Volume(np.where(share > 0.5, self.values, np.float32(np.nan)), self.affine)

    def lacking_blur(self, other: Volume, transform: Array) -> Array:
        """Along each axis, the variance of the blur that leaves only what the other shows too.

        `transform` takes its world to the other's.
        """
        axes = transform[:3, :3] @ self.affine[:3, :3] / self.spacing
        theirs = np.square(axes.T @ other.affine[:3, :3]).sum(axis=1)
        shared = np.minimum(theirs, self.spacing**2)
        return _SLICE_VARIANCE * (theirs - shared) + _ALIASED_VARIANCE * shared


def _where_known(linear: Callable[[Array], Array], values: Array) -> Array:
    """A filter of the known values alone, which is NaN where they are the lesser part."""
    known = np.isfinite(values)
    if known.all():
        return linear(values)
    weight = linear(known.astype(np.float32))
    return linear(np.where(known, values, 0)) / np.where(weight > 0.5, weight, np.float32(np.nan))
