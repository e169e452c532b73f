"""The sharp images that a protocol starts from, and how it takes them from files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import TypeAlias

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.evaluation.metrics import head_mask, nominal_white
from sparsr.image import Image

_STUDIO_LUMA = np.array([65.481, 128.553, 24.966], np.float32) / 255
_PLANES = {"R": "sagittal", "L": "sagittal", "A": "coronal", "P": "coronal"}
_TRAINING_STEP = 8
MASK_SUFFIX = "_mask"

Files: TypeAlias = Mapping[str, Callable[[], Image]]
"""What loads each file, by its name without the extension."""


@dataclass(frozen=True, eq=False)
class Case:
    """A grey image or volume whose white is 1.

    Attributes:
        name: Unique in its run.
        subject: Cases of one subject are not independent, and count once in an interval.
        truth: The float32 samples.
        kind: As `Image.kind`.
        spacing: The distance between samples along each axis.
        labels: Lesions, if any are known: 0 elsewhere.
        is_on_its_side: Whether its last axis points up, as in a scan, rather than right.
    """

    name: str
    subject: str
    truth: Array
    kind: str = "photo"
    spacing: tuple[float, ...] = (1.0, 1.0)
    labels: Array | None = None
    is_on_its_side: bool = False

    @cached_property
    def head(self) -> Array:
        return head_mask(self.truth)

    def cropped(self, box: tuple[slice, ...]) -> "Case":
        labels = None if self.labels is None else self.labels[box]
        return replace(self, truth=np.ascontiguousarray(self.truth[box]), labels=labels)


def middle(shape: Shape, side: int) -> tuple[slice, ...]:
    """The central block of at most `side` samples along each axis."""
    starts = (max(length - side, 0) // 2 for length in shape)
    return tuple(slice(start, start + side) for start in starts)


Reader: TypeAlias = Callable[[str, Files], Iterator[Case]]
"""Yields the cases in the file of that name."""


def luma(name: str, files: Files) -> Iterator[Case]:
    """The whole image or volume. Colour becomes studio-range luma, as is usual in the field."""
    yield _case(name, files[name](), lambda rgb: 16 / 255 + rgb @ _STUDIO_LUMA)


def red_channel(name: str, files: Files) -> Iterator[Case]:
    """What the HCSR paper's Table I is scored on."""
    yield _planar(_case(name, files[name](), lambda rgb: rgb[..., 0]))


def picture(name: str, files: Files) -> Iterator[Case]:
    yield from map(_planar, luma(name, files))


def volume(name: str, files: Files) -> Iterator[Case]:
    for case in luma(name, files):
        if case.truth.ndim != 3:
            raise SparsrError(f"{name}: this protocol takes volumes, and this is one slice")
        yield case


def scored_slices(name: str, files: Files) -> Iterator[Case]:
    """Two slices in each plane of a volume, at 40% and 60% of its depth."""
    return _slices(name, files[name](), lambda length: [int(0.4 * length), int(0.6 * length)])


def training_slices(name: str, files: Files) -> Iterator[Case]:
    """Evenly spaced slices in each plane of a volume, of those that show some of the head."""
    slices = _slices(name, files[name](), lambda length: [*range(0, length, _TRAINING_STEP)])
    return (case for case in slices if np.mean(case.truth > 0.1) > 0.1)


def tumour_slice(name: str, files: Files) -> Iterator[Case]:
    """A slice `PATIENT_N`, with its tumour's mask in `PATIENT_N_mask`."""
    if name + MASK_SUFFIX not in files:
        raise SparsrError(f"{name}: its mask, {name}{MASK_SUFFIX}, is not among the images")
    (case,) = map(_planar, _slices(name, files[name](), None))
    (mask,) = _slices(name, files[name + MASK_SUFFIX](), None)
    if mask.truth.shape != case.truth.shape or not (labels := mask.truth > 0.5).any():
        raise SparsrError(f"{name}: its mask is empty, or of another size")
    folder, stem = PurePath(name).parent, PurePath(name).name
    yield replace(case, subject=str(folder / stem.rsplit("_", 1)[0]), labels=labels)


def _slices(name: str, image: Image, depths: Callable[[int], list[int]] | None) -> Iterator[Case]:
    """Slices of a scan, clipped at its own white whatever file it is kept in."""
    from nibabel import aff2axcodes

    case = _case(name, replace(image, kind="scan"), lambda rgb: rgb.mean(axis=-1))
    case = replace(case, truth=np.clip(case.truth, 0, 1))
    if case.truth.ndim == 2 or depths is None:
        yield case
        return
    for axis, code in enumerate(aff2axcodes(image.affine)):
        for depth in dict.fromkeys(depths(case.truth.shape[axis])):
            label = f"{name} {_PLANES.get(code, 'axial')} {depth}"
            yield replace(case, name=label, truth=case.truth.take(depth, axis), spacing=(1, 1))


def _case(name: str, image: Image, grey: Callable[[Array], Array]) -> Case:
    """The first frame and channel, in grey, without the axes of length 1."""
    if image.colour in ("CMYK", "CMYKA"):
        raise SparsrError(f"{name}: CMYK pictures cannot be benchmarked; convert it to RGB")
    coloured = image.colour in ("RGB", "RGBA")
    kept = [*image.spatial_axes, *([image.axes.index("S")] if coloured else [])]
    pixels = np.moveaxis(image.pixels, kept, range(len(kept)))
    while pixels.ndim > len(kept):
        pixels = pixels[..., 0]
    white = nominal_white(replace(image, pixels=pixels))
    pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0) / np.float32(white)
    truth = grey(pixels[..., :3]) if coloured else pixels
    spacing = tuple(step for step, n in zip(image.spacing, truth.shape, strict=True) if n > 1)
    if len(spacing) < 2:
        raise SparsrError(f"{name}: a single row of pixels cannot be benchmarked")
    truth = np.ascontiguousarray(truth.squeeze())
    return Case(name, name, truth, image.kind, spacing, is_on_its_side=image.axes.startswith("XY"))


def _planar(case: Case) -> Case:
    if case.truth.ndim != 2:
        raise SparsrError(f"{case.name}: this protocol takes 2-D images, and this is a volume")
    return case
