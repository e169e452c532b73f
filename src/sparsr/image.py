"""Pixels with the grid that they lie on and what their file said about them."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsr._core.types import Array, Shape
from sparsr._core.units import unit_named

SPATIAL_AXES = "XYZ"


@dataclass(frozen=True, eq=False)
class Image:
    """An image, a volume or a series of either. `np.asarray` gives its pixels.

    `sparsr.load` makes one from a file. Make one yourself to give an array a spacing:

    >>> Image(np.zeros((64, 64, 12)), "XYZ", np.diag([1, 1, 4, 1]), unit="mm").spacing
    (1.0, 1.0, 4.0)

    Attributes:
        pixels: The samples, in the file's own units and axis order.
        axes: A letter per axis of `pixels`. X, Y and Z are space, and only they are upscaled.
            S holds a picture's colour and alpha samples, C independent channels, and any other
            letter, such as T, a series.
        affine: (4, 4). Maps the indices of the spatial axes, in array order and filled to three
            with zeros, to world coordinates. For scans these are RAS+.
        unit: The unit of world coordinates, or None if the file has no calibration. A name or
            another spelling, such as `micron` or `um`, becomes its symbol.
        kind: `photo`, `scan` or `microscopy`. It chooses the defaults. Unless it is stated, three
            spatial axes make a scan, and two a photograph.
        colour: What axis S holds: `LA`, `RGB`, `RGBA`, `CMYK` or `CMYKA`. None without that axis.
            Alpha is last, and never premultiplied.
        thickness: The slice thickness in `unit`, if the file or its sidecar states one.
        metadata: What a format keeps for writing the image again. It stays as it was read;
            writers take the geometry from `affine`.
        meaning: What the values are: `intensity`, `labels` or `phase`.
        phase_range: For phase, the two values that stand for -pi and pi.
        padding: The least and greatest of the values that mark a voxel as outside the field.
        gradients: For diffusion data, (volumes, 4): each volume's gradient direction in world
            coordinates, and its b-value. A new grid leaves them as they are.
        modality: DICOM's code for the instrument, such as `MR` or `CT`.
        encoding: `2D` if an MR sequence excited each slice, or `3D` if it encoded them in k-space.
        broadening: How many times thicker the slices are than is stated, because a gradient echo
            saturates their middle.
        uneven_slices: If the slices along Z differ in spacing or thickness, (slices, 2): each
            one's position, as an index along Z under `affine`, and its thickness in `unit`.
        unstated_spacing: The letters of the axes for which the file gives no spacing.
    """

    pixels: Array
    axes: str
    affine: Array = field(default_factory=lambda: np.eye(4))
    unit: str | None = None
    kind: str = ""
    colour: str | None = None
    thickness: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    _: KW_ONLY
    meaning: str = "intensity"
    phase_range: tuple[float, float] = (-math.pi, math.pi)
    padding: tuple[float, float] | None = None
    gradients: Array | None = field(default=None, repr=False)
    modality: str | None = None
    encoding: str | None = None
    broadening: float = 1.0
    uneven_slices: Array | None = field(default=None, repr=False)
    unstated_spacing: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", self.unit and unit_named(self.unit))
        if not self.kind:
            object.__setattr__(self, "kind", "scan" if len(self.spatial_axes) == 3 else "photo")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype, copy=copy)

    @property
    def shape(self) -> Shape:
        """The shape of `pixels`."""
        return self.pixels.shape

    @property
    def dtype(self) -> np.dtype:
        """The type of `pixels`."""
        return self.pixels.dtype

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader assumed or passed over, a sentence each, for the user to see."""
        return tuple(self.metadata.get("notes", ()))

    @property
    def spatial_axes(self) -> tuple[int, ...]:
        """Which axes of `pixels` are X, Y or Z."""
        return tuple(index for index, letter in enumerate(self.axes) if letter in SPATIAL_AXES)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between samples along each spatial axis."""
        lengths = np.linalg.norm(self.affine[:3, : len(self.spatial_axes)], axis=0)
        return tuple(float(length) for length in lengths)
