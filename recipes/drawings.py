"""Synthetic pictures, for the lettering and the clean outlines that photographs seldom hold."""

import string
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import interpolate, ndimage

from sparsr._core.types import Array

SIDE = 512
_OVERSAMPLING = 3  # drawn finer and then averaged, so that outlines are antialiased
_FINE = SIDE * _OVERSAMPLING
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
_FAMILIES = ("DejaVuSans*", "DejaVuSerif*", "STIXGeneral*", "cm[rs]*10*")
_CHARACTERS = list(
    string.ascii_lowercase * 4 + string.ascii_uppercase + string.digits + ".,()" + " " * 20
)


def _tones(rng: np.random.Generator) -> tuple[int, int]:
    """Paper and ink, far enough apart to read."""
    paper = rng.integers(256)
    return int(paper), int((paper + rng.integers(70, 186)) % 256)


def lettering(rng: np.random.Generator) -> Array:
    """Ruled lines of random words, as on a screen, in the typefaces that come with Matplotlib."""
    fonts = sorted(p for name in _FAMILIES for p in _FONTS.glob(name) if "Display" not in p.name)
    page = Image.new("L", (_FINE, _FINE))
    pen, top = ImageDraw.Draw(page), 0
    while top < _FINE:
        size, (paper, ink) = int(18 * 4 ** rng.random() ** 2 * _OVERSAMPLING), _tones(rng)
        font = ImageFont.truetype(fonts[rng.integers(len(fonts))], size)
        pen.rectangle((-9, top, _FINE + 9, _FINE + 9), paper, ink, int(rng.integers(7)))
        for _ in range(rng.integers(1, 4)):
            pen.text((0, top + size // 8), "".join(rng.choice(_CHARACTERS, 70)), ink, font)
            top += size * 4 // 3
    return np.asarray(page.reduce(_OVERSAMPLING), np.float32) / 255


def _outline(rng: np.random.Generator) -> list[float]:
    """A polygon or a smooth closed curve. Small ones are commonest, as objects are in a scene."""
    corners = rng.integers(3, 9)
    angles = 2 * np.pi * (np.arange(corners) + rng.random(corners)) / corners
    points = rng.uniform(0.4, 1, corners) * np.exp(1j * angles)
    points = np.append(points, points[0])
    if rng.random() < 0.7:
        curve = interpolate.CubicSpline(np.arange(corners + 1), points, bc_type="periodic")
        points = curve(np.linspace(0, corners, 120))
    points = (points.real + 1j * points.imag / 4 ** rng.random()) * np.exp(7j * rng.random())
    radius = 12 * _OVERSAMPLING * 14 ** rng.random() ** 2
    return (radius * points + complex(*rng.uniform(0, _FINE, 2))).view(float).tolist()


def drawing(rng: np.random.Generator) -> Array:
    """Flat shapes that hide one another, some of them outlined: cartoons, charts and logos."""
    page = Image.new("L", (_FINE, _FINE), int(rng.integers(256)))
    pen = ImageDraw.Draw(page)
    for _ in range(rng.integers(150, 700)):
        outline, (paper, ink) = _outline(rng), _tones(rng)
        if rng.random() < 0.85:
            pen.polygon(outline, paper)
        if rng.random() < 0.35:
            pen.line(outline, ink, int(_OVERSAMPLING * 1.3 * 5 ** rng.random()), "curve")
    return np.asarray(page.reduce(_OVERSAMPLING), np.float32) / 255


def photographed(flat: Array, photograph: Array, rng: np.random.Generator) -> Array:
    """A drawing as a camera would see it: through a lens, and with a photograph's texture."""
    texture = np.pad(photograph, [(0, SIDE)] * 2, "symmetric")[:SIDE, :SIDE]
    share = rng.uniform(0.1, 0.5)
    sharp = (1 - share) * flat + share * texture
    return ndimage.gaussian_filter(sharp, rng.uniform(0.3, 0.9)).astype(np.float32)
