"""Learning both dictionaries of the model in `sparsr.coding.two_layer`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_count
from sparsr._core.progress import track
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.coding.two_layer import Groups, TwoLayers, checked_signals
from sparsr.learning.alternation import learn_dictionary
from sparsr.learning.sweeps import block_descent

_PASSES = 10  # multiplicative updates in a round; they are cheap beside solving for the codes
_FIRST_SPARSITY = 3  # of the K-SVD that gives the starting atoms


def learn_two_layers(
    signals: ArrayLike,
    groups: ArrayLike,
    n_atoms: int,
    n_profiles: int,
    penalty: float,
    coupling: float,
    *,
    floor: float = 1e-6,
    rounds: int = 20,
    callback: Callable[[TwoLayers, Array, Array], object] | None = None,
    rng: int | np.random.Generator | None = 0,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Learn the atoms and the profiles that `sparsr.coding.two_layer_codes` takes.

    It starts from K-SVD's atoms and random profiles. Each round lowers that function's objective
    in the codes, the group codes, the profiles and the atoms.

    Args:
        signals: Rows of shape (n, d).
        groups: A whole number for each signal, the same within a group.
        n_atoms: How many atoms to learn.
        n_profiles: How many profiles to learn.
        penalty: The weight of the codes' sparsity.
        coupling: The weight of the second layer.
        floor: The least scale of a coefficient.
        rounds: How many rounds there are.
        callback: Called after each round with the model (its `atoms` and `profiles`), the codes
            (n, n_atoms) and the group codes.
        rng: A seed or a `numpy.random.Generator`.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        Atoms (n_atoms, d) of length at most 1, and profiles (n_profiles, n_atoms) that sum to 1.
    """
    rows = checked_signals(signals, penalty, coupling, floor, rounds)
    check_count(n_profiles, "n_profiles")
    grouping, generator = Groups.of(groups, len(rows)), np.random.default_rng(rng)
    with using_threads(threads):
        sparsity = min(_FIRST_SPARSITY, rows.shape[1])
        atoms = learn_dictionary(rows, n_atoms, sparsity, rounds=10, rng=generator)
        profiles = generator.dirichlet(np.ones(n_atoms), n_profiles)
        layers = TwoLayers(atoms, profiles, float(penalty), float(coupling), float(floor))
        codes, group_codes = layers.start(rows, grouping)
        for _ in track(range(rounds), "Learning two layers"):
            layers.solve_codes(rows, grouping, codes, group_codes)
            layers.update_groups(grouping, codes, group_codes, _PASSES)
            layers = _with_better_profiles(layers, grouping, codes, group_codes)
            layers = replace(layers, atoms=block_descent(rows, layers.atoms, csr_array(codes))[0])
            if callback:
                callback(layers, codes, group_codes)
    return layers.atoms, layers.profiles


def _with_better_profiles(
    layers: TwoLayers, groups: Groups, codes: Array, group_codes: Array
) -> TwoLayers:
    """U_kj <- U_kj sqrt(sum_c b_ck e_cj / v_cj^2), scaled to sum to 1, for the summed squares e."""
    energies = groups.energies(codes) * groups.sizes[:, None]
    for _ in range(_PASSES):
        slopes = group_codes.T @ (energies / layers.spreads(group_codes) ** 2)
        grown = layers.profiles * np.sqrt(slopes)
        sums = grown.sum(axis=1, keepdims=True)
        profiles = np.divide(grown, sums, out=layers.profiles.copy(), where=sums > 0)
        layers = replace(layers, profiles=profiles)
    return layers
