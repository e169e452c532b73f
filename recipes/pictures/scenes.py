"""Sharp scenes to take pictures of: photographs at other angles, pages, and heaps of shapes."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from recipes.data import photographs
from sparsr._core.types import Array

Random = np.random.Generator
_SIDE, _FINER = 512, 3
_FONTS = ("DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSansMono-Bold.ttf", "STIXGeneral.ttf")


def scenes(data: Path, rng: Random) -> list[list[Array]]:
    """Views of each scene, from 0 to 1. Those of one scene must not be split for a test."""
    found = photographs(data / "photos" / "train")
    views = [[own, own, *(_turned(own, rng) for _ in range(3))] for own in found]
    return views + [[make(rng) for _ in range(5)] for make in (_page, _heap) * 5]


def _turned(photograph: Array, rng: Random) -> Array:
    image, side = Image.fromarray(photograph), min(photograph.shape)
    angle = rng.uniform(0.03, np.pi / 4)
    half = side / (np.cos(angle) + np.sin(angle)) / 2
    x, y = image.width / 2, image.height / 2
    square = image.rotate(np.degrees(angle), Image.BICUBIC).crop(
        (x - half, y - half, x + half, y + half)
    )
    size = int(2 * half / rng.uniform(1, 1.4))
    return np.clip(square.resize((size, size), Image.LANCZOS), 0, 1)


def _page(rng: Random) -> Array:
    paper = int(rng.choice([255, 255, 240, 200, 30, 0]))
    page = Image.new("L", (_SIDE, _SIDE), paper)
    draw, top = ImageDraw.Draw(page), 0
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    while top < _SIDE:
        size, ink = int(18 * 3 ** rng.random()), int(abs(255 * (paper < 128) - rng.integers(70)))
        words = "".join(rng.choice(list("etaoinshrdlucmfwygpbvk    ETAS.,1270"), 60))
        draw.text((4, top), words, ink, ImageFont.truetype(folder / rng.choice(_FONTS), size))
        top += int(size * rng.uniform(1.2, 2))
    return np.asarray(page, np.float32) / 255


def _heap(rng: Random) -> Array:
    """Overlapping shapes of every size, with outlines or without."""
    side, has_outlines = _SIDE * _FINER, rng.random() < 0.5
    heap = Image.new("L", (side, side), 128)
    for radius in np.sort(12 / rng.uniform(0.002, 1, 1000) ** 0.6)[::-1]:
        circle, corners = (*rng.uniform(0, side, 2), radius), int(rng.choice([3, 4, 5, 40]))
        tone, outline = int(rng.integers(20, 240)), 15 if has_outlines else None
        ImageDraw.Draw(heap).regular_polygon(
            circle, corners, rng.uniform(0, 90), tone, outline, int(rng.integers(4, 12))
        )
    return np.asarray(heap.reduce(_FINER), np.float32) / 255
