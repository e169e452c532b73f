"""Restoring: interpolate, code every patch, add the averaged details, then data consistency."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.coding import Dictionary
from sparsr.geometry.patches import gaussian_window
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Quality
from sparsr.methods.coupled.coders import Coder
from sparsr.methods.coupled.geometry import Geometry
from sparsr.methods.coupled.parameters import RompParameters
from sparsr.methods.coupled.training import classify
from sparsr.model import Model
from sparsr.physics import Problem, Separable

_RUN_TIME = ("coder", "sparsity", "prune", "penalty", "data_step")  # free to differ from training
_WINDOW = 0.25  # the Gaussian window's deviation, in patch sides: a patch's edge is at 2 deviations
_CHUNK_VALUES = 2**20  # 4 MB of patches at a time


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
    """x = z + average(c D + f L), where f are a patch's features in the interpolation z.

    c is the code of f, D holds the detail of each atom, and L is a linear map.
    """

    geometry: Geometry
    projection: Array
    centroids: Array
    clusters: tuple[Cluster, ...]
    noise_gain: float
    parameters: RompParameters

    def reconstruct(self, problem: Problem) -> Array:
        geometry, seen = self.geometry, problem.single
        fine = geometry.start.reconstruct(problem)
        wide = geometry.padded(fine)
        weights = gaussian_window(geometry.size, _WINDOW * max(geometry.size))
        window = geometry.with_rim(weights.ravel())
        details = partial(self._details, Coder(self.parameters, seen.noise * self.noise_gain))
        chunk = _CHUNK_VALUES // len(window)
        fine += geometry.cropped(
            geometry.patches(wide).map(details, wide, window=window, chunk=chunk)
        )
        return seen.make_consistent(fine) if self.parameters.data_step else fine

    def footprint(self, operator: Separable) -> Footprint:
        """The reach of the interpolation, of a patch, and of data consistency.

        The last is how far its impulse response stays within 50 dB of the peak.
        """
        geometry, impulse = self.geometry, np.eye(1, 129, 64, np.float32)[0]
        halo, alignment = [], []
        for axis, side, step in zip(operator.axes, geometry.context, geometry.stride, strict=True):
            line = Separable.enlarging(impulse.shape, [axis.factor], [axis.profile])
            response = np.abs(line.solve(impulse))
            spread = int(np.sum(response > 0.003 * response.max())) // 2
            halo.append(math.ceil(side / axis.factor) + spread)
            alignment.append(step // math.gcd(step, round(axis.factor)))
        cell_bytes = 9 * 4 * math.prod(operator.factors)  # nine fine float32 arrays
        own = Footprint(tuple(halo), cell_bytes, tuple(alignment))
        return geometry.start.footprint(operator) + own

    def _details(self, coder: Coder, contexts: Array) -> Array:
        features = contexts @ self.projection
        if len(self.clusters) == 1:
            return self.clusters[0].predict(features, coder)
        labels, found = classify(features, self.centroids), np.empty_like(contexts)
        for label in np.unique(labels):
            members = labels == label
            found[members] = self.clusters[label].predict(features[members], coder)
        return found


def prepare(model: Model, parameters: RompParameters, quality: Quality) -> Coupled:
    """`fast` codes about one patch to a cell, and the other qualities every patch."""
    geometry = Geometry.of(model.factors, parameters)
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
        tuple(map(Cluster, map(Dictionary, atoms), details, linear, strict=True)),
        abs(float(read("noise_gain"))),
        parameters,
    )


def _check_agreement(model: Model, parameters: RompParameters, geometry: Geometry) -> None:
    """Refuse parameters unlike the model's. A multiple of its stride takes a subset of patches."""
    as_trained = replace(parameters, stride=model.parameters.get("stride", parameters.stride))
    strides = geometry.stride, Geometry.of(geometry.factors, as_trained).stride
    for name, value in asdict(parameters if np.mod(*strides).any() else as_trained).items():
        if name not in _RUN_TIME and (trained := model.parameters.get(name, value)) != value:
            raise SparsrError(f"the model was trained with {name}={trained}, not {value}")


def atoms(model: Model, parameters: RompParameters) -> list[Array]:
    """The coded atoms, each as the minimum-norm patch with its features, and their details."""
    geometry = Geometry.of(model.factors, parameters)
    projection = model.array("projection", math.prod(geometry.context), None).astype(float)
    coded = model.array("atoms", None, None, projection.shape[1]) @ np.linalg.pinv(projection)
    details = model.array("details", *coded.shape[:2], math.prod(geometry.size))
    return [coded.reshape(-1, *geometry.context), details.reshape(-1, *geometry.size)]
