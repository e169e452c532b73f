"""Moving a restored volume to another grid, in the way that its values' meaning asks for."""

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.values import CT_AIR, is_ct
from sparsr.geometry.resampling import resample, resample_labels, within
from sparsr.image import Image
from sparsr.pipeline.missing import Holes
from sparsr.pipeline.phase import zero_and_radian

_MASKED = 0.01  # with more zeros than this share, they are a background and must stay clean


def move(image: Image, pixels: Array, mapping: Array, out: Array) -> None:
    """Fill `out` from `pixels`, both (*space, sample), which hold values like the image's.

    Outside them lies the image's padding, air in a CT, and otherwise 0.
    """
    if image.meaning == "labels":
        resample_labels(pixels, mapping, out.shape[:3], out=out)
        return
    holes = Holes.of(image, is_ct=is_ct(image, pixels))
    outside = background(image, pixels)
    for plane, result in zip(np.moveaxis(pixels, -1, 0), np.moveaxis(out, -1, 0), strict=True):
        known, values = holes.hide(plane), result if out.dtype.kind == "f" else _floats(result)
        if image.meaning == "phase":
            _angles(known, image.phase_range, mapping, values)
        else:
            _intensities(known, mapping, values)
        if known is not plane:
            values[np.isnan(values)] = np.fmin.reduce(plane[np.isnan(known)])
        np.copyto(values, outside, where=~within(plane.shape, mapping, values.shape))
        if values is not result:
            result[...] = np.rint(values)


def background(image: Image, pixels: Array) -> float:
    """The value of what lies outside the image's field of view."""
    return image.padding[0] if image.padding else CT_AIR if is_ct(image, pixels) else 0


def _floats(like: Array) -> Array:
    return np.empty(like.shape, np.promote_types(like.dtype, np.float32))


def _intensities(plane: Array, mapping: Array, out: Array) -> None:
    """The sinc's ringing passes no bound of the values, and stays out of a masked background."""
    resample(plane, mapping, out.shape, fill=0, out=out)
    np.clip(out, np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None), out=out)
    if (zeros := plane == 0).mean() > _MASKED:
        out[resample(zeros, mapping, out.shape, fill=0) > 0.5] = 0


def _angles(plane: Array, ends: tuple[float, float], mapping: Array, out: Array) -> None:
    middle, radian = zero_and_radian(ends)
    angles = (plane - np.float32(middle)) / np.float32(radian)
    sine, cosine = (resample(part(angles), mapping, out.shape, fill=0) for part in (np.sin, np.cos))
    out[...] = np.clip(np.arctan2(sine, cosine) * radian + middle, *ends)
