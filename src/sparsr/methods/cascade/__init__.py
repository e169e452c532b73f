"""The cascade: a few learned stages, each a one-atom code in two layers and a linear map per leaf.

It keeps HCSR's hierarchy and collaboration, and replaces its iteration by regression.
"""

from collections.abc import Sequence

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.methods.base import Method, Quality
from sparsr.methods.cascade.folding import folded
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.reconstruction import Cascade
from sparsr.methods.cascade.storage import pack, unpack
from sparsr.model import Model
from sparsr.physics import Acquisition, Profile
lazy from sparsr.methods.cascade.training import learn_stages

# A model that learned from rounded input is for 8-bit pictures. A third of their cells have less
# contrast than this, and detail that is mostly rounded away. Leaving them out costs up to 0.01 dB
# on average.
_FAINTEST = {"fast": 2 / 255, "balanced": 1.5 / 255, "best": 0.0}


def _prepare(model: Model, parameters: CascadeParameters, quality: Quality) -> Cascade:
    for name, trained in model.parameters.items():
        if name != "balanced" and getattr(parameters, name, trained) != trained:
            raise SparsrError(f"the model was trained with {name}={trained}, which cannot change")
    count = {"fast": 1, "balanced": parameters.balanced}.get(quality)
    stages = tuple(map(folded, unpack(model, count)))
    faintest = _FAINTEST[quality] if parameters.rounded else 0.0
    return Cascade(Profile.per_axis(model.blur, model.dimensions), stages, faintest)


def _train(
    images: Sequence[Array],
    acquisition: Acquisition,
    parameters: CascadeParameters,
    rng: np.random.Generator,
) -> dict[str, Array]:
    return pack(learn_stages(images, acquisition, parameters, rng))


def _atoms(model: Model, parameters: CascadeParameters) -> list[Array]:
    """The leaves' atoms in the second stage, or in the only one. A volume's show a middle plane."""
    coder = unpack(model, 2)[-1].coder
    patches = coder.tree.children.reshape(coder.tree.leaves, -1) @ coder.key_basis.T
    patches = patches.reshape(-1, *next(iter(coder.layout.views.values())))
    normal = 1 + int(np.argmin(model.factors))
    return [patches.take(patches.shape[normal] // 2, normal) if patches.ndim == 4 else patches]


CASCADE = Method(
    "cascade",
    "learned stages of hierarchical, collaborative regression, in 2-D and 3-D",
    CascadeParameters,
    _prepare,
    _train,
    dimensions=(2, 3),
    atoms=_atoms,
    seconds=(0.05, 0.4, 1.2),
    resamples=True,
    keeps_means=True,
)
