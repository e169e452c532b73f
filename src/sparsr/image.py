"""Pixels with the grid that they lie on and what their file said about them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsr._core.types import Array, Shape

SPATIAL_AXES = "XYZ"


@dataclass(frozen=True, eq=False)
class Image:
    """An image, a volume or a series of either.

    Attributes:
        pixels: The samples, in the file's own units and axis order.
        axes: A letter per axis of `pixels`. X, Y and Z are space, and only they are upscaled.
            S holds a picture's colour and alpha samples, C independent channels, and any other
            letter, such as T, a series.
        affine: (4, 4). Maps the indices of the spatial axes, in array order and filled to three
            with zeros, to world coordinates. For scans these are RAS+.
        unit: The unit of world coordinates, or None if the file has no calibration.
        kind: `photo`, `scan` or `microscopy`. It chooses the defaults.
        colour: What axis S holds: `LA`, `RGB`, `RGBA`, `CMYK` or `CMYKA`. None without that axis.
            Alpha is last, and never premultiplied.
        thickness: The slice thickness in `unit`, if the file or its sidecar states one.
        metadata: What a format keeps for writing the image again. It stays as it was read;
            writers take the geometry from `affine`.
    """

    pixels: Array
    axes: str
    affine: Array = field(default_factory=lambda: np.eye(4))
    unit: str | None = None
    kind: str = "photo"
    colour: str | None = None
    thickness: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def shape(self) -> Shape:
        return self.pixels.shape

    @property
    def dtype(self) -> np.dtype:
        return self.pixels.dtype

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader assumed or passed over, a sentence each, for the user to see."""
        return tuple(self.metadata.get("notes", ()))

    @property
    def spatial_axes(self) -> tuple[int, ...]:
        return tuple(index for index, letter in enumerate(self.axes) if letter in SPATIAL_AXES)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between samples along each spatial axis."""
        lengths = np.linalg.norm(self.affine[:3, : len(self.spatial_axes)], axis=0)
        return tuple(float(length) for length in lengths)
