"""What every method provides. A method sees a `Problem`, and never colour, files or units."""

import contextlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Protocol

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.geometry.tiling import Footprint
from sparsr.model import Model
from sparsr.physics import Acquisition, Problem, Separable
from sparsr.physics.profile import profiles_text
lazy from sparsr.methods import find_method

type Quality = Literal["fast", "balanced", "best"]

CONSISTENCY_HALO = 6  # coarse samples, in which data consistency's response falls by 60 dB


class Reconstructor(Protocol):
    """A method that is ready to run. It can be pickled."""

    def reconstruct(self, problem: Problem) -> Array:
        """The float32 image on the problem's grid. It may be of any size, down to one sample."""

    def footprint(self, operator: Separable) -> Footprint:
        """What it needs to restore, block by block, an image that was measured by `operator`."""


def consistency_footprint(operator: Separable, arrays: float) -> Footprint:
    """Of data consistency, or any step as local, that holds so many fine float32 arrays."""
    halo = tuple(0 if axis.is_identity else CONSISTENCY_HALO for axis in operator.axes)
    return Footprint(halo, 4 * arrays * math.prod(operator.factors))


@dataclass(frozen=True, eq=False)
class Method[Parameters]:
    """A way to restore images.

    Attributes:
        name: What `--method` calls it.
        summary: One line for the help.
        parameters: A frozen dataclass with a default for each field. It checks its own values.
        prepare: Builds the reconstructor from a model, which is None only if `train` is. Its
            problems have the model's factors, but their profiles and noise may differ.
        train: Learns a model's arrays from sharp images. It raises `TooLittleData` if need be.
        dimensions: The numbers of axes that it restores at once. Volumes otherwise go by planes.
        atoms: A model's dictionaries, each as (atoms, *patch) or (rows, atoms, *patch), to draw.
        seconds: At each quality, for a million output samples on one core of a 2020s server.
        resamples: A bundled model of another factor serves it better than one learned on the spot.
        keeps_means: On an instrument's images, its residual is put back in part by default.
        interpolates: It works on any grid, and has no use for the profile or the noise.
    """

    name: str
    summary: str
    parameters: type[Parameters]
    prepare: Callable[[Any, Parameters, Quality], Reconstructor]
    train: (
        Callable[[Sequence[Array], Acquisition, Parameters, np.random.Generator], dict[str, Array]]
        | None
    ) = None
    dimensions: tuple[int, ...] = (2,)
    atoms: Callable[[Model, Parameters], list[Array]] | None = None
    seconds: tuple[float, float, float] = (0.5, 2.0, 2.0)
    resamples: bool = False
    keeps_means: bool = False
    interpolates: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return find_method, (self.name,)

    def configure(self, given: Mapping[str, Any], model: Model | None = None) -> Parameters:
        """The user's values, then those that the model was trained with, then the defaults."""
        names = [field.name for field in fields(self.parameters)]  # type: ignore[arg-type]
        if unknown := [name for name in given if name not in names]:
            known = f"its parameters are {', '.join(names)}" if names else "it has none"
            raise SparsrError(f"{self.name} has no parameter {unknown[0]!r}; {known}")
        values = {**(model.parameters if model else {}), **given}
        try:
            return self.parameters(**{n: parsed(values[n]) for n in names if n in values})
        except TypeError as error:
            raise SparsrError(f"a parameter of {self.name} has the wrong type: {error}") from error

    def learn(
        self,
        images: Sequence[Array],
        acquisition: Acquisition,
        given: Mapping[str, Any],
        rng: int | np.random.Generator | None,
    ) -> Model:
        """Train on sharp float32 arrays whose data range is 1."""
        if self.train is None:
            raise SparsrError(f"{self.name} has nothing to learn, and needs no model")
        parameters: Any = self.configure(given)
        arrays = self.train(images, acquisition, parameters, np.random.default_rng(rng))
        factors, noise = acquisition.factors, acquisition.noise
        blur = profiles_text(acquisition.profiles, factors)
        return Model(self.name, factors, blur, noise, asdict(parameters), arrays)


def parsed(value: Any) -> Any:
    """A plain value, as a model's header can hold it. Text that spells no such value stays text.

    >>> [parsed(value) for value in ("3", "True", "None", "[5, 7]", "paper", np.int64(3))]
    [3, True, None, (5, 7), 'paper', 3]
    """
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = json.loads(value.lower().replace("none", "null"))
    elif isinstance(value, np.generic):
        value = value.item()
    return tuple(value) if isinstance(value, list) else value
