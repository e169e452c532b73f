"""A picture of what a model has learned."""

import math

import numpy as np
from skimage.util import montage

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.acquisition import Blur
from sparsr.api.parameters import method_parameters
from sparsr.methods import find_method
from sparsr.methods.base import Setting
from sparsr.methods.coupled.geometry import Geometry
from sparsr.methods.coupled.parameters import RompParameters
from sparsr.model import Model

_MOST_ATOMS = 4096
_PANEL_SIDE = 900  # pixels, that small atoms are enlarged toward
_GAP = 24


def draw_atoms(model: Model) -> Array:
    """An 8-bit grey picture with a tile for each atom, scaled to its own peak about mid-grey.

    Coupled dictionaries are side by side: on the left the atoms that code the interpolated
    patch, and on the right the detail that each adds. The clusters of `hcsr` and `csr` have a
    row each. An atom of a volume is shown in its middle plane along the thick axis.
    """
    panels = [_panel(atoms) for atoms in _dictionaries(model)]
    height = max(len(panel) for panel in panels)
    margins = (((0, height - len(panel)), (0, _GAP)) for panel in panels)
    padded = [np.pad(*pair, constant_values=255) for pair in zip(panels, margins, strict=True)]
    return np.hstack(padded)[:, :-_GAP]


def _dictionaries(model: Model) -> list[Array]:
    """Each as (atoms, height, width), or (rows, atoms, height, width) to fix the layout."""
    method = find_method(model.method)
    if method.train is None:
        raise SparsrError(f"{method.name} learns no atoms")
    parameters = method_parameters(method, {}, model)
    if method.name == "cascade":
        from sparsr.methods import cascade

        atoms = cascade.atoms(model)
        return [atoms if atoms.ndim == 3 else _middle_planes(atoms, model)]
    if isinstance(parameters, RompParameters):
        return _coupled(model, parameters)
    side = parameters.patch_size
    if "bases" in model.arrays:
        bases = model.array("bases", None, None, side**2)
        return [bases.reshape(*bases.shape[:2], side, side)]
    return [model.array("atoms", None, side**2).reshape(-1, side, side)]


def _coupled(model: Model, parameters: RompParameters) -> list[Array]:
    """The coded atoms are features, so each is shown as the least patch that has them."""
    geometry = Geometry.of(Setting(model.factors, Blur.parse(model.blur)), parameters)
    projection = model.array("projection", math.prod(geometry.context), None).astype(float)
    atoms = model.array("atoms", None, None, projection.shape[1]) @ np.linalg.pinv(projection)
    details = model.array("details", *atoms.shape[:2], math.prod(geometry.size))
    return [atoms.reshape(-1, *geometry.context), details.reshape(-1, *geometry.size)]


def _middle_planes(atoms: Array, model: Model) -> Array:
    normal = 1 + int(np.argmin(model.factors))
    return atoms.take(atoms.shape[normal] // 2, normal)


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
