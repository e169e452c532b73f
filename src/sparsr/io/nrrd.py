"""NRRD: the fields of its header that ITK does not pass on, and writing it with them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsr._core.types import Array
from sparsr._core.units import MILLIMETRES, unit_named
from sparsr.image import Image
from sparsr.io import gradients
from sparsr.io.geometry import LPS_TO_RAS
from sparsr.io.itk_grid import check as check
from sparsr.io.itk_grid import dimensions_of, placement, samples_of
from sparsr.io.streams import write_voxels

_FIELD = re.compile(r"^([a-z ]+): +(.*?)\s*$", re.MULTILINE | re.IGNORECASE)
# The signs that take a space to RAS+. ITK takes every other space for its own, LPS.
_SPACES = {
    "right-anterior-superior": (1, 1, 1),
    "ras": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
}
_LPS = (-1, -1, 1)
_TYPES = {"float32": "float", "float64": "double"}


def with_fields(image: Image, header: str) -> Image:
    """Complete what ITK read with the header's units, thickness, gradients and vectors' frame."""
    text = re.split(r"\r?\n\r?\n", header)[0]
    fields = {name.lower().replace(" ", ""): value for name, value in _FIELD.findall(text)}
    image = _with_axes(_with_unit(image, fields), fields)
    frame = _numbers(fields.get("measurementframe", "1 0 0 0 1 0 0 0 1"))
    if frame.size != 9:
        return image
    signs = _SPACES.get(fields.get("space", "").lower(), _LPS)
    keys, to_ras = image.metadata["itk"], np.diag(signs) @ frame.reshape(3, 3).T
    image = gradients.with_nrrd_keys(image, keys, to_ras)
    if image.gradients is None:
        # With no frame stated, a vector's axes are those of the file's space. sparsr writes LPS.
        is_turned = "vector" in fields.get("kinds", "") and tuple(signs) != _LPS
        if "C" in image.axes and ("measurementframe" in fields or is_turned):
            return replace(image, metadata=image.metadata | {"measurement_frame": to_ras})
        return image
    keys = {key: value for key, value in keys.items() if not gradients.NRRD_KEY.match(key)}
    return replace(image, metadata=image.metadata | {"itk": keys})


def _numbers(text: str) -> Array:
    return np.array(re.sub(r"[(),]", " ", text).split(), float)


def _with_unit(image: Image, fields: dict[str, str]) -> Image:
    """Each of the world's axes has a unit of its own, and the first is taken for all."""
    stated = re.findall(r'"([^"]*)"', fields.get("spaceunits", fields.get("units", "")))
    names = [name for name in stated if unit_named(name) in MILLIMETRES][:3]
    if not names:
        return image
    sizes = np.array([MILLIMETRES[unit_named(name)] for name in names])
    affine = image.affine.copy()
    affine[: len(sizes)] *= (sizes / sizes[0])[:, None]
    metadata = image.metadata | {"nrrd_unit": names[0]}
    return replace(image, affine=affine, unit=unit_named(names[0]), metadata=metadata)


def _with_axes(image: Image, fields: dict[str, str]) -> Image:
    """Read the fields that have an entry for each axis, among which the components' may be."""
    count = len(fields["sizes"].split())
    steps = re.findall(r"\(.*?\)|\S+", fields.get("spacedirections", fields.get("spacings", "")))
    is_stated = [step.lower() not in ("none", "nan") for step in steps] or [False] * count
    kinds = fields.get("kinds", "domain " * count).lower().split()
    is_grid = [kind in ("domain", "space", "time", "???", "none") for kind in kinds]
    places = np.flatnonzero(is_stated if "spacedirections" in fields else is_grid)
    letters = dict(zip(image.axes.rstrip("TC"), places, strict=False))
    unstated = "".join(letter for letter, place in letters.items() if not is_stated[place])
    image = replace(image, unstated_spacing=unstated)
    thicknesses = _numbers(fields.get("thicknesses", "nan " * count))
    thick = [letter for letter, place in letters.items() if thicknesses[place] > 0]
    if len(thick) != 1:
        return image
    metadata = image.metadata | {"slice_axis": thick[0], "thickness_source": "the NRRD header"}
    return replace(image, thickness=float(thicknesses[letters[thick[0]]]), metadata=metadata)


def write(image: Image, path: Path) -> None:
    """ITK can write neither units nor a measurement frame, and copies the volume twice."""
    dimensions = dimensions_of(image)
    samples = samples_of(image, dimensions)
    voxels = samples.T if samples.shape[-1] > 1 else samples[..., 0].T
    keys = dict(image.metadata.get("itk", {}))
    is_diffusion = image.gradients is not None and gradients.fits_nrrd(image)
    fields = {
        "type": _TYPES.get(voxels.dtype.name, voxels.dtype.name),
        "dimension": str(voxels.ndim),
        "sizes": " ".join(map(str, voxels.shape)),
        **_grid_fields(image, dimensions, samples.shape[-1] > 1, is_diffusion),
        "endian": "little",
        "encoding": "gzip",
    }
    if is_diffusion:
        fields["measurement frame"] = " ".join(map(_vector, np.eye(3)))
        keys |= gradients.nrrd_keys(np.asarray(image.gradients), LPS_TO_RAS[:3, :3])
    elif "measurement_frame" in image.metadata and "space" in fields:
        frame = LPS_TO_RAS[:3, :3] @ image.metadata["measurement_frame"]
        fields["measurement frame"] = " ".join(map(_vector, frame.T))
    lines = [f"{name}: {value}" for name, value in fields.items()]
    lines += [f"{_escaped(key)}:={_escaped(value)}" for key, value in keys.items()]
    with path.open("wb") as file:
        file.write("\n".join(["NRRD0005", *lines, "", ""]).encode(errors="surrogateescape"))
        write_voxels(file, voxels, voxels.dtype.newbyteorder("<"), compressed=True)


def _grid_fields(
    image: Image, dimensions: int, is_vector: bool, is_diffusion: bool
) -> dict[str, str]:
    """A time series has a fourth axis of space, as ITK writes it; diffusion volumes are a list."""
    unit = image.metadata.get("nrrd_unit")
    steps, origin = placement(image, image.unit if unit else "mm")
    count = 3 if is_diffusion else dimensions
    axes = [("domain", _vector(step)) for step in steps[:count, :count].T]
    if is_vector:
        axes.insert(0, ("vector", "none"))
    axes += [("list", "none")] * (dimensions - count)
    space = {"space": "left-posterior-superior"} if count == 3 else {"space dimension": str(count)}
    fields = space | {
        "space directions": " ".join(direction for _, direction in axes),
        "kinds": " ".join(kind for kind, _ in axes),
        "space origin": _vector(origin[:count]),
    }
    if unit:
        fields["space units"] = " ".join(f'"{name}"' for name in (unit, unit, unit, "s")[:count])
    return fields


def _vector(numbers: Array) -> str:
    return "(" + ",".join(f"{number + 0.0:.17g}" for number in numbers) + ")"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "")
