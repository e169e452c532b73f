import numpy as np
import pytest

from sparsr._core.errors import SparsrError
from sparsr.coding import lasso, two_layer_codes
from sparsr.coding.two_layer import Groups, TwoLayers
from sparsr.learning import learn_two_layers

RNG = np.random.default_rng(0)
SIGNALS, ATOMS = RNG.normal(size=(37, 6)), RNG.normal(size=(10, 6)) / 6**0.5
PROFILES = RNG.dirichlet(np.full(10, 0.5), 4)
GROUPS = RNG.integers(0, 3, 37)


def test_both_codes_meet_the_optimality_conditions():
    codes, group_codes = two_layer_codes(SIGNALS, 5 * GROUPS, ATOMS, PROFILES, 0.2, 0.1, rounds=150)
    codes, spreads = codes.toarray(), group_codes @ PROFILES + 1e-6
    slopes = (codes @ ATOMS - SIGNALS) @ ATOMS.T + 0.1 * codes / spreads[GROUPS]
    used = codes != 0
    assert 0 < used.mean() < 1
    np.testing.assert_allclose(slopes[used], -0.2 * np.sign(codes[used]), atol=1e-4)
    assert np.abs(slopes[~used]).max() <= 0.2 + 1e-4
    energies = np.array([np.mean(codes[group == GROUPS] ** 2, axis=0) for group in range(3)])
    demand = energies / spreads**2 @ PROFILES.T
    assert demand.max() < 1 + 1e-3
    np.testing.assert_allclose(demand[group_codes > 0.01], 1, atol=1e-3)


def test_without_coupling_it_is_the_lasso():
    codes, _ = two_layer_codes(SIGNALS, GROUPS, ATOMS, PROFILES, 0.2, 0, rounds=1)
    np.testing.assert_allclose(codes.toarray(), lasso(SIGNALS, ATOMS, 0.2).toarray(), atol=1e-8)


def test_a_profile_for_each_atom_gives_the_group_lasso():
    codes, _ = two_layer_codes(SIGNALS, np.zeros(37, int), np.eye(6), np.eye(6), 0, 0.5, rounds=60)
    expected = SIGNALS * (1 - 0.5 / np.sqrt(np.mean(SIGNALS**2, axis=0)))
    np.testing.assert_allclose(codes.toarray(), expected, atol=1e-4)


def test_coordinate_descent_reaches_the_codes_of_the_search():
    groups, found = Groups.of(GROUPS, 37), []
    for dtype, step, more in (("f8", "solve_codes", ()), ("f4", "sweep_codes", (300,))):
        layers = TwoLayers(ATOMS.astype(dtype), PROFILES.astype(dtype), 0.2, 0.1, 1e-3)
        codes, group_codes = layers.start(SIGNALS.astype(dtype), groups)
        getattr(layers, step)(SIGNALS.astype(dtype), groups, codes, group_codes, *more)
        found.append(codes)
    np.testing.assert_allclose(*found, atol=1e-3)


def test_learning_lowers_the_objective_and_finds_which_atoms_go_together():
    rng = np.random.default_rng(1)
    planted, groups = np.linalg.qr(rng.normal(size=(8, 8)))[0], np.arange(800) // 20
    allowed = np.arange(8) // 4 == groups[:, None] % 2
    signals = rng.normal(size=(800, 8)) * allowed * (rng.random((800, 8)) < 0.5) @ planted
    objectives = []

    def record(layers, codes, group_codes):
        second = np.sum(codes**2 / layers.spreads(group_codes)[groups]) + group_codes[groups].sum()
        error = np.sum((signals - codes @ layers.atoms) ** 2)
        objectives.append(error / 2 + 0.1 * abs(codes).sum() + 0.05 * second / 2)

    atoms, profiles = learn_two_layers(signals, groups, 8, 2, 0.1, 0.05, rounds=40, callback=record)
    assert np.all(np.diff(objectives) < 1e-9)
    assert np.linalg.norm(atoms, axis=1).max() < 1 + 1e-9
    likeness = np.abs(planted @ atoms.T)
    assert likeness.max(axis=1).min() > 0.98
    halves = profiles[:, likeness.argmax(axis=1)].reshape(2, 2, 4).sum(axis=2)
    np.testing.assert_allclose(np.sort(halves, axis=0), [[0, 0], [1, 1]], atol=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"groups": GROUPS[1:]}, "groups"),
        ({"groups": GROUPS / 2}, "whole numbers"),
        ({"profiles": -PROFILES}, "at least 0"),
        ({"profiles": PROFILES.T}, "shapes"),
        ({"signals": SIGNALS * np.nan}, "NaN"),
        ({"atoms": ATOMS * np.inf}, "NaN"),
        ({"floor": 0}, "floor"),
    ],
)
def test_bad_input_is_refused(change, cause):
    good = {"signals": SIGNALS, "groups": GROUPS, "atoms": ATOMS, "profiles": PROFILES}
    with pytest.raises(SparsrError, match=cause):
        two_layer_codes(**good | change, penalty=0.1, coupling=0.1)
