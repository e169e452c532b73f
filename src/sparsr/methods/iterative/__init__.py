"""The methods in which a patch prior and the data step take turns: `hcsr`, `csr`, `two-layer`."""

import math
from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Array
from sparsr.methods.base import Method, Quality, Restorer, Setting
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

# Only the collaborative priors go on gaining from more rounds.
_EFFORT = {"fast": 1 / 3, "balanced": 1, "best": 2}


def _prepare_hcsr(
    setting: Setting, model: Model | None, parameters: HcsrParameters, quality: Quality
) -> Restorer:
    assert model is not None
    given = parameters.filled()
    clusters, bases = load_bases(model, given)
    if parameters.preset == "paper":
        written = Laplacian(clusters, bases, given)
        return Alternation(setting, written, given.rounds, momentum=0.8, damping=0.55)
    prior = Collaboration(clusters, bases, given, setting.factors, absolute=False)
    rounds = math.ceil(given.rounds * _EFFORT[quality])
    return Alternation(setting, prior, rounds, momentum=0.88, damping=0.25, overshoot=0.1)


def _prepare_csr(
    setting: Setting, model: Model | None, given: CsrParameters, quality: Quality
) -> Restorer:
    assert model is not None
    prior = Collaboration(*load_bases(model, given), given, setting.factors, absolute=True)
    rounds = math.ceil(given.rounds * _EFFORT[quality])
    return Alternation(setting, prior, rounds, momentum=0.78, damping=0.26, overshoot=0.1)


def _prepare_two_layer(
    setting: Setting, model: Model | None, given: TwoLayerParameters, quality: Quality
) -> Restorer:
    assert model is not None
    prior = Hierarchy.load(model, given)
    return Alternation(setting, prior, given.rounds, momentum=0.85, damping=0.04)


def _train_hcsr(
    images: Sequence[Array], setting: Setting, parameters: HcsrParameters, rng: np.random.Generator
) -> dict[str, Array]:
    return learn_bases(images, parameters.filled(), rng, by_shape=parameters.preset == "tuned")


# The priors describe sharp images, so training needs nothing from the setting.
HCSR = Method(
    "hcsr",
    "Hierarchical and collaborative sparse representation (Liu, Zhai, Zhao and Gao)",
    HcsrParameters,
    _prepare_hcsr,
    _train_hcsr,
)
CSR = Method(
    "csr",
    "Centralised sparse representation (Dong, Zhang and Shi)",
    CsrParameters,
    _prepare_csr,
    lambda images, _, parameters, rng: learn_bases(images, parameters, rng, by_shape=True),
)
TWO_LAYER = Method(
    "two-layer",
    "The HCSR paper's full model, with a dictionary for patches and one for their groups",
    TwoLayerParameters,
    _prepare_two_layer,
    lambda images, _, parameters, rng: learn_hierarchy(images, parameters, rng),
)
