"""What the writers of picture formats share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io import exif
from sparsr.io.base import Refusal
from sparsr.io.geometry import arranged, scaled_density

_DEFAULT_MILLISECONDS = 100  # what browsers show a frame for, if it states no duration


@dataclass(frozen=True)
class Capacity:
    """The pixels that a picture format can hold."""

    name: str
    modes: tuple[str, ...]
    longest_side: int
    dtypes: tuple[str, ...] = ("uint8",)
    animated: bool = False

    def frames(self, image: Image) -> Array:
        """Return the pixels as (T, Y, X, S), or say what would be lost."""
        pixels = arranged(image, "TYXS" if self.animated else "YXS", self.name)
        pixels = pixels if self.animated else pixels[np.newaxis]
        mode = mode_of(image)
        if pixels.shape[-1] != len(mode):
            raise Refusal(f"colour {image.colour} does not describe {pixels.shape[-1]} samples")
        if mode not in self.modes:
            lost, advice = ("CMYK colour", ".tif") if "K" in mode else ("alpha", ".png")
            raise Refusal(f"{self.name} would lose the {lost}; write {advice}")
        if pixels.dtype.name not in self.dtypes:
            advice = ".png or .tif" if pixels.dtype == np.uint16 else ".tif"
            raise Refusal(
                f"{self.name} would lose the depth of {pixels.dtype.name} values; write {advice}"
            )
        if max(pixels.shape[1:3]) > self.longest_side:
            raise Refusal(
                f"{self.name} holds at most {self.longest_side:,} pixels a side; write .tif"
            )
        return pixels

    def pictures(self, image: Image) -> list[PIL.Image.Image]:
        """Return each frame as a Pillow image."""
        mode = mode_of(image)
        return [
            PIL.Image.frombytes(mode, (frame.shape[1], frame.shape[0]), packed(frame).data)
            for frame in self.frames(image)
        ]


def packed(frame: Array) -> Array:
    """Return the frame with C strides even along axes of one entry, as imagecodecs demands."""
    return frame.ravel().reshape(frame.shape)


def per_metre(dpi: tuple[float, float]) -> list[int]:
    return [min(round(value / 0.0254), 2**31 - 1) for value in dpi]


def mode_of(image: Image) -> str:
    return image.colour or "L"


def durations(image: Image, count: int) -> list[int]:
    """Return the milliseconds for which each of `count` frames is shown."""
    stated = image.metadata.get("durations", ())
    default = 1000 * image.metadata["time_step"] if "time_step" in image.metadata else None
    if len(stated) != count:
        stated = [default or _DEFAULT_MILLISECONDS] * count
    return [round(duration) for duration in stated]


def colour_options(image: Image) -> dict[str, Any]:
    """Return Pillow's options that carry the ICC profile, the EXIF data and the print size."""
    options = {
        "icc_profile": image.metadata.get("icc"),
        "exif": exif.updated(image).tobytes() if "exif" in image.metadata else None,
        "dpi": scaled_density(image),
    }
    return {name: value for name, value in options.items() if value}


def save_frames(
    pictures: list[PIL.Image.Image], image: Image, path: Path, name: str, **options: Any
) -> None:
    """Write one picture or an animation with Pillow."""
    if len(pictures) > 1:
        shown = durations(image, len(pictures))
        options |= {"save_all": True, "append_images": pictures[1:], "duration": shown}
    pictures[0].save(path, name, **options)
