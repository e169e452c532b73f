"""The pictures that a report shows of one input. They hold pixels only, and no header fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import PIL.Image

from sparsr import api
from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.report.page import embed
from sparsr.report.planes import first_member, planes
from sparsr.report.wording import Record

DETAIL_RANGE = 0.15  # the share of the display window at which the map of added detail saturates
DETAIL_COLOURS = ((90, 190, 255), (12, 14, 18), (255, 170, 60))  # darker, unchanged, brighter


@dataclass(frozen=True)
class View:
    """One plane, as data URIs."""

    title: str
    before: str
    after: str
    detail: str
    aspect: float
    ends: str


@dataclass(frozen=True)
class Preview:
    """`detail` is the RMS of the result less the interpolated input, over the display window."""

    views: tuple[View, ...]
    detail: float


def preview(before: Image, after: Array, factors: Sequence[float], cohort: int = 1) -> Preview:
    """The larger the `cohort`, the smaller each picture, so that the page stays quick to open."""
    side, quality = (900, 95) if cohort <= 20 else (448, 85) if cohort <= 100 else (256, 75)
    found = planes(before, after, factors, 2 * side)
    black, white = _window(before, [plane.after for plane in found])

    def picture(shares: Array) -> str:
        pixels = (np.nan_to_num(shares) * 255).round().astype(np.uint8)
        shrunk = PIL.Image.fromarray(pixels if pixels.shape[-1] == 3 else pixels[..., 0])
        shrunk.thumbnail((side, side))
        return embed(np.asarray(shrunk), quality)

    views, squares = [], []
    for plane in found:
        old, new = (np.interp(cut, (black, white), (0, 1)) for cut in (plane.before, plane.after))
        detail = np.nan_to_num((new - old).mean(axis=-1))
        pictures = picture(old), picture(new), picture(_coloured(detail))
        views.append(View(plane.title, *pictures, plane.aspect, plane.ends))
        squares.append(np.mean(detail**2))
    return Preview(tuple(views), float(np.sqrt(np.mean(squares))))


def preview_on_its_grid(before: Image, after: Image, record: Record, cohort: int = 1) -> Preview:
    """For a result along other axes than `before`, and aligned as its `record` says."""
    transform = record["alignment"]["transform"] if record.get("alignment") else np.eye(4)
    before, after = first_member(before), first_member(after)
    before = replace(before, affine=np.linalg.solve(transform, before.affine), gradients=None)
    if not before.colour:
        before = replace(before, pixels=before.pixels[..., 0], axes=before.axes[:-1])
    plain = api.interpolate(before, api.Options(like=after))
    return preview(plain, after.pixels.reshape(plain.shape), (1, 1, 1), cohort)


def _window(image: Image, shown: list[Array]) -> tuple[float, float]:
    """The display window: the values drawn as black and white, ignoring a few outliers."""
    if image.kind == "photo" and image.dtype == np.uint8 and image.meaning != "labels":
        return 0, 255
    values = np.concatenate([pixels[np.isfinite(pixels)] for pixels in shown])
    black, white = np.percentile(values, [0.1, 99.8]) if values.size else (0, 0)
    return float(black), float(white if white > black else black + 1)


def _coloured(detail: Array) -> Array:
    stops = (-DETAIL_RANGE, 0, DETAIL_RANGE)
    return np.stack([np.interp(detail, stops, c) for c in np.transpose(DETAIL_COLOURS) / 255], -1)
