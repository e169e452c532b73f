"""Fitting a `Rule`."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from sparsr._core.types import Array
from sparsr.estimate.rule import Rule

_LANDMARKS = 300


def regressing(features: Array, targets: Array, tolerance: float) -> Array:
    """(features, targets): ridge regression, in which errors above `tolerance` count for less."""
    features, targets = features - features.mean(axis=0), targets - targets.mean(axis=0)
    ridge = 3e-3 * len(features) * features.var(axis=0).mean() * np.eye(features.shape[1])
    weights = np.ones(len(features))
    for _ in range(3):
        weighted = features.T * weights
        found = np.linalg.solve(weighted @ features + ridge, weighted @ targets)
        weights = 1 / (1 + np.square((features @ found - targets) / tolerance).sum(axis=1))
    return found / (features @ found).std(axis=0)


def separating(features: Array, classes: Array, count: int) -> Array:
    """(features, count): Fisher's discriminants, with a mean deviation of 1."""
    found = LinearDiscriminantAnalysis(solver="eigen", shrinkage=3e-3).fit(features, classes)
    directions = found.scalings_[:, :count]
    return directions / (features @ directions).std(axis=0).mean()


def deciding(features: Array, truth: Array) -> Array:
    """(features, 1): a logistic regression's direction, with a deviation of 1."""
    direction = LogisticRegression(max_iter=500).fit(features - features.mean(axis=0), truth).coef_
    return direction.T / (features @ direction.T).std()


def varying(features: Array, count: int) -> Array:
    """(features, count): principal axes, each with a deviation of 1."""
    found = PCA(count).fit(features)
    return found.components_.T / np.sqrt(found.explained_variance_)


def fitted(features: Array, projection: Array, outputs: Array, default: Array) -> Rule:
    """The rule whose answers are nearest to the examples' `outputs`, by least squares."""
    mean = features.mean(axis=0)
    clusters = KMeans(_LANDMARKS, n_init=1, max_iter=10, random_state=0)
    landmarks = clusters.fit((features - mean) @ projection).cluster_centers_
    rule = Rule(mean, projection, landmarks, default)
    weights = np.concatenate([rule.weights(part) for part in np.array_split(features, 50)])[:, :-1]
    normal = weights.T @ weights + 0.01 * np.eye(_LANDMARKS)
    departures = np.linalg.solve(normal, weights.T @ (outputs - default))
    return replace(rule, answers=np.vstack([default + departures, default]))
