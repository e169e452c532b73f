"""TIFF: pictures, pages, and ImageJ and OME stacks."""

from dataclasses import dataclass, field
from typing import Any

from sparsr._core.types import Array

# A file's images share one array along this axis, each mirrored out to the size of the largest.
PAGE_AXIS = "P"


@dataclass(frozen=True)
class Storage:
    """How a TIFF stored its samples, so that the result can be stored alike.

    Attributes:
        flavour: `ome`, `imagej`, `shaped` (tifffile's own) or `plain`.
        description: What the flavour's description said that outlasts resampling.
        compressed: Whether the samples were compressed in any way. The result then uses Deflate.
        planar: Whether the colour samples lay in separate planes.
        channels: The photometric and extra-sample tags, if a pixel's samples are no plain colour.
        premultiplied: Whether colour was multiplied by alpha.
        white_is_zero: Whether larger values were darker.
        colormap: The display table of a stack, or the palette of a label map.
    """

    flavour: str = "plain"
    description: dict[str, Any] = field(default_factory=dict)
    compressed: bool = False
    planar: bool = False
    channels: tuple[int, tuple[int, ...]] | None = None
    premultiplied: bool = False
    white_is_zero: bool = False
    colormap: Array | None = None
