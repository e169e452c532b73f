"""The methods that alternate a patch prior with data consistency: `hcsr`, `csr`, `two-layer`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.methods.base import Method, Quality
from sparsr.methods.iterative.clustering import learn_bases, load_bases
from sparsr.methods.iterative.collaboration import Collaboration
from sparsr.methods.iterative.hierarchy import Hierarchy, learn_hierarchy
from sparsr.methods.iterative.laplacian import Laplacian
from sparsr.methods.iterative.loop import Alternation
from sparsr.methods.iterative.parameters import (
    CsrParameters,
    HcsrParameters,
    TwoLayerParameters,
)
from sparsr.model import Model
from sparsr.physics import Acquisition

# Rounds at each quality, over the default. Only `Collaboration` goes on gaining from more.
_EFFORT = {"fast": 1 / 3, "balanced": 1, "best": 2}
_SECONDS = 4.0, 12.0, 24.0

# Each method's momentum, trust and overshoot gave the best PSNR on held-out photographs.


def _prepare_hcsr(model: Model, parameters: HcsrParameters, quality: Quality) -> Alternation:
    given = parameters.filled()
    clusters, bases = load_bases(model, given)
    if parameters.preset == "paper":
        as_printed = Laplacian(clusters, bases, given)
        return Alternation(as_printed, given.rounds, momentum=0.8, trust=0.55)
    prior = Collaboration(clusters, bases, given, model.factors, absolute=False)
    rounds = math.ceil(given.rounds * _EFFORT[quality])
    return Alternation(prior, rounds, momentum=0.88, trust=0.55, overshoot=0.1)


def _prepare_csr(model: Model, given: CsrParameters, quality: Quality) -> Alternation:
    prior = Collaboration(*load_bases(model, given), given, model.factors, absolute=True)
    rounds = math.ceil(given.rounds * _EFFORT[quality])
    return Alternation(prior, rounds, momentum=0.78, trust=0.26, overshoot=0.1)


def _prepare_two_layer(model: Model, given: TwoLayerParameters, quality: Quality) -> Alternation:
    prior = Hierarchy.load(model, given)
    return Alternation(prior, given.rounds, momentum=0.85, trust=0.04)


def _train_hcsr(
    images: Sequence[Array],
    acquisition: Acquisition,
    parameters: HcsrParameters,
    rng: np.random.Generator,
) -> dict[str, Array]:
    return learn_bases(images, parameters.filled(), rng, by_shape=parameters.preset == "tuned")


def _bases(model: Model, given: Any) -> list[Array]:
    return [_squares(model.array("bases", None, None, given.patch_size**2))]


def _squares(rows: Array) -> Array:
    return rows.reshape(*rows.shape[:-1], -1, math.isqrt(rows.shape[-1]))


# The priors describe sharp images, so training needs nothing from the acquisition.
HCSR = Method(
    "hcsr",
    "Hierarchical and collaborative sparse representation (Liu, Zhai, Zhao and Gao)",
    HcsrParameters,
    _prepare_hcsr,
    _train_hcsr,
    atoms=_bases,
    seconds=_SECONDS,
)
CSR = Method(
    "csr",
    "Centralised sparse representation (Dong, Zhang and Shi)",
    CsrParameters,
    _prepare_csr,
    lambda images, _, parameters, rng: learn_bases(images, parameters, rng, by_shape=True),
    atoms=_bases,
    seconds=_SECONDS,
)
TWO_LAYER = Method(
    "two-layer",
    "The HCSR paper's full model, with a dictionary for patches and one for their groups",
    TwoLayerParameters,
    _prepare_two_layer,
    lambda images, _, parameters, rng: learn_hierarchy(images, parameters, rng),
    atoms=lambda model, given: [_squares(model.array("atoms", None, given.patch_size**2))],
    seconds=(_SECONDS[1],) * 3,  # it takes as many rounds at every quality
)
