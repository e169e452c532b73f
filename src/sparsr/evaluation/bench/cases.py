"""The sharp images that a protocol starts from, and how it takes them from files."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np
lazy from nibabel import aff2axcodes

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.evaluation.metrics import head_mask, nominal_range
from sparsr.geometry.axes import spatial_letters, stacked
from sparsr.image import Image

_STUDIO_LUMA = np.array([65.481, 128.553, 24.966], np.float32) / 255  # ITU-R BT.601
_PLANES = {"R": "sagittal", "L": "sagittal", "A": "coronal", "P": "coronal"}
_TRAINING_STEP = 8  # neighbouring slices are too alike to add much
MASK_SUFFIX = "_mask"

type Files = Mapping[str, Callable[[], Image]]
"""What loads each file, by its name without the extension."""


@dataclass(frozen=True, eq=False)
class Case:
    """The truth of one test.

    Attributes:
        name: Unique in its run.
        subject: Cases of one subject are not independent, and count once in an interval.
        image: A grey float32 picture or volume.
        labels: The lesions or the brain, if the protocol knows them: 0 elsewhere.
        data_range: The image's. It is 1 in every protocol that simulates its input.
    """

    name: str
    subject: str
    image: Image
    labels: Array | None = None
    data_range: float = 1.0

    @property
    def truth(self) -> Array:
        return self.image.pixels

    @cached_property
    def head(self) -> Array:
        return head_mask(self.truth)

    def holding(self, truth: Array, labels: Array | None = None) -> Case:
        image = replace(self.image, pixels=np.ascontiguousarray(truth))
        return replace(self, image=image, labels=labels)

    def cropped(self, box: tuple[slice, ...]) -> Case:
        return self.holding(self.truth[box], None if self.labels is None else self.labels[box])


type Reader = Callable[[str, Files], list[Case]]
"""Gives the cases in the file of that name."""


def luma(name: str, files: Files, dimensions: int | None = None) -> list[Case]:
    """The whole image or volume. Colour becomes studio-range luma, as is usual in the field."""
    return [_case(name, files[name](), lambda rgb: 16 / 255 + rgb @ _STUDIO_LUMA, dimensions)]


def picture(name: str, files: Files) -> list[Case]:
    return luma(name, files, 2)


def volume(name: str, files: Files) -> list[Case]:
    return luma(name, files, 3)


def red_channel(name: str, files: Files) -> list[Case]:
    """What the HCSR paper's Table I is scored on."""
    return [_case(name, files[name](), lambda rgb: rgb[..., 0], 2)]


def scored_slices(name: str, files: Files) -> list[Case]:
    """Two slices in each plane of a volume, at 40% and 60% of its depth."""
    return _slices(name, files[name](), lambda length: {int(0.4 * length), int(0.6 * length)})


def training_slices(name: str, files: Files) -> list[Case]:
    """Evenly spaced slices in each plane of a volume, of those that are a tenth tissue or more."""
    slices = _slices(name, files[name](), lambda length: range(0, length, _TRAINING_STEP))
    return [case for case in slices if np.mean(case.truth > 0.1) > 0.1]


def tumour_slice(name: str, files: Files) -> list[Case]:
    """A slice `PATIENT_N`, with its tumour's mask in `PATIENT_N_mask`."""
    if name + MASK_SUFFIX not in files:
        raise SparsrError(f"{name}: its mask, {name}{MASK_SUFFIX}, is not among the images")
    case, mask = (_scan(name, files[each](), 2) for each in (name, name + MASK_SUFFIX))
    if mask.truth.shape != case.truth.shape or not (labels := mask.truth > 0.5).any():
        raise SparsrError(f"{name}: its mask is empty, or of another size")
    folder, stem = PurePath(name).parent, PurePath(name).name
    return [replace(case, subject=str(folder / stem.rsplit("_", 1)[0]), labels=labels)]


def _slices(name: str, image: Image, depths: Callable[[int], Iterable[int]]) -> list[Case]:
    case = _scan(name, image)
    if case.truth.ndim == 2:
        return [case]
    return [
        Case(
            f"{name} {_PLANES.get(code, 'axial')} {depth}",
            name,
            Image(case.truth.take(depth, axis), case.image.axes[:2], kind="scan"),
        )
        for axis, code in enumerate(aff2axcodes(image.affine))
        for depth in sorted(depths(case.truth.shape[axis]))
    ]


def _scan(name: str, image: Image, dimensions: int | None = None) -> Case:
    """A scan clipped to its estimated data range, even if it is stored as a picture."""
    case = _case(name, replace(image, kind="scan"), lambda rgb: rgb.mean(axis=-1), dimensions)
    return case.holding(np.clip(case.truth, 0, 1))


def _case(name: str, image: Image, grey: Callable[[Array], Array], dimensions: int | None) -> Case:
    """The first frame and channel, in grey, without the axes of length 1."""
    if image.colour in ("CMYK", "CMYKA"):
        raise SparsrError(f"{name}: CMYK pictures cannot be benchmarked; convert it to RGB")
    coloured, stack = image.colour in ("RGB", "RGBA"), stacked(image)
    frame = stack[(0,) * (stack.ndim - len(image.spatial_axes) - 1)]
    pixels = frame if coloured else frame[..., 0]
    data_range = np.float32(nominal_range(replace(image, pixels=pixels)))
    pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0) / data_range
    truth = grey(pixels[..., :3]) if coloured else pixels
    kept = [axis for axis, length in enumerate(truth.shape) if length > 1]
    if len(kept) < 2:
        raise SparsrError(f"{name}: a single row of pixels cannot be benchmarked")
    if dimensions not in (None, len(kept)):
        wanted, found = ("2-D images", "a volume") if dimensions == 2 else ("volumes", "one slice")
        raise SparsrError(f"{name}: this protocol takes {wanted}, and this is {found}")
    affine = np.diag([image.spacing[axis] for axis in kept] + [1.0] * (4 - len(kept)))
    axes = "".join(spatial_letters(image)[: len(kept)])
    truth = np.ascontiguousarray(truth.squeeze())
    return Case(name, name, Image(truth, axes, affine, kind=image.kind))
