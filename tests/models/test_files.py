import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsr import Model, SparsrError, upscale
from sparsr.methods.cascade.storage import pack, unpack
from sparsr.model import FORMAT_VERSION, LazyArrays

ATOMS = np.arange(12, dtype=np.float32).reshape(3, 4)
MODEL = Model("romp", (3, 3), "bicubic", 0.01, {"atoms": 3}, {"atoms": ATOMS})
# An `hcsr` file leaves these to its preset, which had the following values when it was saved.
SAVED_WITH = {"hcsr": {"window": 40, "matches": 23, "similarity": 0.033, "coupling": 1}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    MODEL.save(path)
    return path


def assert_whole(model):
    assert (model.method, model.factors, model.blur, model.noise) == (
        "romp",
        (3, 3),
        "bicubic",
        0.01,
    )
    assert model.parameters == {"atoms": 3}
    assert np.array_equal(model.array("atoms", 3, None), ATOMS)


def test_a_model_comes_back_whole(saved):
    assert_whole(Model.load(saved))


@given(st.floats(0, 0.999), st.integers(1, 255), st.booleans())
def test_damage_is_refused_or_harmless(saved, where, bits, truncate):
    content = bytearray(saved.read_bytes())
    position = int(where * len(content))
    content[position] ^= bits
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(content[:position] if truncate else content)
    try:
        assert_whole(Model.load(damaged))
    except SparsrError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "header, atoms, cause",
    [
        ({"format": 99}, ATOMS, "format 99"),
        ({"factors": [0, 3]}, ATOMS, "factors"),
        ({}, ATOMS * np.nan, "finite"),
        ({}, np.array([print]), "not a sparsr model"),
    ],
)
def test_foreign_contents_are_named(saved, tmp_path, header, atoms, cause):
    with np.load(saved) as archive:
        header = json.loads(str(archive["header"])) | header
    np.savez(tmp_path / "odd.npz", header=json.dumps(header), atoms=atoms)
    with pytest.raises(SparsrError, match=cause):
        Model.load(tmp_path / "odd.npz")


@pytest.mark.parametrize("name", ["cascade", "cascade-volume", "zeyde", "hcsr", "two-layer"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_any_format_gives_the_result_that_it_gave_when_it_was_saved(version, name):
    """Users hold such files, so these are never made again. A new format gets a new folder."""
    folder = Path(__file__).parent / f"format{version}"
    with np.load(folder / f"{name}.npz") as archive:
        assert json.loads(str(archive["header"]))["format"] == version
    model = Model.load(folder / f"{name}.npz")
    with np.load(folder / "results.npz") as saved:
        given, expected = saved[f"{name}.input"], saved[f"{name}.result"]
    options = {"noise": 2 if name == "cascade" else 0, **SAVED_WITH.get(name, {})}
    found = upscale(given, model.factors, model=model, **options)
    assert np.sqrt(np.mean((found - expected) ** 2)) < 1e-3 * given.max()


@pytest.mark.parametrize("name", ["cascade", "cascade-volume"])
def test_packing_a_format_1_cascade_anew_keeps_twelve_bits(name, tmp_path):
    def arrays(stage):
        coder, tree = stage.coder, stage.coder.tree
        atoms = stage.atoms, tree.parents, tree.children, tree.key_symmetries
        return stage.maps, stage.scales, coder.key_basis, *coder.bases, *atoms

    old = Model.load(Path(__file__).parent / "format1" / f"{name}.npz")
    replace(old, arrays=pack(unpack(old))).save(tmp_path / "new.npz")
    for before, after in zip(unpack(old), unpack(Model.load(tmp_path / "new.npz")), strict=True):
        for a, b in zip(arrays(before), arrays(after), strict=True):
            assert np.abs(a - b).max() <= np.abs(a).max() / 2**12


def test_lazy_arrays_are_the_files_and_can_be_pickled(saved):
    lazy = replace(MODEL, arrays=LazyArrays(saved))
    assert_whole(pickle.loads(pickle.dumps(lazy)))
    assert list(lazy.arrays) == ["atoms"] and "header" not in lazy.arrays
    with pytest.raises(SparsrError, match="missing"):
        lazy.array("maps")
