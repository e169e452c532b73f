"""Models that are trained on first need, and kept for later runs."""

import contextlib
import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from sparsr import __version__
from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.api import Options, train
from sparsr.evaluation.bench.conditions import Trial
from sparsr.methods import find_method
from sparsr.model import Model
from sparsr.models.selection import whole


class Trainer:
    """Trains on `images`. A file in `folder` is named by a digest of all that shaped it."""

    def __init__(self, images: Sequence[Array], folder: Path) -> None:
        self._images, self._folder = images, folder
        self._models: dict[Path, Model] = {}

    def model(self, options: Options, trial: Trial) -> Model | None:
        """The method's model for the trial's degradation, or None if it learns nothing."""
        method, condition = find_method(str(options.method)), trial.condition
        if method.train is None:
            return None
        factors = tuple(map(whole, trial.factors))
        parameters = method.configure(options.parameters)
        blur = condition.blur if condition.stated else None
        recipe = __version__, self._digest, factors, blur, condition.noise, parameters
        digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
        path = self._folder / f"{method.name}-{digest}.npz"
        if path not in self._models:
            with contextlib.suppress(SparsrError):  # it is missing or damaged
                self._models[path] = Model.load(path)
        if path not in self._models:
            self._models[path] = train(
                self._images,
                factors,
                method=method.name,
                blur=blur,
                noise=condition.noise,
                data_range=1,
                **options.parameters,
            )
            self._models[path].save(path)
        return self._models[path]

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256()
        for image in self._images:
            digest.update(repr(image.shape).encode() + image.tobytes())
        return digest.hexdigest()
