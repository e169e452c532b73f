import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import sparsr
from sparsr import Model, SparsrError
from sparsr.evaluation.atoms import draw_atoms
from sparsr.models.registry import FOLDER


def tiles(picture):
    """The grid is white, which no atom reaches."""
    return [picture[box] for box in ndimage.find_objects(ndimage.label(picture < 255)[0])]


def test_each_tile_is_its_atom_at_full_contrast():
    atoms = np.random.default_rng(0).normal(size=(7, 36)) * np.arange(7)[:, None]
    drawn = tiles(draw_atoms(Model("two-layer", (2, 2), "box", 0, arrays={"atoms": atoms})))
    assert np.all(drawn[0] == 127)
    for tile, atom in zip(drawn[1:], atoms[1:], strict=True):
        zoom = len(tile) // 6
        wanted = 127 + 127 * atom / np.abs(atom).max()
        assert tile[::zoom, ::zoom].ravel() == pytest.approx(wanted, abs=0.5)


@pytest.mark.parametrize(
    ("method", "scale", "parameters", "count"),
    [
        ("hcsr", 2, {"clusters": 3}, 3 * 35),
        ("romp", 3, {"atoms": 10, "rounds": 1}, 2 * 10),
        ("zeyde", (4, 1), {"atoms": 10, "rounds": 1}, 2 * 10),
    ],
)
def test_every_learned_atom_is_drawn(method, scale, parameters, count):
    model = sparsr.train([data.camera()[100:200, 200:300]], scale, method=method, **parameters)
    assert len(tiles(draw_atoms(model))) == count


@pytest.mark.parametrize("method", ["bicubic", "romp", "hcsr"])
def test_a_model_without_atoms_is_refused(method):
    with pytest.raises(SparsrError):
        draw_atoms(Model(method, (2, 2), "box", 0))


@pytest.mark.parametrize("name", ["photo/cascade-2x2", "brain/cascade-4x1x1"])
def test_a_cascades_leaves_are_drawn_in_2d_and_3d(name):
    model = Model.load(FOLDER / f"{name}.npz")
    assert len(tiles(draw_atoms(model))) == model.arrays["1.scales"].size > 1
