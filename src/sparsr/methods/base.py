"""What every method provides. Methods see float32 arrays whose white is 1, at whole factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.acquisition import Acquisition, Blur
from sparsr.model import Model

Parameters = TypeVar("Parameters")
Quality: TypeAlias = Literal["fast", "balanced", "best"]

_USUAL_ERROR = 0.02  # the deviation of an estimate's error, as a share of white


@dataclass(frozen=True)
class Setting:
    """How an input was acquired: a whole factor per axis, the blur, and the noise's deviation."""

    factors: tuple[int, ...]
    blur: Blur
    noise: float = 0.0

    @property
    def damping(self) -> float:
        """Of a single, final data step: the noise's variance over that of a usual error."""
        return (self.noise / _USUAL_ERROR) ** 2

    def acquisition(self, coarse_shape: Shape) -> Acquisition:
        return Acquisition.enlarging(coarse_shape, self.factors, self.blur)

    def simulate(self, image: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A training pair: the image trimmed to whole cells, and its noisy acquisition."""
        cells = tuple(n // factor for n, factor in zip(image.shape, self.factors, strict=True))
        acquisition = self.acquisition(cells)
        fine = np.ascontiguousarray(image[tuple(map(slice, acquisition.fine_shape))], np.float32)
        coarse = acquisition.forward(fine)
        if self.noise:
            coarse += np.float32(self.noise) * rng.standard_normal(cells, np.float32)
        return fine, coarse


class Restorer(Protocol):
    """A method ready to run on any block of an input. It can be pickled."""

    @property
    def halo(self) -> Shape:
        """Coarse samples of context per axis, with which a block matches the whole to 60 dB."""

    @property
    def alignment(self) -> Shape:
        """Blocks start at multiples of this many coarse samples per axis."""

    @property
    def bytes_per_sample(self) -> float:
        """Peak working memory for each fine sample of a block."""

    def apply(self, coarse: Array) -> Array:
        """Restore a block of any size, down to one sample, to `factors` times its shape."""


@dataclass(frozen=True)
class Method(Generic[Parameters]):
    """A way to restore images.

    Attributes:
        name: What `--method` calls it.
        summary: One line for the help.
        parameters: A frozen dataclass with a default for each field. It checks its own values.
        prepare: Builds the restorer. The model is None only if `train` is. Its factors are the
            setting's, but its blur and noise may differ.
        train: Learns a model's arrays from sharp images. It raises `TooLittleData` if need be.
        dimensions: The numbers of axes that it restores at once. Volumes otherwise go by planes.
    """

    name: str
    summary: str
    parameters: type[Parameters]
    prepare: Callable[[Setting, Model | None, Parameters, Quality], Restorer]
    train: (
        Callable[[Sequence[Array], Setting, Parameters, np.random.Generator], dict[str, Array]]
        | None
    ) = None
    dimensions: tuple[int, ...] = (2,)
