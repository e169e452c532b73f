import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

from sparsr import SparsrError
from sparsr.coding import omp, oomp
from sparsr.learning import ksvd, learn_dictionary
from sparsr.learning.alternation import UPDATES
from sparsr.learning.schedule import growing_batches, growing_sparsities


def planted(count=1500):
    """Aharon, Elad and Bruckstein's experiment: signals of 3 out of 50 atoms in 20 dimensions."""
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(50, 20))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    chosen = np.argsort(rng.random((count, 50)))[:, :3]
    return np.einsum("nk,nkd->nd", rng.normal(size=(count, 3)), atoms[chosen]).astype("f4"), atoms


@pytest.mark.parametrize(
    ("coder", "sparsity", "update"),
    [
        ("omp", 3, "ksvd"),
        ("oomp", 3, "approximate-ksvd"),
        ("romp", 3, "simco"),
        ("omp", 3, "primitive-simco"),
        ("lasso", 0.2, "block"),
    ],
)
def test_a_planted_dictionary_is_recovered(coder, sparsity, update):
    signals, truth = planted()
    atoms = learn_dictionary(signals, 50, sparsity, coder=coder, update=update, rounds=50)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, atol=1e-6)
    assert np.mean(np.abs(truth @ atoms.T).max(axis=1) > 0.99) >= 0.85


@pytest.mark.parametrize("update", UPDATES)
def test_the_atoms_do_not_depend_on_threads_or_magnitude(update):
    signals, _ = planted(12_000)
    one, *others = (
        learn_dictionary(signals * scale, 30, 2, update=update, rounds=2, threads=threads)
        for scale, threads in ((1, 1), (1, 3), (2.0**100, 1), (2.0**-100, 1))
    )
    np.testing.assert_array_equal(one, others[0])
    np.testing.assert_allclose(others[1:], [one, one], atol=1e-4)


def test_functions_serve_as_coder_and_update_and_the_callback_sees_each_round():
    signals, truth = planted()
    seen = []
    options = {"init": truth + 0.1, "rounds": 4}
    atoms = learn_dictionary(
        signals, 50, 3, coder=omp, update=ksvd, callback=lambda *told: seen.append(told), **options
    )
    numbers, dictionaries, errors = zip(*seen, strict=True)
    assert numbers == (1, 2, 3, 4)
    assert errors[-1] < 0.7 * errors[0]
    np.testing.assert_array_equal(dictionaries[-1], atoms)
    named = learn_dictionary(signals, 50, 3, coder="omp", update="ksvd", **options)
    np.testing.assert_array_equal(named, atoms)


def test_batches_go_through_every_signal():
    signals, batches = planted()[0], []

    def coder(batch, atoms, sparsity):
        batches.append(batch)
        return omp(batch, atoms, sparsity)

    learn_dictionary(signals, 20, 2, coder=coder, rounds=3, batch=500)
    np.testing.assert_array_equal(np.sort(np.vstack(batches), axis=0), np.sort(signals, axis=0))


def test_the_default_schedule_does_as_well_as_plain_rounds_on_far_fewer_signals():
    rows = sliding_window_view(np.float32(data.camera()), (6, 6))[::5, ::5].reshape(-1, 36)
    rows = np.random.default_rng(0).permutation(rows - rows.mean(axis=1, keepdims=True))
    signals, unseen = rows[:5000], rows[5000:]
    quick, plain = (
        np.linalg.norm(unseen - oomp(unseen, atoms, 5) @ atoms)
        for atoms in (learn_dictionary(signals, 64, 5, batch=batch) for batch in (None, 5000))
    )
    assert quick < plain
    sizes = growing_batches(5000, 64, 16)
    assert sizes[-1] == 5000 and sum(sizes) < 16 * 5000 / 3


@pytest.mark.parametrize("rounds", [1, 2, 16])
@pytest.mark.parametrize("sparsity", [1, 3, 10**12])
def test_the_last_round_takes_every_signal_at_the_full_sparsity(rounds, sparsity):
    sizes, sparsities = growing_batches(777, 20, rounds), growing_sparsities(sparsity, rounds)
    assert (sizes[-1], sparsities[-1]) == (777, sparsity)
    assert sizes == sorted(sizes) and sparsities == sorted(sparsities)


def test_zero_and_repeated_atoms_are_replaced():
    signals, truth = planted()
    init = np.vstack([truth[:20], truth[:20], np.zeros((10, 20))])
    atoms = learn_dictionary(signals, 50, 3, init=init, rounds=5)
    assert np.abs(atoms @ atoms.T - np.eye(50)).max() < 0.99


@pytest.mark.parametrize("update", UPDATES)
def test_signals_that_are_all_alike_give_unit_atoms(update):
    atoms = learn_dictionary(np.ones((40, 4), "f4"), 6, 9, update=update, rounds=3)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signals": np.zeros((99, 4))}, "too few"),
        ({"signals": np.full((99, 4), np.nan)}, "NaN"),
        ({"n_atoms": 0}, "n_atoms"),
        ({"n_atoms": 2000}, "too few"),
        ({"sparsity": 0.5}, "sparsity"),
        ({"rounds": -1}, "rounds"),
        ({"batch": 0}, "batch"),
        ({"coder": "lars"}, "coder must be one of"),
        ({"update": 3}, "update must be one of"),
        ({"init": np.ones((5, 3))}, "init must have shape"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(SparsrError, match=message):
        learn_dictionary(**{"signals": planted()[0], "n_atoms": 5, "sparsity": 2, **change})
