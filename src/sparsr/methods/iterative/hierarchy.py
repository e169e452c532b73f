"""The prior of `two-layer`: Eq. 3-4 of the HCSR paper, which that paper does not run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.coding.inputs import unit_rows
from sparsr.coding.two_layer import Groups, TwoLayers
from sparsr.geometry.patches import Patches
from sparsr.learning.two_layer import learn_two_layers
from sparsr.methods.iterative.clustering import Clusters, row_means, training_patches
from sparsr.methods.iterative.loop import Denoiser, Prior
from sparsr.methods.iterative.parameters import TwoLayerParameters
from sparsr.model import Model

_FLOOR = 0.005  # the least scale v of a coefficient, which bounds its ridge, coupling / v
_SWEEPS, _PASSES = 4, 1  # over the codes and the group codes; few, as each step starts warm
_TRAINING_GROUP = 4  # about as many of a cluster's patches as a cell holds
_TRAINING_WEIGHTS = 0.1, 0.1  # the penalty and the coupling, for patches of unit length


@dataclass(frozen=True, eq=False)
class Hierarchy(Prior):
    """A group is the patches of one cluster in one square cell, so that the prior stays local."""

    given: TwoLayerParameters
    profiles: Array

    @classmethod
    def load(cls, model: Model, given: TwoLayerParameters) -> Hierarchy:
        clusters, profiles = Clusters.load(model, given), model.array("profiles", None, None)
        if profiles.shape != (given.profiles, given.atoms):
            raise SparsrError(
                f"the model has {len(profiles)} profiles of {profiles.shape[1]} atoms, not "
                f"{given.profiles} of {given.atoms}; train one with these parameters"
            )
        atoms = model.array("atoms", given.atoms, given.patch_size**2)
        if profiles.min() < 0 or not atoms.any(axis=1).all():
            raise SparsrError("the model is damaged: a profile is negative, or an atom is zero")
        return cls(clusters, atoms.astype(np.float32), given, profiles.astype(np.float32))

    @property
    def reach(self) -> int:
        return max(self.given.cell, super().reach)

    @property
    def period(self) -> int:
        return self.given.cell

    @property
    def bytes_per_patch(self) -> int:
        return 16 * len(self.atoms) + 8 * len(self.profiles) + 12 * self.atoms.shape[1]

    def fit(self, canvas: Array, patches: Patches, variance: float) -> Denoiser:
        rows, columns = (at // self.period for at in np.divmod(patches.corners, canvas.shape[1]))
        cells = rows * canvas.shape[1] + columns
        names = cells * self.given.clusters + self.clusters.assign(canvas, patches)
        groups = Groups.of(names, len(patches))
        penalty, coupling = (w * variance**0.5 for w in (self.given.penalty, self.given.coupling))
        layers = TwoLayers(self.atoms, self.profiles, penalty, coupling, _FLOOR)
        signals = patches.extract(canvas)
        codes, group_codes = layers.start(signals - row_means(signals), groups)

        def denoise(canvas: Array) -> Array:
            signals = patches.extract(canvas)
            means = row_means(signals)
            layers.sweep_codes(signals - means, groups, codes, group_codes, _SWEEPS)
            layers.update_groups(groups, codes, group_codes, _PASSES)
            return patches.average(codes @ layers.atoms + means)

        return denoise


def learn_hierarchy(
    images: Sequence[Array], given: TwoLayerParameters, rng: np.random.Generator
) -> dict[str, Array]:
    """A model's arrays: the clusters, and the two dictionaries."""
    rows, details = training_patches(images, given, rng)
    clusters = Clusters.learn(details, given.clusters, rng, by_shape=True)
    labels = clusters.label(details)
    order = np.argsort(labels, kind="stable")
    groups = labels[order] * len(rows) + np.arange(len(rows)) // _TRAINING_GROUP
    signals = unit_rows(rows[order])[0]
    sizes = given.atoms, given.profiles
    learned = learn_two_layers(signals, groups, *sizes, *_TRAINING_WEIGHTS, floor=_FLOOR, rng=rng)
    atoms, profiles = (array.astype(np.float16) for array in learned)
    return clusters.arrays() | {"atoms": atoms, "profiles": profiles}
