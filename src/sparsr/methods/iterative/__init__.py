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
    HcsrParameters,
    MatchingParameters,
    TwoLayerParameters,
)
from sparsr.model import Model

# Only the collaborative priors go on gaining from more rounds.
_EFFORT = {"fast": 1 / 3, "balanced": 1, "best": 2}


def _collaborative(
    setting: Setting, model: Model, given: MatchingParameters, quality: Quality, absolute: bool
) -> Restorer:
    prior = Collaboration(*load_bases(model, given), given, setting.factors, absolute)
    return Alternation(setting, prior, math.ceil(given.rounds * _EFFORT[quality]))


def _prepare_hcsr(
    setting: Setting, model: Model | None, parameters: HcsrParameters, quality: Quality
) -> Restorer:
    assert model is not None
    given = parameters.filled()
    if parameters.preset == "paper":
        return Alternation(setting, Laplacian(*load_bases(model, given), given), given.rounds)
    return _collaborative(setting, model, given, quality, absolute=False)


def _prepare_csr(
    setting: Setting, model: Model | None, parameters: MatchingParameters, quality: Quality
) -> Restorer:
    assert model is not None
    return _collaborative(setting, model, parameters, quality, absolute=True)


def _prepare_two_layer(
    setting: Setting, model: Model | None, parameters: TwoLayerParameters, quality: Quality
) -> Restorer:
    assert model is not None
    return Alternation(setting, Hierarchy.load(model, parameters), parameters.rounds)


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
    MatchingParameters,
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
