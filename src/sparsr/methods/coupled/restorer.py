"""Restoring: interpolate, code every patch, add the averaged details, and take a data step."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array, Shape
from sparsr.acquisition import Acquisition
from sparsr.coding import Dictionary
from sparsr.methods.base import Quality, Setting
from sparsr.methods.coupled.coders import Coder
from sparsr.methods.coupled.geometry import Geometry
from sparsr.methods.coupled.parameters import RompParameters
from sparsr.methods.coupled.training import classify
from sparsr.model import Model
from sparsr.patches import gaussian_window

_STEERING = ("coder", "sparsity", "prune", "penalty", "data_step")  # free to differ from training
_WINDOW = 0.25  # the deviation of the averaging weights, in patch sides
_CHUNK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Cluster:
    """A dictionary, and the maps from its codes and from the features to a context's detail."""

    dictionary: Dictionary
    details: Array
    linear: Array

    def predict(self, features: Array, coder: Coder) -> Array:
        found = features @ self.linear
        found += coder(features, self.dictionary) @ self.details
        return found


@dataclass(frozen=True, eq=False)
class Coupled:
    """x = z + average(c D + f L), where f are the features of a patch of z, and c their code."""

    geometry: Geometry
    projection: Array
    centroids: Array
    clusters: tuple[Cluster, ...]
    coder: Coder
    data_step: bool
    halo: Shape
    bytes_per_sample = 48.0

    @property
    def alignment(self) -> Shape:
        pairs = zip(self.geometry.stride, self.geometry.factors, strict=True)
        return tuple(step // math.gcd(step, factor) for step, factor in pairs)

    def apply(self, coarse: Array) -> Array:
        geometry, setting = self.geometry, self.geometry.start.setting
        fine = geometry.start.apply(coarse)
        wide = geometry.padded(fine)
        window = geometry.with_rim(gaussian_window(geometry.size, _WINDOW * max(geometry.size)))
        chunk = _CHUNK_VALUES // len(window)
        detail = geometry.patches(wide).map(self._details, wide, window=window, chunk=chunk)
        fine += geometry.cropped(detail)
        if not self.data_step:
            return fine
        return setting.acquisition(coarse.shape).data_step(fine, coarse, setting.damping)

    def _details(self, contexts: Array) -> Array:
        features = contexts @ self.projection
        if len(self.clusters) == 1:
            return self.clusters[0].predict(features, self.coder)
        labels, found = classify(features, self.centroids), np.empty_like(contexts)
        for label in np.unique(labels):
            members = labels == label
            found[members] = self.clusters[label].predict(features[members], self.coder)
        return found


def prepare(
    setting: Setting, model: Model | None, parameters: RompParameters, quality: Quality
) -> Coupled:
    """`fast` codes about one patch to a cell, and the other qualities every patch."""
    assert model is not None
    geometry = Geometry.of(setting, parameters)
    _check_agreement(model, parameters, geometry)
    geometry = geometry.sparser() if quality == "fast" else geometry

    def read(name: str, *shape: int | None) -> Array:
        if (found := model.array(name, *shape)).size == 0:
            raise SparsrError(f"the {model.method} model is damaged: {name} is empty")
        return found.astype(np.float32)

    projection = read("projection", math.prod(geometry.context), None)
    atoms = read("atoms", None, None, projection.shape[1])
    (clusters, count, width), size = atoms.shape, math.prod(geometry.size)
    details = geometry.with_rim(read("details", clusters, count, size))
    linear = geometry.with_rim(read("linear", clusters, width, size))
    return Coupled(
        geometry,
        projection - projection.mean(axis=0),  # so that a constant has no features
        read("centroids", clusters, width),
        tuple(map(Cluster, map(Dictionary, atoms), details, linear)),
        Coder.of(parameters, setting.noise * abs(float(read("noise_gain")))),
        parameters.data_step,
        _halo(geometry),
    )


def _check_agreement(model: Model, parameters: RompParameters, geometry: Geometry) -> None:
    """A stride may be any multiple of the model's, as the patches then fall as in training."""
    as_trained = replace(parameters, stride=model.parameters.get("stride", parameters.stride))
    strides = geometry.stride, Geometry.of(geometry.start.setting, as_trained).stride
    for name, value in asdict(parameters if np.mod(*strides).any() else as_trained).items():
        if name not in _STEERING and (trained := model.parameters.get(name, value)) != value:
            raise SparsrError(f"the model was trained with {name}={trained}, not {value}")


def _halo(geometry: Geometry) -> Shape:
    """The reach of the interpolation, of a patch, and of the data step's response to an impulse."""
    setting, impulse = geometry.start.setting, np.eye(1, 129, 64, np.float32)[0]
    halo = []
    for factor, side, reach in zip(
        setting.factors, geometry.context, geometry.start.halo, strict=True
    ):
        line = Acquisition.enlarging(impulse.shape, (factor,), setting.blur)
        response = np.abs(line.solve(impulse, setting.damping))
        spread = int(np.sum(response > 0.003 * response.max())) // 2
        halo.append(reach + math.ceil(side / factor) + spread)
    return tuple(halo)
