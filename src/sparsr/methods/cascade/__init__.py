"""The cascade: a few learned stages, each a one-atom code in two layers and a linear map per leaf.

It keeps HCSR's hierarchy and collaboration, and replaces its iteration by regression.
"""

from collections.abc import Sequence

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.acquisition import Blur
from sparsr.methods.base import Method, Quality, Setting
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.restorer import Cascade
from sparsr.methods.cascade.storage import pack, unpack
from sparsr.model import Model


def _prepare(
    setting: Setting, model: Model | None, parameters: CascadeParameters, quality: Quality
) -> Cascade:
    assert model is not None
    for name, trained in model.parameters.items():
        if name != "balanced" and getattr(parameters, name, trained) != trained:
            raise SparsrError(f"the model was trained with {name}={trained}, which cannot change")
    stages = unpack(model, {"fast": 1, "balanced": parameters.balanced}.get(quality))
    return Cascade(setting, Blur.parse(model.blur), stages)


def _train(
    images: Sequence[Array],
    setting: Setting,
    parameters: CascadeParameters,
    rng: np.random.Generator,
) -> dict[str, Array]:
    from sparsr.methods.cascade.training import learn_stages

    return pack(learn_stages(images, setting, parameters, rng))


def atoms(model: Model) -> Array:
    """The leaves' atoms in the second stage, or in the only one, as patches: (leaves, *shape)."""
    coder = unpack(model, 2)[-1].coder
    patches = coder.tree.children.reshape(coder.tree.leaves, -1) @ coder.key_basis.T
    return patches.reshape(-1, *next(iter(coder.layout.views.values())))


CASCADE = Method(
    "cascade",
    "learned stages of hierarchical, collaborative regression, in 2-D and 3-D",
    CascadeParameters,
    _prepare,
    _train,
    dimensions=(2, 3),
)
