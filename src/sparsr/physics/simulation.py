"""Simulating a measurement, to train or to test on."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.physics.problem import Observation
from sparsr.physics.profile import Profile
from sparsr.physics.separable import Separable


def noisy(
    clean: Array, deviation: float, rng: np.random.Generator, *, rician: bool = False
) -> Array:
    """x + n, or the magnitude |x + n + in'| as in MRI, with n and n' Gaussian of `deviation`."""
    if not deviation:
        return clean
    parts = np.float32(deviation) * rng.standard_normal((1 + rician, *clean.shape), np.float32)
    return np.hypot(clean + parts[0], parts[1]) if rician else clean + parts[0]


@dataclass(frozen=True)
class Acquisition:
    """What a model is trained to undo: a whole factor and a profile per axis, and the noise."""

    factors: Shape
    profiles: tuple[Profile, ...]
    noise: float = 0.0

    def operator(self, coarse_shape: Shape) -> Separable:
        return Separable.enlarging(coarse_shape, self.factors, self.profiles)

    def simulate(
        self, image: Array, rng: np.random.Generator
    ) -> tuple[Array, Observation[Separable]]:
        """A training pair: the image trimmed to whole coarse samples, and its observation."""
        operator = self.operator(tuple(map(int, np.floor_divide(image.shape, self.factors))))
        fine = np.ascontiguousarray(image[tuple(map(slice, operator.fine_shape))], np.float32)
        data = noisy(operator.forward(fine), self.noise, rng)
        return fine, Observation(data, operator, self.noise)
