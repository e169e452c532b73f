"""A cheap, linear stand-in for the default method, so that the API is tested on its own."""

from collections import deque
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest
from scipy import ndimage

from sparsr._core.errors import TooLittleData
from sparsr.methods import cascade
from sparsr.methods.base import Method
from sparsr.methods.interpolation import Consistent
from sparsr.model import Model
from sparsr.models import registry


@dataclass(frozen=True)
class Parameters:
    preset: str = "tuned"
    patch: int = 5


class Double:
    """Records what the API asks of a method."""

    def __init__(self, folder):
        self.folder, self.operators, self.trained = folder, deque(maxlen=1), []

    def prepare(self, model, parameters, quality):
        model.array("atoms", parameters.patch)
        return self

    def reconstruct(self, problem):
        self.operators.append(problem.single.operator)
        return Consistent().reconstruct(problem)

    def footprint(self, operator):
        return Consistent().footprint(operator)

    def train(self, images, acquisition, parameters, rng):
        if sum(image.size for image in images) < 1000:
            raise TooLittleData("too few patches")
        self.trained.append((images, acquisition))
        return {"atoms": np.ones(parameters.patch)}

    def bundle(self, name, factors, blur="bicubic", noise=0.0, preset="tuned"):
        parameters = {"preset": preset, "patch": 5}
        model = Model("cascade", factors, blur, noise, parameters, {"atoms": np.ones(5)})
        model.save(self.folder / f"{name}.npz")


@pytest.fixture(scope="session")
def bundle_folder(tmp_path_factory):
    double = Double(tmp_path_factory.mktemp("models"))
    for s in (2, 3, 4):
        double.bundle(f"photo/cascade-{s}x{s}", (s, s))
        double.bundle(f"brain/cascade-{s}x{s}", (s, s), "fwhm:0.75")
        double.bundle(f"brain/cascade-{s}x1x1", (s, 1, 1), "fwhm:0.75")
    double.bundle("brain/cascade-6x1x1", (6, 1, 1), "fwhm:0.75")
    double.bundle("brain/cascade-4x1x1-wide", (4, 1, 1), "fwhm:1.2")
    double.bundle("photo/cascade-3x3-a-paper", (3, 3), preset="paper")
    double.bundle("photo/cascade-3x3-noise0.01", (3, 3), noise=0.01)
    double.bundle("photo/cascade-3x3-noise0.1", (3, 3), noise=0.1)
    return double.folder


@pytest.fixture
def double(bundle_folder, monkeypatch):
    found = Double(bundle_folder)
    method = Method(
        "cascade", "a stand-in", Parameters, found.prepare, found.train, (2, 3), resamples=True
    )
    monkeypatch.setattr(cascade, "CASCADE", method, raising=False)
    # These copy the folder's path when they are first imported, and must get the real one.
    import_module("sparsr.pipeline.uncertainty")
    import_module("sparsr.fusion.refinement")
    monkeypatch.setattr(registry, "FOLDER", bundle_folder)
    return found


@pytest.fixture(scope="session")
def texture():
    """Makes smooth random float32 arrays between 0.2 and 0.8."""

    def make(*shape, seed=0):
        field = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.2)
        return (0.2 + 0.6 * (field - field.min()) / np.ptp(field)).astype(np.float32)

    return make


@pytest.fixture(scope="session")
def decibels():
    def measure(first, second, white=1.0):
        assert first.shape == second.shape
        return -10 * np.log10(np.mean(((first.astype(float) - second) / white) ** 2) + 1e-30)

    return measure
