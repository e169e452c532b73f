from functools import partial

import numpy as np
import pytest

from sparsr import SparsrError
from sparsr.coding import omp
from sparsr.learning import block_descent, ksvd, simco
from sparsr.learning.alternation import UPDATES

rng = np.random.default_rng(0)
SIGNALS = rng.normal(size=(300, 10)) * np.linspace(2, 0.5, 10)
ATOMS = rng.normal(size=(15, 10))
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def codes():
    return omp(SIGNALS, ATOMS, 3)


def objective(atoms, codes, mu=0):
    return np.sum((SIGNALS - codes @ atoms) ** 2) + mu * np.sum(codes.data**2)


def without(index, atoms, dense):
    """The users of an atom, and what the other atoms leave of them."""
    users = dense[:, index] != 0
    return users, (SIGNALS - dense @ atoms + np.outer(dense[:, index], atoms[index]))[users]


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_lowers_the_error_on_the_same_pattern(name, codes):
    atoms, before = ATOMS.copy(), codes.copy()
    new_atoms, new_codes = UPDATES[name](SIGNALS, atoms, codes)
    assert objective(new_atoms, new_codes) < 0.97 * objective(ATOMS, codes)
    assert np.linalg.norm(new_atoms, axis=1).max() < 1 + 1e-12
    np.testing.assert_array_equal(new_codes.indices, codes.indices)
    np.testing.assert_array_equal(atoms, ATOMS)
    np.testing.assert_array_equal(codes.data, before.data)


@pytest.mark.parametrize("exact", [True, False])
def test_ksvd_equals_the_algorithm_written_plainly(exact, codes):
    atoms, dense = ATOMS.copy(), codes.toarray()
    for index in range(len(atoms)):
        users, rest = without(index, atoms, dense)
        direction = np.linalg.svd(rest)[2][0] if exact else dense[users, index] @ rest
        atoms[index] = direction / np.linalg.norm(direction)
        dense[users, index] = rest @ atoms[index]
    found_atoms, found_codes = ksvd(SIGNALS, ATOMS, codes, exact=exact)
    np.testing.assert_allclose(found_codes @ found_atoms, dense @ atoms, atol=1e-7)


@pytest.mark.parametrize("update", [ksvd, simco])
def test_the_lengths_of_the_atoms_do_not_matter(update, codes):
    lengths = np.logspace(-200, 200, len(ATOMS))
    found = update(SIGNALS, ATOMS * lengths[:, None], codes.toarray() / lengths)[0]
    np.testing.assert_allclose(found, update(SIGNALS, ATOMS, codes)[0], atol=1e-7)


def test_block_descent_equals_its_formula_on_the_moments(codes):
    longer = 3 * codes.toarray()  # so that some atoms end inside the ball
    longer[:, ::2] /= 9
    atoms, square, cross = ATOMS.copy(), longer.T @ longer, longer.T @ SIGNALS
    for j in range(len(atoms)):
        moved = atoms[j] + (cross[j] - square[j] @ atoms) / square[j, j]
        atoms[j] = moved / max(1, np.linalg.norm(moved))
    found_atoms, found_codes = block_descent(SIGNALS, ATOMS, longer)
    np.testing.assert_allclose(found_atoms, atoms, atol=1e-12)
    np.testing.assert_array_equal(found_codes.toarray(), longer)


@pytest.mark.parametrize("mu", [0, 0.2])
def test_simco_descends_to_a_stationary_point(mu, codes):
    atoms, values = ATOMS, [objective(ATOMS, codes, mu)]
    slopes = []
    for iterations in (1, 1, 60):
        atoms, codes = simco(SIGNALS, atoms, codes, mu=mu, iterations=iterations)
        residuals = SIGNALS - codes @ atoms
        np.testing.assert_allclose((residuals @ atoms.T)[codes.nonzero()], mu * codes.data, 0, 1e-9)
        pull = codes.T @ residuals
        slopes.append(np.linalg.norm(pull - atoms * np.sum(pull * atoms, axis=1, keepdims=True)))
        values.append(objective(atoms, codes, mu))
    assert np.all(np.diff(values) < 0)
    assert slopes[-1] < slopes[0] / 20


def test_simco_leaves_what_is_outside_the_subset(codes):
    atoms, found = simco(SIGNALS, ATOMS, codes, mu=0, subset=[7, 2, 11])
    assert np.flatnonzero(np.any(atoms != ATOMS, axis=1)).tolist() == [2, 7, 11]
    assert np.unique((found != codes).indices).tolist() == [2, 7, 11]
    assert objective(atoms, found) < objective(ATOMS, codes)


def test_primitive_simco_on_one_atom_reaches_the_best_rank_one_fit(codes):
    _, rest = without(4, ATOMS, codes.toarray())
    atoms, _ = simco(SIGNALS, ATOMS, codes, mu=0, subset=[4], iterations=100)
    assert abs(atoms[4] @ np.linalg.svd(rest)[2][0]) > 1 - 1e-6


@pytest.mark.parametrize("update", [ksvd, block_descent, simco, partial(simco, subset=[1])])
def test_bad_input_is_named(update, codes):
    with pytest.raises(SparsrError, match="cannot be codes"):
        update(SIGNALS[1:], ATOMS, codes)
    with pytest.raises(SparsrError, match="NaN"):
        update(SIGNALS, ATOMS, codes * np.nan)


@pytest.mark.parametrize("subset", [[15], [0.5], "all"])
def test_a_bad_subset_is_named(subset, codes):
    with pytest.raises(SparsrError, match="subset"):
        simco(SIGNALS, ATOMS, codes, subset=subset)
