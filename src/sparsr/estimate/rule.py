"""Rules that were fitted to simulated pictures, by `python -m recipes.pictures`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sparsr._core.types import Array

FOLDER = Path(__file__).with_name("rules")
_STRANGE = 0.02  # the nearness, summed over the landmarks, at which the default has half the say


@dataclass(frozen=True, eq=False)
class Rule:
    """Kernel regression: the answers at a few hundred landmarks, weighted by nearness.

    A picture that is like none that the rule was fitted to gets the default.

    Attributes:
        mean: (features,).
        projection: (features, dimensions), onto the few directions that tell pictures apart.
        landmarks: (landmarks, dimensions).
        answers: (landmarks + 1, outputs). The last row is the default.
    """

    mean: Array
    projection: Array
    landmarks: Array
    answers: Array

    def weights(self, features: Array) -> Array:
        """(..., landmarks + 1), which sum to 1."""
        place = (features - self.mean) @ self.projection
        nearness = np.exp(-np.square(place[..., None, :] - self.landmarks).sum(axis=-1))
        nearness = np.insert(nearness, len(self.landmarks), _STRANGE, axis=-1)
        return nearness / nearness.sum(axis=-1, keepdims=True)

    def __call__(self, features: Array) -> Array:
        return self.weights(features) @ self.answers


@cache
def bundled_rule(name: str) -> Rule:
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return Rule(**{key: arrays[key].astype(np.float32) for key in arrays})
