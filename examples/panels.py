"""Draws the pictures of the manual's worked examples."""

import numpy as np
from matplotlib.figure import Figure

import sparsr


def cut(volume: sparsr.Image, axis: int, position: float) -> np.ndarray:
    """The plane across `axis` that is nearest to `position`, in mm in the scanner's coordinates.

    Each voxel becomes as many 1 mm pixels as it is wide, so thick slices show as thick rows.
    """
    centre = volume.affine @ [*(np.array(volume.shape) - 1) / 2, 1]
    centre[axis] = position
    index = round(np.linalg.solve(volume.affine, centre)[axis])
    pixels = volume.pixels.take([index], axis)
    for along in {0, 1, 2} - {axis}:
        pixels = pixels.repeat(round(volume.spacing[along]), along)
    return np.rot90(pixels.squeeze(axis))


def draw(path: str, panels: dict[str, np.ndarray], columns: int = 0, white: float = 255) -> None:
    """Write pictures under their titles, pixel for pixel, in one row or in rows of `columns`."""
    columns = columns or len(panels)
    rows = len(panels) // columns
    height, width = next(iter(panels.values())).shape[:2]
    size = (9, rows * (9 / columns * height / width + 0.3))
    figure = Figure(size, dpi=120, facecolor="black", layout="constrained")
    for axes, title in zip(figure.subplots(rows, columns).flat, panels, strict=True):
        axes.imshow(panels[title], cmap="gray", vmin=0, vmax=white, interpolation="nearest")
        axes.set_title(title, color="white", fontsize=13)
        axes.set_axis_off()
    figure.savefig(path, pil_kwargs={"quality": 90})
