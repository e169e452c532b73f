"""Learning the atoms for the features: alone, jointly with the details, or semi-coupled."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from sparsr._core.types import Array
from sparsr.coding.inputs import unit_rows
from sparsr.learning import learn_dictionary
from sparsr.learning.alternation import UPDATES
from sparsr.methods.coupled.coders import Coder
from sparsr.methods.coupled.parameters import RompParameters

_BATCH_PER_ATOM = 40  # signals in each round; more give steadier updates, and take longer
_DETAIL_WEIGHT = 1.5  # norm of details over features; more fits details at the features' cost
_LINK, _LINK_RIDGE, _LINK_RATE = 0.01, 0.1, 0.05  # SCDL's weight mu, and W's ridge and step size


def learn_atoms(
    features: Array,
    details: Array,
    count: int,
    parameters: RompParameters,
    rng: np.random.Generator,
) -> Array:
    """`count` unit atoms for the features (n, r), which go with the details (n, size)."""
    coder = Coder(replace(parameters, coder=parameters.training_coder or parameters.coder))
    batch = _BATCH_PER_ATOM * count
    seen = rng.permutation(len(features))[: batch * parameters.rounds]
    signals, width = features[seen], features.shape[1]
    if parameters.coupling != "separate":
        wanted = details[seen]
        weight = _DETAIL_WEIGHT * np.linalg.norm(signals) / (np.linalg.norm(wanted) + 1e-12)
        signals = np.hstack([signals, wanted * weight])
    if coder.parameters.coder == "lasso":
        signals = unit_rows(signals)[0]
    atoms = learn_dictionary(
        signals,
        count,
        parameters.sparsity,
        coder=lambda signals, atoms, _: coder(signals, atoms),
        update=parameters.update,
        rounds=parameters.rounds,
        batch=batch,
        rng=rng,
    )
    if parameters.coupling == "semi":
        atoms = _semi_coupled(signals[:batch], atoms, width, coder)
    return unit_rows(np.ascontiguousarray(atoms[:, :width]))[0]


def _semi_coupled(pairs: Array, joint: Array, width: int, coder: Coder) -> Array:
    """Semi-coupled learning (Wang et al., 2012), from a joint dictionary. Returns the low atoms.

    Features (low) and details (high) have their own codes, and mu |C_high - C_low W|^2 links them.
    """

    def code(signals: Array, atoms: Array, goal: Array, mapping: Array) -> csr_array:
        """Code the signals on the atoms, while the codes times `mapping` stay near `goal`."""
        root = _LINK**0.5
        return coder(np.hstack([signals, root * goal]), np.hstack([atoms, root * mapping]))

    low, high = pairs[:, :width], pairs[:, width:]
    low_atoms, high_atoms = joint[:, :width], joint[:, width:]
    identity = link = np.eye(len(joint), dtype=np.float32)
    high_codes, update = coder(pairs, joint), UPDATES[coder.parameters.update]
    for _ in range(coder.parameters.rounds):
        low_codes = code(low, low_atoms, high_codes.toarray(), link)
        high_codes = code(high, high_atoms, low_codes @ link, identity)
        low_atoms, low_codes = update(low, low_atoms, low_codes)
        high_atoms, high_codes = update(high, high_atoms, high_codes)
        moments = (low_codes.T @ low_codes).toarray() + _LINK_RIDGE * identity
        best = np.linalg.solve(moments, (low_codes.T @ high_codes).toarray())
        link = link + _LINK_RATE * (best - link)
    return low_atoms
