"""Matching planes of an input and its result, upright and in the result's grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from nibabel.orientations import io_orientation
from scipy.ndimage import uniform_filter

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.physics.profile import keys

_CLOSE_UP = 256  # samples across; the page shows them about twice as large
# A title, the world axis that runs down the page, the one across it, and its two ends.
_ANATOMY = (("Axial", 1, 0, "LR"), ("Coronal", 2, 0, "LR"), ("Sagittal", 2, 1, "PA"))


@dataclass(frozen=True, eq=False)
class Plane:
    """The interpolated input and the result, each of shape (rows, columns, 1 or 3 colours).

    `aspect` is the true width over the height, and `ends` names the left and right edges.
    """

    title: str
    before: Array
    after: Array
    aspect: float
    ends: str = ""


def planes(before: Image, after: Array, factors: Sequence[float], longest: int) -> list[Plane]:
    """The three central planes of a volume, or a picture and, if it is large, a close-up.

    `after` has the axes and the centre of `before`, on a grid `factors` times finer. No plane has
    more than `longest` samples a side. Of a series, the first member is shown.
    """
    pair = _Pair(before, after, factors)
    if len(pair.shape) == 3 and min(pair.shape) > 1:
        return [pair.plane(*view, longest) for view in _volume_views(pair.after)]
    sides = sorted(np.argsort(pair.shape, kind="stable")[-2:])
    down, across = sorted(sides, key=lambda axis: pair.after.axes[axis] == "X")
    whole = {down: range(pair.shape[down]), across: range(pair.shape[across])}
    overview = pair.plane("Whole image", whole, "", longest)
    if max(pair.shape) <= 2 * _CLOSE_UP:
        return [overview]
    return [overview, pair.plane("Close-up", _most_changed(overview, whole), "", longest)]


def _volume_views(image: Image) -> list[tuple[str, dict[int, range], str]]:
    """For each view: its title, the indices down and across the page by axis, and its ends."""
    spans = [range(image.pixels.shape[axis]) for axis in image.spatial_axes]
    if image.kind != "scan":
        letters = [image.axes[axis] for axis in image.spatial_axes]
        views = {name: map(letters.index, name[::-1]) for name in ("XY", "XZ", "YZ")}
        return [(name, {a: spans[a] for a in axes}, "") for name, axes in views.items()]
    # For each world axis: the array's axis along it, and its indices in the world's direction.
    rising = {
        int(world): (axis, spans[axis][:: int(sign)])
        for axis, (world, sign) in enumerate(io_orientation(image.affine))
    }
    return [
        (title, dict([(rising[up][0], rising[up][1][::-1]), rising[across]]), ends)
        for title, up, across, ends in _ANATOMY
    ]


def _most_changed(overview: Plane, whole: dict[int, range]) -> dict[int, range]:
    """The window in which the result departs most from interpolation."""
    change = np.nan_to_num(np.abs(overview.after - overview.before)).sum(axis=-1)
    steps = [len(span) / n for span, n in zip(whole.values(), change.shape, strict=True)]
    change = uniform_filter(change, [max(round(_CLOSE_UP / s), 1) for s in steps], mode="constant")
    centre = np.unravel_index(change.argmax(), change.shape)
    window = {}
    for (axis, span), index, step in zip(whole.items(), centre, steps, strict=True):
        start = max(min(round(index * step) - _CLOSE_UP // 2, len(span) - _CLOSE_UP), 0)
        window[axis] = span[start : start + _CLOSE_UP]
    return window


class _Pair:
    """An input and its result, sampled at the result's indices."""

    def __init__(self, before: Image, after: Array, factors: Sequence[float]) -> None:
        self.before = first_member(before)
        self.after = first_member(replace(before, pixels=after))
        self.shape = self.after.shape[:-1]
        self.factors = factors

    def plane(self, title: str, spans: dict[int, range], ends: str, longest: int) -> Plane:
        """The plane over two `spans` of indices, down then across, midway along any other axis."""
        indices = [np.array([length // 2]) for length in self.shape]
        thinning = max(max(map(len, spans.values())) / longest, 1)
        for axis, span in spans.items():
            count = max(round(len(span) / thinning), 1)
            indices[axis] = np.linspace(span[0], span[-1], count).round().astype(int)
        positions = [self._in_input(axis, index) for axis, index in enumerate(indices)]
        if self.before.meaning == "labels":
            positions = [np.round(position) for position in positions]
        before = _interpolated(self.before.pixels, positions)
        after = self.after.pixels[np.ix_(*indices)].astype(np.float32)
        height, width = (
            len(s) * self.before.spacing[a] / self.factors[a] for a, s in spans.items()
        )
        before, after = (
            _visible(np.moveaxis(cut, list(spans), (0, 1)), image)
            for cut, image in ((before, self.before), (after, self.after))
        )
        return Plane(title, before, after, width / height, ends)

    def _in_input(self, axis: int, indices: Array) -> Array:
        from_centre = (indices - (self.shape[axis] - 1) / 2) / self.factors[axis]
        return from_centre + (self.before.shape[axis] - 1) / 2


def first_member(image: Image) -> Image:
    """The first time point and channel, as a view with the spatial axes and then colour."""
    axes = "".join(letter for letter in image.axes if letter in "XYZS")
    pixels = image.pixels[tuple(slice(None) if letter in axes else 0 for letter in image.axes)]
    pixels = np.moveaxis(pixels, axes.index("S"), -1) if "S" in axes else pixels[..., None]
    return replace(image, pixels=pixels, axes=axes.replace("S", "") + "S")


def _interpolated(pixels: Array, positions: Sequence[Array]) -> Array:
    """Bicubic samples on a grid. The shortest axis goes first, so only a slab is ever copied."""
    for axis in sorted(range(len(positions)), key=lambda axis: len(positions[axis])):
        lines = np.moveaxis(pixels, axis, -1)
        taps = np.floor(positions[axis]).astype(int) + np.arange(-1, 3)[:, None]
        weights = keys(taps - positions[axis]).astype(np.float32)
        taps = taps.clip(0, lines.shape[-1] - 1)
        total = sum(lines[..., tap] * weight for tap, weight in zip(taps, weights, strict=True))
        pixels = np.moveaxis(np.asarray(total), -1, axis)
    return pixels


def _visible(cut: Array, image: Image) -> Array:
    """Grey or RGB as the eye would see it, in the image's units; what is transparent is black."""
    cut = cut.reshape(*cut.shape[:2], -1)
    full = np.iinfo(image.pixels.dtype).max if image.pixels.dtype.kind in "iu" else 1
    if image.colour in ("CMYK", "CMYKA"):
        return (full - cut[..., :3]) * (1 - cut[..., 3:4] / full)
    if image.colour in ("LA", "RGBA"):
        return cut[..., :-1] * (cut[..., -1:] / full)
    return cut[..., :3] if image.colour == "RGB" else cut[..., :1]
