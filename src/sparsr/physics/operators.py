"""Linear operators that know both of their shapes, and that compose and stack."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, cg

from sparsr._core.types import Array, Shape

# Conjugate gradients stop 80 dB down, which is near what float32 can resolve.
_TOLERANCE, _MOST_ITERATIONS = 1e-4, 200


class Operator(ABC):
    """A, from a fine image x to its coarse samples y. `B @ A` applies A, and then B."""

    @property
    @abstractmethod
    def fine_shape(self) -> Shape: ...

    @property
    @abstractmethod
    def coarse_shape(self) -> Shape: ...

    @abstractmethod
    def forward(self, fine: Array) -> Array:
        """Ax, as a new float32 array."""

    @abstractmethod
    def adjoint(self, coarse: Array) -> Array:
        """A'y, as a new float32 array."""

    def solve(self, coarse: Array, damping: float = 0.0) -> Array:
        """(AA' + damping I)^-1 y, by conjugate gradients unless a subclass knows better."""

        def normal(flat: Array) -> Array:
            seen = self.forward(self.adjoint(flat.reshape(coarse.shape)))
            return seen.ravel() + damping * flat

        system = LinearOperator((coarse.size,) * 2, normal, dtype=np.float32)
        found, _ = cg(system, coarse.ravel(), rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS)
        return found.reshape(coarse.shape)

    def make_consistent(self, estimate: Array, coarse: Array, damping: float = 0.0) -> Array:
        """Data consistency: x + A'(AA' + damping I)^-1 (y - Ax).

        That is the z of least |y - Az|^2 + damping |z - x|^2. With no damping, it is the nearest
        image to `estimate` that gives `coarse` back.
        """
        result = self.adjoint(self.solve(coarse - self.forward(estimate), damping))
        result += estimate
        return result

    def __matmul__(self, first: Operator) -> Composed:
        if first.coarse_shape != self.fine_shape:
            raise ValueError(f"an operator on {self.fine_shape} cannot take {first.coarse_shape}")
        return Composed(self, first)


@dataclass(frozen=True)
class Composed(Operator):
    """y = second(first(x)), such as a head's movement and then its slices."""

    second: Operator
    first: Operator

    @property
    def fine_shape(self) -> Shape:
        return self.first.fine_shape

    @property
    def coarse_shape(self) -> Shape:
        return self.second.coarse_shape

    def forward(self, fine: Array) -> Array:
        return self.second.forward(self.first.forward(fine))

    def adjoint(self, coarse: Array) -> Array:
        return self.first.adjoint(self.second.adjoint(coarse))


@dataclass(frozen=True)
class Stacked(Operator):
    """Several measurements of one image, flattened and laid end to end."""

    parts: tuple[Operator, ...]

    @property
    def fine_shape(self) -> Shape:
        return self.parts[0].fine_shape

    @property
    def coarse_shape(self) -> Shape:
        return (sum(math.prod(part.coarse_shape) for part in self.parts),)

    def forward(self, fine: Array) -> Array:
        return np.concatenate([part.forward(fine).ravel() for part in self.parts])

    def adjoint(self, coarse: Array) -> Array:
        ends = np.cumsum([math.prod(part.coarse_shape) for part in self.parts])
        pairs = zip(self.parts, np.split(coarse, ends[:-1]), strict=True)
        return np.sum([part.adjoint(own.reshape(part.coarse_shape)) for part, own in pairs], axis=0)
