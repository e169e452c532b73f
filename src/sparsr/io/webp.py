"""Writing WebP, always without loss: its lossy form halves the resolution of colour."""

from pathlib import Path

from sparsr.image import Image
from sparsr.io import exif
from sparsr.io.frames import Capacity, colour_options, save_frames

_CAPACITY = Capacity("WebP", ("L", "LA", "RGB", "RGBA"), 16_383, animated=True)
# The least effort takes a third of the time and half the memory, for a file a third larger.
_MOST_SAMPLES_WORTH_EFFORT = 12_000_000


def check(image: Image) -> None:
    _CAPACITY.frames(image)


def write(image: Image, path: Path) -> None:
    options = colour_options(image)
    if "dpi" in options:
        options["exif"] = exif.updated(image).tobytes()
    # Without loss, `quality` and `method` are only the effort spent on packing.
    effort = 0 if image.pixels.size > _MOST_SAMPLES_WORTH_EFFORT else 1
    options |= {"lossless": True, "exact": True, "quality": 25 * effort, "method": effort}
    loop = image.metadata.get("loop", 1)
    save_frames(_CAPACITY.pictures(image), image, path, "WEBP", loop=loop, **options)
