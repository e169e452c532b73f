"""Learning how a stage sees its cells: principal axes of each view, and the tree of keys."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.geometry.patches import gaussian_window
from sparsr.methods.cascade.layout import Layout
from sparsr.methods.cascade.stage import Coder
from sparsr.methods.cascade.tree import learn_tree
from sparsr.methods.cascade.windows import OrientedPatches, symmetries


class Axes(NamedTuple):
    """How many principal axes to keep, under a Gaussian window `spread` patch sides wide."""

    kept: int
    spread: float


class Sight(NamedTuple):
    """The axes of each view's features, and of the key if that view comes first.

    Each axis of a key is divided by its variance to the power `whitening`.
    """

    features: dict[str, Axes]
    keys: dict[str, Axes]
    whitening: float = 0.2


# By dimension and view. More axes, or other spreads, gained under 0.02 dB on held-out images.
FEATURES = {
    2: {
        "input": Axes(48, 0.2),
        "estimate": Axes(40, 0.26),
        "matches": Axes(16, 0.26),
        "residual": Axes(12, 0.26),
    },
    3: {
        "input": Axes(64, 0.25),
        "estimate": Axes(72, 0.28),
        "matches": Axes(16, 0.35),
        "residual": Axes(24, 0.35),
    },
}
KEYS = {
    2: {"input": Axes(16, 0.13), "estimate": Axes(12, 0.18)},
    3: {"input": Axes(24, 0.2), "estimate": Axes(24, 0.23)},
}
_KEPT_SHARE = 0.12  # neighbouring patches overlap, so more of them would add little
_MOST_FOR_AXES = 20_000  # some thirty patches for each sample of the largest


class Subsample(NamedTuple):
    """Some cells of one example: each view's patches, and the contrast that halves their keys."""

    patches: list[Array]
    contrast: Array


def usual_sight(dimensions: int) -> Sight:
    return Sight(FEATURES[dimensions], KEYS[dimensions])


def keen_sight(dimensions: int, index: int) -> Sight:
    """For a late stage, which must see the faint detail that earlier ones added to correct it.

    The key changes with `index`, so that successive trees part the cells differently.
    """
    features, key = FEATURES[dimensions]["estimate"], KEYS[dimensions]["estimate"]
    return Sight(
        FEATURES[dimensions] | {"estimate": features._replace(kept=72)},
        {"estimate": Axes(max(key.kept, 16), key.spread * (0.9, 1.1, 0.72)[index % 3])},
        whitening=(0.45, 0.3)[index // 2 % 2],
    )


def subsample(
    views: list[OrientedPatches], errors: OrientedPatches, contrast: float, rng: np.random.Generator
) -> tuple[Array, Subsample]:
    """A random share of an example's cells, with the size of each one's error."""
    which = np.flatnonzero(rng.random(len(errors.starts)) < _KEPT_SHARE)
    found = Subsample([view.read(which) for view in views], np.full(len(which), contrast, "f4"))
    return np.linalg.norm(errors.read(which), axis=1), found


def learn_coder(
    layout: Layout,
    sight: Sight,
    subsamples: Iterable[tuple[Array, Subsample]],
    branches: tuple[int, int],
    rng: np.random.Generator,
) -> Coder:
    """Cells are drawn in proportion to their error, so that atoms go where they are needed."""
    errors, seen = zip(*subsamples, strict=True)
    chances = np.concatenate(errors).astype(float) + 1e-30
    chosen = rng.choice(len(chances), len(chances), p=chances / chances.sum())
    patches = [
        np.concatenate(view)[chosen] for view in zip(*(s.patches for s in seen), strict=True)
    ]
    bases = tuple(
        _feature_basis(rows, name, layout, sight.features[name])
        for name, rows in zip(layout.views, patches, strict=True)
    )
    key_basis, key_symmetries = _key_basis(patches[0], layout, sight)
    keys = patches[0] @ key_basis
    contrast = np.concatenate([s.contrast for s in seen])[chosen]
    keys /= (np.linalg.norm(keys, axis=1) + contrast)[:, None]
    return Coder(layout, key_basis, bases, learn_tree(keys, key_symmetries, *branches, rng))


def _feature_basis(patches: Array, name: str, layout: Layout, wanted: Axes) -> Array:
    """Whitened, so that one 8-bit scale suits all of a leaf's map."""
    axes, variances = _principal(patches, name, layout, wanted)
    return (axes / np.sqrt(variances)).astype(np.float32)


def _key_basis(patches: Array, layout: Layout, sight: Sight) -> tuple[Array, Array]:
    """A basis that makes a key about as long as its patch's deviation, and its symmetries."""
    name, shape = next(iter(layout.views.items()))
    wanted = sight.keys[name]
    axes, variances = _principal(patches, name, layout, wanted)
    gains = variances**-sight.whitening
    mean_square = variances.sum() / np.sum(
        gaussian_window(shape, np.multiply(wanted.spread, shape)) ** 2
    )
    basis = axes * gains * np.sqrt(mean_square / np.sum(variances * gains**2))
    key_symmetries = np.linalg.pinv(basis) @ basis[np.argsort(symmetries(shape, layout.factors))]
    return basis.astype(np.float32), key_symmetries.astype(np.float32)


def _principal(patches: Array, name: str, layout: Layout, wanted: Axes) -> tuple[Array, Array]:
    """An even number of axes (size, count) of the patches in all orientations, and variances."""
    shape = layout.views[name]
    weighing = _weighing(shape, wanted.spread, centred=name in KEYS[len(shape)])
    rows = patches[:_MOST_FOR_AXES] @ weighing.astype(np.float32)
    moment = (rows.T @ rows).astype(float) / len(rows)
    oriented = [
        moment[np.ix_(orientation, orientation)]
        for orientation in symmetries(shape, layout.factors)
    ]
    # Transposed axes would tie, and mix. Favouring the flips a little leaves each even or odd.
    flipped = oriented[: 2 ** len(shape)]
    variances, axes = np.linalg.eigh(np.mean(oriented, axis=0) + 1e-7 * np.mean(flipped, axis=0))
    kept = slice(-1, -1 - min(wanted.kept, len(moment) - 1) // 2 * 2, -1)
    return weighing @ axes[:, kept], np.maximum(variances[kept], 1e-6 * variances[-1] + 1e-12)


def _weighing(shape: Shape, spread: float, *, centred: bool) -> Array:
    """The matrix that removes a patch's weighted mean, if `centred`, and applies the window."""
    weights = gaussian_window(shape, np.multiply(spread, shape)).ravel()
    mean = weights**2 / np.sum(weights**2)
    return (np.eye(len(weights)) - centred * mean[:, None]) * weights
