"""Models that are trained on first need, and kept for later runs."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from sparsr import __version__
from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.api import Options, train
from sparsr.evaluation.bench.conditions import Trial
from sparsr.methods import find_method
from sparsr.model import Model
from sparsr.models.registry import load_model
from sparsr.models.selection import whole


class Trainer:
    """Trains on `images`. A file in `folder` is named by a digest of all that shaped it."""

    def __init__(self, images: Sequence[Array], folder: Path) -> None:
        digest = hashlib.sha256()
        for image in images:
            digest.update(repr(image.shape).encode() + image.tobytes())
        self._images, self._folder, self._digest = images, folder, digest.hexdigest()

    def model(self, options: Options, trial: Trial) -> Model | None:
        """The method's model for the trial's degradation, or None if it learns nothing."""
        method, condition = find_method(str(options.method)), trial.condition
        if method.train is None:
            return None
        factors = tuple(map(whole, trial.observation.operator.factors))
        blur, noise = condition.blur if condition.stated else None, condition.noise
        parameters = method.configure(options.parameters)
        recipe = repr((__version__, self._digest, factors, blur, noise, parameters)).encode()
        path = self._folder / f"{method.name}-{hashlib.sha256(recipe).hexdigest()[:16]}.npz"
        try:
            return load_model(path)
        except SparsrError:  # it is missing or damaged
            told: dict = {"blur": blur, "noise": noise, "data_range": 1, **options.parameters}
            train(self._images, factors, method=method.name, **told).save(path)
            return load_model(path)
