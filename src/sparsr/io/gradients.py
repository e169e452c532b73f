"""Diffusion gradient tables, between `Image.gradients` and the conventions of files.

FSL's `.bvec` gives directions along the voxel axes, with the first mirrored if those axes are
right-handed. NRRD's keys give them in a measurement frame, with the b-value in their length.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Refusal, noted
from sparsr.io.geometry import xyz_affine

NRRD_KEY = re.compile(r"DWMRI_|modality$")


def from_fsl(vectors: Array, b_values: Array, affine: Array) -> Array:
    """Return `Image.gradients` for (volumes, 3) vectors, under an affine in X, Y, Z order."""
    return np.column_stack([vectors @ _fsl_axes(affine).T, b_values])


def _fsl_axes(affine: Array) -> Array:
    """Return, as columns, the world's direction of each component of a `.bvec`."""
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return axes * [-1, 1, 1] if np.linalg.det(axes) > 0 else axes


def with_tables(image: Image, bval: Path | None = None, bvec: Path | None = None) -> Image:
    """Give a scan the gradient table in FSL's two files."""
    if bval is None:
        return noted(image, f"{bvec.name} is left out, as it has no .bval") if bvec else image
    b_values = _numbers(bval).ravel()
    if _volumes(image) == 1 and len(b_values) > 1:
        return noted(image, f"{bval.name} is left out, as this is one volume and not the series")
    vectors = np.zeros((len(b_values), 3))
    if bvec is None:
        image = noted(image, f"{bval.name} has no .bvec, so its directions are written as zeros")
    else:
        rows = _numbers(bvec)
        vectors = np.nan_to_num(rows.T if len(rows) == 3 else rows)  # some give NaN at b = 0
        if vectors.shape != (len(b_values), 3):
            raise Refusal(f"{bvec.name} lacks a direction for each of {len(b_values)} b-values")
    return _with_table(image, from_fsl(vectors, b_values, xyz_affine(image)), bval.name)


def _numbers(path: Path) -> Array:
    try:
        lines = path.read_text("utf-8-sig").replace(",", " ").splitlines()
        table = np.loadtxt(lines, ndmin=2)
    except ValueError as error:
        raise Refusal(f"{path.name} is not a table of numbers") from error
    if not table.size:
        raise Refusal(f"{path.name} is empty")
    return table


def _volumes(image: Image) -> int:
    lengths = zip(image.axes, image.shape, strict=True)
    return int(np.prod([length for letter, length in lengths if letter not in "XYZS"]))


def _with_table(image: Image, table: Array, origin: str) -> Image:
    if len(table) != _volumes(image):
        raise Refusal(f"{origin} lists {len(table)} gradients for {_volumes(image)} volumes")
    # Diffusion volumes are a series, even where the file stores them as a voxel's components.
    axes = image.axes if "T" in image.axes else image.axes.replace("C", "T")
    return replace(image, gradients=table, axes=axes)


def fsl_texts(image: Image) -> dict[str, str]:
    """Return the text of the `.bval` and the `.bvec`, for voxels stored in X, Y, Z order."""
    table = np.asarray(image.gradients)
    vectors = np.linalg.solve(_fsl_axes(xyz_affine(image)), table[:, :3].T)
    return {".bval": _row(table[:, 3]) + "\n", ".bvec": "".join(_row(v) + "\n" for v in vectors)}


def holds(path: Path, text: str) -> bool:
    """Tell whether a `.bval` or `.bvec` has the numbers of a text, in rows or in columns."""
    wanted, found = np.loadtxt(text.splitlines(), ndmin=2), np.nan_to_num(_numbers(path))
    return any(
        table.shape == wanted.shape and np.allclose(table, wanted, atol=1e-6)
        for table in (found, found.T)
    )


def _row(numbers: Array) -> str:
    return " ".join(f"{number:.10g}" for number in np.round(numbers, 8) + 0.0)  # with no -0


def with_nrrd_keys(image: Image, keys: dict[str, str], frame: Array) -> Image:
    """Give a scan the table in NRRD's keys. `frame` takes their vectors to the world's axes."""
    vectors: list[Array] = []
    for key in sorted(key for key in keys if re.fullmatch(r"DWMRI_(gradient|B-matrix)_\d+", key)):
        repeats = int(keys.get(f"DWMRI_NEX_{key.rpartition('_')[2]}", 1))
        if len(vectors) + repeats > _volumes(image) and repeats > 1:
            raise Refusal(f"its header repeats a gradient beyond its {_volumes(image)} volumes")
        vectors += [_nrrd_vector(np.array(keys[key].split(), float))] * repeats
    if not vectors or "DWMRI_b-value" not in keys:
        return image
    lengths = np.linalg.norm(vectors, axis=1)
    directions = np.array(vectors) @ frame.T / np.where(lengths, lengths, 1)[:, None]
    b_values = float(keys["DWMRI_b-value"]) * (lengths / (lengths.max() or 1)) ** 2
    return _with_table(image, np.column_stack([directions, b_values]), "its header")


def _nrrd_vector(numbers: Array) -> Array:
    """A B-matrix, given by its upper triangle, is the outer product of the gradient."""
    if len(numbers) == 3:
        return numbers
    strengths, directions = np.linalg.eigh(numbers[[[0, 1, 2], [1, 3, 4], [2, 4, 5]]])
    return directions[:, -1] * np.sqrt(max(strengths[-1], 0))


def fits_nrrd(image: Image) -> bool:
    """NRRD keeps a b-value in its vector's length, so a weighted volume needs a direction."""
    table = np.asarray(image.gradients)
    is_series = "Z" in image.axes and "T" in image.axes and len(table) > 1
    return is_series and bool((table[:, :3].any(axis=1) | (table[:, 3] == 0)).all())


def nrrd_keys(table: Array, frame: Array) -> dict[str, str]:
    """Return NRRD's keys for a table. `frame` takes the world's axes to the file's."""
    largest, lengths = table[:, 3].max(), np.linalg.norm(table[:, :3], axis=1)
    scales = np.sqrt(table[:, 3] / (largest or 1)) / np.where(lengths, lengths, 1)
    vectors = table[:, :3] @ frame.T * scales[:, None]
    keys = {f"DWMRI_gradient_{number:04}": _row(vector) for number, vector in enumerate(vectors)}
    return {"modality": "DWMRI", "DWMRI_b-value": f"{largest:.10g}", **keys}
