"""One way out for every format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from math import prod
from os import PathLike
from pathlib import Path
from types import ModuleType

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.files import atomic_path, check_writable
from sparsr._core.types import Array, Shape
from sparsr.image import Image
from sparsr.io import companions
from sparsr.io.base import Refusal, blank, is_source_file, reported, source_files
from sparsr.io.dicom import files_in
from sparsr.io.formats import ATTACHED, DICOM, Format, format_named, other_half, split_name
from sparsr.io.geometry import upright_affine
from sparsr.io.limits import check_output_size
from sparsr.io.reading import load

_DETAILS = {
    "position": "the position and orientation in the scanner",
    "spacing": "the pixel size",
    "time_step": "the time step",
    "measurement_frame": "the measurement frame, so vectors and tensors may be misread",
    "durations": "the animation's timing",
    "icc": "the ICC profile",
    "exif": "the EXIF data",
    "dpi": "the print size",
}


def save(image: Image | Array, path: str | PathLike[str], *, overwrite: bool = False) -> list[str]:
    """Write an image, whole or not at all, in the format that the suffix names.

    `.dcm`, or no suffix for an image that was read from DICOM, asks for a folder with a derived
    DICOM series. The files that the image came from are never replaced.

    A bare array may be 2-D or 3-D, and keeps its order of axes. A last axis of 3 or 4 holds colour,
    unless the format is one for scans.

    Args:
        image: An `Image`, or a bare array.
        path: Where it goes.
        overwrite: Whether an earlier output may be replaced.

    Returns:
        What the format cannot hold, as `check_output` does.
    """
    path = Path(path)
    image = image if isinstance(image, Image) else _from_array(np.asarray(image), path)
    lost = check_output(image, path, overwrite=overwrite)
    with staged(image, path):
        return lost


@contextmanager
def staged(image: Image, path: Path) -> Iterator[list[Path]]:
    """Write a checked image and its companions out of sight, and yield those files.

    They move to their own names when the block ends, unless it raises. An earlier result's
    companions then go, as they would be read as this image's.
    """
    with reported(path, "write"):
        entry = _format_for(image, path)
        with atomic_path(path.resolve() if path.is_dir() else path) as partial:
            kept = _without_alpha(image) if _can_drop_alpha(image, entry) else image
            _writer(entry).write(kept, partial)
            texts = companions.gradient_files(image, path, entry)
            texts |= companions.transform_files(image, path)
            if sidecar := companions.sidecar_path(image, path, entry):
                texts[sidecar] = companions.sidecar_text(image)
            for file, text in texts.items():
                partial.with_name(file.name).write_bytes(text.encode())
            yield sorted(partial.parent.iterdir())
            for file in companions.of_earlier_result(image, path, entry) - texts.keys():
                file.unlink(missing_ok=True)


def bytes_to_write(image: Image, path: Path, shape: Shape) -> int:
    """Return the memory that writing takes, beyond that of the result, which has `shape`."""
    entry = _format_for(image, path)
    # TIFF reorders a scan's axes, and JPEG drops alpha or inverts inks, each in a copy.
    is_reordered = entry.name == "TIFF" and image.kind == "scan"
    copies = entry.copies + (is_reordered or (entry.lossy and image.colour not in (None, "RGB")))
    per_sample = copies * image.dtype.itemsize + entry.pixel_bytes / len(image.colour or "L")
    return int(prod(shape) * per_sample)


def check_output(
    image: Image, path: str | PathLike[str], *, shape: Shape | None = None, overwrite: bool = False
) -> list[str]:
    """Tell, before any work, whether a result can be written to `path`.

    Args:
        image: The result, or the input that `inspect` or `load` gave.
        path: Where it would go.
        shape: The result's shape, if `image` is the input.
        overwrite: Whether an earlier output may be replaced.

    Returns:
        A sentence for each piece of metadata that would be lost.

    Raises:
        SparsrError: If pixels would be lost (frames, channels, alpha, depth), the result is too
            large, or the path is taken.
    """
    path = Path(path)
    with reported(path, "write"):
        entry = _format_for(image, path)
        check_output_size(shape or image.shape)
        _check_place(image, path, entry, overwrite)
        _check_gradient_places(image, path, entry, overwrite)
        if image.uneven_slices is not None and shape is None and entry is not DICOM:
            raise Refusal(
                f"{entry.name} cannot hold uneven slices; upscale them first, or write .dcm"
            )
        result = replace(image, pixels=blank(shape or image.shape, image.dtype))
        _check_pixels(_without_alpha(result) if _can_drop_alpha(image, entry) else result, entry)
        sidecar = companions.sidecar_path(image, path, entry)
    lost = _losses(image, entry)
    if sidecar and sidecar.stem == path.name:
        lost.append("its sidecar adds .json to the whole name, as the usual name is taken")
    return lost


def _from_array(pixels: Array, path: Path) -> Image:
    """A scan's format keeps the array's axes in order, as nibabel would; a TIFF gets its planes."""
    entry = format_named(path)
    is_scan = entry is not None and "position" in entry.keeps
    colour = {3: "RGB", 4: "RGBA"}.get(pixels.shape[-1]) if pixels.ndim == 3 else None
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "biuf":
        raise SparsrError(
            f"{path}: an array needs 2 or 3 axes of real numbers, not {pixels.shape} of "
            f"{pixels.dtype}; name its axes with sparsr.Image(array, axes)"
        )
    if is_scan:
        return Image(pixels, "XYZ"[: pixels.ndim], kind="scan")
    axes = "YXS" if colour else "ZYX"[-pixels.ndim :]
    kind = "microscopy" if "Z" in axes else "photo"
    return Image(pixels, axes, upright_affine(axes), kind=kind, colour=colour)


def _format_for(image: Image, path: Path) -> Format:
    suffix = split_name(path)[1].lower()
    if suffix in ATTACHED:
        raise Refusal(f"detached headers are not written; name the output {ATTACHED[suffix]}")
    if entry := format_named(path):
        return entry
    if "dicom" in image.metadata and (path.is_dir() or not path.suffix[1:].isalpha()):
        return DICOM
    raise Refusal("the name has no suffix that sparsr writes, such as .png, .tif or .nii.gz")


def _writer(entry: Format) -> ModuleType:
    return import_module(f"sparsr.io.{entry.writer}")


def _check_place(image: Image, path: Path, entry: Format, overwrite: bool) -> None:
    check_writable(path.absolute().parent)
    taken = [file for file in (path, other_half(path)) if file and file.exists()]
    if path.is_dir():
        if entry is not DICOM:
            raise Refusal("is a folder")
        taken = files_in(path)
    if is_source_file(image, *taken):
        raise Refusal("is the input, which is never overwritten; choose another name")
    if path.is_dir() and not all(map(_writer(DICOM).is_own_file, taken)):
        raise Refusal("holds files that sparsr did not write; choose a new or empty folder")
    if taken and not overwrite:
        raise Refusal("exists already; replace it with --overwrite (overwrite=True in Python)")


def _check_gradient_places(image: Image, path: Path, entry: Format, overwrite: bool) -> None:
    for file, text in companions.gradient_files(image, path, entry).items():
        if is_source_file(image, file):
            raise Refusal(
                f"its gradients would replace the input's {file.name}; choose another name"
            )
        if file.exists() and not overwrite and file.read_bytes() != text.encode():
            raise Refusal(f"{file.name} exists already; replace it with --overwrite")


def _can_drop_alpha(image: Image, entry: Format) -> bool:
    """JPEG holds no alpha, which loses nothing if every pixel is opaque, as in most screenshots."""
    if entry.name != "JPEG" or not (image.colour or "").endswith("A") or image.dtype != np.uint8:
        return False
    if not any(image.pixels.strides) and source_files(image):  # a header does not tell
        image = load(source_files(image)[0], series=image.metadata["source"].series)
    return bool(np.moveaxis(image.pixels, image.axes.index("S"), 0)[-1].min() == 255)


def _without_alpha(image: Image) -> Image:
    pixels = image.pixels[(slice(None),) * image.axes.index("S") + (slice(-1),)]
    return replace(image, pixels=pixels, colour=str(image.colour).removesuffix("A"))


def _check_pixels(image: Image, entry: Format) -> None:
    if len(image.axes) != image.pixels.ndim or not {"X", "Y"} <= set(image.axes):
        raise Refusal(f"axes {image.axes!r} must name each of {image.pixels.ndim}, with X and Y")
    if entry.lossy and image.meaning == "labels":
        raise Refusal(f"{entry.name} would change the labels' values; write .png")
    if "page_sizes" in image.metadata and entry.name != "TIFF":
        raise Refusal(f"{entry.name} cannot hold pages of different sizes; write .tif")
    _writer(entry).check(image)


def _losses(image: Image, entry: Format) -> list[str]:
    has = {key for key in _DETAILS if key in image.metadata}
    has |= {"position"} if image.kind == "scan" else set()
    has |= {"spacing"} if image.unit else set()
    lost = [
        f"{entry.name} does not keep {detail}"
        for key, detail in _DETAILS.items()
        if key in has and key not in entry.keeps
    ]
    if entry.name == "GIF":
        lost.append("GIF keeps 256 colours a frame and no partial transparency; .png keeps all")
    return lost
