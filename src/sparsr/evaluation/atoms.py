"""A picture of what a model has learned."""

import math

import numpy as np
from skimage.util import montage

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.methods import find_method
from sparsr.model import Model

_MOST_ATOMS = 4096  # 64 by 64 tiles; more could not be told apart
_PANEL_SIDE = 900  # pixels; small atoms are enlarged to fill about this much
_GAP = 24  # pixels between panels


def draw_atoms(model: Model) -> Array:
    """An 8-bit grey picture with a tile for each atom, scaled to its own peak about mid-grey.

    Coupled dictionaries are side by side: on the left the atoms that code the interpolated
    patch, and on the right the detail that each adds. The clusters of `hcsr` and `csr` have a
    row each. An atom of a volume is shown in its middle plane along the thick axis.
    """
    method = find_method(model.method)
    if method.atoms is None:
        raise SparsrError(f"{method.name} learns no atoms")
    panels = [_panel(atoms) for atoms in method.atoms(model, method.configure({}, model))]
    height = max(len(panel) for panel in panels)
    margins = (((0, height - len(panel)), (0, _GAP)) for panel in panels)
    padded = [np.pad(*pair, constant_values=255) for pair in zip(panels, margins, strict=True)]
    return np.hstack(padded)[:, :-_GAP]


def _panel(atoms: Array) -> Array:
    if not atoms.size:
        raise SparsrError("the model is damaged: it has no atoms")
    tiles = atoms.reshape(-1, *atoms.shape[-2:])[:_MOST_ATOMS].astype(float)
    columns = atoms.shape[1] if atoms.ndim == 4 else math.ceil(math.sqrt(len(tiles)))
    peaks = np.abs(tiles).max(axis=(1, 2), keepdims=True)
    tiles = np.rint(127 + 127 * tiles / np.where(peaks > 0, peaks, 1)).astype(np.uint8)
    zoom = int(np.clip(_PANEL_SIDE // (columns * tiles.shape[2]), 2, 8))
    grid = math.ceil(len(tiles) / columns), columns
    return montage(tiles.repeat(zoom, 1).repeat(zoom, 2), 255, grid_shape=grid, padding_width=2)
