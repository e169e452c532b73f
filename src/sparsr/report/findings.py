"""What a report finds in the pixels themselves, as values that JSON can hold."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.axes import slice_axis, spatial_shape, stacked, z_axis
from sparsr.image import Image
from sparsr.io.formats import split_name
from sparsr.physics.banded import mirrored
from sparsr.physics.profile import keys
from sparsr.report.scene.building import Subject
from sparsr.report.scene.scales import holes_of, is_ct

_POINTS = 2**14  # they give an RMS to within a few percent of itself
_MEMBERS = 4
_ON_A_SAMPLE = 1e-3


def findings(subject: Subject, name: str) -> dict[str, Any]:
    """`name` is the input's."""
    image = subject.acquired
    is_intensity = image.meaning == "intensity"
    return {
        "sort": _sort(image, name),
        "axes": image.axes,
        "is_ct": is_ct(image),
        "detail": added_detail(subject) if is_intensity else None,
        **(_emptiness(image) if is_intensity else {}),
    }


def added_detail(subject: Subject) -> float | None:
    """The RMS of the result less the bicubic interpolation, in the image's units.

    It is taken at a sample of the voxels that the input covers, in the channel that the record's
    noise and residual stand for.
    """
    residuals = [own["agreement_rms"] or 0 for own in subject.record.get("channels", ())]
    whites = [own["white"] or 1 for own in subject.record.get("channels", ())]
    channel = int(np.argmax(np.divide(residuals, whites))) if residuals else 0
    before, after = (stacked(own)[channel] for own in (subject.acquired, subject.result))
    dimensions, holes = len(subject.result.spatial_axes), holes_of(subject.acquired)
    members, differences = before.shape[: -dimensions - 1], []
    points, places = _points(subject)
    for flat in np.unique(np.linspace(0, math.prod(members) - 1, _MEMBERS).astype(int)):
        member = np.unravel_index(flat, members)
        taps, weights = _taps(before[member], places)
        old = np.einsum("pt,pts->ps", weights, _visible(holes.hide(taps), subject.acquired))
        differences.append(_visible(after[member][tuple(points)], subject.acquired) - old)
    found = np.concatenate(differences)
    found = found[np.isfinite(found)]
    return float(f"{np.sqrt(np.mean(found**2)):.4g}") if found.size else None


def _points(subject: Subject) -> tuple[Array, Array]:
    """Indices of the result, (axis, point), and where they lie among the input's."""
    image, shape = subject.acquired, spatial_shape(subject.result)
    count, rng = math.prod(shape), np.random.default_rng(0)
    chosen = np.arange(count) if count <= _POINTS else rng.integers(count, size=_POINTS)
    points, axes = np.array(np.unravel_index(chosen, shape)), len(shape)
    mapping = np.linalg.solve(image.affine, subject.transform @ subject.result.affine)
    places = mapping[:axes, :axes] @ points + mapping[:axes, 3:]
    if image.uneven_slices is not None:
        across = z_axis(image)
        known = np.pad(image.uneven_slices[:, 0], 1, "reflect", reflect_type="odd")
        places[across] = np.interp(places[across], known, np.arange(-1, len(known) - 1))
    lengths = np.array(spatial_shape(image))[:, None]
    is_covered = (np.abs(places - (lengths - 1) / 2) <= lengths / 2).all(axis=0)
    return points[:, is_covered], places[:, is_covered]


def _taps(pixels: Array, places: Array) -> tuple[Array, Array]:
    """The samples around each place, (point, tap, sample), and their weights, (point, tap)."""
    is_between = np.abs(places - places.round()).max(axis=1, initial=0) > _ON_A_SAMPLE
    reaches = [np.arange(-1, 3) if own else np.zeros(1, int) for own in is_between]
    offsets = np.array(np.meshgrid(*reaches)).reshape(len(places), 1, -1)
    indices = np.floor(places + _ON_A_SAMPLE).astype(int)[..., None] + offsets
    weights = keys(indices - places[..., None]).prod(axis=0)
    sides = zip(indices, pixels.shape[:-1], strict=True)
    return pixels[tuple(mirrored(own, length) for own, length in sides)], weights


def _visible(samples: Array, image: Image) -> Array:
    """What is clear does not count, whatever its colour."""
    samples = np.where(np.isfinite(samples), samples, np.nan).astype(np.float64)
    if not (image.colour or "").endswith("A"):
        return samples
    opaque = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
    return np.concatenate([samples[..., :-1] * samples[..., -1:] / opaque, samples[..., -1:]], -1)


def _emptiness(image: Image) -> dict[str, Any]:
    """Members that hold one value only, and slices that do between others that do not."""
    stack, across = stacked(image), slice_axis(image)
    stack = stack[..., None, :, :, :] if across is None else np.moveaxis(stack, across - 4, -4)
    least, most = (f.reduce(f.reduce(stack, axis=-3), axis=-2) for f in (np.fmin, np.fmax))
    varies = (most > least).any(axis=-1).reshape(-1, stack.shape[-4])
    before, after = (
        np.logical_or.accumulate(varies[:, ::way], axis=1)[:, ::way] for way in (1, -1)
    )
    gaps = (before & after & ~varies).any(axis=0)
    return {
        "empty_slices": np.flatnonzero(gaps).tolist(),
        "blank_members": int((~varies.any(axis=1)).sum()),
        "members": len(varies),
    }


def _sort(image: Image, name: str) -> list[Any]:
    """What images must share, besides their grid, for their figures to be compared."""
    stem = split_name(Path(name))[0]
    bids_suffix = stem.rpartition("_")[2] if stem.startswith("sub-") else None
    is_lossy = "jpeg_luma_table" in image.metadata or bool(image.metadata.get("lossy"))
    series = "".join(sorted(set(image.axes) - set("XYZS")))
    return [image.kind, is_ct(image), image.meaning, series, bids_suffix, is_lossy]
